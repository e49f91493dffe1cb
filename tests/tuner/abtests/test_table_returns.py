import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tuner.abtests.commands import commands
from tuner.abtests.returns import fit, report
from tuner.abtests.table import read_tests
from tuner.abtests.winners import launches
from tuner.errors import InvalidInput
from tuner.tabular import Format

MEANS = "test,arm,control,units,mean,sd"
EFFECTS = "test,arm,effect,se"


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (path := tmp_path / "tests.csv").write_text("\n".join(lines))
        return read_tests(path, Format.CSV)

    return read


def test_both_forms_give_the_same_rows(read):
    means = read(MEANS, "007,b,false,900,12,120", "x,a,true,4,0,2", "007,a,true,1600,10,120", "x,b,false,4,1,2")
    effects = read(EFFECTS + ",units,control_units", "007,b,2,5,900,1600", f"x,b,1,{2**0.5},4,4")
    assert means.loc[0, ["test", "effect", "se", "control_se", "control_mean"]].tolist() == ["007", 2, 5, 3, 10]
    pd.testing.assert_frame_equal(means.drop(columns="control_mean"), effects.drop(columns="control_mean"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["test,arm,effect", "t,a,1"], "no column se"),
        ([MEANS, "t,a,false,9,1,1"], "Line 2.*no row is the control"),
        ([MEANS, "t,a,true,9,1,1", "t,b,true,9,1,1"], "Line 3.*second control"),
        ([MEANS, "t,a,true,9,1,1"], "Line 2.*only a control"),
        ([MEANS, "t,a,true,9,1,1", "t,b,false,0,1,1"], "Line 3.*units is below 1"),
        ([MEANS, "t,a,true,9,1,1", "t,b,false,9,1,-1"], "Line 3.*sd is negative"),
        ([MEANS, "t,a,true,9,1,1", "t,b,false,9,,1"], "Line 3.*mean is blank"),
        ([MEANS, "t,a,true,9,1,0", "t,b,false,9,2,0"], "Line 2.*sd is 0"),
        ([MEANS + ",launched", "t,a,true,9,1,1,yes", "t,b,false,9,1,1,no"], "Line 2.*control is marked as launched"),
        ([EFFECTS, "t,a,1,1", "t,a,2,1"], "Line 3.*appears twice"),
        ([EFFECTS, "Cart,a,1,1", "cart,b,2,1"], "Line 3.*look like one test"),
        ([EFFECTS, "Search box,b,1,1", "search\u00a0box,b,1,1"], "Line 3.*look like one test"),
        ([MEANS, "t,a,true,9,1,1", "t,b,false,2,1,"], "Line 3.*sd is blank"),
        ([EFFECTS + ",program", "t,a,1,1,Web", "u,a,2,1,web."], "Line 3.*look like one program"),
        ([EFFECTS, "t,1,1,1", "Total,1,1,1"], "Line 3.*sum of the rows"),
        ([EFFECTS, "t,a,1,0"], "Line 2.*se is not above 0"),
        ([EFFECTS, "t,a,1e200,1"], "Line 2.*effect is outside"),
        ([EFFECTS + ",date", "t,a,1,1,2026-01-01", "t,b,1,1,2026-01-02"], "Line 3.*date is '2026-01-02' here"),
        ([EFFECTS + ",metric,launched", "t,a,1,1,x,yes", "t,a,1,1,y,no"], "Line 3.*launched is"),
    ],
)
def test_faults_name_their_line(read, lines, message):
    with pytest.raises(InvalidInput, match=message):
        read(*lines)


def test_ids_may_differ_only_in_case(read):
    assert read(EFFECTS, "aB,1,1,1", "Ab,1,1,1")["test"].nunique() == 2


def test_tables_survive_json_and_concatenation(read):
    said = read(EFFECTS + ",launched,date", "t,a,9,1,,2026-01-01", "t,b,-1,1,yes,")
    unsaid = read(MEANS, "u,a,true,100,1,1", "u,b,false,100,2,1", "u,c,false,100,3,1")
    frame = pd.DataFrame(json.loads(json.dumps(pd.concat([said, unsaid]).to_dict("records"), allow_nan=False)))
    assert launches(frame).tolist() == [False, True, False, True]
    found = report(frame)
    assert (found.naive, [point.naive for point in found.series]) == (1, [-1])


@pytest.mark.parametrize("prior", ["learned", "gaussian", "student"])
def test_arms_with_no_clicks_are_uncertain(read, prior):
    rows = ["t,a,1,500,0,0", "t,b,0,500,0.01,0.0995", "t,c,0,500,0,0", "u,a,1,300,0,0", "u,b,0,300,0,0"]
    found = fit(read(MEANS, *rows), prior)
    assert np.all((found.upper - found.lower > 0.003) & (found.upper - found.lower < 0.05))


def test_pooling_spares_variances_that_really_differ(read):
    rates = fit(read(MEANS, "t,a,1,100,0.1,0.3", "t,b,0,100,0.2,0.4")).arms
    assert rates.own == pytest.approx(rates.shared)
    uneven = fit(read(MEANS, "t,a,1,100,50,1", "t,b,0,100,51,5")).arms
    assert uneven.own == pytest.approx(25 * uneven.shared)


def test_programs_are_fitted_apart_and_add_up(read):
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-01", periods=60, freq="W").date
    rows = [f"t{i},b,{rng.normal() + 12 * (i < 30)},1,real,{day}" for i, day in enumerate(days)]
    rows += [f"t{i},b,{rng.normal() + 2.5 * (i == 0)},1,idle,{day}" for i, day in enumerate(days)]
    frame = read(EFFECTS + ",program,date", *rng.permutation(rows))
    found = report(frame)
    idle, real = found.programs
    assert abs(idle.estimate) < 0.3 * idle.naive
    assert real.interval[0] < 360 < real.interval[1]
    assert real.trend.diminishing
    assert found.estimate == pytest.approx(idle.estimate + real.estimate)
    assert found.estimate == pytest.approx(sum(arm.estimate for arm in found.arms if arm.launched))
    assert found.series[-1].interval == pytest.approx(found.interval)
    assert [arm.effect for arm in found.arms] == frame["effect"].tolist()


def test_a_metric_must_be_chosen_among_several(read):
    frame = read(EFFECTS + ",metric", "t,a,5,1,clicks", "t,a,7,1,sales")
    assert report(frame, metric="sales").naive == 7
    with pytest.raises(InvalidInput, match=r"several metrics.*'clicks', 'sales'"):
        report(frame)


def test_the_command_prints_text_and_json(read, tmp_path):
    read(EFFECTS, "[red]t,a,30,1", "u,a,0,1")
    path, runner = str(tmp_path / "tests.csv"), CliRunner()
    assert "[red]t" in runner.invoke(commands, ["returns", path]).output
    found = json.loads(runner.invoke(commands, ["returns", path, "--prior", "gaussian", "--json"]).output)
    assert (found["naive"], len(found["arms"])) == (30, 2)
    assert found["interval"] == pytest.approx([28, 32], abs=0.2)
