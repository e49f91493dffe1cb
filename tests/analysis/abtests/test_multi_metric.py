from dataclasses import replace

import numpy as np
import pytest

from analysis.abtests.conditional import Conditional
from analysis.abtests.multi_metric import MultiMetricArms, fit_metrics, separate_axes
from analysis.abtests.priors import component_families
from analysis.estimation.contrasts import Estimates

NOISE = np.array([[1, 0.6], [0.6, 1]])


def history(seed, tests, spread=1.0):
    """Tests of two arms, whose true effects correlate -0.6, and those effects."""
    rng, test = np.random.default_rng(seed), np.arange(2 * tests) // 2
    se = rng.lognormal(0, 0.3, (tests, 1))[test] * [1, 30]
    own, control, true = rng.multivariate_normal([0, 0], NOISE, (3, 2 * tests))
    true = true * [spread, -20 * spread]
    return MultiMetricArms(
        test, true + (own - control[test]) * se, se, se, np.zeros(2 * tests), [np.arange(2 * tests)]
    ), true


def test_separate_axes_share_neither_noise_nor_effects():
    seen, true = history(0, 2000)
    axes = separate_axes(seen, NOISE)
    for part in (true, seen.effect - true):
        assert abs(np.corrcoef((part @ axes).T)[0, 1]) < 0.15


def test_one_broken_test_does_not_change_what_the_others_earned():
    seen, _ = history(1, 300, spread=0.5)
    launched = (seen.effect @ [1, 1 / 30] > 2) & (seen.test > 0)
    broken = replace(seen, effect=np.where(seen.test[:, None] == 0, [-200, -6000], seen.effect))
    before, after = (fit_metrics(one, NOISE).totals(launched, np.array([[1, 1 / 30]]))[0] for one in (seen, broken))
    assert after.estimate == pytest.approx(before.estimate, abs=before.sd)


def test_intervals_allow_for_the_error_of_the_axes():
    """Picking on one blend leaves the other's total with an error that neither fit knows of."""
    scores = []
    for seed in range(30):
        seen, true = history(seed, 40, spread=3.0)
        fitted, axes = fit_metrics(seen, NOISE), separate_axes(seen, NOISE)
        launched = seen.effect @ axes[:, 1] > 0
        for one in (fitted, replace(fitted, tilts=0 * fitted.tilts)):
            total = one.totals(launched, axes.T[:1])[0]
            scores.append((total.estimate - launched @ true @ axes[:, 0]) / total.sd)
    with_tilts, without = np.sqrt(np.mean(np.reshape(scores, (-1, 2)) ** 2, axis=0))
    assert with_tilts < 0.95 * without
    assert with_tilts == pytest.approx(1, abs=0.3)


def test_a_stations_posterior_is_that_of_its_slope_and_bend():
    """Against plain matrix algebra, with sides of unequal precision."""
    sides = Estimates(np.array([[-1.0], [2.5]]), np.array([[1.0], [1.5]]))
    arms = MultiMetricArms.of_sides(np.zeros(2, int), sides, np.full((2, 1), 0.4)).along(
        np.ones(1), np.eye(1), np.arange(2)
    )
    prior = component_families(arms, 1.0, stations=True)[0].mixtures(np.array([[-0.3], [0.2], [0.5], [0.0], [0.0]]))
    found = np.stack(Conditional(arms.blocks(1.0)[0], prior, slice(1)).effects())[:, 3].reshape(2, 2)
    between, within, mean = prior.between[3, 0], prior.within[3, 0], prior.mean[3, 0]
    true = between + within * np.eye(2)
    kept = true @ np.linalg.inv(true + np.array([[1, 0.4], [0.4, 2.25]]))
    assert between < 0
    assert found[0] == pytest.approx(mean + kept @ (sides.estimate[:, 0] - mean))
    assert found[1] == pytest.approx(np.diag(true - kept @ true))


def test_a_side_may_stand_alone_or_have_no_noise_of_its_own():
    sides = Estimates(np.array([[9.0], [-9.0], [9.0]]), np.ones((3, 1)))
    seen = MultiMetricArms.of_sides(np.array([0, 0, 4]), sides, np.array([[1.0], [1.0], [np.nan]]))
    assert fit_metrics(seen, np.eye(1)).mean == pytest.approx(sides.estimate, abs=1)
