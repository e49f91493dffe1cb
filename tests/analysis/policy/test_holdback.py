"""Returns in plain percent, and the holdback's say in them."""

from dataclasses import replace

import numpy as np
import pytest

from analysis.estimation.contrasts import Estimates
from analysis.policy import HoldbackContrast, Posterior
from analysis.space import Served
from tests.analysis.policy.test_policies import currents, either, period, program, with_station


def moved(reading, se):
    """The stations say that moving from 0.5 to 0.7 gained 2%."""
    later = period([[-0.002, 0.002]], values=Served(0.68, 0.7, 0.72))
    holdback = HoldbackContrast(np.array([0.5]), later.values, Estimates(np.array([reading]), np.array([se])))
    return program(period([[-0.02, 0.02]], age=42.0), replace(later, holdback=holdback))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_return_is_a_plain_fraction_of_the_starting_level(sign):
    """A metric with a negative mean gains by shrinking."""
    levels = sign * np.array([1, 1, 1]) + [-0.2, 0, 0.32]
    first = period([(levels[::2] - levels[1]) / abs(levels.mean())], age=42.0)
    served = period([[0, 0]], values=Served(0.7, 0.7, 0.7))
    found = Posterior(replace(program(first, served), compounding=(sign,))).change([0.5], [0.7])
    assert found.mean == pytest.approx(0.32, abs=0.012)


@pytest.mark.parametrize(("reading", "se", "right"), [(0.005, 0.0005, 0.005), (0.04, 0.0005, 0.04), (0, 0.1, 0.02)])
def test_a_precise_holdback_overrules_the_stations_and_a_noisy_one_does_not(reading, se, right):
    assert Posterior(moved(reading, se)).change([0.5], [0.7]).mean == pytest.approx(right, abs=0.002)


@either
def test_values_that_the_holdback_shows_to_be_worse_are_given_up_and_not_proposed_again(policy):
    inputs = moved(-0.03, 0.002)
    back = policy(inputs)
    assert currents(back) == [0.5]
    assert back.gain.mean == pytest.approx(0.03, abs=0.005)
    assert "by the holdback, today's values do" in back.moves[0].reason
    again = replace(inputs, history=(*inputs.history, period([[-0.02, 0.02]])))
    assert currents(policy(with_station(again, served=Served(0.3, 0.5, 0.7)))) == [0.5]


def test_a_noisy_holdback_below_zero_sends_nobody_back():
    assert Posterior(moved(-0.03, 0.018)).worse_than_start([0.7]) is None
