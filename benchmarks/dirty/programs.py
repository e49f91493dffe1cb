"""Programs with default settings whose first period starts on 2 January, on a service in this process."""

from unittest import mock

import numpy as np
import pandas as pd

from allocation import bulk
from benchmarks.real_data.server import Program, checked
from tests.live import seeded_salts
from tests.service import MEDIA, encode
from tuner.programs import periods

FIRST_DAY = pd.Timestamp("2026-01-02")


def twins(http, names, parameters, seed, **settings):
    """By name. They have the same salts, so they differ only in the rows that they are sent."""
    programs = {}
    for name in names:
        with mock.patch.object(periods, "new_salt", seeded_salts(1000 * seed)):
            programs[name] = Program(http, f"{seed}-{name}", parameters, **settings)
    return programs


def buckets(program, ids):
    """By parameter, each id's bucket as -1, 0 or 1."""
    stations = program.get("stations", date=str(FIRST_DAY.date()))["stations"]
    codes = bulk.buckets([one["salt"] for one in stations], bulk.Ids.of(list(ids))).astype(int) - 1
    return {one["parameter"]: row for one, row in zip(stations, codes, strict=True)}


def send(program, rows):
    """`day` counts from the period's first, which is 0."""
    dated = rows.drop(columns="day").assign(date=FIRST_DAY + rows.day.to_numpy() * np.timedelta64(1, "D"))
    headers = {"content-type": MEDIA["parquet"]}
    answer = checked(
        program.http.post(f"{program.path}/observations", content=encode(dated, "parquet"), headers=headers)
    )
    assert not answer["stale"]
