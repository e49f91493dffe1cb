"""What each source of data can show. Code that reads a result asks this, and never which source it was."""

from dataclasses import dataclass, replace

from tuner.ingest import summaries
from tuner.ingest.parts import REDUCED, ROWS


@dataclass(frozen=True)
class Capabilities:
    activity: bool
    """Whether rows stand for active units, so that their number is a volume and active days are always known."""
    denominators: bool
    """Whether a ratio comes as its two totals, so that a missing one means a denominator of zero."""
    carry_over: bool
    """Whether the correlation between periods that share their buckets can be measured."""
    extreme_units: bool
    """Whether extreme units are found and limited."""
    unit_ids: bool
    """Whether the service holds the rows that name them."""
    separate_days: bool
    """Whether each day's data is of that day alone. Otherwise it may cover earlier days too."""
    caveat: str | None = None
    """Said of every estimate."""
    no_segments: str | None = None
    """Why there is no breakdown by segment, if there never is."""


_OF_ROWS = Capabilities(
    activity=True, denominators=True, carry_over=True, extreme_units=True, unit_ids=True, separate_days=True
)
CAPABILITIES = {
    ROWS: _OF_ROWS,
    REDUCED: replace(_OF_ROWS, unit_ids=False),
    summaries.SOURCE: Capabilities(
        activity=False,
        denominators=False,
        carry_over=False,
        extreme_units=False,
        unit_ids=False,
        separate_days=False,
        caveat="From bucket summaries: unadjusted, and the objective's error is an upper bound.",
        no_segments="Bucket summaries cannot show segments. That takes rows for each unit.",
    ),
}
