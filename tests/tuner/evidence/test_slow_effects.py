"""Novelty, metrics that mature late, permanent buckets and slow reviews."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tests.service import days, summaries, unit_ids
from tuner.evidence.history import history
from tuner.evidence.policy_input import shared_noise
from tuner.programs.records import load

LAGGING = [{"name": "y", "weight": 1}, {"name": "kept", "lag_days": 7}]


def novelty_as_rows(service, boost, after, count):
    parts = [("2026-01-02", 10, boost), ("2026-01-12", count - 10, after)]
    service.send(pd.concat(service.simulate(first, n, effects={"a": e}, seed=n) for first, n, e in parts))


def novelty_as_summaries(service, boost, after, count, cumulative=False):
    effects = np.where(np.arange(count) < 10, boost, after)
    rows = []
    for n, day in enumerate(days("2026-01-02", count), start=1):
        effect, span = (effects[:n].sum(), n) if cumulative else (effects[n - 1], 1)
        since = {"since": "2026-01-02"} if cumulative else {}
        rows.append(summaries(day, mean=10 * (span + effect * np.array([-1, 0, 1])), sd=(span**0.8,) * 3, **since))
    service.send(pd.concat(rows), to="summaries")


def novelty_as_cumulative_summaries(*arguments):
    novelty_as_summaries(*arguments, cumulative=True)


@pytest.mark.parametrize("send", [novelty_as_rows, novelty_as_summaries, novelty_as_cumulative_summaries])
@pytest.mark.parametrize(("count", "policy"), [(30, "adaptive"), (30, "simple"), (22, "adaptive")])
def test_novelty_that_outlasts_burn_in_draws_no_move_towards_it(service, send, count, policy):
    service.create(["a"], burn_in_days=7, policy=policy)
    service.send(service.simulate("2025-12-18", 14)) if send is novelty_as_rows else None
    service.clock("2026-02-01")
    send(service, 0.2, -0.01, count)
    average = service.estimates()["a", "objective"]["gradient"]
    assert average["estimate"] > 3 * average["se"]
    (move,) = service.post("reviews")["moves"]
    assert move["to"] <= 0.5
    assert "has not settled" in move["reason"]
    assert service.get("trends", metric="y")["trends"][0]["verdict"] in ("fading", "reversed")


def test_steady_effects_are_left_whole(service):
    service.create([f"p{n}" for n in range(30)], burn_in_days=7)
    service.clock("2026-02-01")
    service.send(service.simulate("2026-01-02", 30, effects={"p0": 0.05}))
    verdicts = [trend["verdict"] for trend in service.get("trends", metric="y")["trends"]]
    assert verdicts[0] == "steady"
    assert verdicts.count("steady") >= 28


def lagging_rows(service):
    rows = service.simulate("2026-01-02", 10, units=600)
    high = np.tile(service.buckets(unit_ids(600), "2026-01-02")["a"] == 1, 10)
    return rows.assign(kept=(np.random.default_rng(0).random(len(rows)) < 0.4 + 0.2 * high) * 1.0)


@pytest.mark.parametrize("filler", [0.0, np.nan])
def test_unripe_days_never_read_as_zeros_and_their_column_can_follow_alone(service, filler):
    service.create(["a"], metrics=LAGGING, holdback=0)
    service.clock("2026-01-12")
    rows = lagging_rows(service)
    ripe = rows["date"] <= date(2026, 1, 4)
    answer = service.send(rows.assign(kept=rows["kept"].where(ripe, filler)))
    assert (answer["rows_after"], "ripe only through 2026-01-04" in answer["notes"][0]) == (6000, True)
    early = service.estimates()
    assert (early["a", "kept"]["days"], early["a", "y"]["days"]) == (3, 10)
    assert early["a", "kept"]["mean"] == pytest.approx(rows["kept"][ripe].sum() / 600)
    daily = service.get("trajectories", metric="kept")["rows"]
    assert {row["date"] for row in daily if row["mean"] is not None} == {"2026-01-02", "2026-01-03", "2026-01-04"}

    review = service.post("reviews")
    service.clock("2026-01-19")
    alone = rows[["date", "unit_id", "kept"]]
    assert service.send(alone)["changed"]
    assert not service.send(rows)["changed"]
    assert "rows of kept" in service.send(alone.assign(kept=1), status=409)["detail"]
    later = service.estimates()
    assert later["a", "kept"]["mean"] == pytest.approx(rows["kept"].sum() / 600)
    assert later["a", "y"]["high"]["estimate"] == pytest.approx(early["a", "y"]["high"]["estimate"])
    assert later["a", "active_days"]["mean"] == 10
    assert service.get(f"reviews/{review['id']}")["outdated"] is None


def test_a_lagging_column_is_not_activity_and_waits_for_its_day(service):
    service.create(["a"], metrics=LAGGING, holdback=0)
    service.clock("2026-01-30")
    rows = lagging_rows(service)
    service.send(rows[["date", "unit_id", "kept"]])
    assert (service.get("")["data_through"], service.get("estimates")["estimates"]) == (None, [])
    service.send(rows.drop(columns="kept").iloc[::2])
    assert service.estimates()["a", "active_days"]["mean"] == 5


def test_a_half_filled_ripe_day_or_a_missing_prompt_column_is_refused(service):
    service.create(["a"], metrics=[*LAGGING, {"name": "z"}])
    service.clock("2026-01-30")
    rows = lagging_rows(service)
    assert "no column z" in service.send(rows, status=422)["detail"]
    half = rows.assign(z=1, kept=rows["kept"].where(rows.index != 5))
    assert "blank in 1 of the 600 rows for 2026-01-02" in service.send(half, status=422)["detail"]


def test_unripe_summaries_are_left_out(service):
    service.create(["a"], metrics=LAGGING)
    service.clock("2026-01-12")
    rows = [
        summaries(day, metric="kept", mean=(1, 1, 1.1) if day.day <= 4 else (0, 0, 0)) for day in days("2026-01-02", 10)
    ]
    service.send(pd.concat(rows), to="summaries")
    assert (service.estimates()["a", "kept"]["days"], service.estimates()["a", "kept"]["mean"]) == (
        3,
        pytest.approx(3.1),
    )


def test_permanent_buckets_keep_their_salts_covariates_and_correlation(service):
    service.create(["a"], reshuffle="never")
    service.send(service.simulate("2025-12-22", 10, units=3000))
    quirk = np.tile(np.random.default_rng(3).normal(0, 1, 3000), 10)  # arises with the first period, and stays
    for seed, (first, last) in enumerate([("2026-01-02", "2026-01-11"), ("2026-01-12", "2026-01-21")], start=1):
        service.clock(last)
        rows = service.simulate(first, 10, units=3000, effects={"a": 0.05}, seed=seed)
        service.send(rows.assign(y=rows["y"] + quirk))
        service.patch("parameters/a", {"step": 0.1 + seed / 100}, when="tomorrow")
    assert service.stations("2026-01-02")["a"]["salt"] == service.stations("2026-01-22")["a"]["salt"]
    high = service.estimates(period=2)["a", "y"]["high"]
    assert high["estimate"] == pytest.approx(0.05, abs=3 * high["se"])  # period 1 as a covariate would absorb it

    home = service.http.app.state.home
    program = load(home, "feed")
    found = history(home, program)
    # Per day: 1 from the quirk, 0.36 of habit that ten noisy days of history miss, and 0.4 of fresh noise.
    assert shared_noise(program, found[0], found)[0] == pytest.approx(1 + 1.36 / 1.76, abs=0.06)


def test_slow_products_review_less_often(service):
    service.create(["a"], review_every_months=3)
    assert service.get("")["next_review_on"] == "2026-04-01"
    service.clock("2026-03-31")
    service.send(summaries("2026-03-31", since="2026-01-02"), to="summaries")
    assert service.get("reviews")["reviews"] == []
    service.clock("2026-04-01")
    assert (len(service.get("reviews")["reviews"]), service.get("")["next_review_on"]) == (1, "2026-07-01")
