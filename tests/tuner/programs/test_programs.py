"""Setting up programs and parameters, and when changes reach what is served."""

from datetime import UTC, date, datetime

import pytest

from tests.service import summaries, unit_ids
from tuner import clock

FILE = {
    "name": "feed",
    "metrics": [{"name": "y", "weight": 1}],
    "parameters": [{"name": "a", "value": 0.5, "min": 0, "max": 1, "step": 0.1}],
}
APPROVAL = {"override": True, "note": "There is no data yet."}


def three(station):
    return station["low"], station["current"], station["high"]


@pytest.fixture
def running(service):
    service.create()
    service.clock("2026-01-10")
    return service


def test_the_first_period_opens_tomorrow_with_everything_registered_by_then(service):
    service.create(["a", "b"], burn_in_days=7)
    assert "starts on 2026-01-02" in service.get("stations", status=404)["detail"]
    found = service.get("stations", date="2026-01-02")
    assert (found["period"], found["starts_on"], found["measured_from"]) == (1, "2026-01-02", "2026-01-09")
    assert [three(station) for station in found["stations"]] == [(0.4, 0.5, 0.6)] * 2
    assert len({station["salt"] for station in found["stations"]}) == 2


@pytest.mark.parametrize("step", [None, 0.2, 1])
def test_an_integer_at_three_gets_three_distinct_whole_values(service, step):
    service.create([{"name": "n", "value": 3, "min": 1, "max": 5, "integer": True, "step": step}])
    low, current, high = three(service.stations("2026-01-02")["n"])
    assert low < current == 3 < high
    assert {type(low), type(current), type(high)} == {int}


def test_a_log_step_has_the_same_ratio_on_both_sides_and_bounds_cut_steps_short(service):
    log = {"name": "bid", "value": 10, "min": 1, "max": 100, "scale": "log", "step": 10}
    service.create([log, {"name": "edge", "value": 0, "min": 0, "max": 1, "step": 0.1}])
    stations = service.stations("2026-01-02")
    assert (three(stations["bid"]), three(stations["edge"])) == ((5, 10, 20), (0, 0, 0.1))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scale": "log"}, "log scale, so min must be above 0"),
        ({"value": 2}, "outside the bounds"),
        ({"min": 1}, "leaves no room"),
        ({"integer": True}, "0.5 cannot be served"),
        ({"step": 1e-30}, "too small"),
        ({"step": -1}, "step: Input should be greater than 0"),
        ({"max": True}, "max: a number is needed"),
        ({"stepp": 1}, "stepp: Extra inputs"),
        ({"name": "a b"}, "letters, digits"),
    ],
)
def test_a_bad_parameter_is_refused_with_the_reason(service, fields, message):
    service.create([])
    assert (
        message in service.post("parameters", {"name": "p", "value": 0.5, "min": 0, "max": 1} | fields, 422)["detail"]
    )
    assert service.get("parameters")["parameters"] == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metrics": [{"name": "y"}]}, "No metric has a weight"),
        ({"metrics": [{"name": "objective", "weight": 1}]}, "cannot be told from"),
        ({"metrics": [{"name": "r", "weight": 1, "numerator": "a"}]}, "both a numerator and a denominator"),
        ({"segments": ["Y"]}, "cannot be told from"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"resize_every_days": 3}, "burn-in"),
    ],
)
def test_a_bad_program_is_refused_with_the_reason(service, fields, message):
    assert message in service.post("/programs", FILE | fields, 422)["detail"]


def test_json_sent_as_something_else_is_told_so(service):
    assert "Content-Type" in service.http.post("/api/v1/programs", data={"name": "feed"}).json()["detail"]


def test_names_are_not_taken_twice(running):
    running.post("/programs", FILE, 409)
    running.post("parameters", FILE["parameters"][0], 409)
    running.post("parameters", FILE["parameters"][0] | {"name": "A"}, 409)


