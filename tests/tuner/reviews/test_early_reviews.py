"""A young program's review opens ahead of the schedule when its evidence is already clear."""

from dataclasses import replace

import pytest

from tests.service import TOKEN, days, summaries
from tests.tuner.web.test_pages import Browser
from tuner.reviews import early

CLEAR = (9.5, 10.0, 10.4)


def week(service, first, count=7, mean=CLEAR, **more):
    """Sends a window on the day after its last, and gives the reviews."""
    *_, last, today = days(first, count + 1)
    service.clock(today)
    service.send(summaries(last, mean=mean, since=first, **more), "summaries")
    return service.get("reviews")["reviews"]


def test_clear_evidence_opens_one_review_that_says_why_and_keeps_the_schedule(service):
    service.create(["a"])
    assert week(service, "2026-01-02", 6) == []
    (review,) = week(service, "2026-01-02")
    assert (review["status"], review["opened_by"], service.stations()["a"]["current"]) == ("pending", "tuner", 0.5)
    assert review["moves"][0]["to"] > 0.5
    assert "after 7 measured days, the chance that moving a helps is 99%" in review["early"]
    assert review["early"] in Browser(service, TOKEN).get("/programs/feed/reviews/1").text
    service.post("reviews/1/reject")
    assert len(week(service, "2026-01-02", 12)) == 1
    scheduled, _ = week(service, "2026-01-02", 30)
    assert (scheduled["opened_on"], scheduled["early"]) == ("2026-02-01", None)


def test_only_the_first_two_periods_have_one(service):
    service.create(["a"], review_every_months=3)
    for number, first in enumerate(["2026-01-02", "2026-01-10"], start=1):
        assert len(week(service, first)) == number
        service.post(f"reviews/{number}/approve")
    assert len(week(service, "2026-01-18")) == 2


@pytest.mark.parametrize(
    ("settings", "sent", "opens"),
    [
        ({"review_day": 16}, {}, True),
        ({"review_day": 15}, {}, False),
        ({"early_review": False}, {}, False),
        ({}, {"mean": (10.0, 10.0, 10.005)}, False),
        ({}, {"units": (10_000, 10_000, 8000)}, False),
    ],
    ids=["a week ahead", "six days ahead", "off", "unclear", "blocked"],
)
def test_what_an_early_review_needs(service, settings, sent, opens):
    service.create(["a"], **settings)
    assert bool(week(service, "2026-01-02", **sent)) == opens


@pytest.mark.parametrize(("margin", "opens"), [(-0.001, True), (0.001, False)])
def test_one_likely_move_is_enough_whatever_the_interval_of_the_whole_gain(service, monkeypatch, margin, opens):
    service.create(early_review=False)
    week(service, "2026-01-02", mean=(9.98, 10.0, 10.02))
    week(service, "2026-01-02", mean=(10.0,) * 3, parameter="b")
    home = service.http.app.state.home
    outlook = early.outlook_now(home, early.load(home, "feed"))
    likely, other = (move.probability_of_gain for move in outlook.moves)
    assert outlook.interval[0] < 0
    assert likely > max(other, 0.5)
    monkeypatch.setattr(early, "DEFAULTS", replace(early.DEFAULTS, clear_chance=likely + margin))
    service.patch("", {"early_review": True})
    service.clock("2026-01-09")
    assert bool(service.get("reviews")["reviews"]) == opens


def test_the_proposal_is_worked_out_once_for_the_same_data_and_day(service, monkeypatch):
    calls, outlook_now = [], early.outlook_now
    monkeypatch.setattr(early, "outlook_now", lambda *given: calls.append(given) or outlook_now(*given))
    service.create(["a"])
    week(service, "2026-01-02", mean=(10.0,) * 3)
    service.clock("2026-01-09")
    assert len(calls) == 1
