"""Arrays of estimates as the API's effects. JSON has null, never NaN."""

import math
from typing import Any

from analysis.estimation.contrasts import Estimates
from analysis.shrinkage.mixture_prior import MixturePrior, ShrunkEstimates
from tuner.schemas import Effect, Estimate


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def as_estimates(raw: Estimates) -> list[Estimate | None]:
    pairs = zip(raw.estimate.ravel().tolist(), raw.se.ravel().tolist(), strict=True)
    return [Estimate(estimate=estimate, se=se) if math.isfinite(estimate + se) else None for estimate, se in pairs]


def as_effects(raw: Estimates, prior: MixturePrior) -> list[Effect | None]:
    """Flattened."""
    return with_posterior(raw, prior.shrink(raw))


def with_posterior(raw: Estimates, posterior: ShrunkEstimates) -> list[Effect | None]:
    """Flattened."""
    return [Effect(**fields) if fields else None for fields in effect_fields(raw, posterior)]


def effect_fields(raw: Estimates, posterior: ShrunkEstimates) -> list[dict[str, Any] | None]:
    pairs = zip(raw.estimate.ravel().tolist(), raw.se.ravel().tolist(), shrunk_fields(posterior), strict=True)
    return [shrunk and {"estimate": estimate, "se": se, **shrunk} for estimate, se, shrunk in pairs]


def shrunk_fields(posterior: ShrunkEstimates) -> list[dict[str, Any] | None]:
    rows = posterior.stacked.reshape(3, -1).T.tolist()
    return [{"shrunk": mean, "interval": (low, high)} if math.isfinite(mean) else None for mean, low, high in rows]
