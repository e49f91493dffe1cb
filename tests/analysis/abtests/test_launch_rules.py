import numpy as np
import pytest

from analysis.abtests.launch_rules import (
    Criteria,
    LaunchCandidates,
    Rule,
    combined,
    launches,
    optimism,
    passes,
    regions,
)
from analysis.abtests.noise_correlation import guess_correlation
from analysis.estimation.contrasts import Estimates

FREE = np.full(2, np.inf)


def equal(weights=(1, 1), lowest=-FREE, highest=FREE):
    return Criteria(np.array(weights, float), np.array(lowest), np.array(highest), goal=0)


def arms(effects, test=None, se=(1, 4), weights=(1, 1)):
    """The second metric is the noisy one, and the posterior trusts it less."""
    metrics = Estimates(np.array(effects, float), np.tile(np.array(se, float), (len(effects), 1)))
    test = np.arange(len(effects)) if test is None else np.array(test)
    return LaunchCandidates(
        test, metrics, combined(metrics, np.array(weights), np.eye(2)), metrics.estimate @ [0.8, 0.1]
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule.NOTHING_NEGATIVE, [1, 0, 0, 1, 0]),  # the first has a negative sum
        (Rule.POSITIVE_SUM, [0, 1, 1, 1, 1]),
        (Rule.SIGNIFICANT_SUM, [0, 0, 1, 0, 0]),
        (Rule.GOAL_WITH_GUARDRAIL, [0, 0, 0, 1, 0]),
        (Rule.POSITIVE_POSTERIOR, [1, 1, 0, 1, 0]),
    ],
)
def test_each_rule_passes_its_own_cases(rule, expected):
    cases = arms([(3, -6), (1, 1), (-3, 14), (3, 1), (-1, 3)])
    assert passes(rule, cases, equal(), 0.05).tolist() == expected


def test_less_can_be_better_and_a_guardrail_needs_no_weight():
    cases = arms([(-3, 1), (-3, 3), (-3, 9), (-3, -9), (3, 0)], weights=(-1, 0))
    criteria = equal((-1, 0), highest=(np.inf, 2))
    assert passes(Rule.GOAL_WITH_GUARDRAIL, cases, criteria, 0.05).tolist() == [1, 0, 0, 1, 0]
    assert passes(Rule.NOTHING_NEGATIVE, cases, criteria, 0.05).tolist() == [1, 1, 0, 1, 0]


def test_a_test_launches_its_best_passing_arm():
    cases = arms([(3, 1), (5, 0), (-3, 20), (0, -1)], test=[0, 0, 0, 1])
    assert launches(Rule.NOTHING_NEGATIVE, cases, equal(), 0.05).tolist() == [0, 1, 0, 0]
    assert launches(Rule.POSITIVE_SUM, cases, equal(), 0.05).tolist() == [0, 0, 1, 0]


def test_optimism_is_what_the_posterior_rule_collects_of_errors():
    cases = arms([(10, 0), (0.1, 0), (-10, 0)])
    # Only the second arm is near enough to zero for its error to decide, and it launches with one sign of two.
    assert optimism(cases, equal(), [np.full((3, 2), [0.6, 0.2])]) == pytest.approx([0.3, 0.1])
    assert optimism(arms([(-0.1, 0)]), equal(), [np.ones((1, 2))]).tolist() == [0, 0]


def test_the_regions_have_the_rules_edges():
    x, y, found = regions(arms([(3, -6), (1, 1), (-3, 14)]), equal(), 0.05, (0, 1))
    step = y[1] - y[0]
    assert found[Rule.SIGNIFICANT_SUM][0] == pytest.approx(1.96 * 17**0.5 - x, abs=step)
    assert found[Rule.NOTHING_NEGATIVE][0][-1] == pytest.approx(-1.96 * 4, abs=step)
    assert np.isnan(found[Rule.NOTHING_NEGATIVE][:, x < -1.96]).all()


def history(seed, noise, true):
    rng = np.random.default_rng(seed)
    se = rng.lognormal(0, 0.5, (1500, 1)) * [1, 30]
    draw = [rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 1500) for r in (noise, true)]
    return Estimates(draw[0] * se + draw[1] * [1, 20], se)


@pytest.mark.parametrize(("noise", "true"), [(0.6, -0.6), (0.0, 0.8), (-0.4, 0.0)])
def test_shared_noise_is_told_from_shared_effects(noise, true):
    guesses = [guess_correlation(history(seed, noise, true)) for seed in range(6)]
    assert np.mean([mean[0, 1] for mean, _ in guesses]) == pytest.approx(noise, abs=0.1)
    assert all(abs(mean[0, 1] - noise) < 3 * sd[0, 1] < 0.4 for mean, sd in guesses)
