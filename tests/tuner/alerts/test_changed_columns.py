"""A column that stops meaning what it did blocks until its days are resent, excluded or accepted."""

import numpy as np
import pandas as pd
import pytest

from analysis.estimation.shifts import Sum, find_shifts
from tests.service import TOKEN, days, summaries
from tests.tuner.web.test_pages import Browser
from tuner.cli import main
from tuner.evidence.policy_input import policy_input_of
from tuner.programs.records import load

LAST_THREE = ["2026-01-11", "2026-01-12", "2026-01-13"]


def spoilt(rows, column, factor, platform=None, dates=LAST_THREE):
    chosen = rows.date.isin(dates) & (rows.platform == (platform or rows.platform))
    return rows[~chosen] if column is None else rows.assign(**{column: rows[column] * np.where(chosen, factor, 1)})


@pytest.mark.parametrize(
    ("column", "factor", "platform", "said"),
    [
        ("guard", 0, None, "guard is all zeros on 3 days from 2026-01-11 to 2026-01-13."),
        ("y", 0.01, None, "y is 0.01 times its usual size on 3 days"),
        ("y", 60, "<ios>", "times its usual size where platform is '<ios>' on 3 days"),
        ("y", -1, "web", "y is negative far more often than usual where platform is 'web'"),
        (None, 0, "web", "There are no rows where platform is 'web' on 3 days"),
    ],
)
def test_a_change_is_named_once_and_blocks(service, month, column, factor, platform, said):
    service.send(spoilt(month, column, factor, platform))
    (alert,) = service.alerts("column_change")
    assert said in alert["message"]
    assert [alert[key] for key in ("column", "level", "days", "blocks")] == [column, platform, LAST_THREE, True]


def test_excluding_or_accepting_lifts_the_blocker(service, client, month, monkeypatch):
    monkeypatch.setattr("tuner.alerts.commands.connect", lambda: client)
    service.send(spoilt(month, "guard", 0, dates=LAST_THREE[1:2])[lambda rows: rows.date < LAST_THREE[2]])
    service.post(f"days/{LAST_THREE[1]}/exclude")
    assert service.alerts("column_change") == []
    service.post(f"days/{LAST_THREE[1]}/include")
    assert "is blocked" in service.post(f"reviews/{service.post('reviews')['id']}/approve", {}, 409)["detail"]

    (alert,) = service.alerts("column_change")
    assert "no alert 'other'" in service.post("alerts/other/accept", status=404)["detail"]
    with pytest.raises(SystemExit, match="0"):
        main(["accept", "feed", alert["id"], "--note", "Switched off on purpose."])
    assert (
        "on purpose"
        in next(one for one in service.get("audit")["entries"] if one["action"] == "accept alert")["detail"]
    )
    service.send(spoilt(month, "guard", 0)[month.date == LAST_THREE[2]])
    assert [(one["accepted"], one["days"]) for one in service.alerts("column_change")] == [(True, LAST_THREE[1:])]
    assert service.post("reviews")["blockers"] == []

    # Not accepted, it keeps its period out of the evidence once another opens.
    assert client.reopen_alert("feed", alert["id"]).alerts[0].blocks
    service.patch("parameters/a", {"step": 0.2}, when="tomorrow")
    home = service.http.app.state.home
    assert np.isnan(policy_input_of(home, load(home, "feed")).history[0].effect).all()


def test_weekends_and_a_change_from_before_the_period_are_usual(service, month):
    weekend = pd.to_datetime(month.date).dt.day_of_week >= 5
    service.send(month.assign(guard=month.guard * ~weekend, y=month.y * np.where(month.date >= "2025-12-26", 100, 1)))
    assert service.alerts("column_change") == []


