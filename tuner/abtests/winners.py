"""Which arms of a table count as launched. It is settled once for all metrics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.arrays import Flags
from analysis.returns import winners
from tuner.abtests.table import ARM, TEST, numbered_tests


def ranked_metrics(frame: pd.DataFrame, weights: Mapping[str, float]) -> list[str]:
    """The table's metrics, those with the largest weights first, and otherwise in the table's order."""
    return sorted(frame["metric"].unique().tolist(), key=lambda name: -abs(weights.get(name, 0)))


def launches(frame: pd.DataFrame, directions: Mapping[str, int] | None = None) -> Flags:
    """The rows of launched arms: as the table says, and by the winner rule where it does not.

    `directions` has every metric, with -1 where lower is better. A test is decided on the first one that it has.
    """
    directions = directions or dict.fromkeys(frame["metric"].unique().tolist(), 1)
    rank = frame["metric"].map({name: place for place, name in enumerate(directions)})
    deciding = (rank == rank.groupby([frame[name] for name in TEST]).transform("min")).to_numpy()
    gain = (frame["effect"] * frame["metric"].map(directions)).to_numpy(float)
    won = winners(numbered_tests(frame)[deciding], gain[deciding], frame["se"].to_numpy(float)[deciding])
    arm = frame.groupby(ARM, sort=False).ngroup().to_numpy()
    return np.where(frame["launched"].isna(), np.isin(arm, arm[deciding][won]), frame["launched"].eq(True))