def test_edits_wait_for_an_approval_unless_they_ask_for_tomorrow(running):
    running.post("parameters", {"name": "c", "value": 5, "min": 0, "max": 10})
    running.patch("parameters/a", {"value": 0.8})
    assert running.get("stations", date="2026-01-11")["period"] == 1
    assert {alert["parameter"] for alert in running.alerts("pending_edit")} == {"a", "c"}

    running.patch("parameters/b", {"step": 0.2}, when="tomorrow")
    today, tomorrow = running.stations(), running.stations("2026-01-11")
    assert three(today["a"]) == (0.4, 0.5, 0.6)
    assert (three(tomorrow["a"]), three(tomorrow["b"])) == ((0.7, 0.8, 0.9), (0.3, 0.5, 0.7))
    assert tomorrow["c"]["current"] == 5
    assert tomorrow["a"]["salt"] != today["a"]["salt"]
    assert running.alerts("pending_edit") == []


def test_narrowing_bounds_keeps_the_history(running):
    running.send(summaries("2026-01-09", mean=(9, 10, 11), since="2026-01-02"), to="summaries")
    before = running.estimates()
    running.patch("parameters/a", {"min": 0.55, "max": 0.58}, when="tomorrow")
    running.clock("2026-01-11")
    assert all(0.55 <= value <= 0.58 for value in three(running.stations()["a"]))
    assert three(running.stations("2026-01-05")["a"]) == (0.4, 0.5, 0.6)
    assert running.estimates(period=1) == before
    move = running.post("reviews")["moves"][0]
    assert move["curve"]["mean"][-1] > move["curve"]["mean"][0]


def test_a_pause_is_immediate_and_changes_no_other_station(running):
    before = [running.get(f"assignments/{unit}") for unit in unit_ids(40)]
    running.post("parameters/a/pause", {"value": 0.25})
    after = [running.get(f"assignments/{unit}") for unit in unit_ids(40)]
    assert {(one["buckets"]["a"], one["values"]["a"]) for one in after} == {("current", 0.25), ("holdback", 0.5)}
    assert [one["buckets"]["b"] for one in after] == [one["buckets"]["b"] for one in before]
    assert (running.stations()["a"]["state"], running.stations("2026-01-09")["a"]["state"]) == ("paused", "running")
    assert running.get("stations", date="2026-01-11")["period"] == 1
    assert running.alerts("pending_edit") == []


def test_a_pause_also_reaches_a_period_that_is_already_scheduled(running):
    running.patch("parameters/a", {"value": 0.8}, when="tomorrow")
    running.post("parameters/a/pause")
    assert three(running.stations("2026-01-11")["a"]) == (0.5, 0.5, 0.5)


def test_resuming_restores_the_steps_and_retiring_keeps_serving_the_last_value(running):
    running.post("parameters/a/pause", {"value": 0.3})
    running.post("parameters/a/resume")
    running.post("parameters/b/retire", when="tomorrow")
    running.clock("2026-01-11")
    assert three(running.stations()["a"]) == (0.2, 0.3, 0.4)
    assert running.stations()["b"]["state"] == "retired"
    assert {running.get(f"assignments/{unit}")["values"]["b"] for unit in unit_ids(20)} == {0.5}


def test_what_past_periods_rest_on_cannot_change(running):
    for change in ({"timezone": "Asia/Tokyo"}, {"assignment": "logged"}):
        assert "must stay" in running.patch("", change, 409)["detail"]
    running.patch("parameters/a", {"min": -1, "value": -0.5}, when="tomorrow")
    assert "has no log" in running.patch("parameters/a", {"min": 0.1, "scale": "log"}, 422)["detail"]


def test_apply_shows_the_difference_and_never_resets_a_tuned_value(service):
    assert len(service.call("PUT", "", FILE, dry_run=True)["changes"]) == 2
    assert service.get("/programs")["programs"] == []
    service.call("PUT", "", FILE)
    assert service.call("PUT", "", FILE)["changes"] == []
    service.clock("2026-01-10")
    service.patch("parameters/a", {"value": 0.7}, when="tomorrow")

    wider = FILE | {"review_day": 15, "parameters": [FILE["parameters"][0] | {"max": 2}]}
    applied = service.call("PUT", "", wider)
    assert [(one["field"], one["after"]) for one in applied["changes"]] == [("review_day", "15"), ("max", "2.0")]
    assert "a stays at 0.7" in applied["notes"][0]
    assert service.get("")["next_review_on"] == "2026-01-15"


