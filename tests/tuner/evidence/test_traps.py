"""Mistakes that give plausible wrong answers, and the rules for who is in which bucket."""

import numpy as np
import pandas as pd
import pytest

from tests.service import days, numbers, one_day, unit_ids
from tuner.evidence.history import measured_in, piece_of
from tuner.evidence.policy_input import policy_input_of
from tuner.measure.results import Detail
from tuner.programs.records import load

N = 3000
LABELS = np.array(["low", "current", "high"])


def begin(service, parameters=("a",), **settings):
    """Gives each unit's bucket of `a`, as -1, 0 or 1."""
    service.create(parameters, **settings)
    service.clock("2026-01-20")
    return service.buckets(unit_ids(N), "2026-01-02")["a"]


def noise(seed=0, mean=10, sd=1):
    return np.random.default_rng(seed).normal(mean, sd, N)


def near(effect, truth):
    return effect["estimate"] == pytest.approx(truth, abs=3.5 * effect["se"])


def high(service, metric="y", **params):
    return service.estimates(**params)["a", metric]["high"]


def next_period(service):
    """Period 2 starts on 21 January."""
    service.patch("parameters/a", {"step": 0.2}, when="tomorrow")
    service.clock("2026-01-25")


def inside(service):
    home = service.http.app.state.home
    return home, load(home, "feed")


def test_the_same_people_on_more_days_are_not_more_evidence(service):
    begin(service)
    service.send(one_day(N, y=noise()))
    once = high(service)
    service.send(pd.concat(one_day(N, day, y=noise()) for day in days("2026-01-03", 4)))
    assert high(service) == pytest.approx(once | {"interval": pytest.approx(once["interval"])})


def test_fewer_visits_with_larger_baskets_read_as_a_loss_and_raise_no_split_alarm(service):
    bucket = begin(service)
    comes = (bucket < 1) | (np.random.default_rng(1).random(N) < 0.7)
    service.send(pd.concat([one_day(N, "2025-11-07", y=noise(2)), one_day(N, y=noise() + (bucket == 1))[comes]]))
    assert near(high(service), (0.7 * 11 - 10) / 9.23)
    assert near(high(service, "active_days"), -0.3 / 0.9)
    assert service.alerts("sample_ratio") == []


def test_lost_newcomers_block_and_units_last_seen_57_days_ago_are_left_out(service):
    bucket = begin(service, holdback=0)
    rows = one_day(N, y=noise())[(bucket < 1) | (np.arange(N) % 2 == 0)]
    service.send(pd.concat([one_day(N, "2025-11-06", y=noise(1)), rows]))
    assert sum(service.estimates()["a", "y"]["units"]) == len(rows)
    assert "equal thirds" in service.post("reviews")["blockers"][0]


def test_history_cuts_the_error_but_burn_in_neither_decides_nor_adjusts(service):
    bucket = begin(service, burn_in_days=1)
    habit = noise(sd=2)
    service.send(one_day(N, y=habit + 3 * bucket))
    assert high(service) is None
    service.send(one_day(N, "2026-01-03", y=habit + 0.5 * bucket + noise(1, 0, 0.3)))
    plain = high(service)
    assert "Unadjusted" in service.get("estimates")["notes"][0]
    service.send(one_day(N, "2026-01-01", y=habit))
    assert high(service)["se"] < plain["se"] / 4
    assert near(plain, 0.05)
    assert near(high(service), 0.05)
    first = service.get("trajectories", metric="y")["rows"][2]
    assert (first["burn_in"], first["effect"]) == (True, pytest.approx(0.3, abs=0.01))


