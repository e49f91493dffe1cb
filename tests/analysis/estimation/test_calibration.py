"""Intervals, shrinkage and alarms against seeded simulations whose truth is known."""

import numpy as np
import pytest

from analysis.estimation.adjustment import Formula, read_buckets
from analysis.estimation.alarms import HARM_ALPHA, SHARES, past_limit, uneven_split
from analysis.estimation.contrasts import Estimates, contrast
from analysis.estimation.interactions import interactions_of, read_cells
from analysis.estimation.tally import Tally
from analysis.shrinkage.mixture_prior import fit_prior, q_values


def test_raw_intervals_cover_for_sums_ratios_and_the_objective():
    rng, units, stations = np.random.default_rng(0), 3000, 1000
    habit, known = rng.gamma(2, 3, units), rng.random(units) < 0.8
    views = rng.poisson(habit, (2, units))
    clicks = rng.binomial(views, rng.beta(2, 4, units))
    columns = np.column_stack([clicks[0], views[0], clicks[1] * known, views[1] * known, ~known]).astype(float)
    moments = Tally([columns], rng.integers(0, 3, (stations, units), np.uint8)).by_bucket()
    readings = read_buckets(moments, [Formula(0), Formula(0, 1)])
    sides = contrast(readings, np.tile([0.0, 1, 2], (stations, 1)), np.array([1.0, -0.5])).sides
    covered = (np.abs(sides.estimate) < 1.96 * sides.se).mean(axis=(0, 2))
    assert covered == pytest.approx([0.95] * 3, abs=4 * np.sqrt(0.95 * 0.05 / (1.5 * stations)))


@pytest.mark.parametrize(("parameters", "runs"), [(1, 400), (200, 6)])
@pytest.mark.parametrize("truths", ["fat tails", "normal"])
def test_shrunk_intervals_cover_and_shrinking_lowers_the_error(parameters, runs, truths):
    rng, found = np.random.default_rng(1), []
    for _ in range(runs):
        slope = 0.7 * rng.standard_t(2, parameters) if truths == "fat tails" else rng.normal(0, 1, parameters)
        truth, buckets = slope[:, None] * [-1, 1], rng.normal(0, 0.5**0.5, (parameters, 3))
        raw = Estimates(truth + buckets[:, ::2] - buckets[:, 1:2], np.ones_like(truth))
        posterior = fit_prior(raw).shrink(raw)
        found.append([(posterior.lower < truth) & (truth < posterior.upper), posterior.mean - truth])
    covered, error = np.moveaxis(found, 1, 0)
    assert covered.mean() > (0.88 if parameters == 1 else 0.93)
    assert (error**2).mean() < 0.85  # the raw estimates' is 1


def test_one_large_effect_among_many_of_none_is_kept_while_the_noise_goes():
    raw = Estimates(np.append(np.random.default_rng(2).normal(size=399), 8.0), np.ones(400))
    shrunk = fit_prior(raw).shrink(raw).mean
    assert shrunk[-1] > 7
    assert shrunk[:-1].std() < 0.2
    assert np.flatnonzero(q_values(raw) < 0.05).tolist() == [399]


def test_a_very_precise_estimate_keeps_its_own_interval():
    raw = Estimates(np.array([0.1]), np.array([1e-7]))
    posterior = fit_prior(raw).shrink(raw)
    assert (np.array([posterior.lower[0], posterior.upper[0]]) - 0.1) / 1e-7 == pytest.approx([-1.96, 1.96], abs=0.01)


def test_a_year_of_daily_looks_raises_few_alarms():
    rng, days = np.random.default_rng(3), np.arange(1, 366)
    at_limit = Estimates(
        0.02 + rng.normal(0, 0.05, (500, 365)).cumsum(axis=1) / days, np.tile(0.05 / days**0.5, (500, 1))
    )
    assert (at_limit.estimate - 0.02 > 1.96 * at_limit.se).any(axis=1).mean() > 0.15
    assert past_limit(at_limit, 0.02, tests=1).any(axis=1).mean() <= HARM_ALPHA
    counts = rng.multinomial(3000, SHARES, (500, 365)).cumsum(axis=1).astype(float)
    assert uneven_split(counts, tests=1).any(axis=1).mean() <= 0.006


def test_one_station_moving_a_ratio_and_another_its_volume_do_not_interact():
    rng = np.random.default_rng(4)
    buckets = rng.integers(0, 3, (2, 100_000), np.uint8)
    views = rng.poisson(50 * (0.7 + 0.3 * buckets[0]))
    clicks = rng.binomial(views, 0.18 + 0.02 * buckets[1])
    tally = Tally([np.column_stack([clicks, views, np.zeros((len(views), 3))])], buckets)
    cells = read_cells(tally.by_pair(), tally.by_bucket()[0].pooled(), [Formula(0, 1)], np.ones(2, bool))
    found = interactions_of(cells).estimates(np.ones(1))
    assert abs(found.estimate[0, 1]) < 3 * found.se[0, 1]
