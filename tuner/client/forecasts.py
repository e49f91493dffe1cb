"""What people expected, scored against what happened."""

from tuner.client.connection import Connection


class Forecasts(Connection):
    pass
