"""Erased units leave every file and stay out; pruned rows leave every result as it was."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from allocation import bulk
from tests.service import encode, numbers, summaries
from tuner.ingest import erasure, observations
from tuner.measure import refresh
from tuner.programs.records import load

GONE = ["u17", "u203"]


@pytest.fixture
def rows(service):
    service.create()
    service.clock("2026-01-06")
    return service.simulate("2025-12-31", 6, units=300).astype({"date": str})


def traces(tmp_path, ids=GONE):
    """The files in the home that hold one of the ids, or the key made from it."""
    keys = bulk.keys(bulk.Ids.of(ids))
    marks = [*(f'"{one}"'.encode() for one in ids), *(key.tobytes() for key in keys)]
    return [
        path
        for path in (tmp_path / "home").rglob("*")
        if path.is_file()
        and (
            np.isin(pq.read_table(path)["_key"], keys).any()
            if path.suffix == ".parquet"
            else any(mark in path.read_bytes() for mark in marks)
        )
    ]


def test_erased_units_leave_every_file_and_cannot_come_back(service, rows, tmp_path):
    without = rows[~rows.unit_id.isin(GONE)]
    service.send(without)
    expected = numbers(service.estimates())
    service.send(rows.assign(y=rows.y + 1), mode="replace")
    service.send(rows, mode="replace")
    assert {path.parts[-2] for path in traces(tmp_path)} >= {"data", "1"}  # 1 is the folder of its checkpoints

    answer = service.post("erasures", {"unit_ids": [*GONE, "u17", "never-seen"]}, 200)
    assert (answer["units"], answer["rows"], answer["done"]) == (3, 12, True)
    assert traces(tmp_path) == []
    assert numbers(service.estimates()) == pytest.approx(expected)
    assert "3 ids" in str(service.get("audit"))
    assert "u17" not in str(service.get("audit"))

    for mode in ("new", "append", "replace"):
        assert not service.send(rows, mode=mode)["changed"]
        assert not service.send(without, mode=mode)["changed"]
    assert not service.send(rows[rows.unit_id == "u17"], mode="append")["changed"]
    later = service.send(rows.assign(y=rows.y * 2), mode="replace")
    assert (later["rows_after"], later["notes"]) == (len(without), ["12 rows of erased units were left out."])
    assert traces(tmp_path) == []


def test_a_file_of_ids_can_empty_a_program_and_needs_an_admin(service, rows):
    service.send(rows)
    token = service.post("tokens", {"name": "job", "role": "ingest"})["token"]
    headers = {"authorization": f"Bearer {token}", "content-type": "text/csv"}
    for path in ("erasures/file", "erasures", "prune"):
        assert service.http.post(f"/api/v1/programs/feed/{path}", content=b"{}", headers=headers).status_code == 403
    assert "unit_id" in service.send(b"u1\nu2\n", to="erasures/file", status=422)["detail"]
    service.post("erasures", {"unit_ids": ["12.0"]}, 422)
    assert service.send(rows[["unit_id"]], to="erasures/file")["rows"] == len(rows)
    assert (service.estimates(), service.get("days")["days"]) == ({}, [])


def test_an_erasure_that_is_cut_off_is_finished_after_a_restart(start_service, service, rows, tmp_path, monkeypatch):
    service.send(rows)
    durable, calls = erasure.make_durable, []

    def failing(paths):
        calls.append(paths)
        if len(calls) > 2:
            raise OSError("cut off")
        durable(paths)

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "make_durable", failing)
        answer = service.post("erasures", {"unit_ids": GONE}, 202)
    assert not answer["done"]
    service = start_service()
    service.http.app.state.ticker.catch_up("feed")
    assert service.get(f"erasures/{answer['id']}") == answer | {"done": True, "rows": 12, "stale": False}
    assert traces(tmp_path) == []


@pytest.mark.parametrize("finished", [False, True])
def test_an_upload_that_an_erasure_overtakes_leaves_the_units_out(service, rows, tmp_path, monkeypatch, finished):
    home, stage, waiting = service.http.app.state.home, observations._stage, [GONE]

    def overtaken(*arguments):
        staged = stage(*arguments)
        if waiting:
            erasure.request_listed(home, load(home, "feed"), waiting.pop(), "admin")
            if finished:
                refresh.refresh(home, "feed")
        return staged

    monkeypatch.setattr(observations, "_stage", overtaken)
    assert service.send(rows)["rows_after"] == len(rows) - 12
    assert traces(tmp_path) == []


def test_racing_uploads_and_erasures(service, rows, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        racing = [pool.submit(service.send, rows.assign(y=rows.y + k), status=None, mode="replace") for k in (0, 1)]
        racing += [pool.submit(service.post, "erasures", {"unit_ids": [one]}) for one in GONE]
    assert all(one.result() for one in racing)
    assert [day["rows"] for day in service.get("days")["days"]] == [298] * 6
    assert service.alerts("job_failed") == traces(tmp_path) == []


def three_periods(service, **settings):
    """They start on 2 January, 11 January and 2 April, so the baseline of the third starts on 5 February."""
    service.create(segments=["country"], **settings)
    for today, value in (("2026-01-10", 0.6), ("2026-04-01", 0.5)):
        service.clock(today)
        service.patch("parameters/a", {"value": value}, when="tomorrow")
    service.clock("2026-04-05")
    frames = []
    for seed, first in enumerate(("2025-12-30", "2026-01-02", "2026-01-11", "2026-03-28", "2026-04-02")):
        frame = service.simulate(first, 2, units=300, seed=seed).astype({"date": str})
        frame["country"] = np.where(frame.index % 2, "NZ", "PE")
        if settings and seed:
            for name, codes in service.buckets(frame.unit_id, first).items():
                frame[f"bucket_{name}"] = np.array(["current", "high", "low"])[codes]
        frames.append(frame)
    service.send(rows := pd.concat(frames))
    return rows


def of_y(service, period):
    found = {key: row for key, row in service.estimates(period=period).items() if key[1] == "y"}
    paths = service.get("trajectories", period=period, metric="y")["rows"]
    pairs = service.get("interactions", period=period, metric="y")["interactions"]
    return numbers(found), paths, [one["effect"] and one["effect"]["estimate"] for one in pairs]


def test_results_stay_through_everything_that_follows_a_pruning(start_service, service, tmp_path):
    rows = three_periods(service)
    before, days = [of_y(service, period) for period in (1, 2, 3)], service.get("days")["days"]
    assert "2026-02-05" in service.post("prune", {"before": "2026-04-01"}, 409)["detail"]
    dry = service.post("prune", {"before": "2026-02-05", "dry_run": True})
    assert len(list((tmp_path / "home/data").iterdir())) == 10
    assert service.post("prune", {"before": "2026-02-05"}) == dry | {"dry_run": False, "rows": 1800, "sealed": [1, 2]}
    assert len(list((tmp_path / "home/data").iterdir())) == 4
    assert [day["rows"] for day in service.get("days")["days"]] == [day["rows"] for day in days]
    assert sum(day["pruned"] for day in service.get("days")["days"]) == 6
    assert [of_y(service, period) for period in (1, 2, 3)] == before

    assert not service.send(rows)["changed"]
    refused = [
        service.send(rows.assign(y=1), mode="replace", status=409),
        service.send(rows[:5].assign(date="2026-03-01"), status=409),
        service.post("days/2026-03-28/exclude", status=409),
        service.call("DELETE", "days", status=409, first="2025-12-30", last="2025-12-30"),
    ]
    assert all("pruned" in one["detail"] for one in refused)
    service.send(summaries("2026-01-05"), to="summaries", status=409)

    service.patch("", {"metrics": [{"name": "y", "weight": 2}, {"name": "z"}], "segments": ["plan"]})
    assert service.post("erasures", {"unit_ids": GONE})["rows"] == 8
    service = start_service()
    service.send(service.simulate("2026-04-04", 1, units=300).assign(z=1, plan="free"))
    assert [of_y(service, period) for period in (1, 2)] == before[:2]
    assert of_y(service, 3) != before[2]
    assert service.alerts("job_failed") == traces(tmp_path) == []
    assert service.get("returns")
    service.get("segments", period=1)


def test_pruning_keeps_what_logged_buckets_are_compared_with(service):
    rows = three_periods(service, assignment="logged")
    service.post("prune", {"before": "2026-02-05"}, 409)
    for today, value in (("2026-06-30", 0.7), ("2026-09-30", 0.4)):
        service.clock(today)
        service.patch("parameters/a", {"value": value}, when="tomorrow")
    service.clock("2026-10-05")
    month = pd.concat(rows[-30:].assign(date=day) for day in pd.date_range("2026-07-01", periods=28).astype(str))
    service.send(encode(pd.concat([month, rows[-300:].assign(date="2026-10-01")])))
    before = [of_y(service, period) for period in range(1, 6)]
    assert service.post("prune", {"before": "2026-01-20"})["sealed"][:2] == [1, 2]
    assert [of_y(service, period) for period in range(1, 6)] == before
    assert service.alerts("job_failed") == []
