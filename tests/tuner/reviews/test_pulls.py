"""A side that harms during burn-in is pulled in at midnight, and everything that reads served values follows."""

import numpy as np
import pandas as pd
import pytest

from analysis import policy
from analysis.space import Served
from tests.service import TOKEN, days, summaries, unit_ids
from tests.tuner.compute.test_reduce import lake
from tests.tuner.web.test_pages import Browser
from tuner.evidence.policy_input import policy_input_of
from tuner.programs.records import load

IDS = unit_ids(3000)
WHOLE = {"name": "a", "value": 3, "min": 1, "max": 9, "step": 1, "integer": True}
GUARDED = [{"name": "y", "weight": 1, "max_drop": 0.05}]


@pytest.fixture
def asked(monkeypatch):
    """The evidence given to a fixed rule, which halves a side that is four errors below zero."""
    seen = []

    def halve(inputs, so_far):
        seen.append(so_far)
        harmful = so_far.effect[:, 0] < -4 * np.sqrt(np.diagonal(so_far.covariance[:, 0], axis1=1, axis2=2))
        steps = (so_far.values[:, ::2] - so_far.values[:, 1:2]) * np.where(harmful, 0.5, 1)
        whole = np.array([[one.space.integer] for one in inputs.stations])
        sides = (so_far.values[:, 1:2] + np.where(whole, np.trunc(steps), steps)).round(6)
        return [Served(low, current, high) for (low, high), current in zip(sides, so_far.values[:, 1], strict=True)]

    monkeypatch.setattr(policy, "pull_in", halve)
    return seen


def sides(service, day=None, name="a"):
    station = service.stations(day)[name]
    return station["low"], station["high"]


def pulls(service):
    return [(one["since"], one["bucket"], one["before"], one["after"]) for one in service.get("stations")["pulls"]]


def harm(service, day, high=8.0, low=10.0, **more):
    service.clock(day)
    service.send(summaries(day, mean=(low, 10.0, high), **more), "summaries")


def rows_of(service, day):
    """The high side of `a` costs 30% at 0.6, 10% at 0.55 and nothing nearer."""
    cost = {0.6: 0.3, 0.55: 0.1}.get(sides(service, day)[1], 0.0)
    rows = service.simulate(day, 1, units=len(IDS), seed=day.day)
    return rows.assign(y=rows.y * (1 - cost * (service.buckets(IDS, day)["a"] == 1)))


def summarised(service, rows, day, since):
    totals = rows[rows.date >= since].groupby("unit_id").y.sum()[IDS]
    groups = {name: totals.groupby(bucket) for name, bucket in service.buckets(IDS, day).items()}
    numbers = {name: (one.size().values, one.mean().values, one.std().values) for name, one in groups.items()}
    return pd.concat(summaries(day, name, "y", *three, since=since) for name, three in numbers.items())


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("source", ["rows", "reduced", "daily", "cumulative"])
def test_a_side_is_pulled_until_it_does_no_harm(service, client, asked, tmp_path, source, lag):
    service.create(burn_in_days=6, early_review=False)
    sent = []
    for day in days("2026-01-02", 9):
        service.clock(days(day, 2)[lag])
        sent.append(rows_of(service, day))
        if source == "rows":
            service.send(sent[-1])
        elif source == "reduced":
            client.reduce("feed", lake(pd.concat(sent), tmp_path / "lake"))
        else:
            since = day if source == "daily" else sent[0].date[0]
            service.send(summarised(service, pd.concat(sent), day, since), "summaries")

    first, second = ("2026-01-04", "2026-01-06") if lag else ("2026-01-03", "2026-01-04")
    assert pulls(service) == [(first, "high", 0.6, 0.55), (second, "high", 0.55, 0.525)]
    found = service.get("stations")
    assert [one["effect"] for one in found["pulls"]] == pytest.approx([-0.3 / 0.9, -0.1 / 0.967], abs=0.035)
    assert (found["period"], found["measured_from"], sides(service, name="b")) == (1, "2026-01-08", (0.4, 0.6))
    assert asked[-1].values.tolist() == [[0.4, 0.5, 0.525], [0.4, 0.5, 0.6]]
    assert asked[-1].effect[0, 0, 1] == pytest.approx(0, abs=0.035)
    assert asked[-1].day_before[1] == pytest.approx(asked[-2].effect[1, 0], abs=1e-6)

    measured = service.estimates()["a", "y"]
    assert (measured["days"], measured["high"]["estimate"]) == (3, pytest.approx(0, abs=0.03))
    assert {one["verdict"] for one in service.get("trends")["trends"]} <= {"steady", "unknown"}
    path = [one for one in service.get("trajectories", parameter="a", metric="y")["rows"] if one["bucket"] == "high"]
    assert [one["value"] for one in path] == [sides(service, one["date"])[1] for one in path]
    costs = [{0.6: -0.333, 0.55: -0.103, 0.525: 0}[one["value"]] for one in path]
    assert [one["cumulative_effect"] for one in path] == pytest.approx(costs, abs=0.05)


