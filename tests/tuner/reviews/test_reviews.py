"""Opening and deciding reviews, and the changes that need no approval."""

import pandas as pd
import pytest

from tests.service import TOKEN, days, summaries
from tests.tuner.web.test_pages import Browser
from tuner.evidence.policy_input import policy_input_of
from tuner.programs.records import load

GUARDED = [{"name": "y", "weight": 1}, {"name": "reports", "max_rise": 0.02}]


def january(parameter, mean, metric="y", through="2026-01-31", **more):
    return summaries(through, parameter, metric, mean=mean, since="2026-01-02", **more)


def moves(review):
    return {move["parameter"]: move for move in review["moves"]}


def tune(service, *more, **settings):
    """A program in which `a` should rise and `b` fall, on its first review day."""
    service.create(**settings)
    service.clock("2026-02-01")
    service.send(pd.concat([january("a", (9.8, 10, 10.2)), january("b", (10.2, 10, 9.8)), *more]), to="summaries")
    return service.get("reviews")["reviews"][0]


@pytest.mark.parametrize("policy", ["adaptive", "simple"])
def test_each_policy_moves_the_right_way_within_what_was_served(service, policy):
    found = moves(tune(service, policy=policy))
    assert 0.4 <= found["b"]["to"] < 0.5 < found["a"]["to"] <= 0.6
    assert found["a"]["probability_of_gain"] > 0.95


def test_every_entry_carries_its_grounds(service):
    service.create(["big", "idle"], metrics=GUARDED)
    service.clock("2026-02-01")
    flat = [january(name, (1, 1, 1), "reports") for name in ("big", "idle")]
    service.send(pd.concat([january("big", (9.8, 10, 10.2)), january("idle", (10, 10, 10)), *flat]), to="summaries")
    review = service.post("reviews")
    big, idle = review["moves"]
    assert (big["rank"], idle["rank"], idle["to"], idle["probability_of_gain"]) == (1, 2, 0.5, 0)
    assert [row["metric"] for row in big["evidence"]] == ["objective", "y", "reports"]
    assert big["evidence"][1]["high"]["shrunk"] == pytest.approx(0.02, rel=0.05)
    curve = big["curve"]
    assert all(
        low <= mean <= high for low, mean, high in zip(curve["lower"], curve["mean"], curve["upper"], strict=True)
    )
    assert big["detectable"] == pytest.approx(2.8 * 2**0.5 * 0.001, rel=0.3)
    assert review["guardrails"][0]["metric"] == "reports"


def test_asking_twice_supersedes_and_counts_nothing_twice(service):
    first = tune(service)
    second = service.post("reviews", status=201)
    assert second["moves"] == first["moves"]
    assert [review["status"] for review in service.get("reviews")["reviews"]] == ["pending", "superseded"]
    assert "superseded" in service.post(f"reviews/{first['id']}/approve", status=409)["detail"]


def test_a_review_is_decided_once_and_the_log_says_by_whom(service):
    review = tune(service)
    token = service.post("tokens", {"name": "on call", "role": "approve"})["token"]
    service.http.headers["authorization"] = f"Bearer {token}"
    assert service.post(f"reviews/{review['id']}/approve", {"note": "Looks right."})["status"] == "approved"
    service.post(f"reviews/{review['id']}/approve", status=409)
    service.post(f"reviews/{review['id']}/reject", status=409)
    entry = service.get("audit")["entries"][0]
    assert (entry["actor"], entry["action"], entry["date"]) == ("on call", "approve", "2026-02-01")
    assert "a 0.5 to" in entry["detail"]


def test_a_review_that_is_rejected_or_changes_nothing_leaves_the_period_running(service):
    service.post(f"reviews/{tune(service)['id']}/reject")
    assert service.post(f"reviews/{service.post('reviews')['id']}/approve", {"except": ["a", "b"]})["starts_on"] is None
    assert service.get("stations", date="2026-02-02")["period"] == 1


def test_approving_in_part_keeps_the_others_three_values(service):
    review = tune(service)
    service.post(f"reviews/{review['id']}/approve", {"except": ["c"]}, 422)
    approved = service.post(f"reviews/{review['id']}/approve", {"except": ["b"]})
    served = service.stations("2026-02-02")
    assert (served["b"]["low"], served["b"]["current"], served["b"]["high"]) == (0.4, 0.5, 0.6)
    assert served["a"]["current"] == moves(review)["a"]["to"]
    assert 0 < approved["expected_gain"] < review["expected_gain"]
    assert approved["proposed"] == {"b": moves(review)["b"]["to"]}


