"""Pulling in harmful sides, and what later steps remember of it."""

from dataclasses import replace

import numpy as np
import pytest

from analysis.policy import POLICIES, pull_in, resize
from analysis.space import Served, Space
from tests.analysis.policy.test_policies import MIDDLE, period, program


def pulled(effects, *, low_from=0.1, values=MIDDLE, age=12.0):
    return replace(period(effects, values=values, age=age), pulled_from=np.array([[low_from, np.nan]]))


def test_only_a_clearly_harmful_side_is_pulled_and_further_the_clearer():
    so_far = period([[-0.002, 0.05], [-0.003, 0], [0, -0.05]])
    unclear, clear, plain = pull_in(replace(program(so_far), history=()), so_far)
    assert unclear == MIDDLE
    assert (clear.low, clear.high) == (pytest.approx(0.405, abs=0.005), 0.7)
    assert plain.low == 0.3
    assert 0.5 < plain.high < 0.55


def test_an_integer_next_to_current_is_pulled_all_the_way():
    so_far = period([[-0.05, 0]], values=(2, 3, 4))
    assert pull_in(program(so_far, space=Space(1, 9, integer=True)), so_far) == [(3, 3, 4)]


def test_a_value_that_was_pulled_is_not_tried_again_for_four_months():
    lows = [resize(program(pulled([[0.004, -0.004]], age=age)))[0].low for age in (12.0, 130.0)]
    assert lows[0] == pytest.approx(0.18)
    assert lows[1] < 0.1


@pytest.mark.parametrize(
    ("measured", "days", "day_before", "left_alone"),
    [(0.0, 2, -0.05, True), (0.0, 4, -0.06, True), (0.0, 4, -0.05, False), (-0.005, 2, -0.06, False)],
    ids=["too soon to tell", "fading", "a cliff", "harmful after burn-in too"],
)
def test_after_two_pulls_a_dip_gets_time_to_fade(measured, days, day_before, left_alone):
    inputs = program(*(pulled([[measured, 0]], age=age) for age in (42.0, 12.0)))
    so_far = replace(period([[-0.05, 0]]), days=days, day_before=np.array([[day_before, 0]]))
    assert (pull_in(inputs, so_far) == [MIDDLE]) == left_alone


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_a_station_pulled_in_on_both_sides_opens_again(policy):
    shut = replace(period([[0, 0]], values=Served(3, 3, 3), age=130.0), pulled_from=np.array([[2.0, 4.0]]))
    low, current, high = policy(program(shut, space=Space(1, 9, integer=True))).moves[0].served
    assert low < current < high
