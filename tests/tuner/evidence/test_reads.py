import csv
import io

import pytest


@pytest.fixture
def measured(service):
    service.create(["a", "b", "c"])
    service.clock("2026-01-05")
    service.send(service.simulate("2026-01-02", 3, units=600, effects={"a": 0.2}))
    return service


def test_pages_filters_and_csv_hold_the_same_rows(measured):
    rows = measured.get("trajectories")["rows"]
    first = measured.get("trajectories", limit=50)
    rest = measured.get("trajectories", offset=first["next_offset"])
    assert (first["rows"] + rest["rows"], rest["next_offset"], len(rows)) == (rows, None, 3 * 3 * 3 * 3)
    chosen = [row for row in rows if (row["parameter"], row["metric"]) == ("b", "y")]
    assert measured.get("trajectories", parameter="b", metric="y")["rows"] == chosen
    text = measured.http.get("/api/v1/programs/feed/trajectories", headers={"accept": "text/csv"}).text
    effects = [float(row["effect"]) if row["effect"] else None for row in csv.DictReader(io.StringIO(text))]
    assert effects == [row["effect"] for row in rows]
    assert "objective, y" in measured.get("trajectories", 404, metric="z")["detail"]


def test_a_pair_table_has_the_first_parameter_down_its_rows(measured):
    cells = measured.get("interactions/a/c")["cells"]
    assert [row[0]["estimate"] for row in cells] == pytest.approx([-0.2, 0, 0.2], abs=0.08)
    assert measured.get("interactions/c/a")["cells"] == [list(column) for column in zip(*cells, strict=True)]


def test_new_weights_apply_to_what_was_measured(measured):
    before = measured.estimates()["a", "objective"]["high"]["estimate"]
    measured.patch("", {"metrics": [{"name": "y", "weight": -2}]})
    assert measured.estimates()["a", "objective"]["high"]["estimate"] == pytest.approx(-2 * before)


def test_reads_are_empty_before_data_and_when_every_station_was_paused_at_once(service):
    service.create(["a"])
    assert (service.estimates(), service.get("trajectories")["rows"], service.get("interactions")["total"]) == (
        {},
        [],
        0,
    )
    service.clock("2026-01-02")
    service.post("parameters/a/pause")
    service.send(service.simulate("2026-01-02", 1))
    assert "paused" in service.estimates()["a", "y"]["reason"]
    assert (service.get("trajectories")["rows"], service.get("interactions")["total"]) == ([], 0)
