"""A few extreme units are limited and named, and a heavy tail is left as it is."""

import json

import numpy as np
import pandas as pd
import pytest
from sqlmodel import select

from tests.service import numbers, summaries
from tuner.cli import main
from tuner.compute import row_summary
from tuner.store.tables import ProgramRow, ResultRow

CTR = {"name": "ctr", "numerator": "clicks", "denominator": "views", "max_drop": 0.02}


def with_bot(rows, name="u16", size=5000):
    return rows.assign(y=rows.y.mask(rows.index == 16, size), unit_id=rows.unit_id.mask(rows.index == 16, name))


def high_against_current(rows):
    means = rows.groupby("bucket_a").y.mean()
    return (means["high"] - means["current"]) / rows.y.mean()


@pytest.mark.parametrize(("name", "size"), [("u16", 5000), ("(not set)", -1e15)])
def test_one_bot_is_limited_and_named_and_the_unlimited_effect_stays_visible(service, logged_day, name, size):
    rows = with_bot(logged_day(1500), name, size)
    service.send(rows)
    found, largest = service.estimates(), rows.y.drop(16).max()
    limited = high_against_current(rows.assign(y=rows.y.clip(-largest, largest)))
    assert found["a", "y"]["high"]["estimate"] == pytest.approx(limited) == pytest.approx(0.04, abs=0.015)
    assert found["a", "y"]["high"]["se"] == pytest.approx(0.01, rel=0.2)
    unlimited = high_against_current(rows) * np.sign(rows.y.mean())
    assert found["a", "objective"]["unlimited"]["high"]["estimate"] == pytest.approx(unlimited)
    assert found["a", "active_days"]["unlimited"] is None
    (alert,) = service.get("alerts")["alerts"][1:]
    assert (alert["kind"], alert["unit_ids"], alert["column"], alert["blocks"]) == ("extreme_units", [name], "y", False)
    assert f"{abs(size) / rows.y.abs().sum():.0%} of all y: '{name}'" in alert["message"]

    service.patch("", {"limit_extremes": False})
    assert service.estimates()["a", "y"]["absolute"]["high"]["estimate"] == pytest.approx(
        unlimited * abs(rows.y.mean())
    )


def test_scrapers_neither_move_a_ratio_nor_pause_its_station(service, logged_day):
    rows, rng = logged_day(1500, CTR), np.random.default_rng(1)
    views = rng.poisson(20, 1500)
    scrapers = rows.index.isin([2, 5, 8])
    service.send(rows.assign(views=np.where(scrapers, 50_000, views), clicks=rng.binomial(views, 0.2)))
    row = service.estimates()["a", "ctr"]
    assert row["high"]["estimate"] == pytest.approx(0, abs=2.5 * row["high"]["se"])
    assert row["unlimited"]["high"]["estimate"] < -1
    assert sorted(service.alerts("extreme_units")[0]["unit_ids"]) == ["u2", "u5", "u8"]
    assert service.stations()["a"]["state"] == "running"


def test_a_bot_does_not_hide_harm(service, logged_day):
    rows = logged_day(1500, {"name": "guard", "max_drop": 0.02})
    service.send(rows.assign(guard=(rows.y * np.where(rows.bucket_a == "high", 0.8, 1)).mask(rows.index == 2, 9000)))
    assert service.stations()["a"]["state"] == "paused"


def test_a_heavy_tail_counts_in_full_and_a_cap_is_suggested(service, logged_day):
    rows = logged_day(6000).assign(y=np.random.default_rng(3).lognormal(0, 1.5, 6000))
    service.send(rows)
    assert service.estimates()["a", "y"]["high"]["estimate"] == pytest.approx(high_against_current(rows))
    assert service.alerts("extreme_units") == []
    narrower = 1 - rows.y.clip(upper=rows.y.nlargest(61).min()).std() / rows.y.std()
    said = service.alerts("heavy_tail")[0]["message"]
    assert int(said.partition("errors by ")[2][:2]) == pytest.approx(100 * narrower, abs=3)
    service.patch("", {"metrics": [{"name": "y", "weight": 1, "cap": 30}]})
    assert service.alerts("heavy_tail") == []


