"""Finding the days on which a column stopped being what it was, over all buckets together.

Each day scores the log likelihood ratio of a gross change against what is usual, and a run of days whose scores add
up to enough is a shift (a CUSUM test). So one day shows a change in a common column, and many days one in a rare one.

Shapes: T consecutive days; G groups of rows, the first being all of them; C columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from analysis.arrays import Floats, Ints, divide

EVIDENCE = 15.0  # the log likelihood ratio that a run needs
# A day counts against the usual under 0.39 or over 2.8 times its share of rows, or beyond 2.5 times its size.
FALL, RISE, RESCALE = 0.1, 6.0, 2.5**2
FEWEST_ROWS = 30  # in a level on a day, for its values to be judged
WEEK = 7


class Sum(IntEnum):
    """The last axis of a profile: sums over rows. The logs are of the sizes of the values other than zero."""

    ROWS = 0
    TOTAL = 1
    NONZERO = 2
    NEGATIVE = 3
    LOGS = 4
    SQUARED_LOGS = 5


@dataclass(frozen=True)
class Shift:
    group: int
    column: int
    of: int
    """The `Sum` that changed: ROWS, NONZERO, NEGATIVE or LOGS."""
    days: Ints
    factor: float
    """Against the usual."""
    impact: float
    """Roughly the share of the whole column that it adds or removes on those days."""


def find_shifts(profile: Floats, first: int, rows_column: int | None) -> list[Shift]:
    """In a [T, G, C, Sum] profile, from day `first` on. The days before it are the reference, or else the first week.

    `rows_column` has a value in every row, and so shows a level whose rows go missing.
    """
    rows, _, nonzero, negative, logs, squares = np.moveaxis(profile, -1, 0)
    sent = np.flatnonzero(rows[:, 0].any(axis=-1))
    if len(sent) <= WEEK:
        return []
    end = max(first, int(sent[WEEK - 1]) + 1)
    everyone = rows[:, :1] * (np.arange(rows.shape[2]) == rows_column)
    # A level that grows makes the others' shares fall, so a busy day counts as an ordinary one.
    traffic = np.minimum(everyone, np.median(everyone[sent], axis=0)) * np.ones(rows.shape)
    judged = (rows >= FEWEST_ROWS) | (np.arange(rows.shape[1]) == 0)[:, None]
    size = np.where(judged, divide(logs, nonzero), np.nan)
    mass = np.nansum((nonzero * np.exp(size))[:end], axis=0)
    weight = divide(mass, mass[0], otherwise=1.0)

    found = []
    for of, count, exposure, changes in (
        (Sum.ROWS, rows, traffic, [FALL]),
        (Sum.NONZERO, nonzero * judged, rows * judged, [FALL, RISE]),
        (Sum.NEGATIVE, negative * judged, nonzero * judged, [FALL, RISE]),
    ):
        # Half an event on a usual day keeps the logs finite, and is taken back before a fall is judged.
        half = divide(exposure, 2 * _median(np.where(exposure > 0, exposure, np.nan)[:end]))
        low, usual, high = np.exp(_usual(np.log(divide(count + half, exposure)), end)) * exposure
        whole = nonzero / 2 if of == Sum.NEGATIVE else usual  # a value that changes its sign counts twice
        for change in changes:
            expected = high if change > 1 else np.maximum(low - half, 0)
            for group, column, days in _runs(count * np.log(change) + (1 - change) * expected, first):
                seen, due, base = (one[days, group, column].sum() for one in (count, usual, whole))
                if of != Sum.NEGATIVE or abs(seen - due) > base:  # most values, and not just a tail that crosses zero
                    impact = weight[group, column] * abs(seen - due) / base
                    found.append(Shift(group, column, of, days, seen / due, impact))

    spread = divide(np.nansum((squares - logs * size)[:end], axis=0), (nonzero * judged)[:end].sum(axis=0))
    low, usual, high = _usual(size, end)
    step = np.log(RESCALE)
    for beyond in (low - size, size - high):
        for group, column, days in _runs(nonzero / (np.abs(spread) + 0.1) * step * (beyond - step / 2), first):
            factor = float(np.exp(np.median((size - usual)[days, group, column])))
            found.append(Shift(group, column, Sum.LOGS, days, factor, weight[group, column] * abs(factor - 1)))
    return found


def _usual(values: Floats, end: int) -> Floats:
    """[3, T, ...]: the lowest, the likeliest and the highest that the days before `end` suggest for each day.

    Those are their median, that with the weekday's usual difference, and the same for the level of their last three
    days, so that a change which came before the period is not found again.
    """
    weekday = (np.arange(len(values)) - end) % WEEK
    padding = np.full((-end % WEEK, *values.shape[1:]), np.nan)
    weeks = np.concatenate([padding, values[:end]]).reshape(-1, WEEK, *values.shape[1:])
    pattern = np.nan_to_num(_median(weeks - _median(weeks.swapaxes(0, 1))[:, None]))[weekday]
    plain = (values - pattern)[:end]
    level, lately = _median(plain), _median(plain[-3:])
    guesses = np.array([level + 0 * pattern, level + pattern, lately + pattern])
    return np.array([np.fmin.reduce(guesses), guesses[1], np.fmax.reduce(guesses)])


def _median(values: Floats) -> Floats:
    """Along the first axis, of the values that are not NaN."""
    ordered, count = np.sort(values, axis=0), np.isfinite(values).sum(axis=0, keepdims=True)
    return np.asarray(sum(np.take_along_axis(ordered, at, 0)[0] for at in ((count - 1) // 2, count // 2)) / 2)


def _runs(scores: Floats, first: int) -> Iterator[tuple[int, int, Ints]]:
    """Each group and column's runs, as the days that score above zero. No day is sure enough to bridge a usual one."""
    scores = np.minimum(np.nan_to_num(scores[first:]), 1.1 * EVIDENCE)
    for group, column in np.argwhere(scores.clip(0).sum(axis=0) > EVIDENCE).tolist():
        left = scores[:, group, column].copy()
        while True:
            sums = np.append(0.0, left.cumsum())
            gains = sums - np.minimum.accumulate(sums)
            if gains[stop := int(gains.argmax())] <= EVIDENCE:
                break
            start = int(sums[:stop].argmin())
            yield group, column, first + start + np.flatnonzero(left[start:stop] > 0)
            left[start:stop] = -EVIDENCE * len(left)
