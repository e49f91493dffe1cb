import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from analysis.abtests import Arms, Prior, TotalReturn, add_up, fit
from analysis.abtests.conditional import Conditional
from analysis.abtests.priors import Mixtures
from benchmarks.returns import stan
from benchmarks.returns.simulated import simulate


def test_closed_forms_match_dense_algebra():
    y, own, shared, size = np.array([1.0, -2.0, 0.5]), np.array([0.5, 1.0, 2.0]), 0.7, 0.4
    m, a, b, power = 0.3, 0.6, 1.5, 0.8
    (block,) = Arms(np.zeros(3, int), y, own, np.array([shared]), np.array([size])).blocks(1.0)
    given = Conditional(block, Mixtures(*np.reshape([0, m, a, b], (4, 1, 1)), np.array([power])), slice(None))
    unit = math.exp(power * size)
    prior, noise = unit**2 * (a + b * np.eye(3)), np.diag(own) + shared
    gain = prior @ np.linalg.inv(prior + noise)
    mean, covariance = m * unit + gain @ (y - m * unit), gain @ noise
    density = multivariate_normal(np.full(3, m * unit), prior + noise).logpdf(y)
    assert given.log_likelihood().item() - 1.5 * math.log(2 * math.pi) == pytest.approx(density)
    assert np.ravel(given.effects()) == pytest.approx(np.r_[mean, covariance.diagonal()])
    launched = np.array([True, False, True])
    expected = [mean @ launched, launched @ covariance @ launched]
    assert np.ravel(given.effects(launched[:, None])) == pytest.approx(expected)


def test_eight_schools_match_their_reference_posterior():
    """posteriordb has a mean of 4.41 and a scale of 3.60, each ± 0.03, with one level and half-Cauchy(5)."""
    y, se = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    found = fit(Arms(np.arange(8), y, se**2, np.zeros(8), np.zeros(8)), Prior.GAUSSIAN, scale=5, hyper_df=1)
    (model,) = found.models
    assert 5 * model.mean[0] @ found.weight == pytest.approx(4.41, abs=0.1)
    assert 5 * np.sqrt(model.between[0]) @ found.weight == pytest.approx(3.60, abs=0.1)


@pytest.mark.parametrize("prior", ["gaussian", "student"])
def test_agrees_with_stan(prior):
    saved, (arms, won) = json.loads(stan.SAVED.read_text())[prior], stan.problem(prior)
    found = fit(arms, Prior(prior))
    total = found.total(won)
    gaps = np.array([total.estimate, total.sd, *total.interval]) - saved["total"]
    assert np.abs(gaps / saved["total_error"]).max() < 3
    assert found.mean[:: stan.ARMS][:20] == pytest.approx(saved["first_arms"], abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_thousand_aa_tests_earn_almost_nothing(seed):
    arms, _, won = simulate("zero", 1000, 1, seed)
    total = fit(arms).total(won)
    assert abs(total.estimate) < 0.05 * total.naive


def test_intervals_cover_the_truth():
    hits, arm_hits, runs = [], [], 40
    for seed in range(runs):
        arms, truth, won = simulate(["gaussian", "student by arm"][seed % 2], 60, 2, seed)
        found = fit(arms)
        low, high = found.total(won).interval
        hits.append(low <= truth[won].sum() <= high)
        arm_hits.append(np.mean((found.lower < truth) & (truth < found.upper)))
    assert np.mean(hits) == pytest.approx(0.95, abs=3 * math.sqrt(0.95 * 0.05 / runs))
    assert np.mean(arm_hits) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("prior", Prior)
def test_units_do_not_matter(prior):
    arms, _, won = simulate("gaussian", 20, 2, 0)
    tiny = replace(arms, effect=arms.effect * 1e-12, own=arms.own * 1e-24, shared=arms.shared * 1e-24)
    assert np.multiply(fit(tiny, prior).total(won).interval, 1e12) == pytest.approx(
        fit(arms, prior).total(won).interval, rel=0.01
    )


def test_an_outlier_is_kept_while_luck_is_not():
    arms, _, _ = simulate("zero", 300, 1, 1)
    arms.effect[:2] = 500 * arms.se[0], 2.5 * arms.se[1]
    found = fit(arms)
    assert found.mean[0] == pytest.approx(arms.effect[0], abs=arms.se[0])
    assert found.mean[1] < 0.2 * arms.effect[1]


@pytest.mark.parametrize("prior", [Prior.LEARNED, Prior.STUDENT])
@pytest.mark.parametrize("variance", [1.0, 1e12])
def test_one_broken_test_leaves_the_others_alone(prior, variance):
    arms, _, won = simulate("gaussian", 300, 2, 2)
    won[:2] = False
    before = fit(arms, prior).total(won)
    arms.effect[0], arms.own[0] = 1e6, variance
    assert fit(replace(arms), prior).total(won).estimate == pytest.approx(before.estimate, abs=before.sd / 2)


def test_any_launch_set_has_a_total():
    arms, _, _ = simulate("gaussian", 1, 50, 0)
    found, nothing = fit(arms), np.zeros(50, bool)
    assert found.total(nothing) == TotalReturn(0, 0, (0, 0), 0)
    everything = found.total(~nothing)
    assert everything.estimate == pytest.approx(found.mean.sum())
    assert everything.sd > 2 * np.linalg.norm(found.sd)  # the control's error is in all fifty


def test_independent_totals_add_in_quadrature():
    assert add_up([TotalReturn(2, 1, (-2, 7), 3), TotalReturn(5, 2, (-2, 10), 4)]) == TotalReturn(7, 3, (-2, 13), 5)
