"""What a pause does to an approved move, and how a station restarts after the harm alarm."""

import pytest

from tests.service import TOKEN, summaries
from tests.tuner.programs.test_programs import three
from tests.tuner.reviews.test_reviews import GUARDED, moves, tune
from tests.tuner.web.test_pages import Browser


def alarm(service, parameter="a", reports=(1, 1, 1.2)):
    service.create([parameter], metrics=GUARDED, burn_in_days=7)
    service.clock("2026-01-03")
    service.send(summaries("2026-01-02", metric="reports", mean=reports), to="summaries")
    assert service.stations()["a"]["state"] == "paused"


def test_a_pause_on_the_day_of_approval_says_which_move_it_cancels(service):
    review = tune(service)
    path, to = f"reviews/{review['id']}", {name: move["to"] for name, move in moves(review).items()}
    service.post(f"{path}/approve")
    cancelled = service.post("parameters/a/pause")["cancelled"]
    assert f"cancelled the move of a to {to['a']}, due on 2026-02-02" in cancelled
    assert [move["cancelled"] for move in service.get(path)["moves"]] == [cancelled, None]
    assert cancelled in service.get("audit")["entries"][0]["detail"]
    assert cancelled in Browser(service, TOKEN).get(f"/programs/feed/{path}").text
    assert [one["current"] for one in service.stations("2026-02-02").values()] == [0.5, to["b"]]
    assert service.post("parameters/b/pause", {"value": to["b"]})["cancelled"] is None


@pytest.mark.parametrize(
    ("reports", "served"), [((1, 1, 1.2), (0.4, 0.5, 0.5)), ((1.2, 1, 1.2), (0.5, 0.5, 0.5))], ids=["one", "both"]
)
def test_resuming_leaves_out_the_sides_that_the_alarm_stopped(service, reports, served):
    alarm(service, reports=reports)
    service.post("parameters/a/resume", when="tomorrow")
    assert three(service.stations("2026-01-04")["a"]) == served
    service.clock("2026-01-20")
    service.send(summaries("2026-01-19", since="2026-01-11"), to="summaries")
    assert moves(service.post("reviews"))["a"]["to"] == 0.5


@pytest.mark.parametrize("approval", [{}, {"except": ["a"]}], ids=["whole", "except"])
def test_no_approval_serves_the_stopped_side_of_an_integer_again(service, approval):
    alarm(service, {"name": "a", "value": 5, "min": 0, "max": 9, "step": 1, "integer": True})
    assert service.post("parameters/a/resume")["harmful"] == {"high": 6}
    service.post(f"reviews/{service.post('reviews')['id']}/approve", approval)
    station = service.stations("2026-01-04")["a"]
    assert (station["state"], station["current"], station["high"]) == ("running", 5, 5)


def test_a_new_value_keeps_clear_of_the_stopped_side_but_a_persons_step_overrules_it(service):
    alarm(service)
    assert service.post("parameters/a/pause", {"value": 0.55})["high"] == 0.55
    service.patch("parameters/a", {"step": 0.1})
    service.post("parameters/a/resume", when="tomorrow")
    assert three(service.stations("2026-01-04")["a"]) == (0.45, 0.55, 0.65)
