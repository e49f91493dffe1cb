"""The service's estimates and errors against statsmodels and tea-tasting on the same rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import tea_tasting as tt

from tests.service import one_day, unit_ids

UNITS = 12_000
METRICS = [
    {"name": "clicks", "weight": 1},
    {"name": "views", "weight": -0.5},
    {"name": "ctr", "numerator": "clicks", "denominator": "views"},
]
PARAMETERS = [
    {"name": "uneven", "value": 0.05, "min": 0, "max": 1, "step": 0.2},
    {"name": "logged", "value": 10, "min": 8, "max": 1000, "step": 10, "scale": "log"},
    {"name": "bound", "value": 0, "min": 0, "max": 1, "step": 0.1},
]


def per_unit(service, history):
    """Send two days, and a day of history for that share of the units. Gives per-unit totals."""
    service.create(PARAMETERS, metrics=METRICS, holdback=0)  # the other libraries get every unit
    service.clock("2026-01-05")
    rng, units = np.random.default_rng(0), pd.DataFrame(service.buckets(unit_ids(UNITS), "2026-01-02"))
    habit, taste = rng.gamma(3, 2, UNITS), rng.beta(3, 6, UNITS)
    lift = 1 + 0.04 * units.uneven - 0.03 * units.logged**2 + 0.06 * units.uneven * units.logged

    def day(date, lift):
        views = rng.poisson(habit)
        return one_day(UNITS, date, views=views, clicks=rng.binomial(views, taste * lift))

    past, first, second = day("2025-12-30", 1), day("2026-01-02", lift), day("2026-01-03", lift)
    known = rng.random(UNITS) < history
    service.send(pd.concat([past[known], first, second]), format="parquet")
    totals = {name: first[name] + second[name] for name in ("clicks", "views")}
    return units.assign(**totals, past_clicks=past.clicks * known, past_views=past.views * known, new=~known)


def assert_agree(effect, estimate, se, within=0.002):
    assert effect["estimate"] == pytest.approx(estimate, abs=within * se)
    assert effect["se"] == pytest.approx(se, rel=within)


def assert_test_agrees(effect, fit, weights, within=0.002):
    test = fit.t_test(np.array([weights.get(name, 0.0) for name in fit.params.index]))
    assert_agree(effect, test.effect.item(), test.sd.item(), within)


def test_sides_slopes_the_objective_and_pairs_agree_with_regressions(service):
    units = per_unit(service, history=0)
    units["objective"] = units.clicks / units.clicks.mean() - 0.5 * units.views / units.views.mean()
    units["clicks"] /= units.clicks.mean()
    found, stations = service.estimates(), service.stations()
    pairs = service.get("interactions")["interactions"]
    for metric in ("clicks", "objective"):
        for name, axis in (("uneven", np.asarray), ("logged", np.log)):
            row, along = found[name, metric], axis([stations[name][key] for key in ("low", "current", "high")])
            data = units.assign(
                x=(along - along[1])[units[name] + 1], low=1 * (units[name] < 0), high=1 * (units[name] > 0)
            )
            sides = smf.ols(f"{metric} ~ low + high", data).fit(cov_type="HC2")
            curve = smf.ols(f"{metric} ~ x + I(x ** 2)", data).fit(cov_type="HC2")
            assert along[1] - along[0] < (along[2] - along[1]) / 2
            assert_test_agrees(row["low"], sides, {"low": 1}, 1e-6)
            assert_test_agrees(row["high"], sides, {"high": 1}, 1e-6)
            assert_test_agrees(row["gradient"], curve, {"x": 1}, 1e-6)
            assert_test_agrees(row["curvature"], curve, {"I(x ** 2)": 2}, 1e-6)

        row, pooled = found["bound", metric], smf.ols(f"{metric} ~ x", units.assign(x=0.1 * (units.bound > 0)))
        assert (row["low"], row["curvature"]) == (None, None)
        assert "bound" in row["reason"]
        assert_test_agrees(row["gradient"], pooled.fit(cov_type="HC2"), {"x": 1})

        (pair,) = (p for p in pairs if (p["parameters"], p["metric"]) == (["uneven", "logged"], metric))
        fit = smf.ols(f"{metric} ~ uneven * logged", units.query("uneven != 0 and logged != 0")).fit(cov_type="HC2")
        assert_test_agrees(pair["effect"], fit, {"uneven:logged": 1}, 0.05)
        assert pair["q_value"] < 0.05


def test_adjustment_with_newcomers_agrees_with_a_regression(service):
    units = per_unit(service, history=0.7)
    data = units.assign(y=units.clicks / units.clicks.mean(), low=1 * (units.uneven < 0), high=1 * (units.uneven > 0))
    fit = smf.ols("y ~ low + high + past_clicks + new", data).fit(cov_type="HC2")
    for side in ("low", "high"):
        assert_test_agrees(service.estimates()["uneven", "clicks"][side], fit, {side: 1}, 0.01)


@pytest.mark.parametrize(("history", "within"), [(0, 1e-6), (1, 0.05)])
def test_means_and_ratios_agree_with_tea_tasting(service, history, within):
    """With history it fits its slope on two buckets, where the service has three."""
    units, found = per_unit(service, history), service.estimates()
    past = ("past_clicks", "past_views") if history else ()
    metrics = {"clicks": tt.Mean("clicks", *past[:1]), "ctr": tt.RatioOfMeans("clicks", "views", *past)}
    bases = {"clicks": units.clicks.mean(), "ctr": units.clicks.sum() / units.views.sum()}
    results = tt.Experiment(metrics, variant="uneven").analyze(units, control=0, all_variants=True)
    for side, variant in (("low", -1), ("high", 1)):
        for metric, base in bases.items():
            theirs = results[0, variant][metric]
            effect = theirs.effect_size / base
            assert_agree(found["uneven", metric][side], effect, effect / theirs.statistic, within)
