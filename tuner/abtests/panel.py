"""A table of tests as arrays of A arms by M metrics, and the correlation of the metrics' noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.contrasts import NEAR_ZERO, Estimates
from analysis.returns.noise import CLEAR_OF_ZERO, arms_of
from tuner.abtests.table import TEST
from tuner.errors import InvalidInput
from tuner.schemas.abtests import Scale
from tuner.tabular.spec import quote

Pairs = Mapping[tuple[str, str], float]
"""Correlations by pair of metrics, in both orders."""
ARM = [*TEST, "arm"]
NEARLY_ONE = 0.999  # keeps the matrix invertible when one metric copies another
_NUMBERS = ("effect", "se", "control_se", "units", "control_units", "control_mean")


@dataclass(frozen=True)
class Panel:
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


def panel_of(frame: pd.DataFrame, metrics: Sequence[str], *, relative: bool) -> Panel:
    """With `relative`, effects become fractions of their test's mean if every metric has means clear of zero."""
    frame = frame[frame["metric"].isin(metrics)]
    places = frame.groupby(ARM, sort=False).ngroup().to_numpy()
    cells = np.full((6, places.max() + 1, len(metrics)), np.nan)
    for column, metric in enumerate(metrics):
        chosen = (frame["metric"] == metric).to_numpy()
        test = frame[chosen].groupby(TEST, sort=False).ngroup().to_numpy(np.int64)
        numbers = [frame[name][chosen].to_numpy(float, na_value=np.nan) for name in _NUMBERS]
        effect, se, control_se, units, control_units, control_mean = numbers
        arms = arms_of(test, *numbers, pool=True)
        total = np.bincount(test, units)[test] + control_units
        mean = control_mean + np.bincount(test, units * effect)[test] / total
        error = np.sqrt(arms.shared[test] * control_units / total)
        relative &= bool(np.isfinite(mean).all() and (np.abs(mean) > NEAR_ZERO * error).mean() >= CLEAR_OF_ZERO)
        errors = [np.where(se > 0, se, arms.se), np.sqrt(arms.own), np.sqrt(arms.shared[test])]
        # The error keeps the odd mean near zero from blowing its effects up.
        cells[:, places[chosen], column] = [effect, *errors, arms.size[test], np.hypot(mean, error)]
    effect, se, own, shared = cells[:4] / (cells[5] if relative else 1)
    labels = frame.drop_duplicates(ARM).reset_index(drop=True)
    return Panel(
        labels, "relative" if relative else "own", Estimates(effect, se), own, shared, cells[4] * (not relative)
    )


def noise_correlation(
    present: Sequence[str], stated: Sequence[str], measured: Pairs, metrics: Sequence[str]
) -> tuple[Floats, list[str]]:
    """[M, M] for some of the metrics present, and a note on where it came from.

    `stated` holds `first,second=0.4`, or a bare number for every other pair, and overrules `measured`.
    """
    said = {name.replace(", ", ","): value for name, value in map(assignment, stated)}
    spellings = {f"{first},{second}" for first in present for second in present if first != second}
    for pair, value in said.items():
        if pair and pair not in spellings:
            raise InvalidInput(f"{quote(pair)} is not a pair of {listed(present)}. Write first,second=0.4.")
        if abs(value) > 1:
            raise InvalidInput(f"A correlation of {value:g} is impossible. Give one from -1 to 1.")
    matrix, sources = np.eye(len(metrics)), set()
    for row, column in zip(*np.triu_indices(len(metrics), 1), strict=True):
        first, second = metrics[row], metrics[column]
        given = said.get(f"{first},{second}", said.get(f"{second},{first}", said.get("")))
        seen = measured.get((first, second))
        matrix[row, column] = matrix[column, row] = NEARLY_ONE * (given if given is not None else seen or 0.0)
        sources.add(
            "as stated" if given is not None else "from the program's unit rows" if seen is not None else "taken as 0"
        )
    if np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InvalidInput("These correlations cannot all hold at once. State every pair, or weaker ones.")
    note = f"The correlation of the metrics' noise is {' or else '.join(sorted(sources))}."
    if "taken as 0" in sources:
        note += " A table cannot tell it, so state it if you know it: shared noise can pass for a shared effect."
    return matrix, [note] if sources else []


def assignment(text: str) -> tuple[str, float]:
    """
    >>> assignment("minutes = 2"), assignment("0.5")
    (('minutes', 2.0), ('', 0.5))
    """
    name, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not (value == 0 or 1e-15 <= abs(value) <= 1e15):
        raise InvalidInput(f"{quote(text)} does not end in a number of a usable size. Write it like name=0.5.")
    return name.strip(), value


def listed(metrics: Sequence[str]) -> str:
    return ", ".join(map(quote, metrics[:20]))
