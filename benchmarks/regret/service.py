"""A world tuned through the HTTP API on daily bucket summaries, as a check that the service does what `play` does."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from allocation.hashing import BUCKETS
from benchmarks.real_data.server import Program, set_clock
from benchmarks.regret.stations import Setup, Traffic
from benchmarks.regret.world import BURN_IN_DAYS, MONTHS, PERIOD_DAYS, World, Year

UNITS_A_DAY = 300_000


def play_service(http, world: World, eve: date, months: int = MONTHS, **settings) -> tuple[Year, list[dict]]:
    """The year, and `GET returns` on the day after each approval, with the true return added as `truth`.

    The server's clock stands at `eve`, and each day's summaries are sent on the next.
    """
    names, settings = (
        [f"p{i}" for i in range(len(world.spaces))],
        {"units_repeat": False, "early_review": False} | settings,
    )
    program = Program(
        http,
        f"{world.family}-{world.seed}",
        [],
        metrics=[{"name": "y", "weight": 1}],
        review_every_months=12,
        **settings,
    )
    for name, space, value in zip(names, world.spaces, world.start.tolist(), strict=True):
        bounds = {"min": space.minimum, "max": space.maximum, "scale": "log" if space.log else "linear"}
        program.post("parameters", {"name": name, "value": value, "integer": space.integer} | bounds)

    def served_on(day: int) -> np.ndarray:
        stations = program.get("stations", date=str(eve + timedelta(1 + day)))["stations"]
        return np.array([[one[bucket] for bucket in BUCKETS] for one in stations], float)

    traffic, lived, unsent, returns = Traffic(world, Setup(), months * PERIOD_DAYS), [], [], []
    for day in range(months * PERIOD_DAYS + 1):
        month, nth = divmod(day, PERIOD_DAYS)
        if nth <= BURN_IN_DAYS or nth == PERIOD_DAYS - 1:
            set_clock(http, eve + timedelta(1 + day))
            if unsent:
                program.send(pd.concat(unsent), "summaries")
            unsent, served = [], served_on(day)
        if nth == 0 and month:
            returns.append(program.get("returns") | {"truth": world.true_return(served[:, 1], month)})
        if month < months:
            lived.append(traffic.regret(served, day))
            unsent.append(_summaries(traffic, names, served, day).assign(date=eve + timedelta(1 + day)))
        if nth == PERIOD_DAYS - 1:
            program.post(f"reviews/{program.post('reviews')['id']}/approve")
    return Year(float(world.regret(served[:, 1], months)), np.reshape(lived, (months, -1)).mean(axis=1)), returns


def _summaries(traffic: Traffic, names: list[str], served: np.ndarray, day: int) -> pd.DataFrame:
    world, share, month = traffic.world, traffic.setup.holdback, day // PERIOD_DAYS
    sd = world.gap * world.error(1) * UNITS_A_DAY**0.5
    units = np.append(np.full(served.size, (1 - share) / 3), share) * UNITS_A_DAY
    levels = np.append(traffic.levels(served, month)[:, 0], world.level(world.start, month))
    means = levels + sd / np.sqrt(units) * np.append(traffic.buckets[day, :, 0], traffic.held_back[day, 0])
    keys = {"parameter": [*np.repeat(names, 3), None], "bucket": [*BUCKETS * len(names), "holdback"], "metric": "y"}
    return pd.DataFrame(keys | {"units": units.round().astype(int), "mean": means, "sd": sd})
