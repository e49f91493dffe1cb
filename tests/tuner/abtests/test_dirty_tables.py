"""Tables of A/B tests that could be credited with gains they did not make."""

import json

import pandas as pd
import pytest

from tests.tuner.abtests.test_abtests import run

MEANS = "test,arm,control,units,mean,sd"
EFFECTS = "test,arm,metric,effect,se"
TWO_METRICS = ["t1,B,revenue,9,1", "t1,B,reports,2,1", "t2,B,revenue,0,1", "t2,B,reports,8,1", "t3,B,reports,-5,1"]


@pytest.fixture
def command(tmp_path, capsys):
    def command(name, lines, *options):
        (path := tmp_path / "tests.csv").write_text("\n".join(lines))
        return json.loads(run(capsys, name, path, "--json", *options))

    return command


def launched(found):
    return [arm["test"] for arm in found["arms"] if arm["launched"]]


def csv(*lines):
    return "\n".join([EFFECTS, *lines]).encode()


@pytest.mark.parametrize("option", [["--lower-is-better"], ["--weight", "latency=-1"]])
def test_a_file_can_count_falls_as_gains(command, option):
    lines = [EFFECTS, *(f"t{n},B,latency,{effect},2" for n, effect in enumerate((-40, -25, 30, 2)))]
    found = command("returns", lines, *option)
    assert (launched(found), found["naive"], found["lower_is_better"]) == (["t0", "t1"], 65, True)
    assert "More of latency is taken to be better" in command("returns", lines)["notes"][0]


def test_a_file_launches_the_same_arms_on_every_metric(command):
    lines = [EFFECTS, *TWO_METRICS]
    assert [launched(command("returns", lines, "--metric", name)) for name in ("revenue", "reports")] == [["t1"]] * 2
    assert launched(command("returns", lines, "--metric", "revenue", "--weight", "reports=1")) == ["t1", "t2"]


def test_a_program_launches_on_its_heaviest_metric_and_a_guarded_rise_is_a_loss(service):
    service.create(parameters=(), metrics=[{"name": "reports", "max_rise": 0.02}, {"name": "revenue", "weight": 1}])
    service.send(csv(*TWO_METRICS), "tests")
    assert launched(service.get("tests/returns")) == ["t1"]
    reports = service.get("tests/returns", metric="reports")
    assert (launched(reports), reports["naive"]) == (["t1", "t3"], 5 - 2)
    assert "The guardrail on reports stops no launch" in reports["notes"][-1]


@pytest.mark.parametrize(("limit", "sign"), [("max_rise", 1), ("max_drop", -1)])
def test_an_arm_past_a_guardrail_gives_way_to_the_next_best_unless_it_is_known_to_have_launched(service, limit, sign):
    def returns_with(allowed):
        service.patch("", {"metrics": [{"name": "revenue", "weight": 1}, {"name": "guard", limit: allowed}]})
        found = service.get("tests/returns")
        return [arm["arm"] for arm in found["arms"] if arm["launched"]], found["naive"], found["notes"][-1]

    service.create(parameters=())
    arms = pd.DataFrame({"test": "t", "arm": [*"ABC"], "control": [True, False, False], "units": 10_000, "sd": 1})
    revenue = arms.assign(metric="revenue", mean=[20, 23, 21])
    table = pd.concat([revenue, arms.assign(metric="guard", mean=[50, 50 + 5 * sign, 50 + 0.5 * sign])])
    service.send(table, "tests")
    assert returns_with(0.02) == (["C"], 1, "Arms past the guardrail on guard do not count as launched, in 't'.")
    assert returns_with(0)[:2] == ([], 0)
    assert returns_with(0.2)[:2] == (["B"], 3)
    service.send(table.assign(launched=table.arm == "B"), "tests", mode="replace")
    assert returns_with(0.02)[:2] == (["B"], 3)


def test_rules_take_a_lone_metric_with_a_guarded_rise_to_be_better_lower(command):
    lines = [EFFECTS, "up,B,reports,9,1", "down,B,reports,-9,1"]
    found = command("rules", lines, "--max-rise", "reports=1", "--as-given")
    assert {one["test"] for rule in found["rules"] for one in rule["launched"]} == {"down"}


@pytest.mark.parametrize(("units", "sd"), [(1, 0), (1, ""), (2, 0.1)])
def test_a_tiny_arm_takes_the_spread_of_its_test(command, units, sd):
    found = command("returns", [MEANS, "t,A,true,5000,20,7", f"t,B,false,{units},29,{sd}"])
    assert found["arms"][0]["se"] == pytest.approx(7 * (1 / units + 1 / 5000) ** 0.5, rel=1e-3)
    assert found["naive"] == 0


@pytest.mark.parametrize("name", ["returns", "judge", "rules"])
def test_an_uneven_split_is_named_and_a_planned_one_is_not(command, name):
    splits = {"even": (50_060, 49_940), "lossy": (52_000, 48_000), "planned": (90_050, 9_950)}
    rows = [f"{test},{arm},{arm == 0},{both[arm]},20,7" for test, both in splits.items() for arm in (0, 1)]
    (note,) = (note for note in command(name, [MEANS, *rows])["notes"] if "Sample ratio" in note)
    assert "in 'lossy' (52,000 : 48,000 units)." in note


@pytest.fixture
def held(service):
    service.create(parameters=(), metrics=[{"name": "revenue", "weight": 1}])
    service.send(csv("Cart,B,revenue,0.1,0.1", "Cart,C,revenue,0.9,0.1", "Search box,B,revenue,0.5,0.1"), "tests")
    return service


def test_correcting_one_arm_does_not_drop_the_others(held):
    assert "'C' on revenue" in held.send(csv("Cart,B,revenue,0.15,0.1"), "tests", status=409, mode="replace")["detail"]
    assert held.get("tests/returns")["naive"] == pytest.approx(1.4)


@pytest.mark.parametrize("name", ["search box", "Search\u00a0box", "Search box\u200b", "Search_box.", "CART"])
def test_a_held_test_spelt_another_way_is_refused(held, name):
    assert "looks like" in held.send(csv(f"{name},B,revenue,0.5,0.1"), "tests", status=422)["detail"]
    found = held.get("tests/returns")
    assert (found["tests"], found["naive"]) == (2, pytest.approx(1.4))


def test_ids_that_differ_in_case_and_a_metric_named_later_are_taken(service):
    service.create(parameters=())
    table = pd.DataFrame({"test": ["x7Qa", "X7qA"], "arm": "B", "effect": [1, 2], "se": 1})
    assert [service.send(table[n : n + 1], "tests")["held"] for n in (0, 1)] == [1, 2]
    assert service.send(table.assign(metric="y"), "tests", mode="replace")["replaced"] == 2
