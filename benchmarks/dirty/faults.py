"""Ways to spoil a month. Each takes its rows, with the days from 0 in `day`, and a random generator."""

import numpy as np
import pandas as pd

COLUMNS = ["revenue", "minutes", "clicks", "views"]


def size(rng, least, most):
    return np.exp(rng.uniform(np.log(least), np.log(most)))


def some_days(rows, rng):
    """From a random day, for a few days or to the end."""
    first = rng.integers(0, 26)
    return rows.day.between(first, first + rng.choice([rng.integers(0, 10), 28]))


def on_a_platform(rows, rng):
    return some_days(rows, rng) & (rows.platform == rng.choice(["ios", "android", "web"]))


def scaled(rows, chosen, column, factor):
    return rows.assign(**{column: rows[column] * np.where(chosen, factor, 1)})


def rescaled(column, where):
    return lambda rows, rng: scaled(rows, where(rows, rng), column, size(rng, 1.5, 1000) ** rng.choice([-1, 1]))


def times(factor, column, where):
    return lambda rows, rng: scaled(rows, where(rows, rng), column, factor)


def bots(column, most, since=None):
    def spoil(rows, rng):
        days = range(rng.integers(0, 26) if since is None else since, 28)
        made = [
            pd.DataFrame({"day": days, "unit_id": f"bot{rng.integers(10**6)}", "platform": "web"}).assign(
                **dict.fromkeys(COLUMNS, 0.0) | {column: rows[column].mean() * size(rng, 20, 20_000)}
            )
            for _ in range(rng.integers(1, most + 1))
        ]
        return pd.concat([rows, *made])

    return spoil


def placeholder(rows, rng):
    lost = some_days(rows, rng) & (rng.random(len(rows)) < size(rng, 0.005, 0.2))
    return rows.assign(unit_id=rows.unit_id.mask(lost, "(not set)"))


def half_loaded(rows, rng):
    return rows[~(some_days(rows, rng) & (rng.random(len(rows)) < rng.uniform(0.2, 1)))]


def light_users_leave(rows, rng):
    """No history, and `high` of `slight` drives away some of those who come least."""
    visits = rows.groupby("unit_id").day.transform("size")
    gone = (rows.slight == 1) & (visits < visits.quantile(0.15)) & (rng.random(len(rows)) < rng.uniform(0.5, 1))
    return rows[(rows.day >= 0) & ~gone]


def broken_split(rows, rng):
    """No history, and a share of the units in `low` of `slight` is never logged."""
    ids = rows.unit_id[rows.slight == -1].unique()
    return rows[(rows.day >= 0) & ~rows.unit_id.isin(ids[rng.random(len(ids)) < rng.uniform(0.05, 0.4)])]


FAULTS = {
    "bots-in-objective": bots("revenue", 3),
    "bots-in-guardrail": bots("minutes", 3),
    "bots-since-history": bots("minutes", 3, since=-28),
    "scrapers-in-ratio": bots("views", 3),
    "placeholder-id": placeholder,
    "guardrail-zeros": times(0, "minutes", some_days),
    "platform-zeros": times(0, "revenue", on_a_platform),
    "platform-sign": times(-1, "revenue", on_a_platform),
    "objective-unit": rescaled("revenue", some_days),
    "platform-objective-unit": rescaled("revenue", on_a_platform),
    "platform-guardrail-unit": rescaled("minutes", on_a_platform),
    "platform-outage": lambda rows, rng: rows[~on_a_platform(rows, rng)],
    "platform-doubled": lambda rows, rng: pd.concat([rows, rows[on_a_platform(rows, rng)]]),
    "half-loaded": half_loaded,
    "light-users-leave": light_users_leave,
    "broken-split": broken_split,
}
