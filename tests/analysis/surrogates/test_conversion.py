from dataclasses import replace

import numpy as np
import pytest

from analysis.surrogates import conversion
from analysis.surrogates.factor_fit import NoFactor
from benchmarks.long_run.known_factor import FACTOR, score, simulate

CORRECTED = [conversion.subtract, conversion.split, conversion.bounded]


def tables(runs, **settings):
    rng = np.random.default_rng(7)
    return [simulate(rng, **settings) for _ in range(runs)]


@pytest.mark.parametrize("method", CORRECTED)
def test_a_known_factor_is_recovered_and_covered(method):
    given, mean, _, covered = score(method, tables(200, tests=150))
    assert given > 0.8
    assert mean == pytest.approx(FACTOR, abs=0.02)
    assert 0.90 <= covered <= 0.99


def test_the_naive_regression_is_biased_on_the_same_tables():
    assert score(conversion.naive, tables(50, tests=150))[1] > FACTOR + 0.04


@pytest.mark.parametrize("method", [*CORRECTED, conversion.proximal, conversion.strongest])
def test_aa_experiments_give_no_factor_though_the_naive_regression_finds_one(method):
    null = tables(40, signal=0.0, direct=0.0)
    assert score(method, null)[0] == 0
    assert score(conversion.naive, null)[1] == pytest.approx(0.7, abs=0.05)


def test_without_the_correlation_equally_noisy_readings_are_declined():
    assert conversion.bounded(tables(1, spread=0.0, tests=1000)[0]).factors == [NoFactor.UNKNOWN_NOISE]


def test_several_metrics_in_any_units():
    (table,) = tables(1, tests=2000, others=(0.0, -0.5))
    units = np.array([1e-6, 1, 1e6, 10])
    fit = conversion.subtract(replace(table, effect=table.effect * units, se=table.se * units))
    assert [one.estimate for one in fit.factors] * units[:-1] / 10 == pytest.approx([FACTOR, 0, -0.5], abs=0.04)


def test_one_noisy_reading_is_discounted_and_scored_out_of_sample():
    fit = conversion.subtract(tables(1, tests=20_000, spread=0.0)[0])
    assert fit.prediction[0] == pytest.approx(FACTOR * 4 / 5, abs=0.015)
    assert fit.r_squared == pytest.approx(0.36 * 4 / 5 / (0.36 + 0.25), abs=0.04)


def test_too_few_experiments_and_copied_metrics_have_reasons():
    assert conversion.split(tables(1, tests=7, signal=50)[0]).factors == [NoFactor.FEW]
    copied = conversion.split(tables(1)[0].metrics([0, 0, 1]))
    assert copied.factors == [NoFactor.ENTANGLED] * 2
    assert [one.estimate for one in copied.joint.values()] == pytest.approx([FACTOR], abs=0.1)
