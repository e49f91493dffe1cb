import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.estimation.moments import Moments
from analysis.estimation.tally import Tally


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=60), st.sampled_from([0.0, -10.0, 1e9]), st.integers(0, 99))
def test_moments_merge_over_any_split_of_the_units(groups, mean, seed):
    values = np.random.default_rng(seed).normal(mean, 1, (len(groups), 3))
    merged = functools.reduce(Moments.merge, (Moments.of(values[np.equal(groups, group)]) for group in range(6)))
    assert merged.count == len(values)
    np.testing.assert_allclose(merged.mean, values.mean(axis=0), rtol=1e-14, atol=1e-12)
    np.testing.assert_allclose(merged.covariance, np.cov(values.T), atol=1e-5 if mean == 1e9 else 1e-12)


@pytest.mark.parametrize(("units", "stations"), [(40, 2), (3000, 7), (60_000, 6)])
def test_a_tally_equals_picking_each_group_by_hand(units, stations):
    rng = np.random.default_rng(units)
    values, buckets = rng.normal(5, 2, (units, 2)), rng.integers(0, 3, (stations, units), np.uint8)
    tally = Tally([values], buckets)
    by_bucket, by_pair = tally.by_bucket(), tally.by_pair()
    for station, bucket in np.ndindex(stations, 3):
        own = values[buckets[station] == bucket]
        np.testing.assert_allclose(by_bucket.mean[station, bucket], own.mean(axis=0))
        np.testing.assert_allclose(by_bucket.covariance[station, bucket], np.cov(own.T), atol=1e-9)
    for pair, (first, second) in enumerate(zip(*np.triu_indices(stations, 1), strict=True)):
        own = values[(buckets[first] == 0) & (buckets[second] == 2)]
        np.testing.assert_allclose(by_pair.mean[pair, 0, 2], own.mean(axis=0))
