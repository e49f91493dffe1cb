"""The stored form of forecasts. Changing it needs a migration."""

from tuner.store.tables import Remark


class ForecastRow(Remark, table=True):
    __tablename__ = "forecast"
