"""The returns of a set of A/B tests, free of the winner's curse: the two-level model of Ejdemyr et al. (2024)."""

from analysis.returns.arms import Arms, winners
from analysis.returns.posterior import Fit, Total, add_up, fit
from analysis.returns.priors import Prior

__all__ = ["Arms", "Fit", "Prior", "Total", "add_up", "fit", "winners"]
