"""Small, seeded versions of benchmarks/controller_checks.py."""

import numpy as np
import pytest

from analysis.policy import POLICIES
from benchmarks import controller_checks as checks
from benchmarks.regret.products import make_product
from benchmarks.regret.stations import play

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
    claimed, real = np.array([(m.probability, m.gain > 0) for _, year in mixed for m in year.moves]).T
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


@pytest.mark.parametrize("kind", checks.SLOPES)
def test_the_returns_interval_covers_the_truth(kind):
    runs = [checks.return_and_truth(checks.straight_lines(kind, seed), 2) for seed in range(2000, 2025)]
    assert np.mean([change.lower <= truth <= change.upper for change, truth in runs]) >= 0.8
    if kind == "zero":
        assert sum(change.lower > 0 for change, _ in runs) <= 1


def test_parameters_that_do_nothing_mostly_hold():
    figures = checks.stillness(range(2000, 2020))
    assert figures["pure noise: share of inert parameters moved"] < 0.04
    assert figures["two real effects: share of inert parameters moved"] < 0.12


def test_near_duplicates_do_not_claim_one_gain_several_times():
    products = [make_product("duplicates", 10, 0.05, seed) for seed in range(2000, 2008)]
    runs = [checks.return_and_truth(product, 2) for product in products]
    assert np.mean([change.mean / truth for change, truth in runs]) == pytest.approx(1, abs=0.2)


def test_separate_peaks_do_not_pass_for_near_duplicates():
    """Every slope falls to zero after the moves, but each station's own bend explains it."""
    found = []
    for seed in range(2000, 2012):
        product = make_product("skewed", 10, 0.05, seed)
        found.append(
            play(product, POLICIES["adaptive"], months=3, pairs=False).proposal.beliefs.surface().overlap.any()
        )
    assert sum(found) <= 2
