"""An alarm is sure, a blocker is worth a month, and those who stay away are counted."""

import numpy as np
import pandas as pd
import pytest

from tests.service import days, one_day, summaries, unit_ids

COMPLETION = {"name": "completion", "numerator": "paid", "denominator": "checkouts", "max_drop": 0.02}
LABELS = np.array(["low", "current", "high"])


@pytest.mark.parametrize(("checkouts", "state"), [((1, 9, 5), "running"), ((60, 63, 55), "paused")])
def test_a_ratio_alarms_only_on_enough_events(service, logged_day, checkouts, state):
    rows = logged_day(360, COMPLETION)
    checks_out = rows.index // 3 < np.tile(checkouts, 120)
    paid = checks_out & (rows.bucket_a != "low") & (rows.index % 27 != 1)
    service.send(rows.assign(checkouts=checks_out * 1, paid=paid * 1))
    assert service.estimates()["a", "completion"]["low"]["estimate"] < -1
    assert service.stations()["a"]["state"] == state


@pytest.mark.parametrize(("sd", "state"), [(1.15, "running"), (0.2, "paused")])
def test_a_summarised_ratio_alarms_only_on_enough_events(service, sd, state):
    service.create(["a"], metrics=[{"name": "y", "weight": 1}, COMPLETION])
    service.clock("2026-01-03")
    rates = summaries("2026-01-02", metric="completion", units=(120,) * 3, mean=(0, 0.89, 0.9), sd=(0, sd, sd))
    service.send(rates, "summaries")
    assert service.stations()["a"]["state"] == state


def test_a_broken_split_raises_no_harm_alarm_and_no_pull_but_tells_what_it_reads(service):
    service.create(["a"], metrics=[{"name": "y", "weight": 1, "max_drop": 0.02}], burn_in_days=7)
    service.clock("2026-01-03")
    rows = one_day(3000, y=np.random.default_rng(0).normal(10, 2, 3000))
    service.send(rows[(service.buckets(rows.unit_id, "2026-01-02")["a"] < 1) | (rows.y < 10)])
    (alert,) = service.get("alerts")["alerts"]
    assert alert["kind"] == "sample_ratio"
    assert "changes y by -1" in alert["message"]
    assert (service.stations()["a"]["state"], service.get("stations")["pulls"]) == ("running", [])


def test_without_history_a_side_that_drives_light_users_away_does_not_win(service):
    service.create(["a"], holdback=0)
    service.clock("2026-01-12")
    rng, units = np.random.default_rng(0), 3000
    bucket, light = service.buckets(unit_ids(units), "2026-01-02")["a"], np.arange(units) % 5 < 2
    stays = ~(light & (bucket == 1) & (rng.random(units) < 0.3))
    rows = pd.concat(
        one_day(units, day, y=rng.normal(10, 1, units))[stays & (rng.random(units) < np.where(light, 0.15, 0.9))]
        for day in days("2026-01-02", 10)
    )
    service.send(rows)
    totals = rows.groupby(bucket[rows.index]).y.sum()
    per_seen_unit = totals / rows.groupby(bucket[rows.index]).unit_id.nunique()
    assert per_seen_unit[1] > 1.06 * per_seen_unit[0]
    high = service.estimates()["a", "y"]["high"]
    assert high["estimate"] == pytest.approx((totals[1] - totals[0]) / totals.mean(), abs=1e-3)
    squares = (rows.groupby("unit_id").y.sum() ** 2).sum()
    assert high["se"] == pytest.approx(np.sqrt(squares * 2 / 3) / totals.mean(), rel=0.03)
    assert high["estimate"] == pytest.approx(-0.03, abs=2.5 * high["se"])


def test_a_shop_that_closes_on_saturdays_is_blocked_only_for_another_empty_day(service):
    service.create(["a"])
    service.clock("2026-01-28")
    rows = service.simulate("2025-12-05", 54, units=60)
    weekday = pd.to_datetime(rows.date).dt.day_of_week
    service.send(rows[(weekday != 5) & (rows.date.astype(str) != "2026-01-14")])
    (alert,) = service.alerts("thin_day")
    assert alert["days"] == ["2026-01-14"]
    service.post(f"alerts/{alert['id']}/accept")
    assert service.post("reviews")["blockers"] == []


@pytest.mark.parametrize(("wrong", "kind"), [(1, "stray_buckets"), (6, "stray_buckets"), (300, "bucket_mismatch")])
def test_mismatched_buckets_block_only_if_they_could_bias_a_result(service, wrong, kind):
    service.create(["a"], holdback=0)
    service.clock("2026-01-04")
    bucket = service.buckets(unit_ids(10_000), "2026-01-03")["a"] + 1
    logged = LABELS[(bucket + (np.arange(10_000) < wrong)) % 3]
    service.send(one_day(10_000, "2026-01-03", y=np.arange(10_000) % 7, bucket_a=logged))
    (alert,) = service.get("alerts")["alerts"]
    assert (alert["kind"], alert["blocks"]) == (kind, kind == "bucket_mismatch")


def test_the_reason_for_no_ratio_names_its_column_and_bucket(service, logged_day):
    rows = logged_day(360, {"name": "ctr", "numerator": "clicks", "denominator": "views"})
    seen = rows.bucket_a != "low"
    service.send(rows.assign(views=12 * seen, clicks=rows.index % 4 * seen))
    assert service.estimates()["a", "ctr"]["reason"] == "views sums to 0 over the 120 units of low."


def test_a_missing_file_has_an_alert_until_its_day_is_sent_again(service, logged_day):
    rows = logged_day(60)
    service.send(rows)
    assert service.alerts("missing_file") == []
    next(service.http.app.state.home.files.data.iterdir()).unlink()
    assert service.alerts("missing_file")[0]["days"] == ["2026-01-02"]
    service.send(rows)
    assert service.alerts("missing_file") == []
