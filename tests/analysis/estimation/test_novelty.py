"""The test for a changing effect, on simulated daily bucket means with every kind of memory."""

import numpy as np
import pytest

from analysis.estimation.contrasts import contrast
from analysis.estimation.novelty import CLEAR, settle
from analysis.estimation.readings import Readings

RUNS, DAYS, EARLY = 4000, 23, 11
LAGS = np.abs(np.subtract.outer(np.arange(DAYS), np.arange(DAYS)))
MEMORIES = {"none": 1.0 * (LAGS == 0), "habits": np.where(LAGS == 0, 1, 0.8), "moods": 0.7**LAGS}


def simulate(memory, high_effect):
    noise = np.random.default_rng(5).multivariate_normal(np.zeros(DAYS), memory * 1e-4, (RUNS, 3))
    daily = 1 + noise + np.outer([0, 0, 1], high_effect)

    def over(days, covariance):
        mean, ones = daily[..., :days].mean(axis=-1, keepdims=True), np.ones((RUNS, 3, 1))
        variance = ones * covariance[:days, :days].mean() * 1e-4
        readings = Readings(ones * 1e4, mean, mean, variance, ones[:, 0], 0 * ones[:, 0], None)
        return contrast(readings, np.tile([0.0, 1.0, 2.0], (RUNS, 1)), np.ones(1))

    whole = over(DAYS, memory)
    return settle(
        whole, over(EARLY, memory), over(1, memory * np.nan), over(DAYS, np.eye(DAYS)), np.full(RUNS, EARLY / DAYS)
    )


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_steady_effect_is_rarely_called_changing_and_late_intervals_cover(memory):
    found = simulate(MEMORIES[memory], np.full(DAYS, 0.02))
    assert found.changing[:, 0].mean() < CLEAR + 4 * (CLEAR / RUNS) ** 0.5
    late = found.late.sides[:, 0, 1]
    assert 0.935 < (np.abs(late.estimate - 0.02) < 1.96 * late.se).mean() < 0.975


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_fading_effect_is_found_and_its_late_value_recovered(memory):
    found = simulate(MEMORIES[memory], np.where(np.arange(DAYS) < EARLY, 0.04, -0.01))
    assert found.changing[:, 0].mean() > 0.95
    assert found.late.effect[:, 0, 1].mean() == pytest.approx(-0.01, abs=0.001)
