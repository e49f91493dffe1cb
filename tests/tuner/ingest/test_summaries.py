import numpy as np
import pandas as pd
import pytest

from analysis.estimation.alarms import SHARES
from tests.service import days, summaries

SE = (2 / 10_000) ** 0.5 / 10  # of one window of `summaries`


def begin(service, today="2026-01-20", **settings):
    service.create(["a"], **settings)
    service.clock(today)


def send(service, *frames, **params):
    return service.send(pd.concat(frames), to="summaries", **params)


@pytest.mark.parametrize(("units_repeat", "se"), [(True, SE), (False, SE / 3)])
def test_daily_errors_shrink_only_if_units_never_repeat(service, units_repeat, se):
    begin(service, units_repeat=units_repeat, burn_in_days=1)
    send(service, summaries("2026-01-02", mean=(5, 10, 15)), *map(summaries, days("2026-01-03", 9)))
    effect = service.estimates()["a", "y"]["high"]
    assert (effect["estimate"], effect["se"]) == pytest.approx((0, se))


def test_the_objective_assumes_the_worst_of_its_metrics(service):
    begin(service, metrics=[{"name": "y", "weight": 1}, {"name": "z", "weight": -2}])
    send(service, summaries("2026-01-02"), summaries("2026-01-02", metric="z", mean=(-11, -10, -9)))
    effect = service.estimates()["a", "objective"]["high"]
    assert (effect["estimate"], effect["se"]) == pytest.approx((-0.2, 3 * SE))


def test_the_longest_cumulative_window_decides_and_its_faults_are_named(service):
    begin(service, burn_in_days=2)
    send(service, summaries("2026-01-05", units=(10_020,) * 3, since="2026-01-02"))
    send(service, summaries("2026-01-06", mean=(9, 10, 11), since="2026-01-02"))
    effect = service.estimates()["a", "y"]["high"]
    assert (effect["estimate"], effect["se"]) == pytest.approx((0.1, SE))
    assert "include burn-in" in service.get("estimates")["notes"][1]
    assert "2026-01-06" in service.alerts("falling_units")[0]["message"]


@pytest.mark.parametrize(("units", "fault"), [((0, 4, 5), "0 units"), ((300_000, 350_000, 350_000), "equal thirds")])
def test_a_bad_split_blocks_the_review_until_restated(service, units, fault):
    begin(service)
    send(service, summaries("2026-01-02", units=units), *map(summaries, days("2026-01-03", 8)))
    review = service.post("reviews")
    assert fault in review["blockers"][0]
    service.post(f"reviews/{review['id']}/approve", status=409)
    assert "mode=replace" in send(service, summaries("2026-01-02"), status=409)["detail"]
    send(service, summaries("2026-01-02"), mode="replace")
    assert service.post("reviews")["blockers"] == []


@pytest.mark.parametrize("cumulative", [False, True])
def test_a_year_of_noise_raises_no_alarm(service, cumulative):
    """The service looks each quarter; the tests of `analysis.estimation.alarms` look daily."""
    begin(service, "2027-01-02", metrics=[{"name": "y", "weight": 1, "max_drop": 0}])
    rng = np.random.default_rng(0)
    units = rng.multinomial(30_000, SHARES, 364)
    total = units * rng.normal(10, units**-0.5)
    units, total = (units.cumsum(axis=0), total.cumsum(axis=0)) if cumulative else (units, total)
    frames = [
        summaries(day, units=count, mean=summed / count, since="2026-01-02" if cumulative else str(day))
        for day, count, summed in zip(days("2026-01-02", 364), units, total, strict=True)
    ]
    for first in range(0, 364, 91):
        send(service, *frames[first : first + 91])
        assert {alert["kind"] for alert in service.get("alerts")["alerts"]} <= {"late_data"}


def test_each_kind_of_broken_row_is_named(service):
    begin(service)
    good = summaries("2026-01-03")
    for frame, named in [
        (good.assign(sd=[1, None, 1]), "sd is missing"),
        (good.assign(sd=-1), "sd"),
        (good.assign(units=1.5), "units"),
        (good.assign(since="2026-01-04"), "after date"),
        (good.assign(since="2026-01-01"), "before period 1"),
        (good.assign(date="2026-01-21"), "future"),
        (good.assign(metric="other"), "other"),
        (pd.concat([good, good.assign(mean=3)]), "with other numbers"),
    ]:
        assert named in send(service, frame, status=422)["detail"]
    assert service.get("days")["days"] == []
    assert send(service, good)["changed"]
    assert not send(service, good[::-1], format="jsonl")["changed"]


def test_a_day_too_small_to_have_an_error_does_not_erase_the_other_days(service):
    begin(service)
    send(service, summaries("2026-01-02", units=(1, 3, 2), sd=(None, 1, 1)), *map(summaries, days("2026-01-03", 3)))
    assert service.estimates()["a", "y"]["low"]["se"] == pytest.approx(SE, rel=0.01)


def test_daily_totals_add_up_but_daily_ratios_do_not(service):
    begin(service, metrics=[{"name": "y", "weight": 1}, {"name": "ctr", "numerator": "c", "denominator": "v"}])
    send(service, *(summaries(day, metric=metric) for day in days("2026-01-02", 3) for metric in ("y", "ctr")))
    found = service.estimates()
    assert (found["a", "y"]["mean"], found["a", "ctr"]["mean"]) == pytest.approx((30, 10))
    assert found["a", "ctr"]["high"]["se"] == pytest.approx(SE)


def test_an_excluded_day_neither_decides_nor_blocks(service):
    begin(service)
    send(service, summaries("2026-01-02", units=(0, 50, 900), mean=(0, 1, 99)))
    service.post("days/2026-01-02/exclude")
    assert (service.alerts("sample_ratio"), service.estimates()["a", "y"]["high"]) == ([], None)
    send(service, summaries("2026-01-03", mean=(9, 10, 11)))
    assert service.estimates()["a", "y"]["high"]["estimate"] == pytest.approx(0.1)
