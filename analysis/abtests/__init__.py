"""The returns of a set of A/B tests, free of the winner's curse: the two-level model of Ejdemyr et al. (2024)."""

from analysis.abtests.arms import Arms, winners
from analysis.abtests.posterior import ReturnsFit, TotalReturn, add_up, fit
from analysis.abtests.priors import Prior

__all__ = ["Arms", "Prior", "ReturnsFit", "TotalReturn", "add_up", "fit", "winners"]