def test_a_substituted_value_shows_its_predicted_effect_and_is_served(service):
    path = f"reviews/{tune(service)['id']}"
    assert "outside the bounds" in service.post(f"{path}/preview", {"substitute": {"a": 3}}, 422)["detail"]
    worse = moves(service.post(f"{path}/preview", {"substitute": {"a": 0.4}}))["a"]
    assert worse["expected_gain"] == pytest.approx(-0.02, rel=0.15)
    assert worse["probability_of_gain"] < 0.05
    chosen = moves(service.post(f"{path}/approve", {"substitute": {"a": 0.55}}))["a"]
    assert chosen["expected_gain"] == pytest.approx(0.01, rel=0.3)
    assert service.stations("2026-02-02")["a"]["current"] == 0.55


def test_amended_steps_have_their_own_cost(service):
    service.create(["a"])
    service.clock("2026-02-01")
    service.send(january("a", (9.7, 10, 9.7)), to="summaries")
    review = service.post("reviews")
    (kept,) = service.post(f"reviews/{review['id']}/preview", {"except": ["a"]})["moves"]
    assert kept["step_cost"] == pytest.approx(2 * 0.03 / 3, rel=0.15)
    assert review["moves"][0]["step_cost"] < kept["step_cost"] / 2


@pytest.mark.parametrize("changes", [["pause"], ["retire"], ["pause", "resume"]])
def test_except_keeps_the_served_value_whatever_waits(service, changes):
    tune(service)
    for change in changes:
        service.post(f"parameters/a/{change}")
    service.patch("parameters/a", {"value": 0.9})
    service.post(f"reviews/{service.post('reviews')['id']}/approve", {"except": ["a"]})
    assert service.stations("2026-02-02")["a"]["current"] == 0.5


def test_a_move_that_new_bounds_force_says_so(service):
    tune(service)
    service.patch("parameters/a", {"max": 0.45})
    move = moves(service.post("reviews"))["a"]
    assert (move["from"], move["to"]) == (0.5, 0.45)
    assert move["reason"].startswith("An edit takes it from 0.5 to 0.45.")


def test_a_guardrail_that_was_never_sent_does_not_pass_a_reviewers_value(service):
    path, own = f"reviews/{tune(service, metrics=GUARDED)['id']}", {"substitute": {"a": 0.6}}
    (total,) = service.post(f"{path}/preview", own)["guardrails"]
    assert (total["change"], total["bound"]) == (None, None)
    assert "reports has no reading for a" in service.post(f"{path}/approve", own, 409)["detail"]
    service.post(f"{path}/approve", own | {"override": True, "note": "Checked elsewhere."})
    assert "not measured" in Browser(service, TOKEN).get(f"/programs/feed/{path}").text


def test_leaving_out_the_move_that_paid_for_a_guardrail_blocks_the_rest(service):
    precise = {"sd": (0.1,) * 3, "metric": "reports"}
    costs, repays = january("a", (0.97, 1, 1.03), **precise), january("b", (0.97, 1, 1.03), **precise)
    review = tune(service, costs, repays, metrics=GUARDED, pause_on_harm=False)
    assert review["blockers"] == []
    path = f"reviews/{review['id']}/approve"
    assert "max_rise" in service.post(path, {"except": ["b"]}, 409)["detail"]
    service.post(path, {"except": ["b"], "override": True}, 409)
    assert service.post(path, {"except": ["b"], "override": True, "note": "Accepted."})["overridden"]


def test_a_guardrail_that_is_already_past_its_limit_does_not_read_as_within(service):
    tune(service, january("a", (0.9, 1, 1.1), "reports"), metrics=GUARDED, pause_on_harm=False)
    service.post("parameters/a/pause", {"value": 0.6})
    review = service.post("reviews")
    assert review["blockers"] == []
    assert "past it, but no worse" in Browser(service, TOKEN).get(f"/programs/feed/reviews/{review['id']}").text


def test_a_guardrail_that_never_varies_holds_nothing_back_but_one_never_sent_does(service):
    assert moves(tune(service, metrics=GUARDED))["a"]["to"] == 0.5
    service.send(pd.concat(january(name, (0, 0, 0), "reports", sd=(0, 0, 0)) for name in "ab"), to="summaries")
    assert moves(service.post("reviews"))["a"]["to"] > 0.5


def test_edits_and_restatements_void_a_review_but_new_days_do_not(service):
    review = tune(service)
    service.patch("parameters/a", {"max": 2})
    assert "changed the program" in service.post(f"reviews/{review['id']}/approve", status=409)["detail"]
    review = service.post("reviews")
    service.send(january("a", (10, 10, 10.1)), to="summaries", mode="replace")
    assert "restated" in service.post(f"reviews/{review['id']}/approve", status=409)["detail"]
    review = service.post("reviews")
    service.send(january("a", (10.3, 10.3, 10.4), through="2026-02-01"), to="summaries")
    service.post(f"reviews/{review['id']}/approve", status=200)


