"""However unit rows are cut into files, ordered and sent again, none is lost or counted twice."""

import numpy as np
import pandas as pd
import pytest

from tests.service import numbers, one_day, unit_ids
from tuner.errors import InvalidInput

Y = {"name": "y", "weight": 1}
BUCKETS = np.array(["low", "current", "high"])


def values(count, seed=0):
    return np.random.default_rng(seed).normal(20, 4, count).round(2)


def held(service):
    return {day["date"]: day["rows"] for day in service.get("days")["days"]}


def events(start, count, every="12min"):
    """Stamped in UTC."""
    times = pd.date_range(start, periods=count, freq=every, tz="America/New_York").tz_convert("UTC")
    return pd.DataFrame({"date": times, "unit_id": unit_ids(count), "y": values(count)})


def at(time, seed=0):
    return one_day(30, time, y=values(30, seed))


@pytest.fixture
def shop(service):
    service.clock("2026-01-02")
    service.create(timezone="America/New_York")
    service.clock("2026-01-08")
    return service


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_files_cut_at_another_midnight_cannot_replace_but_add_up(shop, format):
    rows = events("2026-01-05", 360)
    first, *later = (file for _, file in rows.groupby(rows.date.dt.date))
    shop.send(first, format=format, mode="replace")
    refusal = shop.send(later[0], format=format, mode="replace", status=409)["detail"]
    assert "held for 2026-01-05 include 95 from hours that the file does not cover" in refusal
    for file in later:
        shop.send(file, format=format, mode="append")
    assert held(shop) == {"2026-01-05": 120, "2026-01-06": 120, "2026-01-07": 120}
    assert "does not cover" in shop.send(rows[95:], format=format, mode="replace", status=409)["detail"]


def test_a_whole_day_with_times_can_be_restated(shop):
    rows = events("2026-01-05 09:55", 100, "5min")
    shop.send(rows)
    assert shop.send(rows[1:].assign(y=1), mode="replace")["rows_after"] == 99
    assert shop.send(rows[50:].assign(date="2026-01-05T00:00:00Z"), mode="replace")["rows_after"] == 50


def test_an_hour_stamped_with_utc_midnight_is_refused_beside_other_hours(shop):
    shop.send(at("2026-01-05T23:00:00Z"), mode="append")
    for mode in ("append", "replace", "new"):
        refusal = shop.send(at("2026-01-06T00:00:00Z", 1), mode=mode, status=422)["detail"]
        assert "from 19:00 on the day before in America/New_York" in refusal
    shop.send(at("2026-01-05T19:00:00-05:00", 1), mode="append")
    assert held(shop) == {"2026-01-05": 60}


def test_dates_exported_as_utc_midnights_stay_dates(shop):
    shop.send(events("2026-01-04", 120))
    assert shop.send(at("2026-01-05T00:00:00Z"))["notes"] == []
    assert "read as the date 2026-01-06" in shop.send(at("2026-01-06T00:00:00Z"), mode="append")["notes"][0]
    assert held(shop) == {"2026-01-04": 120, "2026-01-05": 30, "2026-01-06": 30}


def test_the_same_values_in_another_hour_are_new_rows(shop):
    for time, rows in (("10:00", 30), ("11:00", 60), ("10:00", 60), ("11:00", 60)):
        assert shop.send(at(f"2026-01-05 {time}"), mode="append")["rows_after"] == rows


def test_an_append_sent_again_after_the_metrics_changed_counts_once(shop):
    files = [one_day(150, "2026-01-05", y=values(150, seed), orders=seed + 1) for seed in (0, 1)]
    for metrics in ([Y], [Y, {"name": "orders"}], [Y]):
        shop.patch("", {"metrics": metrics})
        for file in files:
            shop.send(file, mode="append")
        assert held(shop) == {"2026-01-05": 300}
        assert shop.estimates()["a", "y"]["mean"] == pytest.approx(pd.concat(files).y.sum() / 150, rel=0.01)
    shop.patch("", {"metrics": [Y, {"name": "orders"}]})
    assert shop.estimates()["a", "orders"]["mean"] == 3


@pytest.mark.parametrize("again", [slice(0, 900), slice(100, 500), slice(300, 900)])
def test_an_append_that_repeats_held_rows_is_refused(shop, again):
    rows = one_day(900, "2026-01-05", y=values(900) * (np.arange(900) % 5 == 0))
    shop.send(rows[:300], mode="append")
    shop.send(rows[300:600], mode="append")
    assert "count twice" in shop.send(rows[again], mode="append", status=409)["detail"]
    assert held(shop) == {"2026-01-05": 600}


@pytest.mark.parametrize("rate", [0.02, 0.5, 1])
def test_rows_that_match_by_chance_add_up(shop, rate):
    rng = np.random.default_rng(0)
    for count in (2000, 1500, 1000):
        shop.send(one_day(count, "2026-01-05", y=1 * (rng.random(count) < rate)), mode="append")
    assert held(shop) == {"2026-01-05": 4500}


def test_the_order_of_rows_decides_neither_bucket_nor_level(service):
    service.create(["a"], assignment="logged", segments=["country"])
    service.clock("2026-01-03")
    clean = one_day(300, y=values(300), bucket_a=BUCKETS[np.arange(300) % 3], country=["NZ", "PE"] * 150)
    clean = pd.concat([clean, clean[:40].assign(country="FI")])
    both = pd.DataFrame({"date": "2026-01-02", "unit_id": [*"vwxyz"] * 2, "y": 90, "country": "NZ"})
    rows = pd.concat([clean, both.assign(bucket_a=["low"] * 5 + ["high"] * 5)])

    def results(sent):
        service.send(sent)
        levels = {
            row["level"]: row["gradient"]["estimate"]
            for row in service.get("segments", metric="y")["segments"]
            if row["gradient"]
        }
        found = numbers(service.estimates()), levels, [one["message"][:9] for one in service.alerts("bucket_switch")]
        service.call("DELETE", "days", first="2026-01-02", last="2026-01-02")
        return found

    estimates, levels, alerts = results(clean)
    assert levels
    assert not alerts
    for sent in (rows, rows[::-1]):
        assert results(sent) == (pytest.approx(estimates), pytest.approx(levels), ["10 of 350"])


def test_reduce_refuses_a_copied_file_and_an_ambiguous_midnight(shop, client, tmp_path):
    (lake := tmp_path / "lake").mkdir()
    at("2026-01-05T23:00:00Z").to_csv(lake / "23.csv", index=False)
    for other, cause in ((at("2026-01-05T23:00:00Z")[::-1], "count twice"), (at("2026-01-06T00:00:00Z", 1), "19:00")):
        other.to_csv(lake / "other.csv", index=False)
        with pytest.raises(InvalidInput, match=f"other.csv.*{cause}"):
            client.reduce("feed", lake)
    at("2026-01-05T19:00:00-05:00").to_csv(lake / "other.csv", index=False)
    client.reduce("feed", lake)
    assert held(shop) == {"2026-01-05": 60}
