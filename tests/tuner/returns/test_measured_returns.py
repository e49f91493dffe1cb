"""The one figure that the service claims: its level, its basis, and what follows when it is a loss."""

import html
import re
from datetime import date

import pandas as pd
import pytest

from allocation.hashing import BUCKETS
from tests.service import TOKEN, summaries
from tests.tuner.programs.test_holdback import holdback_row
from tests.tuner.returns.test_returns import approve, next_day
from tests.tuner.web.test_pages import Browser
from tuner.clock import DAY
from tuner.web.formats import percent

PAGES = ("/", "/returns", "/programs/feed/returns")


def rising(value):
    """+32% from 0.5 to 0.6. Steps this steep set the mean over buckets well apart from the mean of their logs."""
    return 10 * 1.32 ** ((value - 0.5) / 0.1)


def send(service, days, *, held=10.0):
    """Summaries of the latest period's first days. `held` is the holdback's daily mean, or None to leave it out."""
    period = service.get("periods")["periods"][-1]
    first = date.fromisoformat(period["starts_on"])
    last, (station,) = first + (days - 1) * DAY, period["stations"]
    service.clock(last + DAY)
    rows = [summaries(last, mean=[days * rising(station[bucket]) for bucket in BUCKETS], sd=days, since=str(first))]
    rows += [] if held is None else [holdback_row(last, mean=days * held, sd=days, since=str(first))]
    service.send(pd.concat(rows), "summaries")


def page(service, path):
    return html.unescape(" ".join(re.sub("<[^>]+>", " ", Browser(service, TOKEN).get(path).text).split()))


@pytest.fixture
def moved(service):
    """`a` has been approved to go from 0.5 to 0.6, and is served so from tomorrow."""
    service.create(["a"], early_review=False, review_every_months=12)
    send(service, 14)
    return approve(service, substitute={"a": 0.6})


def test_a_move_is_expected_until_the_holdback_has_read_it_for_a_week(service, moved):
    assert service.get("returns")["estimate"] == 0
    assert moved["expected_return"] == pytest.approx(moved["expected_gain"])
    shown = page(service, f"/programs/feed/reviews/{moved['id']}")
    assert f"the expected return is {percent(moved['expected_return'])} of the starting level" in shown
    next_day(service)
    for days, basis in ((0, "expected"), (6, "expected"), (7, "measured")):
        if days:
            send(service, days)
        found = service.get("returns")
        assert {found["basis"], found["series"][-1]["basis"], service.get("/returns")["programs"][0]["basis"]} == {
            basis
        }
        assert f"({basis};" in found["summary"]
        overview, portfolio, own = (page(service, path) for path in PAGES)
        figure = percent(found["estimate"])
        assert all(f"{basis.capitalize()} return {figure}" in text for text in (overview, own))
        assert re.search(rf"{re.escape(figure)} \S+ to \S+ {basis}", portfolio)
        assert "Naive" not in portfolio + own


def test_a_further_move_makes_the_return_expected_again(service, moved):
    send(service, 14)
    review = approve(service, substitute={"a": 0.61})
    measured = service.get("returns")
    assert measured["basis"] == "measured"
    assert 1 + review["expected_return"] == pytest.approx(
        (1 + measured["estimate"]) * (1 + review["expected_gain"]), abs=0.005
    )
    next_day(service)
    assert [point["basis"] for point in service.get("returns")["series"][-2:]] == ["measured", "expected"]


def test_without_holdback_rows_the_return_stays_expected(service, moved):
    send(service, 14, held=None)
    assert service.get("returns")["basis"] == "expected"


def test_a_review_without_data_claims_no_return(service):
    service.create(["a"])
    review = service.post("reviews")
    assert review["expected_return"] == 0
    assert service.post(f"reviews/{review['id']}/preview", {"substitute": {"a": 0.9}})["expected_return"] is None


def test_a_true_32_percent_shows_as_32_percent(service, moved):
    send(service, 14)
    found = service.get("returns")
    assert found["basis"] == "measured"
    assert found["estimate"] == pytest.approx(0.32, abs=0.015)
    assert found["warnings"] == []
    assert found["interval"][0] < 0.32 < found["interval"][1]


def test_a_holdback_that_beats_production_raises_an_alert_and_the_review_goes_back(service, moved):
    send(service, 7)
    assert service.alerts("holdback") == []
    send(service, 14, held=1.5 * rising(0.6))
    (alert,) = service.alerts("holdback")
    assert alert["message"] in page(service, "/")
    assert service.get("returns")["interval"][1] < 0
    review = approve(service)
    (move,) = review["moves"]
    assert (move["from"], move["to"], review["expected_return"]) == (0.6, 0.5, 0)
    assert "by the holdback" in move["reason"]
    next_day(service)
    assert (service.stations()["a"]["current"], service.alerts("holdback")) == (0.5, [])
