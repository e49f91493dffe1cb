import numpy as np
import pytest

from analysis.abtests.trend import diminishing


def lumpy(rng, chance):
    return (rng.random(len(chance)) < chance) * rng.exponential(size=len(chance))


def test_steady_lumpy_gains_are_rarely_called_a_trend():
    rng = np.random.default_rng(0)
    found = [diminishing(rng.random(200), lumpy(rng, np.full(200, 0.15)), np.zeros(200)) for _ in range(500)]
    assert np.mean([trend.verdict != "no clear change" for trend in found]) < 0.08


def test_drying_up_is_found_and_its_reverse_is_rising():
    gains = lumpy(np.random.default_rng(1), np.linspace(0.6, 0, 500))
    assert diminishing(np.arange(500), gains, np.zeros(500)).diminishing
    assert diminishing(-np.arange(500), gains, np.zeros(500)).verdict == "rising"


def test_rates_are_per_unit_of_time_and_noise_hides_a_change():
    trend = diminishing([0, 10, 20, 30], [4, 4, 1, 1], [9, 9, 9, 9])
    assert (trend.early, trend.late) == pytest.approx((0.4, 0.1))
    assert not trend.diminishing


def test_a_short_history_has_no_trend():
    assert diminishing([1, 1, 2, 3], [1, 1, 1, 1], [0, 0, 0, 0]) is None