def test_a_rare_column_needs_many_empty_days_and_noise_is_no_shift():
    rng = np.random.default_rng(0)
    profile = np.zeros((56, 1, 2000, len(Sum)))
    profile[..., Sum.ROWS] = 1000
    profile[..., Sum.NONZERO] = rng.poisson(np.geomspace(0.01, 100, 2000), (56, 1, 2000))
    profile[..., 0, Sum.NONZERO] = profile[..., 1, Sum.NONZERO] = 4
    profile[40:42, :, 0, Sum.NONZERO] = profile[40:, :, 1, Sum.NONZERO] = 0
    found = {shift.column: shift.days.tolist() for shift in find_shifts(profile, 28, None)}
    assert found.pop(1) == list(range(40, 56))
    assert 0 not in found
    assert len(found) <= 4


@pytest.mark.parametrize("cumulative", [False, True])
def test_summaries_show_a_change_of_unit(service, cumulative):
    service.create(["a"])
    service.clock("2026-01-14")
    daily = np.where(np.arange(12) < 9, 10.0, 600.0)
    means = daily.cumsum() if cumulative else daily
    windows = [
        summaries(day, mean=(mean,) * 3, sd=(mean,) * 3, since="2026-01-02" if cumulative else str(day))
        for day, mean in zip(days("2026-01-02", 12), means, strict=True)
    ]
    service.send(pd.concat(windows), "summaries")
    (alert,) = service.alerts("column_change")
    assert (alert["message"][:29], alert["days"], alert["blocks"]) == (
        "y is 60 times its usual size ",
        LAST_THREE,
        True,
    )


def test_a_guardrail_that_is_zero_from_the_start_blocks_the_move_it_would_have_checked(service, month):
    service.send(month.assign(guard=0))
    review = service.post("reviews")
    assert review["moves"][0]["to"] > 0.5
    (blocker,) = review["blockers"]
    assert "guardrail on guard has no reading for a in period 1. There is no variation" in blocker


def test_a_guardrail_that_was_read_before_must_be_read_again(service):
    service.create(["a"], metrics=[{"name": "y", "weight": 1}, {"name": "guard", "max_drop": 0.05}])
    service.clock("2026-01-03")
    service.send(pd.concat(summaries("2026-01-02", metric=name) for name in ("y", "guard")), "summaries")
    assert service.alerts("unread_guardrail") == []
    service.patch("parameters/a", {"step": 0.2}, when="tomorrow")
    service.clock("2026-01-05")
    service.send(summaries("2026-01-04"), "summaries")
    assert [alert["blocks"] for alert in service.alerts("unread_guardrail")] == [True]


def test_the_data_page_plots_and_marks_a_finding_until_its_days_are_resent(service, month):
    service.send(spoilt(month, "y", 60, "<ios>"))
    found = service.get("columns")
    (line,) = (line for line in found["lines"] if line["level"])
    last = month[(month.platform == "<ios>") & (month.date == found["dates"][-1])]
    assert (len(found["dates"]), line["values"][-1]) == (26, pytest.approx(60 * last.y.mean()))

    browser = Browser(service, TOKEN)
    page = browser.get("/programs/feed/data").text
    assert "y where platform is &lt;ios&gt;" in page
    assert "<ios>" not in page
    assert page.count('"from": "2026-01-11", "opacity": 0.3, "to": "2026-01-13"') == 2
    (alert,) = service.alerts("column_change")
    assert "Column change, accepted" in browser.submit(f"/programs/feed/data/alerts/{alert['id']}", accept="true").text
    service.send(month[month.date.isin(LAST_THREE)], mode="replace")
    assert service.get("alerts")["alerts"] == []
    assert "Include &lt;b&gt;" in browser.submit("/programs/feed/data/units", unit_id="<b>", action="exclude").text


def test_the_data_page_excludes_all_the_days_of_a_finding(service, month):
    service.send(spoilt(month, "guard", 0))
    browser, path = Browser(service, TOKEN), f"/programs/feed/data/alerts/{service.alerts('column_change')[0]['id']}"
    assert "Exclude these 3 days" in browser.get("/programs/feed/data").text
    browser.submit(f"{path}/exclude")
    assert [day["date"] for day in service.get("days")["days"] if day["excluded"]] == LAST_THREE
    assert service.post("reviews")["blockers"] == []
    assert "has no alert" in browser.submit(f"{path}/exclude").text
