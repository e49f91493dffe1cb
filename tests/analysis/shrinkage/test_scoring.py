import numpy as np
import pytest
from scipy.special import ndtr

from analysis.shrinkage.scoring import read_move, score

COVARIANCE = np.array([[2.0, 1.0], [1.0, 2.0]])


@pytest.mark.parametrize("log", [False, True])
def test_a_move_between_uneven_buckets_is_read_off_their_parabola(log):
    def curve(value):
        return -(((np.log(value) if log else value) - 1.7) ** 2)

    served = np.array([1.0, 2.0, 8.0])
    effect, _ = read_move(served, curve(served[::2]) - curve(2.0), COVARIANCE, 1.5, 5, log=log)
    assert effect == pytest.approx(curve(5) - curve(1.5))


def test_the_shared_bucket_cancels_from_low_to_high_and_nothing_is_extrapolated():
    served, effect = np.array([1.0, 2.0, 3.0]), np.array([-1.0, 3.0])
    assert read_move(served, effect, COVARIANCE, 1, 3, log=False) == pytest.approx((4, 2))
    assert read_move(served, effect, COVARIANCE, 2, 3.1, log=False) is None
    one_side = np.array([np.nan, 3.0])
    assert read_move(served, one_side, COVARIANCE, 2, 2.5, log=False) == pytest.approx((1.5, 0.5))
    assert read_move(served, one_side, COVARIANCE, 1.5, 2.5, log=False) is None


@pytest.mark.parametrize("with_interval", [True, False])
def test_an_honest_forecaster_scores_as_one_however_noisy_the_outcomes(with_interval):
    rng, count = np.random.default_rng(0), 40_000
    estimate, se = rng.normal(1, 1, count), rng.uniform(0.5, 2, count)
    outcome = estimate + rng.normal(0, 0.5, count) + rng.normal(0, se)
    interval = estimate[:, None] + np.array([-0.98, 0.98]) * (1 if with_interval else np.nan)
    found = score(estimate, interval, ndtr(estimate / 0.5), outcome, se)
    assert found.bias == pytest.approx(0, abs=4 * found.bias_se)
    assert (found.error, found.error_of_zero) == pytest.approx((0.5, 1.5), abs=0.05)
    assert found.advantage == pytest.approx(2, abs=4 * found.advantage_se)
    assert found.covered / count == pytest.approx(0.95 * with_interval, abs=0.005)
    assert found.gains_seen / count == pytest.approx(found.gains_expected / count, abs=0.01)


def test_an_optimist_about_nothing_loses_to_zero():
    rng, ones = np.random.default_rng(1), np.ones(400)
    found = score(2 * ones, np.outer(ones, [1.5, 2.5]), 0.99 * ones, rng.normal(0, ones), ones)
    assert found.bias == pytest.approx(2, abs=0.2)
    assert found.advantage < -4 * found.advantage_se
    assert found.covered < 250
    assert found.gains_seen < found.gains_expected - 50
