"""The simulated products have the optimum, gap and noise that they state."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

from analysis.space import Served
from benchmarks.regret import kept
from benchmarks.regret.arms import Arms
from benchmarks.regret.products import FAMILIES, GUARDRAIL_LIMIT, make_product
from benchmarks.regret.stations import Setup, Traffic, play
from benchmarks.regret.surfaces import CELLS
from benchmarks.regret.world import MONTHS, Year


def around_start(product, step=0.15):
    return np.array([curve.space.around(curve.start, step, step) for curve in product.curves])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_start_is_one_unit_from_a_best_that_nothing_beats(family):
    for size, seed in [(3, 0), (3, 1), (10, 2), (30, 3)]:
        product = make_product(family, size, 0.05, seed)
        assert product.regret(product.start) == pytest.approx(0 if family in ("optimal", "nothing") else 1)
        assert np.linalg.eigvalsh(product.coupling).min() > 0
        for month in (0, MONTHS):
            assert product.regret(product.best(month), month) == pytest.approx(0, abs=1e-9)
        assert 0.01 <= product.gap <= 0.1


def test_no_curve_is_better_anywhere_than_at_its_stated_best():
    grid = np.linspace(0, 1, 201)
    for family in ("mixed", "flat"):
        for curve in make_product(family, 100, 0.05, 0).curves:
            if curve.weight:  # a loss below the stated floor would be clipped to 0
                assert (curve.root(grid[abs(grid - curve.best()) > 1e-3]) != 0).all()


def test_a_third_do_nothing_and_peaks_are_a_fifth_of_the_range_away():
    product = make_product("skewed", 100, 0.05, 0)
    assert sum(curve.weight == 0 for curve in product.curves) == 33
    distance = abs(product.positions(product.best()) - product.positions(product.start))
    assert distance.mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("family", ["pairs", "duplicates", "drift", "wander"])
def test_closed_forms_match_a_count_over_every_combination_of_buckets(family):
    product = make_product(family, 6, 0.05, 0)
    served = around_start(product)
    buckets = np.array(list(itertools.product(range(3), repeat=6))).T
    regret = product.regret(np.take_along_axis(served, buckets, axis=1), 4)
    counted = [[regret[row == bucket].mean() for bucket in range(3)] for row in buckets]
    assert product.bucket_regret(served, 4) == pytest.approx(np.array(counted))
    for one, other in itertools.combinations(range(6), 2):
        sign = (buckets[one] - 1) * (buckets[other] - 1)
        assert product.pair_regret(served, 4)[one, other] == pytest.approx((sign * regret)[sign != 0].mean())
    before, after = served[:, 1], served[:, 2]
    first = product.regret(before, 4) - product.regret(np.where(np.eye(6), after, before[:, None]), 4)
    last = product.regret(np.where(np.eye(6), before, after[:, None]), 4) - product.regret(after, 4)
    assert product.shares(before, after, 4) == pytest.approx((first + last) / 2)


@pytest.mark.parametrize(("family", "errors"), [("pairs", [0.05]), ("guardrail", [0.05, 0.1])])
def test_readings_scatter_around_the_truth_as_much_as_they_say(family, errors):
    product, runs = replace(make_product(family, 3, 0.05, 0), gap=1e-6), 600
    served, upper = around_start(product), np.triu_indices(3, 1)
    served[1, 0] = served[1, 1]
    readings = [Traffic(replace(product, seed=seed), Setup(), 30).period(served, 0, 30) for seed in range(runs)]
    errors = np.array(errors) * (30 / 23 / 0.98) ** 0.5  # burn-in and the holdback take their share
    effects, stated = np.array([one.effect for one in readings]) / 1e-6, readings[0].covariance / 1e-12
    truth = product.bucket_regret(served)
    assert effects[:, 0, 0].mean(axis=0) == pytest.approx(truth[0, 1] - truth[0, ::2], abs=0.023)
    assert np.isnan(effects[:, 1, :, 0]).all()
    for metric, error in enumerate(errors):
        assert stated[0, metric] == pytest.approx(error**2 * np.array([[6, 3], [3, 6]]), rel=1e-4)
        assert np.cov(effects[:, 0, metric].T) == pytest.approx(stated[0, metric], rel=0.3)
        assert effects[:, 1, metric, 1].var() == pytest.approx(4.5 * error**2, rel=0.25)
    pairs, held = [one.pairs.effects[:, 0] for one in readings], [one.holdback.effect[0] for one in readings]
    for found, mean, se in (
        (pairs, -product.pair_regret(served)[upper], 1.5 * errors[0]),
        (held, 1 - truth[0].mean(), errors[0] / 0.02**0.5),
    ):
        estimates = np.array([one.estimate for one in found]) / 1e-6
        assert estimates.mean(axis=0) == pytest.approx(mean, abs=4 * se / runs**0.5)
        assert estimates.std(axis=0) == pytest.approx(se, rel=0.12)
        assert found[0].se / 1e-6 == pytest.approx(se, rel=1e-4)


def test_any_five_stations_of_a_real_surface_are_balanced():
    for chosen in itertools.combinations(CELLS, 5):
        assert set(np.bincount(3 ** np.arange(5) @ np.array(chosen))) == {3}


def test_the_gain_within_the_guardrail_matches_a_constrained_search():
    product = make_product("guardrail", 5, 0.05, 0)
    assert product.harm(product.best()).sum() == pytest.approx(1)
    assert (product.harm(product.best()) > 0).all()
    top = np.array([space.maximum for space in product.spaces])
    found = minimize(
        lambda at: product.regret(at * top),
        product.start / top,
        bounds=[(0, 1)] * 5,
        constraints={"type": "ineq", "fun": lambda at: GUARDRAIL_LIMIT - product.harm(at * top).sum()},
    )
    assert product.allowed_gain() == pytest.approx(1 - found.fun, abs=0.002)


def test_a_policy_that_knows_the_answer_pays_for_one_month_and_the_holdback():
    product = make_product("mixed", 10, 0.05, 0)
    moves = [SimpleNamespace(served=Served(best, best, best), probability_of_gain=1.0) for best in product.best()]
    year = play(product, lambda _: SimpleNamespace(moves=moves), Setup(pull_in=False))
    first = product.bucket_regret(year.reviews[0].inputs.history[0].values)[0].mean()
    assert [year.final, *year.months] == pytest.approx([0, 0.98 * first + 0.02, *[0.02] * (MONTHS - 1)])
    assert [past.age for past in year.reviews[-1].inputs.history[-2:]] == [41.5, 11.5]
    early = play(product, lambda _: SimpleNamespace(moves=moves), Setup(early_review=True))
    assert [one.day for one in early.reviews[:4]] == [14, 30, 60, 90]


def test_an_arm_with_a_kth_of_the_traffic_has_root_k_times_the_noise():
    product = make_product("mixed", 3, 0.05, 0)
    year = Arms(product)
    _, readings, errors = year.serve(np.tile(product.positions(product.best()), (1600, 1)))
    assert errors / product.gap == pytest.approx(0.05 * 40 * (30 / 23) ** 0.5)
    assert readings.std() == pytest.approx(errors[0], rel=0.08)
    assert readings.mean() / product.gap == pytest.approx(1, abs=4 * 0.06)
    assert year.months == pytest.approx([0])


@pytest.mark.parametrize(("drops", "days"), [(True, 2), (False, 30)])
def test_a_clearly_bad_arm_is_dropped_once_its_first_day_has_arrived(drops, days):
    product = make_product("mixed", 3, 0.001, 0)
    year = Arms(product, drops=drops)
    year.serve(product.positions(np.column_stack([product.best(), product.start])).T)
    assert year.months == pytest.approx([days / 30 / 2])


def test_kept_years_are_played_once_and_dropped_when_their_product_changes(tmp_path, monkeypatch):
    path, case, setting = tmp_path / "years.jsonl", kept.Case("mixed", 3, 0.05, 0), kept.Setting("ax", 4, 1)
    monkeypatch.setattr(kept, "play_peer", lambda *_: {"best arm": Year(0.25, np.ones(MONTHS))})
    for _ in range(2):
        kept.extend([case], [setting], path)
    assert len(path.read_text().splitlines()) == 1
    assert kept.load(path)[0][setting][case]["best arm"].final == 0.25
    monkeypatch.setitem(FAMILIES, "mixed", replace(FAMILIES["mixed"], spread=0.5))
    monkeypatch.setattr(kept, "world_of", kept.world_of.__wrapped__)
    assert kept.load(path) == ({}, 1)
