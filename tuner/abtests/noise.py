"""The correlation of the metrics' noise: as the user states it, else as unit rows show it, else estimated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from analysis.abtests.noise_correlation import guess_correlation
from analysis.arrays import Floats
from analysis.estimation.contrasts import Estimates
from tuner.abtests.criteria import assignment, listed
from tuner.errors import InvalidInput
from tuner.tabular.spec import fold, quote

Pairs = Mapping[tuple[str, str], float]
"""Correlations by pair of metrics, in both orders."""
NEARLY_ONE = 0.999  # keeps the matrix invertible when one metric copies another
STATED, MEASURED, GUESSED = "as stated", "from the program's unit rows", "estimated from the history itself"


@dataclass(frozen=True)
class Noise:
    correlation: Floats
    """[M, M]"""
    sd: Floats
    """[M, M]: the sd of each estimated correlation, and 0 for the others."""
    notes: list[str]

    def shifted(self, weights: Floats) -> Floats | None:
        """With each estimated correlation one sd towards a noisier weighted sum. None if none was estimated."""
        towards = np.where(np.outer(weights, weights) < 0, -1, 1)
        return _add_what_fits(self.correlation, self.sd * towards) if self.sd.any() else None


def stated_correlations(stated: Sequence[str], metrics: Sequence[str], present: Sequence[str]) -> Floats:
    """[M, M], NaN where unstated. `stated` holds `first,second=0.4` among `present`, or one number for the rest."""
    said = dict(map(assignment, stated))
    if impossible := [value for value in said.values() if abs(value) > 1]:
        raise InvalidInput(f"A correlation of {impossible[0]:g} is impossible. Give one from -1 to 1.")
    matrix = np.full((len(metrics),) * 2, said.pop("", np.nan))
    pairs = {",".join(pair): pair for pair in permutations(present, 2)} if said else {}
    folded = {_folded(text): pair for text, pair in pairs.items()}
    for text, value in said.items():
        if (pair := pairs.get(text.replace(", ", ",")) or folded.get(_folded(text))) is None:
            raise InvalidInput(f"{quote(text)} is not a pair of {listed(present)}. Write first,second=0.4.")
        if set(pair) <= set(metrics):
            first, second = map(metrics.index, pair)
            matrix[first, second] = matrix[second, first] = value
    np.fill_diagonal(matrix, 1.0)
    return matrix


def noise_of(
    raw: Estimates, metrics: Sequence[str], present: Sequence[str], stated: Sequence[str], measured: Pairs
) -> Noise:
    """`raw` is [A, M], for `metrics`."""
    given = stated_correlations(stated, metrics, present)
    seen = np.array([[measured.get((first, second), np.nan) for second in metrics] for first in metrics])
    matrix = NEARLY_ONE * np.where(np.isnan(given), seen, given)
    np.fill_diagonal(matrix, 1.0)
    unknown, matrix = np.isnan(matrix), np.nan_to_num(matrix)
    by_pair = np.select([np.isfinite(given), unknown], [STATED, GUESSED], MEASURED)
    sources = set(by_pair[np.triu_indices(len(metrics), 1)].tolist())
    guess, sd = guess_correlation(raw) if unknown.any() else (matrix, matrix)
    matrix = _add_what_fits(matrix, NEARLY_ONE * guess * unknown)
    if np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InvalidInput("These correlations cannot all hold at once. State every pair, or weaker ones.")
    note = f"The correlation of the metrics' noise is {', or else '.join(sorted(sources, key=len))}"
    note += f": {matrix[0, 1]:.2f}." if len(metrics) == 2 else "."
    if GUESSED in sources:
        note += " That is rough, so state it if you know it."
    return Noise(matrix, sd * unknown, [note] if sources else [])


def _folded(pair: str) -> tuple[str, ...]:
    return tuple(map(fold, pair.split(",")))


def _add_what_fits(correlation: Floats, extra: Floats) -> Floats:
    """As much of `extra` as leaves a possible set of correlations."""
    sums = (correlation + share * extra for share in np.linspace(1, 0, 41))
    return next((one for one in sums if np.linalg.eigvalsh(one)[0] > 0.02), correlation)
