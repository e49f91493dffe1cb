"""Arrays of estimates as the API's effects. JSON has null, never NaN."""

import math

import numpy as np

from analysis.contrasts import Estimates
from analysis.shrinkage import Prior
from tuner.schemas.evidence import Effect, Estimate


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def as_estimates(raw: Estimates) -> list[Estimate | None]:
    pairs = zip(raw.estimate.ravel().tolist(), raw.se.ravel().tolist(), strict=True)
    return [Estimate(estimate=estimate, se=se) if math.isfinite(estimate + se) else None for estimate, se in pairs]


def as_effects(raw: Estimates, prior: Prior, unit: np.typing.ArrayLike = 1.0) -> list[Effect | None]:
    """Flattened. The prior describes `raw` × `unit`."""
    posterior = prior.shrink(raw.times(unit))
    columns = np.stack([raw.estimate, raw.se, *np.divide([posterior.mean, posterior.lower, posterior.upper], unit)])
    return [
        Effect(estimate=estimate, se=se, shrunk=shrunk, interval=(lower, upper)) if math.isfinite(shrunk) else None
        for estimate, se, shrunk, lower, upper in columns.reshape(5, -1).T.tolist()
    ]
