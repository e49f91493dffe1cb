"""The Python client. Tables are pandas DataFrames, and everything else is the API's own model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from tuner.access import models as access
from tuner.alerts.models import Alert, Alerts
from tuner.client import uploads
from tuner.client.abtests import ABTests
from tuner.client.connection import Day, as_day, as_frame, path_of, quoted
from tuner.client.erasure import Erasure
from tuner.client.findings import Findings
from tuner.client.forecasts import Forecasts
from tuner.client.judging import Judging
from tuner.client.longrun import LongRun
from tuner.client.reduce import Reducing
from tuner.client.returns import Returns
from tuner.client.uploads import Progress, Rows
from tuner.client.webhooks import Webhooks
from tuner.errors import InvalidInput
from tuner.evidence import models as evidence
from tuner.ingest import models as data
from tuner.programs import models as setup
from tuner.programs.models import Audit, AuditEntry
from tuner.reviews import models as deciding

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Client"]

Names = str | Sequence[str]
Values = Mapping[str, float] | None


class Client(Erasure, Findings, Reducing, LongRun, Webhooks, Forecasts, ABTests, Judging, Returns):
    """`Client(url, token)`, by default from TUNER_URL and TUNER_TOKEN. Failures raise the classes of `tuner.errors`."""

    # Programs and parameters

    def programs(self) -> list[setup.ProgramView]:
        return self.call(setup.Programs, "GET", path_of()).programs

    def program(self, program: str) -> setup.ProgramView:
        return self.read(setup.ProgramView, program)

    def create_program(self, name: str, metrics: Sequence[Any], **settings: Any) -> setup.ProgramView:
        return self.call(setup.ProgramView, "POST", path_of(), {"name": name, "metrics": metrics, **settings})

    def change_program(self, program: str, **settings: Any) -> setup.ProgramView:
        return self.call(setup.ProgramView, "PATCH", path_of(program), settings)

    def apply(
        self,
        wanted: setup.ProgramFile | Mapping[str, Any],
        *,
        dry_run: bool = False,
        tomorrow: bool = False,
        overwrite: bool = False,
    ) -> setup.Applied:
        """Create or update a program with its parameters. A tuned value is never reset.

        Only what was edited since the last file takes effect, unless `overwrite` is set.
        """
        file = wanted.model_dump(exclude_unset=True) if isinstance(wanted, setup.ProgramFile) else wanted
        path = path_of(file.get("name", ""))
        return self.call(setup.Applied, "PUT", path, file, dry_run=dry_run, overwrite=overwrite, when=_when(tomorrow))

    def freeze(self, program: str, until: Day, note: str = "") -> setup.ProgramView:
        """Block every change but pausing, through the given day."""
        return self.call(setup.ProgramView, "PUT", path_of(program, "freeze"), {"until": as_day(until), "note": note})

    def lift_freeze(self, program: str) -> setup.ProgramView:
        return self.call(setup.ProgramView, "DELETE", path_of(program, "freeze"))

    def parameters(self, program: str) -> list[setup.Parameter]:
        return self.read(setup.Parameters, program, "parameters").parameters

    def add_parameter(self, program: str, name: str, *, tomorrow: bool = False, **fields: Any) -> setup.Parameter:
        """Needs `value`, `min` and `max`; takes `step`, `scale` and `integer`."""
        path = path_of(program, "parameters")
        return self.call(setup.Parameter, "POST", path, {"name": name, **fields}, when=_when(tomorrow))

    def set_parameter(self, program: str, name: str, *, tomorrow: bool = False, **fields: Any) -> setup.Parameter:
        return self.call(setup.Parameter, "PATCH", path_of(program, "parameters", name), fields, when=_when(tomorrow))

    def pause(self, program: str, name: str, value: float | None = None) -> setup.Paused:
        """Serve one value to everybody, at once."""
        return self.call(setup.Paused, "POST", path_of(program, "parameters", name, "pause"), {"value": value})

    def resume(self, program: str, name: str, *, tomorrow: bool = False) -> setup.Parameter:
        return self.call(setup.Parameter, "POST", path_of(program, "parameters", name, "resume"), when=_when(tomorrow))

    def retire(self, program: str, name: str, *, tomorrow: bool = False) -> setup.Parameter:
        return self.call(setup.Parameter, "POST", path_of(program, "parameters", name, "retire"), when=_when(tomorrow))

    # What is served

    def stations(self, program: str, day: Day | None = None) -> pd.DataFrame:
        found = self.read(setup.Stations, program, "stations", date=day and as_day(day))
        return as_frame(setup.Station, found.stations, found)

    def periods(self, program: str) -> list[setup.Stations]:
        return self.read(setup.Periods, program, "periods").periods

    def assign(self, program: str, unit_id: str | int) -> setup.Assignment:
        if not isinstance(unit_id, str | Integral) or unit_id == "":
            raise InvalidInput(f"{unit_id!r} is not a unit id. Give the text or the integer that your app hashes.")
        return self.call(setup.Assignment, "GET", f"{path_of(program, 'assignments')}/{quoted(str(unit_id))}")

    # Data

    def send_observations(
        self,
        program: str,
        rows: Rows,
        *,
        mode: Literal["new", "replace", "append"] = "new",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> data.Upload:
        """Unit rows from a DataFrame or a file. With `wait`, returns once the results reflect them."""
        return uploads.send(self, program, "observations", rows, mode, wait, progress)

    def send_summaries(
        self,
        program: str,
        rows: Rows,
        *,
        mode: Literal["new", "replace"] = "new",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> data.Upload:
        return uploads.send(self, program, "summaries", rows, mode, wait, progress)

    def days(self, program: str, *, verify: bool = False) -> pd.DataFrame:
        found = self.read(data.DataDays, program, "days", verify=verify)
        return as_frame(data.DataDay, found.days, found)

    def exclude_day(self, program: str, day: Day, note: str = "") -> data.DataDays:
        return self.call(data.DataDays, "POST", path_of(program, "days", as_day(day), "exclude"), {"note": note})

    def include_day(self, program: str, day: Day) -> data.DataDays:
        return self.call(data.DataDays, "POST", path_of(program, "days", as_day(day), "include"))

    def delete_days(self, program: str, first: Day, last: Day) -> data.DataDays:
        return self.call(data.DataDays, "DELETE", path_of(program, "days"), first=as_day(first), last=as_day(last))

    # Evidence

    def estimates(self, program: str, period: int | None = None) -> pd.DataFrame:
        found = self.read(evidence.EstimateTable, program, "estimates", period=period)
        return as_frame(evidence.EstimateRow, found.estimates, found)

    def trajectories(
        self, program: str, parameter: str | None = None, metric: str | None = None, period: int | None = None
    ) -> pd.DataFrame:
        query = {"parameter": parameter, "metric": metric, "period": period}
        found = self.read(evidence.Trajectories, program, "trajectories", **query)
        return as_frame(evidence.TrajectoryRow, found.rows, found)

    def interactions(self, program: str, metric: str | None = None, period: int | None = None) -> pd.DataFrame:
        found = self.read(evidence.Interactions, program, "interactions", metric=metric, period=period)
        return as_frame(evidence.Interaction, found.interactions, found)

    def interaction_table(
        self, program: str, first: str, second: str, metric: str | None = None, period: int | None = None
    ) -> evidence.InteractionTable:
        steps = ("interactions", first, second)
        return self.read(evidence.InteractionTable, program, *steps, metric=metric, period=period)

    def alerts(self, program: str) -> list[Alert]:
        return self.read(Alerts, program, "alerts").alerts

    # Reviews

    def reviews(self, program: str, limit: int | None = None, before: int | None = None) -> list[deciding.Review]:
        """Newest first."""
        return self.read(deciding.Reviews, program, "reviews", limit=limit, before=before).reviews

    def open_review(self, program: str) -> deciding.Review:
        return self.call(deciding.Review, "POST", path_of(program, "reviews"))

    def review(self, program: str, review_id: int) -> deciding.Review:
        return self.read(deciding.Review, program, "reviews", review_id)

    def moves(self, program: str, review_id: int) -> pd.DataFrame:
        found = self.review(program, review_id)
        return as_frame(deciding.Move, found.moves, found)

    def preview(
        self, program: str, review_id: int, *, except_: Names = (), substitute: Values = None
    ) -> deciding.Outlook:
        """What approving with these amendments is expected to do. It changes nothing."""
        path = path_of(program, "reviews", review_id, "preview")
        return self.call(deciding.Outlook, "POST", path, _amendments(except_, substitute))

    def approve(
        self,
        program: str,
        review_id: int,
        *,
        except_: Names = (),
        substitute: Values = None,
        note: str = "",
        override: bool = False,
        keep_weights: bool = False,
    ) -> deciding.Review:
        body = _amendments(except_, substitute) | {"note": note, "override": override, "keep_weights": keep_weights}
        return self.call(deciding.Review, "POST", path_of(program, "reviews", review_id, "approve"), body)

    def reject(self, program: str, review_id: int, note: str = "") -> deciding.Review:
        return self.call(deciding.Review, "POST", path_of(program, "reviews", review_id, "reject"), {"note": note})

    # Access

    def tokens(self, program: str) -> list[access.Token]:
        return self.read(access.Tokens, program, "tokens").tokens

    def issue_token(self, program: str, name: str, role: str) -> access.IssuedToken:
        return self.call(access.IssuedToken, "POST", path_of(program, "tokens"), {"name": name, "role": role})

    def sign_in_link(self) -> str:
        """An address that signs one browser in as this token."""
        return self.url + self.call(access.SignInLink, "POST", "sign-in-links").path

    def revoke_token(self, program: str, token_id: int) -> access.Token:
        return self.call(access.Token, "DELETE", path_of(program, "tokens", token_id))

    def audit(self, program: str, limit: int | None = None, before: int | None = None) -> pd.DataFrame:
        found = self.read(Audit, program, "audit", limit=limit, before=before)
        return as_frame(AuditEntry, found.entries, found)

    def clock(self) -> access.Clock:
        return self.call(access.Clock, "GET", "clock")

    def set_clock(self, today: Day) -> access.Clock:
        """Move a rehearsal's clock forward. Returns when everything due has run."""
        return self.call(access.Clock, "POST", "clock", {"today": as_day(today)})


def _when(tomorrow: bool) -> setup.When:
    return "tomorrow" if tomorrow else "next_approval"


def _amendments(except_: Names, substitute: Values) -> dict[str, Any]:
    return {
        "except": [except_] if isinstance(except_, str) else list(except_),
        "substitute": {} if substitute is None else dict(substitute),
    }
