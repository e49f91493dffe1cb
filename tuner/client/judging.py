"""Evidence to judge a result by: reference classes, segments and notes."""

from typing import TYPE_CHECKING

from tuner.client.connection import Connection, as_frame, path_of
from tuner.evidence.models import EffectKind
from tuner.interpretation import models as api

if TYPE_CHECKING:
    import pandas as pd


class Judging(Connection):
    def reference(
        self,
        program: str,
        parameter: str,
        metric: str | None = None,
        *,
        of: EffectKind = "sides",
        period: int | None = None,
    ) -> "pd.DataFrame":
        """The members of a station's reference class. Its statistics are in `attrs`."""
        steps = ("parameters", parameter, "reference")
        found = self.read(api.Reference, program, *steps, metric=metric, of=of, period=period)
        return as_frame(api.Member, found.members, found)

    def segments(
        self,
        program: str,
        segment: str | None = None,
        parameter: str | None = None,
        metric: str | None = None,
        period: int | None = None,
    ) -> "pd.DataFrame":
        """Gradients by level. The spread between levels is in `attrs["spreads"]`."""
        query = {"segment": segment, "parameter": parameter, "metric": metric, "period": period}
        found = self.read(api.Segments, program, "segments", **query)
        return as_frame(api.SegmentRow, found.segments, found)

    def parameter_notes(self, program: str, parameter: str) -> list[api.SavedNote]:
        return self.read(api.Notes, program, "parameters", parameter, "notes").notes

    def add_parameter_note(self, program: str, parameter: str, text: str) -> api.SavedNote:
        return self.call(api.SavedNote, "POST", path_of(program, "parameters", parameter, "notes"), {"text": text})
