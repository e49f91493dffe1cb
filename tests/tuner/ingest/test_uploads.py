"""What an upload promises, and that results do not depend on how the rows arrived."""

import threading

import pandas as pd
import pytest

from tests.service import encode, numbers, summaries
from tuner.compute import row_summary
from tuner.measure import from_rows


@pytest.fixture
def rows(service):
    """Two days of history and four of period 1, of which one is burn-in. Not everybody comes every day."""
    service.create(burn_in_days=1)
    service.clock("2026-01-06")
    return service.simulate("2025-12-31", 6, units=400).sample(frac=0.9, random_state=0).astype({"date": str})


def results(service, **params):
    paths = pd.DataFrame(service.get("trajectories", **params)["rows"])[["effect", "cumulative_se"]]
    pairs = [
        row["effect"] and row["effect"]["estimate"]
        for row in service.get("interactions", metric="y", **params)["interactions"]
    ]
    return [*numbers(service.estimates(**params)), *paths.fillna(0).to_numpy().ravel(), *pairs]


def afresh(service, rows, **params):
    service.call("DELETE", "days", first="2025-01-01", last="2027-01-01")
    assert service.estimates() == {}
    service.send(rows)
    return pytest.approx(results(service, **params))


def test_resending_in_any_order_or_format_changes_nothing(service, rows):
    rows.iloc[0, 2] = -0.0
    assert service.send(rows)["changed"]
    rows.iloc[0, 2] = 0.0
    for format in ("csv", "parquet", "jsonl"):
        for mode in ("new", "append", "replace"):
            answer = service.send(rows.iloc[::-1, ::-1], format=format, mode=mode)
            assert (answer["changed"], answer["rows_after"]) == (False, len(rows))


def test_a_refused_upload_leaves_nothing_behind(service, rows, tmp_path):
    service.send(rows[rows.date == "2026-01-03"][1:])
    held, files = service.get("days"), set((tmp_path / "home/data").iterdir())
    assert "2026-01-03" in service.send(rows, status=409)["detail"]
    assert "future" in service.send(rows.replace("2026-01-05", "2026-01-07"), status=422, mode="replace")["detail"]
    bad = service.send(encode(rows) + b"2026-01-05,u1,many\n", status=422, mode="replace")["detail"]
    assert "many" in bad
    assert "one source" in service.send(summaries("2026-01-04"), to="summaries", status=409)["detail"]
    assert (service.get("days"), set((tmp_path / "home/data").iterdir())) == (held, files)


def test_appended_rows_add_up_and_a_retry_adds_nothing(service, rows):
    service.send(rows.assign(y=rows.y - 1))
    for changed in (True, False):
        answer = service.send(rows.assign(y=1), mode="append")
        assert (answer["changed"], answer["rows_after"]) == (changed, 2 * len(rows))
    assert results(service) == afresh(service, rows)


@pytest.mark.parametrize("damage", [None, "deleted", "cut", "overwritten"])
def test_day_by_day_equals_all_at_once_whatever_befalls_the_checkpoint(service, rows, tmp_path, damage):
    for _, day in rows.groupby("date"):
        for path in (tmp_path / "home/checkpoints").glob("*/*") if damage else ():
            path.write_bytes(path.read_bytes()[:500] if damage == "cut" else b"no checkpoint")
            if damage == "deleted":
                path.unlink()
        service.send(day)
    assert results(service) == afresh(service, rows)


def test_many_partitions_and_passes_equal_one(service, rows, monkeypatch):
    service.send(rows)
    whole = results(service)
    monkeypatch.setattr(row_summary, "NUMBERS_IN_A_PARTITION", 500)
    monkeypatch.setattr(from_rows, "NUMBERS_IN_A_PASS", 700)
    assert whole == afresh(service, rows)


def test_late_and_restated_days_replay_their_period_and_the_next_baseline(service, rows):
    service.patch("parameters/a", {"step": 0.2}, when="tomorrow")
    service.clock("2026-01-09")
    rows = pd.concat([rows, service.simulate("2026-01-07", 2, units=400, seed=1)])
    late = rows.date == "2026-01-03"
    service.send(rows[~late])
    without = results(service, period=2)
    service.send(rows[late][50:])
    answer = service.send(rows[late], mode="replace")
    assert (answer["rows_before"], answer["rows_after"]) == (late.sum() - 50, late.sum())
    first, second = results(service, period=1), results(service, period=2)
    assert second == afresh(service, rows, period=2) != without
    assert first == pytest.approx(results(service, period=1))


def test_a_pause_ends_one_station_at_the_day_before(service, rows):
    service.send(rows)
    before = service.estimates()
    service.post("parameters/a/pause")
    service.clock("2026-01-08")
    more = service.simulate("2026-01-06", 2, units=400, seed=1)
    service.send(more)
    after = service.estimates()
    assert after["a", "y"] == before["a", "y"] | {
        k: after["a", "y"][k] for k in ("low", "high", "gradient", "curvature")
    }
    assert after["a", "y"]["high"]["estimate"] == before["a", "y"]["high"]["estimate"]
    assert after["b", "y"]["days"] == 5
    assert results(service) == afresh(service, pd.concat([rows, more]))


def test_metrics_and_segments_added_later_count_from_the_days_that_have_them(service, rows):
    last = rows.date == "2026-01-05"
    service.send(rows[~last])
    ratio = {"name": "share", "numerator": "y", "denominator": "z"}
    service.patch("", {"metrics": [{"name": "y", "weight": 1}, {"name": "z"}, ratio], "segments": ["country"]})
    assert "no data" in service.estimates()["a", "z"]["reason"]
    service.send(rows[last].assign(z=2 * rows.y, country="NZ"))
    found = service.estimates()
    assert (found["a", "y"]["days"], found["a", "z"]["days"]) == (3, 1)
    assert found["a", "share"]["mean"] == pytest.approx(0.5)


def test_a_day_that_only_partly_has_a_metric_never_counts_for_it(service, rows, monkeypatch):
    monkeypatch.setattr(row_summary, "NUMBERS_IN_A_PARTITION", 2000)
    first, second = (rows[rows.date == day] for day in ("2026-01-03", "2026-01-04"))
    service.send(first[:1])
    service.patch("", {"metrics": [{"name": "y", "weight": 1}, {"name": "z"}]})
    service.send(pd.concat([first[1:].assign(z=1000), second.assign(z=1)]), mode="append")
    assert service.estimates()["a", "z"]["mean"] <= 1


def test_slow_work_answers_202_and_reviews_wait(start_service, monkeypatch):
    service, gate, measure = start_service(wait_seconds=0.05), threading.Event(), from_rows.measure
    service.create()
    service.clock("2026-01-06")
    monkeypatch.setattr(from_rows, "measure", lambda *args: gate.wait(30) and measure(*args))
    try:
        assert service.send(service.simulate("2026-01-02", 1), status=202)["stale"]
        assert service.get("estimates")["stale"]
        service.post("reviews", status=503)
    finally:
        gate.set()
    service.clock("2026-01-07")
    assert (service.get("estimates")["stale"], service.get("estimates")["through"]) == (False, "2026-01-02")