def test_with_fewer_than_seven_measured_days_it_holds(service):
    service.create(["a"])
    service.clock("2026-01-09")
    service.send(january("a", (9, 10, 11), through="2026-01-07"), to="summaries")
    (move,) = service.post("reviews")["moves"]
    assert (move["low"], move["to"], move["high"]) == (0.4, 0.5, 0.6)
    assert "6 days" in move["reason"]
    service.send(january("a", (9, 10, 11), through="2026-01-08"), to="summaries")
    assert service.post("reviews")["moves"][0]["to"] > 0.5


def test_a_hold_names_the_weighted_metric_that_was_never_sent(service):
    review = tune(service, metrics=[{"name": "y", "weight": 1}, {"name": "orders", "weight": 2}])
    assert "needs data on orders" in moves(review)["a"]["reason"]


def test_hand_set_and_paused_parameters_are_left_alone(service):
    tune(service)
    service.patch("parameters/a", {"value": 0.45})
    service.post("parameters/b/pause")
    review = service.post("reviews")
    assert [(move["from"], move["to"]) for move in review["moves"]] == [(0.5, 0.45), (0.5, 0.5)]
    assert review["expected_gain"] < 0
    assert moves(review)["b"]["detectable"] is None
    service.post(f"reviews/{review['id']}/approve")
    served = service.stations("2026-02-02")
    assert (served["a"]["current"], served["b"]["state"]) == (0.45, "paused")


def test_values_that_a_pause_kept_from_being_served_are_not_evidence(service):
    service.post(f"reviews/{tune(service)['id']}/approve")
    service.post("parameters/a/pause")
    service.clock("2026-02-12")
    service.send(summaries("2026-02-11", "b", since="2026-02-02"), to="summaries")
    home = service.http.app.state.home
    assert policy_input_of(home, load(home, "feed")).history[-1].values[0].tolist() == [0.5] * 3


def test_a_server_down_over_its_review_day_opens_exactly_one_review(start_service):
    service = start_service()
    service.create(["a"])
    service.clock("2026-01-31")
    service.send(january("a", (9.8, 10, 10.2)), to="summaries")
    assert service.get("reviews")["reviews"] == []
    service.http.app.state.ticker.stop()
    service.http.app.state.home.set_clock(days("2026-04-10", 1)[0])

    for _ in range(2):
        service = start_service()
        service.clock("2026-04-10")
        assert [review["opened_on"] for review in service.get("reviews")["reviews"]] == ["2026-04-10"]
    assert service.get("")["next_review_on"] == "2026-05-01"


def test_new_weights_rebuild_the_objective_with_no_new_period(service):
    tune(service, january("a", (1.1, 1, 0.9), "z"), metrics=[{"name": "y", "weight": 1}, {"name": "z"}])
    assert service.estimates()["a", "objective"]["high"]["estimate"] == pytest.approx(0.02)
    service.patch("", {"metrics": [{"name": "y", "weight": 1}, {"name": "z", "weight": 2}]})
    assert service.estimates()["a", "objective"]["high"]["estimate"] == pytest.approx(0.02 - 0.2)
    assert len(service.get("periods")["periods"]) == 1
    assert moves(service.post("reviews"))["a"]["to"] < 0.5


@pytest.mark.parametrize(("pause_on_harm", "state"), [(True, "paused"), (False, "running")])
def test_a_harm_alarm_pauses_the_station_responsible_even_in_burn_in(service, pause_on_harm, state):
    service.create(metrics=GUARDED, burn_in_days=7, pause_on_harm=pause_on_harm)
    service.clock("2026-01-03")
    rows = [summaries("2026-01-02", name, "reports", mean=(1, 1, high)) for name, high in (("a", 1.2), ("b", 1.03))]
    service.send(pd.concat(rows), to="summaries")
    assert [alert["parameter"] for alert in service.alerts("guardrail")] == ["a"]
    assert [station["state"] for station in service.stations().values()] == [state, "running"]

    service.post("parameters/a/resume", when="tomorrow")
    service.clock("2026-01-04")
    assert service.stations()["a"]["state"] == "running"


def test_steps_adapt_between_reviews_while_production_stays(service):
    service.create(["a"], resize_every_days=3)
    for day in days("2026-01-02", 12):
        service.clock(day)
        station = service.stations()["a"]
        service.send(summaries(day, mean=[10 + station[side] for side in ("low", "current", "high")]), to="summaries")
    periods = service.get("periods")["periods"]
    assert periods[1]["starts_on"] == "2026-01-05"
    assert {period["stations"][0]["current"] for period in periods} == {0.5}
    assert periods[-1]["stations"][0]["high"] > 0.6
    assert service.post("reviews")["moves"][0]["to"] > 0.6
