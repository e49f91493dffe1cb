"""Accepting alerts and excluding units."""

from collections.abc import Iterable

from tuner.alerts.models import Alerts
from tuner.client.connection import Connection, as_ids, path_of
from tuner.ingest.models import ExcludedUnits


class Findings(Connection):
    def accept_alert(self, program: str, alert_id: str, note: str = "") -> Alerts:
        """It stays listed, and no longer blocks reviews."""
        return self.call(Alerts, "POST", path_of(program, "alerts", alert_id, "accept"), {"note": note})

    def reopen_alert(self, program: str, alert_id: str) -> Alerts:
        return self.call(Alerts, "POST", path_of(program, "alerts", alert_id, "reopen"))

    def excluded_units(self, program: str) -> ExcludedUnits:
        return self.read(ExcludedUnits, program, "units", "excluded")

    def exclude_units(self, program: str, unit_ids: Iterable[str | int]) -> ExcludedUnits:
        """Keep their rows, but leave them out of every result."""
        return self.call(ExcludedUnits, "POST", path_of(program, "units", "exclude"), {"unit_ids": as_ids(unit_ids)})

    def include_units(self, program: str, unit_ids: Iterable[str | int]) -> ExcludedUnits:
        return self.call(ExcludedUnits, "POST", path_of(program, "units", "include"), {"unit_ids": as_ids(unit_ids)})
