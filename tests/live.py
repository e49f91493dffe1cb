"""A rehearsal server on a free loopback port, for tests that need real HTTP."""

from contextlib import contextmanager

import numpy as np
import pandas as pd

from tests.service import START, TOKEN, days, unit_ids
from tuner.server import Server, listen
from tuner.settings import Settings


@contextmanager
def live_server(home, rehearse=START, **settings):
    with listen("127.0.0.1", 0) as listener:
        server = Server(Settings(home=home, admin_token=TOKEN, rehearse=rehearse, **settings), listener)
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