def test_the_error_since_a_pull_is_that_of_the_units_totals_over_those_days(service, asked):
    service.create(["a"], burn_in_days=7, holdback=0)
    service.clock("2026-01-02")
    service.send(rows_of(service, days("2026-01-02", 1)[0]))
    service.clock("2026-01-06")
    rows = service.simulate("2026-01-03", 4, units=len(IDS), seed=1)
    service.send(rows)
    totals = rows.groupby("unit_id").y.sum()[IDS]
    groups = totals.groupby(service.buckets(IDS, "2026-01-03")["a"])
    means, variances = groups.mean() / totals.mean(), groups.var() / groups.size() / totals.mean() ** 2
    assert asked[-1].effect[0, 0, 1] == pytest.approx(means[1] - means[0])
    assert asked[-1].covariance[0, 0, 1, 1] == pytest.approx(variances[1] + variances[0], rel=0.08)


def test_the_policy_pulls_a_harmful_side_and_leaves_a_helpful_one(service):
    service.create(burn_in_days=7)
    harm(service, "2026-01-02", high=5.0, low=11.0)
    low, high = sides(service, "2026-01-03")
    assert low == 0.4
    assert 0.5 <= high < 0.6


def test_every_route_serves_the_pull_from_midnight_under_the_same_salts(service, asked):
    service.create(burn_in_days=7, holdback=0)
    token = service.post("tokens", {"name": "app", "role": "serve"})["token"]
    service.clock("2026-01-02")
    unit = IDS[np.argmax(service.buckets(IDS, "2026-01-02")["a"] == 1)]

    def served():
        payload, bearer = service.http.get(f"/api/features/{token}"), {"authorization": f"Bearer {token}"}
        flags = service.http.post("/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": unit}}, headers=bearer)
        rule = payload.json()["features"]["a"]["rules"][0]
        values = {service.get(f"assignments/{unit}")["values"]["a"], flags.json()["flags"][0]["value"]}
        tags = {payload.headers["etag"], flags.headers["etag"]}
        return values | {rule["variations"][2]}, rule["seed"], payload.json()["dateUpdated"], tags

    before = served()
    harm(service, "2026-01-02")
    assert served() == before
    assert (sides(service), sides(service, "2026-01-03")) == ((0.4, 0.6), (0.4, 0.55))
    service.clock("2026-01-03")
    values, salt, updated, tags = served()
    assert (before[0], values, salt, updated) == ({0.6}, {0.55}, before[1], "2026-01-03T00:00:00Z")
    assert not tags & before[3]
    assert sides(service, "2026-01-02") == (0.4, 0.6)


def test_a_pull_is_made_once_and_shown(service, asked):
    service.create(burn_in_days=7)
    harm(service, "2026-01-02")
    for day in ("2026-01-02", "2026-01-03", "2026-01-04"):
        service.clock(day)
    (entry,) = [one for one in service.get("audit")["entries"] if one["action"] == "pull in"]
    assert entry["detail"] == (
        "The high side of a is pulled in from 0.6 to 0.55 on 2026-01-03, "
        "as it changed the objective by -21.43% ± 0.15%."
    )
    assert [one["after"] for one in service.get("matrix")["pulls"]] == [0.55]
    history = service.get("parameters/a/curve")["history"]
    assert [(one["starts_on"], one["high"]) for one in history] == [("2026-01-02", 0.6), ("2026-01-03", 0.55)]
    assert "Sides pulled in" in Browser(service, TOKEN).get("/programs/feed/parameters/a").text


def test_the_last_pull_lands_on_the_first_measured_day_and_slopes_use_its_value(service, asked):
    service.create(["a"], burn_in_days=2)
    harm(service, "2026-01-03")
    harm(service, "2026-01-04", high=9.5, low=11.0)
    assert pulls(service) == [("2026-01-04", "high", 0.6, 0.55)]
    assert service.estimates()["a", "y"]["gradient"]["estimate"] == pytest.approx(-10 / (30.5 / 3))
    home = service.http.app.state.home
    assert policy_input_of(home, load(home, "feed")).history[0].values.tolist() == [[0.4, 0.5, 0.55]]


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"pull_in": False}, {}),
        ({"assignment": "logged"}, {}),
        ({}, {"units": (99,) * 3}),
        ({}, {"units": (10_000, 10_000, 8000)}),
    ],
    ids=["off", "logged", "few units", "uneven"],
)
def test_nothing_is_pulled_without_leave_or_sound_data(service, asked, settings, sent):
    service.create(burn_in_days=7, **settings)
    harm(service, "2026-01-02", **sent)
    assert pulls(service) == []


