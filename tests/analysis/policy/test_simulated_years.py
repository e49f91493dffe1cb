"""Small, seeded versions of benchmarks/controller_checks.py."""

import numpy as np
import pytest

from analysis.policy import POLICIES
from benchmarks import controller_checks as checks
from benchmarks.regret.stations import Outline, Setup, play

SEEDS = range(2000, 2004)


@pytest.fixture(scope="module")
def mixed():
    return checks.years("mixed", range(2000, 2008))


def test_adaptive_finds_most_of_the_gain_at_less_cost_than_simple(mixed):
    assert np.mean([year.final for _, year in mixed]) < 0.1
    lived = np.mean([year.lived for _, year in mixed])
    assert lived < 0.35
    assert lived < 0.6 * np.mean([play(product, POLICIES["simple"]).lived for product, _ in mixed[:4]])


def test_probabilities_of_gain_are_calibrated(mixed):
    claimed, real = checks.claimed_and_real(mixed)
    for group in (claimed < 0.7, claimed >= 0.7):
        share = claimed[group].mean()
        error = np.sqrt(share * (1 - share) / group.sum())
        assert real[group].mean() == pytest.approx(share, abs=4 * error)


def test_a_noisy_guardrail_holds_and_leaves_room_to_gain():
    figures = checks.guardrail(SEEDS)
    assert figures["share past the limit"] == 0
    assert figures["share of the allowed gain"] > 0.5


def test_near_duplicates_do_not_overshoot():
    assert max(checks.duplicates(SEEDS[:2]).values()) < 0.5


def test_a_flat_start_is_escaped():
    assert checks.flat(SEEDS)["share of the gain found"] > 0.6


def test_returns_are_near_the_truth_and_their_intervals_hold(mixed):
    claim, lower, upper, truth = np.transpose([Outline.of(year, product).returns for product, year in mixed])
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.85
    first, last = claim.sum(axis=1) / truth.sum(axis=1)
    assert first < 1.25
    assert last == pytest.approx(1, abs=0.15)


def test_no_return_is_claimed_when_nothing_matters():
    runs = checks.years("nothing", range(2000, 2010), months=4)
    assert all(Outline.of(year, product).returns[-1, 1] <= 0 for product, year in runs)


def test_pulling_in_spares_users_in_the_first_month():
    first = [
        np.mean([year.lived for _, year in checks.years("skewed", SEEDS, months=1, setup=Setup(pull_in=pull_in))])
        for pull_in in (True, False)
    ]
    assert first[0] < first[1] - 0.1


def test_a_dip_at_the_start_of_every_period_does_not_stop_the_tuning():
    assert np.mean([year.final for _, year in checks.years("mixed", SEEDS, setup=Setup(novelty=3))]) < 0.15


def test_parameters_that_do_nothing_mostly_hold():
    figures = checks.stillness(range(2000, 2020))
    assert figures["pure noise: share of inert parameters moved"] < 0.04
    assert figures["two real effects: share of inert parameters moved"] < 0.12


def test_near_duplicates_do_not_claim_one_gain_several_times():
    runs = checks.years("duplicates", range(2000, 2008), months=2)
    claim, _, _, truth = np.transpose([Outline.of(year, product).returns[-1] for product, year in runs])
    assert claim.sum() / truth.sum() == pytest.approx(1, abs=0.25)
