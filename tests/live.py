"""A rehearsal server on a free loopback port, for tests that need real HTTP."""

import itertools
import random
from contextlib import contextmanager

import numpy as np
import pandas as pd

from tests.databases import database_for
from tests.service import START, TOKEN, days, unit_ids
from tuner.server import Server, listen
from tuner.settings import Settings


def settings_for(home, **settings):
    return Settings(
        **{"admin_token": TOKEN, "rehearse": START, "database_url": database_for(home)} | settings, home=home
    )


def seeded_salts(first=0):
    """A stand-in for `periods.new_salt`."""
    numbers = itertools.count(first)
    return lambda: f"{random.Random(next(numbers)).getrandbits(64):016x}"


@contextmanager
def live_server(home, **settings):
    with listen("127.0.0.1", 0) as listener:
        server = Server(settings_for(home, **settings), listener)
        with server.in_background():
            yield server


def rows_where_a_helps(client, count=8, units=300):
    """Rows of `y` for the program `feed` from 2 January, where the parameter `a` adds ten times its value."""
    ids, rng = unit_ids(units), np.random.default_rng(0)
    served = np.array([client.assign("feed", one).values["a"] for one in ids])
    return pd.concat(
        pd.DataFrame({"date": day, "unit_id": ids, "y": rng.normal(5 + 10 * served)})
        for day in days("2026-01-02", count)
    )