def test_a_segment_level_is_the_one_from_before_the_salt(service):
    bucket = begin(service, segments=["plan"], holdback=0)
    before = one_day(N, "2026-01-01", y=noise(1), plan="free")[: N // 2]
    first = one_day(N, y=noise(), plan=np.where(np.arange(N) < N // 2, "paid", "trial"))
    later = one_day(N, "2026-01-03", y=noise(2), plan=np.where(bucket == 1, "paid", "free"))
    service.send(pd.concat([before, first, later]))
    home, program = inside(service)
    (segment,) = piece_of(home, measured_in(home, program, 1), "detail", Detail).segments
    sizes = dict(zip(segment.levels, segment.readings.units[:, 0, :, 0].sum(axis=1), strict=True))
    assert (sizes["free"], sizes.get("paid", 0), sum(sizes.values())) == (N / 2, 0, N)


def test_a_season_that_doubles_everything_is_no_effect(service):
    begin(service)
    next_period(service)
    bucket = service.buckets(unit_ids(N), "2026-01-21")["a"]
    service.send(pd.concat([one_day(N, y=noise()), one_day(N, "2026-01-21", y=2 * (noise(1) + 0.5 * bucket))]))
    assert near(high(service, period=1), 0)
    assert near(high(service, period=2), 0.05)


def test_half_loaded_and_missing_days_block_until_resent_or_excluded(service):
    begin(service)
    rows = {day.day: one_day(N, day, y=noise(day.day)) for day in days("2026-01-02", 9)}
    service.send(pd.concat(frame for day, frame in rows.items() if day not in (5, 7)))
    without = numbers(service.estimates())
    service.send(rows[5][: N // 2])
    assert [blocker[:10] for blocker in service.post("reviews")["blockers"]] == ["2026-01-05", "2026-01-07"]
    service.post("days/2026-01-05/exclude")
    assert numbers(service.estimates()) == pytest.approx(without)
    assert {row["date"] for row in service.get("trajectories")["rows"] if row["excluded"]} == {"2026-01-05"}
    service.send(rows[7])
    assert service.post("reviews")["blockers"] == []


def test_a_missing_first_day_blocks_when_rows_ran_up_to_it(service):
    begin(service)
    service.send(pd.concat(one_day(N, day, y=noise()) for day in ("2026-01-01", "2026-01-03", "2026-01-04")))
    assert [(alert["message"][:10], alert["blocks"]) for alert in service.alerts("thin_day")] == [("2026-01-02", True)]


def test_harm_is_caught_on_the_first_day_of_burn_in(service):
    bucket = begin(service, ["a", "b"], burn_in_days=7, metrics=[{"name": "y", "weight": 1, "max_drop": 0.02}])
    service.send(one_day(N, y=noise() - (bucket == 1)))
    assert [alert["parameter"] for alert in service.alerts("guardrail")] == ["a"]
    assert [station["state"] for station in service.stations().values()] == ["paused", "running"]


def test_awkward_metrics_give_the_right_value_or_a_reason(service):
    awkward = [{"name": name} for name in ("negative", "centred", "huge", "zero", "bot")]
    metrics = [{"name": "y", "weight": 1}, {"name": "constant", "weight": 1}, {"name": "capped", "cap": 20}, *awkward]
    bucket = begin(
        service, metrics=[*metrics, {"name": "nothing", "numerator": "y", "denominator": "zero"}], holdback=0
    )
    y, up = noise(), bucket == 1
    bot = np.where(np.arange(N) == np.argmax(bucket == 0), 5000, y)
    columns = {"negative": y - 20 + up, "centred": y - 10 + bucket, "huge": y + 1e9, "bot": bot, "capped": bot}
    service.send(one_day(N, y=y, constant=0.1, zero=0, **columns))
    found = {metric: row for (_, metric), row in service.estimates().items()}
    plain = found["y"]["high"]
    assert found["negative"]["high"]["estimate"] == pytest.approx(0.1, abs=0.015)
    assert found["centred"]["high"] is None
    assert "zero" in found["centred"]["reason"]
    assert near(found["centred"]["absolute"]["high"], 1)
    assert found["huge"]["absolute"]["high"] == pytest.approx(found["y"]["absolute"]["high"], rel=1e-4)
    unlimited = (y[up].mean() - bot[bucket == 0].mean()) / bot.mean()
    assert found["bot"]["unlimited"]["high"]["estimate"] == pytest.approx(unlimited)
    assert found["capped"]["high"]["se"] == pytest.approx(plain["se"], rel=0.05)
    for metric in ("constant", "zero", "nothing"):
        assert (found[metric]["high"], found[metric]["gradient"], bool(found[metric]["reason"])) == (None, None, True)
    assert [found["objective"]["high"][key] for key in ("estimate", "se")] == pytest.approx(
        [plain["estimate"], plain["se"]]
    )
    assert service.get("trajectories")["total"] == 3 * len(found)
    assert service.post("reviews")["moves"][0]["to"] == 0.5


def test_a_bucket_of_one_unit_has_no_estimate(service):
    bucket = begin(service, ["a", "b"])
    service.send(one_day(N, y=noise())[(bucket > -1) | (np.arange(N) == np.argmin(bucket))])
    row = service.estimates()["a", "y"]
    assert (row["low"], row["curvature"], row["units"][0]) == (None, None, 1)
    assert "two units" in row["reason"]
    assert near(row["high"], 0)
    assert {row["effect"] for row in service.get("interactions")["interactions"]} == {None}


def test_ids_are_text_and_those_beyond_ascii_are_reported(service):
    begin(service)
    ids = ["7", "007", "7.0x", "NA", "null", "é", "😀"]
    logged = [service.get(f"assignments/{one}")["buckets"]["a"] for one in ids]
    service.send(pd.DataFrame({"date": "2026-01-02", "unit_id": ids, "y": 1, "bucket_a": logged}))
    assert service.estimates()["a", "y"]["units"] == [logged.count(label) for label in LABELS]
    assert service.alerts("non_ascii_ids")[0]["message"].startswith("2 unit ids")
    assert service.alerts("bucket_mismatch") == []


def test_ids_spelled_otherwise_in_the_app_block_and_never_become_evidence(service):
    begin(service, ["a", "b"])
    served = service.buckets([one.upper() for one in unit_ids(N)], "2026-01-02")["a"]
    service.send(one_day(N, y=noise() + served, bucket_a=np.where(np.arange(N) < 50, LABELS[served + 1], "")))
    assert "differs from the hash" in service.post("reviews")["blockers"][0]
    next_period(service)
    assert np.isnan(policy_input_of(*inside(service)).history[0].effect).all()
    assert "Do not trust a, b" in service.get("estimates", period=1)["notes"][1]


def test_a_logged_unit_keeps_its_first_bucket(service):
    begin(service, assignment="logged")
    bucket = np.arange(N) % 3
    assert "bucket_a is missing" in service.send(one_day(N, y=1), status=422)["detail"]
    service.send(one_day(N, "2026-01-03", y=noise(1) + bucket, bucket_a="low"))
    service.send(one_day(N, y=noise() + bucket, bucket_a=LABELS[bucket]))
    assert near(high(service), 1 / 11)
    assert service.alerts("bucket_switch")[0]["message"].startswith("2,000 of 6,000")


@pytest.mark.parametrize("repeat", [True, False])
def test_periods_that_keep_logged_buckets_are_one_piece_of_evidence(service, repeat):
    begin(service, assignment="logged")
    next_period(service)
    first = np.arange(N) % 3
    second = first if repeat else np.arange(N) // 3 % 3
    for seed, (day, bucket) in enumerate((("2026-01-02", first), ("2026-01-21", second))):
        service.send(one_day(N, day, y=noise(9, sd=2) + noise(seed, 0, 0.3) + bucket - 1, bucket_a=LABELS[bucket]))
    assert near(high(service), 0.1)
    assert service.get("estimates")["adjusted"] != repeat
    variance = policy_input_of(*inside(service)).history[1].covariance[0, 0, 1, 1]
    assert variance == pytest.approx(high(service)["se"] ** 2 * (2 if repeat else 1), rel=0.02)  # ρ is near 1


def test_the_holdback_is_left_out_even_when_it_is_all_there_is(service):
    begin(service, ["a", "b"], holdback=0.3)
    config = inside(service)[1].config()
    held = np.array([config.assign(one)[1]["a"] == "holdback" for one in unit_ids(N)])
    rows = one_day(N, y=noise() + 100 * held)
    service.send(rows[held])
    assert set(numbers(service.estimates())) == {None}
    assert service.get("trajectories")["rows"][0]["units"] == 0
    assert service.get("interactions")["interactions"][0]["effect"] is None
    service.send(rows[~held], mode="append")
    row = service.estimates()["a", "y"]
    assert (sum(row["units"]), row["mean"]) == ((~held).sum(), pytest.approx(rows.y[~held].mean()))


@pytest.mark.parametrize("unit", [1e-60, 1e98])
def test_the_unit_of_measure_does_not_change_a_relative_effect(service, unit):
    ratios = [{"name": f"{top}_rate", "numerator": top, "denominator": "z"} for top in ("y", "scaled")]
    begin(service, ["a", "b"], metrics=[{"name": "y", "weight": 1}, {"name": "scaled"}, *ratios])
    for seed, day in enumerate(("2026-01-01", "2026-01-02")):
        y = noise(seed) + noise(7)
        service.send(one_day(N, day, y=y, scaled=y * unit, z=noise(seed + 2)))
    for plain, scaled in (("y", "scaled"), ("y_rate", "scaled_rate")):
        assert high(service, scaled)["shrunk"] == pytest.approx(high(service, plain)["shrunk"])
