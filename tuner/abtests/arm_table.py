"""A table of tests as arrays of A arms by M metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.abtests.noise import CLEAR_OF_ZERO, arms_of
from analysis.arrays import Floats
from analysis.estimation.contrasts import NEAR_ZERO, Estimates
from tuner.abtests.models import Scale
from tuner.abtests.table import ARM, numbered_tests, numeric_columns


@dataclass(frozen=True)
class ArmTable:
    """[A, M] arrays, NaN where an arm lacks a metric."""

    arms: pd.DataFrame
    """One of the table's rows for each arm."""
    scale: Scale
    raw: Estimates
    own: Floats
    """The error of the arm's own mean, pooled over its test as the model of returns wants it."""
    shared: Floats
    """Likewise of the control's."""
    size: Floats
    """As `Arms.size`."""


def panel_of(frame: pd.DataFrame, metrics: Sequence[str], *, relative: bool) -> ArmTable:
    """With `relative`, effects become fractions of their test's mean if every metric has means clear of zero."""
    frame = frame[frame["metric"].isin(metrics)]
    indices = frame.groupby(ARM, sort=False).ngroup().to_numpy()
    cells = np.full((6, indices.max() + 1, len(metrics)), np.nan)
    columns = numeric_columns(frame)
    for column, metric in enumerate(metrics):
        chosen = (frame["metric"] == metric).to_numpy()
        test = numbered_tests(frame[chosen])
        numbers = [values[chosen] for values in columns]
        effect, se, _, units, control_units, control_mean = numbers
        arms = arms_of(test, *numbers, pool=True)
        total = np.bincount(test, units)[test] + control_units
        mean = control_mean + np.bincount(test, units * effect)[test] / total
        error = np.sqrt(arms.shared[test] * control_units / total)
        relative &= bool(np.isfinite(mean).all() and (np.abs(mean) > NEAR_ZERO * error).mean() >= CLEAR_OF_ZERO)
        errors = [np.where(se > 0, se, arms.se), np.sqrt(arms.own), np.sqrt(arms.shared[test])]
        # The error keeps the odd mean near zero from blowing its effects up.
        cells[:, indices[chosen], column] = [effect, *errors, arms.size[test], np.hypot(mean, error)]
    effect, se, own, shared = cells[:4] / (cells[5] if relative else 1)
    labels = frame.drop_duplicates(ARM).reset_index(drop=True)
    return ArmTable(
        labels, "relative" if relative else "own", Estimates(effect, se), own, shared, cells[4] * (not relative)
    )
