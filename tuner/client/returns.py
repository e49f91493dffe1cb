"""What tuning has earned."""

from tuner.client.connection import Connection
from tuner.returns import models as api


class Returns(Connection):
    def earned(self, program: str, metric: str | None = None) -> api.Returns:
        """The gain of today's values over the starting ones, by default on the objective."""
        return self.read(api.Returns, program, "returns", metric=metric)

    def earned_by_program(self) -> list[api.ProgramReturn]:
        return self.call(api.Portfolio, "GET", "returns").programs