@pytest.mark.parametrize(
    ("method", "path", "body", "params"),
    [
        ("PUT", "freeze", {"until": "2026-01-02"}, {}),
        ("POST", "parameters/a/pause", {}, {}),
        ("POST", "days/2026-01-02/exclude", None, {}),
        ("PATCH", "parameters/b", {"value": 0.7}, {"when": "tomorrow"}),
    ],
    ids=["frozen", "paused", "excluded", "next period scheduled"],
)
def test_nothing_is_pulled_once_a_person_has_stepped_in(service, asked, method, path, body, params):
    service.create(burn_in_days=7)
    service.clock("2026-01-02")
    service.call(method, path, body, **params)
    harm(service, "2026-01-02")
    assert pulls(service) == []


def test_a_freeze_cancels_a_pull_that_is_scheduled(service, asked):
    service.create(burn_in_days=7)
    harm(service, "2026-01-02")
    service.call("PUT", "freeze", {"until": "2026-01-03"})
    assert (sides(service, "2026-01-03"), service.alerts("pending_edit")) == ((0.4, 0.6), [])
    service.clock("2026-01-04")
    assert pulls(service) == [("2026-01-05", "high", 0.6, 0.55)]


@pytest.mark.parametrize(("parameter", "after"), [("a", (0.4, 0.55)), (WHOLE, (2, 3))], ids=["halfway", "to current"])
def test_a_pull_is_no_waiting_edit_and_except_keeps_it(service, asked, parameter, after):
    service.create([parameter], burn_in_days=7)
    harm(service, "2026-01-02")
    service.patch("parameters/a", {"min": service.get("parameters")["parameters"][0]["min"]})
    (own,) = service.get("parameters")["parameters"]
    assert ((own["low"], own["high"]), service.alerts("pending_edit")) == (after, [])
    assert service.post(f"reviews/{service.post('reviews')['id']}/approve", {"except": ["a"]})["starts_on"] is None
    service.clock("2026-01-03")
    assert service.post(f"reviews/{service.post('reviews')['id']}/approve")["starts_on"] is None
    assert repr(sides(service, "2026-01-04")) == repr(after)


def test_a_pull_outdates_a_pending_review_and_leaves_a_waiting_edit_alone(service, asked):
    service.create(burn_in_days=7)
    service.clock("2026-01-02")
    service.patch("parameters/a", {"step": 0.3})
    review = service.post("reviews")
    harm(service, "2026-01-02")
    assert "pulled in" in service.get(f"reviews/{review['id']}")["outdated"]
    assert service.get("reviews")["reviews"][0]["replaces"] == review["id"]
    assert (sides(service, "2026-01-03")[1], service.get("parameters")["parameters"][0]["high"]) == (0.55, 0.8)


def test_the_harm_alarm_judges_and_names_the_value_that_was_served(service, asked):
    service.create(burn_in_days=7, metrics=GUARDED, pause_on_harm=False)
    harm(service, "2026-01-02")
    (alert,) = service.alerts("guardrail")
    assert alert["message"].startswith("a at 0.6 (high) changes y by -21.43%")
    assert alert["message"].endswith("That side is pulled in to 0.55 on 2026-01-03.")
    service.clock("2026-01-03")
    service.patch("", {"pause_on_harm": True})
    assert service.stations()["a"]["state"] == "running"
    service.clock("2026-01-04")
    service.send(summaries("2026-01-03", mean=(10, 10, 9)), "summaries")
    assert service.alerts("guardrail")[0]["message"].startswith("a at 0.55 (high) changes y by -10.34%")
    assert service.stations()["a"]["state"] == "paused"


@pytest.mark.parametrize("units_repeat", [True, False])
def test_a_window_over_a_pull_counts_only_once_its_start_can_be_subtracted(service, asked, units_repeat):
    service.create(burn_in_days=2, units_repeat=units_repeat)

    def cumulative(day, high, name="a"):
        count = len(high)
        units, scale = (10_000, count) if units_repeat else (10_000 * count, 1)
        mean = np.array([10, 10, np.mean(high)]) * scale
        return summaries(day, name, units=(units,) * 3, mean=mean, sd=(scale**0.5,) * 3, since="2026-01-02")

    service.clock("2026-01-03")
    service.send(cumulative("2026-01-02", [8]), "summaries")
    service.clock("2026-01-06")
    service.send(pd.concat([cumulative("2026-01-05", [8, 8, 9.5, 9.5], name) for name in "ab"]), "summaries")
    assert [service.estimates()[name, "y"]["high"] is None for name in "ab"] == [True, False]
    assert any("reaches back over a pull" in note for note in service.get("estimates")["notes"])

    service.send(cumulative("2026-01-03", [8, 8]), "summaries")
    found, mean = service.estimates()["a", "y"], 29.5 / 3
    assert (found["days"], found["high"]["estimate"]) == (2, pytest.approx(-0.5 / mean))
    assert found["high"]["se"] == pytest.approx((2 / 20_000) ** 0.5 / mean)