def test_an_unchanged_file_undoes_nothing_that_was_changed_outside_it(service):
    service.call("PUT", "", FILE)
    service.patch("parameters/a", {"step": 0.2})
    assert service.call("PUT", "", FILE)["changes"] == []
    service.clock("2026-01-10")
    metrics = [{"name": "y", "weight": 1, "max_drop": 0.1}, {"name": "active_days", "weight": 2}]
    service.patch("", {"metrics": metrics, "burn_in_days": 3})
    service.patch("parameters/a", {"max": 2, "group": "ranking"})
    service.post(f"reviews/{service.post('reviews')['id']}/approve", APPROVAL | {"substitute": {"a": 1.5}})
    before = service.get("")

    applied = service.call("PUT", "", FILE)
    assert (applied["changes"], service.get("")) == ([], before)
    assert {"burn_in_days stays 3; the file has 7.", "a max stays 2.0; the file has 1.0."} < set(applied["notes"])
    service.call("PUT", "", FILE, overwrite=True)
    after = service.get("")
    assert (len(after["metrics"]), after["burn_in_days"], after["parameters"][0]["value"]) == (1, 7, 1)


def test_adding_and_removing_lines_of_a_file_are_edits(service):
    def metrics_after(*metrics, status=None):
        service.call("PUT", "", FILE | {"metrics": metrics}, status)
        return [(one["name"], one["weight"], one["cap"]) for one in service.get("")["metrics"]]

    y, z = {"name": "y", "weight": 1}, {"name": "z"}
    metrics_after(y | {"cap": 9}, z, {"name": "gone"})
    service.patch("", {"metrics": [{"name": "y", "cap": 9}, z | {"weight": 3}]})
    assert metrics_after(y, z, {"name": "gone"}) == [("y", 0, None), ("z", 3, None)]
    assert metrics_after(y, status=422) == [("y", 0, None), ("z", 3, None)]  # no weight would be left
    assert metrics_after(y | {"weight": 2}, z | {"weight": 0}) == [("y", 2, None), ("z", 0, None)]
    assert metrics_after(y, {"name": "new"}) == [("y", 1, None), ("new", 0, None)]


def test_apply_is_all_or_nothing(service):
    broken = {"name": "b", "value": 0, "min": 0, "max": 1, "scale": "log"}
    service.call("PUT", "", FILE | {"parameters": [*FILE["parameters"], broken]}, 422)
    assert service.get("/programs")["programs"] == []


@pytest.mark.parametrize(
    ("zone", "midnight"),
    [("Pacific/Auckland", "2026-04-04T11:00"), ("America/Los_Angeles", "2026-04-05T07:00")],
)
def test_a_program_switches_period_at_its_own_midnight(start_service, monkeypatch, zone, midnight):
    instant = datetime.fromisoformat(midnight).replace(tzinfo=UTC)

    def set_time(days=0, seconds=0):
        monkeypatch.setattr(clock, "now", lambda: instant + days * clock.DAY + seconds * clock.DAY / 86_400)

    set_time(days=-3, seconds=60)
    service = start_service(rehearse=None)
    service.create(["a"], timezone=zone)
    set_time(seconds=-1)
    service.patch("parameters/a", {"value": 0.8}, when="tomorrow")
    assert service.get("assignments/u1")["period"] == 1
    assert "future" in service.send(summaries("2026-04-05"), to="summaries", status=422)["detail"]
    set_time()
    assert service.get("assignments/u1")["period"] == 2
    assert [period["starts_on"] for period in service.get("periods")["periods"]] == ["2026-04-03", "2026-04-05"]
    service.send(summaries("2026-04-05"), to="summaries")
    assert {(row["date"], row["period"]) for row in service.get("trajectories")["rows"]} == {("2026-04-05", 2)}


@pytest.mark.parametrize(
    ("after", "day", "expected"),
    [("2026-01-01", 1, "2026-02-01"), ("2026-01-31", 31, "2026-02-28"), ("2026-12-20", 5, "2027-01-05")],
)
def test_review_days_fit_every_month(after, day, expected):
    assert clock.next_day_of_month(date.fromisoformat(after), day) == date.fromisoformat(expected)


def test_a_small_value_in_a_wide_range_is_first_tested_at_half_and_twice(service):
    service.create([{"name": "timeout", "value": 200, "min": 0, "max": 60_000}])
    station = service.stations("2026-01-02")["timeout"]
    assert (station["low"], station["current"], station["high"]) == (100, 200, 400)