def test_an_excluded_unit_counts_nowhere_until_it_is_included(service, client, logged_day, monkeypatch, capsys):
    monkeypatch.setattr("tuner.alerts.commands.connect", lambda: client)
    rows = with_bot(logged_day(600))
    service.send(rows)
    limited, review = numbers(service.estimates()), service.post("reviews")
    with pytest.raises(SystemExit, match="0"):
        main(["units", "exclude", "feed", "u16"])
    assert "u16" in capsys.readouterr().out
    assert service.estimates()["a", "y"]["high"]["estimate"] == pytest.approx(high_against_current(rows.drop(16)))
    assert service.alerts("extreme_units") == []
    service.post(f"reviews/{review['id']}/approve", {}, 409)
    assert "'u61' is not excluded" in service.post("units/include", {"unit_ids": ["u61"]}, 422)["detail"]
    assert client.include_units("feed", ["u16"]).unit_ids == []
    assert numbers(service.estimates()) == limited


def test_an_erased_id_is_in_no_stored_result_list_or_log(service, logged_day):
    rows = with_bot(logged_day(600), "private-bot")
    service.send(rows.replace({"u3": "private-tester"}))
    service.post("units/exclude", {"unit_ids": ["private-tester", "u4"]})
    assert service.alerts("extreme_units")[0]["unit_ids"] == ["private-bot"]
    with service.http.app.state.home.database.read() as session:
        result = session.exec(select(ResultRow)).one()
        assert not any("private".encode(form) in result.window + result.track for form in ("utf-8", "utf-32-le"))
    service.post("erasures", {"unit_ids": ["private-bot", "private-tester"]})
    assert service.get("units/excluded")["unit_ids"] == ["u4"]
    with service.http.app.state.home.database.read() as session:
        assert "private" not in repr(session.exec(select(ProgramRow)).one())
    assert "private" not in json.dumps([service.get("audit"), service.get("alerts")])


def test_partitions_and_days_agree_on_limits_and_ids_stay_on_the_teams_side(
    service, client, month, tmp_path, monkeypatch
):
    bot = month.unit_id.isin(["u1", "u2", "u300"]) & month.date.between("2025-12-30", "2026-01-05")
    rows = month.assign(y=month.y * np.where(bot, 300, 1))
    rows.loc[(rows.platform == "web") & (rows.date == "2026-01-13"), "guard"] *= 60
    service.post("days/2026-01-03/exclude")
    service.post("units/exclude", {"unit_ids": ["u2"]})
    service.send(rows[rows.date < "2026-01-10"])
    service.send(rows[rows.date >= "2026-01-10"])
    expected, changes = numbers(service.estimates()), service.alerts("column_change")
    assert sorted(service.alerts("extreme_units")[0]["unit_ids"]) == ["u1", "u300"]
    assert [one["level"] for one in changes] == ["web"]

    service.call("DELETE", "days", first="2025-01-01", last="2027-01-01")
    monkeypatch.setattr(row_summary, "NUMBERS_IN_A_PARTITION", 1500)
    rows.to_parquet(tmp_path / "rows.parquet")
    assert "'u1', 'u300'" in client.reduce("feed", tmp_path / "rows.parquet").notes[-1]
    assert numbers(service.estimates()) == pytest.approx(expected)
    assert service.alerts("column_change") == changes
    (alert,) = service.alerts("extreme_units")
    assert (alert["message"][:15], alert["unit_ids"]) == ("2 extreme units", [])
    service.post("units/exclude", {"unit_ids": ["u1"]})
    assert "excluded units" in service.post("reviews")["blockers"][0]


def test_a_scraper_in_a_summarised_ratio_blocks_and_raises_no_alarm(service):
    service.create(["a"], metrics=[{"name": "y", "weight": 1}, CTR])
    service.clock("2026-01-03")
    scraped = summaries("2026-01-02", metric="ctr", mean=(0.2, 0.2, 0.02), sd=(0.1, 0.1, 1.8))
    service.send(pd.concat([summaries("2026-01-02"), scraped]), "summaries")
    assert [(one["kind"], one["blocks"]) for one in service.get("alerts")["alerts"]] == [("extreme_units", True)]
