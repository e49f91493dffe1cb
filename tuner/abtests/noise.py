"""The correlation of the metrics' noise: as the user states it, else as unit rows show it, else estimated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from analysis.abtests.noise_correlation import guess_correlation
from analysis.arrays import Floats
from analysis.estimation.contrasts import Estimates
from tuner.abtests.criteria import assignment, listed
from tuner.errors import InvalidInput
from tuner.tabular.spec import quote

Pairs = Mapping[tuple[str, str], float]
"""Correlations by pair of metrics, in both orders."""
NEARLY_ONE = 0.999  # keeps the matrix invertible when one metric copies another
STATED, MEASURED, GUESSED = "as stated", "from the program's unit rows", "estimated from the history itself"


@dataclass(frozen=True)
class Noise:
    correlation: Floats
    """[M, M]"""
    doubt: Floats
    """[M, M]: the sd of each estimated correlation, and 0 for the others."""
    notes: list[str]

    def shifted(self, weights: Floats) -> Floats | None:
        """With each estimated correlation one sd towards a noisier weighted sum. None if none was estimated."""
        towards = np.where(np.outer(weights, weights) < 0, -1, 1)
        return _add_what_fits(self.correlation, self.doubt * towards) if self.doubt.any() else None


def noise_of(
    raw: Estimates, metrics: Sequence[str], present: Sequence[str], stated: Sequence[str], measured: Pairs
) -> Noise:
    """`raw` is [A, M], for `metrics`. `stated` holds `first,second=0.4` among `present`, or one number for the rest."""
    said = {name.replace(", ", ","): value for name, value in map(assignment, stated)}
    spellings = {f"{first},{second}" for first in present for second in present if first != second}
    for pair, value in said.items():
        if pair and pair not in spellings:
            raise InvalidInput(f"{quote(pair)} is not a pair of {listed(present)}. Write first,second=0.4.")
        if abs(value) > 1:
            raise InvalidInput(f"A correlation of {value:g} is impossible. Give one from -1 to 1.")
    matrix, sources = np.eye(len(metrics)), set()
    for row, column in combinations(range(len(metrics)), 2):
        first, second = metrics[row], metrics[column]
        given = said.get(f"{first},{second}", said.get(f"{second},{first}", said.get("")))
        seen = measured.get((first, second), np.nan)
        matrix[row, column] = matrix[column, row] = NEARLY_ONE * (seen if given is None else given)
        sources.add(STATED if given is not None else GUESSED if np.isnan(seen) else MEASURED)
    unknown, matrix = np.isnan(matrix), np.nan_to_num(matrix)
    guess, doubt = guess_correlation(raw) if unknown.any() else (matrix, matrix)
    matrix = _add_what_fits(matrix, NEARLY_ONE * guess * unknown)
    if np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InvalidInput("These correlations cannot all hold at once. State every pair, or weaker ones.")
    note = f"The correlation of the metrics' noise is {', or else '.join(sorted(sources, key=len))}"
    note += f": {matrix[0, 1]:.2f}." if len(metrics) == 2 else "."
    if GUESSED in sources:
        note += " That is rough, so state it if you know it."
    return Noise(matrix, doubt * unknown, [note] if sources else [])


def _add_what_fits(correlation: Floats, extra: Floats) -> Floats:
    """As much of `extra` as leaves a possible set of correlations."""
    sums = (correlation + share * extra for share in np.linspace(1, 0, 41))
    return next((one for one in sums if np.linalg.eigvalsh(one)[0] > 0.02), correlation)
