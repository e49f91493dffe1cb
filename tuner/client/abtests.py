"""A team's ordinary A/B tests."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tuner.abtests import models as api
from tuner.abtests.models import TableReturns
from tuner.client import uploads
from tuner.client.connection import Connection, as_frame, path_of
from tuner.interpretation.models import Notes, SavedNote

if TYPE_CHECKING:
    import pandas as pd


class ABTests(Connection):
    def import_tests(self, program: str, rows: uploads.Rows, *, mode: api.Mode = "new") -> api.Imported:
        return uploads.post_file(self, api.Imported, path_of(program, "tests"), rows, mode=mode)

    def delete_test(self, program: str, test: str) -> api.Deleted:
        return self.call(api.Deleted, "DELETE", path_of(program, "tests"), test=test)

    def judged_tests(self, program: str, **query: Any) -> api.JudgedTests:
        """Takes `test`, `metric`, `by` and `correlation`."""
        steps = path_of(program, "tests")
        return self.call(api.JudgedTests, "GET", steps, limit=api.MOST_ROWS, **_written(query))

    def tests(self, program: str, **query: Any) -> "pd.DataFrame":
        """`judged_tests` as a table, with a row for each treatment arm and metric."""
        found = self.judged_tests(program, **query)
        frame = as_frame(api.JudgedArm, found.arms, found)
        launched: Any = [arm.launched for arm in found.arms]  # None must not become False
        return frame.assign(launched=launched).astype({"launched": "boolean"})

    def test_returns(self, program: str, metric: str | None = None, prior: str | None = None) -> TableReturns:
        return self.read(TableReturns, program, "tests", "returns", metric=metric, prior=prior)

    def launch_rules(self, program: str, **options: Any) -> api.Replay:
        """Takes the fields of `RuleQuery`. Weights, guardrails and correlations may be dictionaries."""
        return self.read(api.Replay, program, "tests", "rules", **_written(options))

    def test_notes(self, program: str, test: str | None = None) -> Sequence[SavedNote]:
        return self.read(Notes, program, "tests", "notes", test=test).notes

    def note_test(self, program: str, test: str, text: str) -> SavedNote:
        return self.call(SavedNote, "POST", path_of(program, "tests", "notes"), {"text": text}, test=test)


def _written(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: [f"{key}={number}" for key, number in value.items()] if isinstance(value, Mapping) else value
        for name, value in options.items()
    }
