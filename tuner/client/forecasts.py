"""Forecasts."""

from typing import Any

from tuner.client.connection import Connection, path_of
from tuner.forecasts import models as api


class Forecasts(Connection):
    def forecasts(self, program: str) -> api.Forecasts:
        return self.read(api.Forecasts, program, "forecasts")

    def forecast_move(
        self, program: str, parameter: str, from_: float, to: float, estimate: float, **more: Any
    ) -> api.Claim:
        """`more` may give `metric`, `interval`, `probability_of_gain` and `note`."""
        body = {"parameter": parameter, "from": from_, "to": to, "estimate": estimate, **more}
        return self.call(api.Claim, "POST", path_of(program, "forecasts"), body)

    def forecast_test(self, program: str, test: str, arm: str, estimate: float, **more: Any) -> api.Claim:
        """`more` is as for `forecast_move`."""
        body = {"test": test, "arm": arm, "estimate": estimate, **more}
        return self.call(api.Claim, "POST", path_of(program, "forecasts"), body)
