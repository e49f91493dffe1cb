import itertools

import numpy as np
import pyarrow as pa
import pytest
from growthbook.core import gbhash
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2, chi2_contingency, kstest

from allocation import bulk
from allocation.config import ParameterConfig, ServingConfig
from allocation.hashing import bucket_of_slot, fnv1a32, slot
from tuner.compute.rows import ids_of

SALT = "0123456789abcdef"
# These decide what people are served and how stored rows are keyed, so they may never change.
# The slots are also what growthbook's gbhash gives, which the next test checks.
FROZEN = {
    "abc": (1388, 996580060897260808),
    "123": (7542, 1736157961719511953),
    "0": (4607, 10076350285264667026),
    "007": (3416, 1376893675390184495),
    "7": (7040, 8857979822077535623),
    "NA": (5817, 16253667118385232924),
    "9223372036854775807": (6565, 7133773855179432748),
    "Zoë": (8987, 7288075577237747274),
    "用户": (5476, 6643071494314904961),
    "😀": (1070, 15222178525984977029),
}


def test_frozen_vectors():
    ids = bulk.Ids.of(list(FROZEN))
    assert [slot(SALT, one) for one in FROZEN] == [number for number, _ in FROZEN.values()]
    assert bulk.slots([SALT], ids)[0].tolist() == [number for number, _ in FROZEN.values()]
    assert bulk.keys(ids).tolist() == [key for _, key in FROZEN.values()]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.text(min_size=1, max_size=40), min_size=1, max_size=20),
    st.text("0123456789abcdef", min_size=16, max_size=16),
)
def test_every_route_agrees_with_growthbook(ids, salt):
    ids = [*FROZEN, *ids]
    expected = [round(gbhash(salt, one, 2) * 10_000) for one in ids]
    assert [slot(salt, one) for one in ids] == expected
    assert bulk.slots([salt], bulk.Ids.of(ids))[0].tolist() == expected
    assert bulk.slots([salt], ids_of(pa.array(["é", *ids])[1:]))[0].tolist() == expected


def test_bulk_agrees_over_many_chunks_and_where_the_first_round_is_a_short_number():
    ids = [str(number) for number in range(200_000)]
    assert sum(fnv1a32((SALT + one).encode()) < bulk.TAIL for one in ids) >= 1
    assert bulk.buckets([SALT], bulk.Ids.of(ids))[0].tolist() == [bucket_of_slot(slot(SALT, one)) for one in ids]


@pytest.mark.parametrize(("number", "bucket"), [(0, 0), (3332, 0), (3333, 1), (6666, 1), (6667, 2), (9999, 2)])
def test_bucket_edges(number, bucket):
    assert bucket_of_slot(number) == bucket


def test_stations_are_independent_in_pairs():
    rng = np.random.default_rng(1)
    salts = [rng.bytes(8).hex() for _ in range(30)]
    buckets = bulk.buckets(salts, bulk.Ids.of([str(number) for number in range(200_000)]))
    tables = [np.bincount(3 * a + b).reshape(3, 3) for a, b in itertools.combinations(buckets, 2)]
    statistics = [chi2_contingency(table).statistic for table in tables]
    assert max(statistics) < chi2.isf(0.001 / len(tables), df=4)
    assert kstest(statistics, chi2(df=4).cdf).pvalue > 0.001


def test_the_holdback_gets_starting_values_and_a_halted_offer_gives_everyone_current():
    parameters = (ParameterConfig("a", (1, 2, 3), SALT, 9), ParameterConfig("b", (5, 5, 5), None, 4))
    assigned = [ServingConfig(1, parameters, 0.1, "feedfacefeedface").assign(str(number)) for number in range(5000)]
    held = [values for values, buckets in assigned if buckets["a"] == "holdback"]
    assert len(held) == pytest.approx(500, abs=85)
    assert all(values == {"a": 9, "b": 4} for values in held)
    assert {buckets["b"] for _, buckets in assigned} == {"current", "holdback"}
