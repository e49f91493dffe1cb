"""Whether returns are diminishing: are the later gains smaller than the earlier ones?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

LEAST_TIMES = 4
MOST_SPANS = 12


@dataclass(frozen=True)
class GainRates:
    """Gains per unit of time in the first and second half of the history, and the change with its 95% interval."""

    early: float
    late: float
    interval: tuple[float, float]

    @property
    def diminishing(self) -> bool:
        return self.interval[1] < 0

    @property
    def verdict(self) -> str:
        return "diminishing" if self.diminishing else "rising" if self.interval[0] > 0 else "no clear change"


def diminishing(times: ArrayLike, gains: ArrayLike, variances: ArrayLike) -> GainRates | None:
    """None with fewer than four distinct times. `gains` are increments, 0 for a try that launched nothing.

    The history is cut into equal spans, and a t-test compares the gains of the earlier spans with the later.
    Its variance is the larger of the spans' own scatter, since wins come in lumps, and the given `variances`.

    >>> diminishing(range(8), [9, 8, 7, 8, 1, 2, 0, 1], [0.1] * 8).verdict
    'diminishing'
    >>> diminishing(range(8), [9, 0, 0, 0, 0, 1, 0, 0], [0.1] * 8).verdict
    'no clear change'
    """
    distinct, index = np.unique(np.asarray(times, float), return_inverse=True)
    if len(distinct) < LEAST_TIMES:
        return None
    # Each time's gain is spread up to halfway to its neighbours, so regular times fill the spans evenly.
    gap = np.median(np.diff(distinct))
    edges = np.r_[distinct[0] - gap / 2, (distinct[1:] + distinct[:-1]) / 2, distinct[-1] + gap / 2]
    half = min(len(distinct), MOST_SPANS) // 2
    cuts = np.linspace(edges[0], edges[-1], 2 * half + 1)
    gain, noise = (
        np.diff(np.interp(cuts, edges, np.r_[0, np.bincount(index, np.asarray(values, float)).cumsum()]))
        for values in (gains, variances)
    )
    halves, length = gain.reshape(2, half), float(edges[-1] - edges[0]) / 2
    early, late = (halves.sum(axis=1) / length).tolist()
    variance = max(half * halves.var(axis=1, ddof=1).sum(), noise.sum())
    margin = float(stdtrit(2 * half - 2, 0.975) * np.sqrt(variance) / length)
    return GainRates(early, late, (late - early - margin, late - early + margin))
