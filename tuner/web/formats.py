"""Numbers and dates as the pages write them. Each is a template filter."""

import datetime

from tuner.schemas import Effect

NONE = "–"


def percent(fraction: float | None, signed: bool = True) -> str:
    """A small change keeps a third decimal, so that it does not read as none."""
    if fraction is None:
        return NONE
    digits = 3 if 0 < abs(fraction) < 0.0001 else 2 if abs(fraction) < 0.1 else 1
    shown = round(100 * fraction, digits)
    return f"{shown:{'+' if signed else ''},.{digits}f}%".replace("-", "−") if shown else "0%"


def chance(probability: float | None) -> str:
    """Never 0% or 100%: it is estimated from a finite number of draws."""
    if probability is None:
        return NONE
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def interval(ends: tuple[float, float]) -> str:
    return f"{percent(ends[0])} to {percent(ends[1])}"


def number(measured: float | None) -> str:
    """To four figures, or all of the whole ones."""
    if measured is None:
        return NONE
    return (f"{measured:,.0f}" if abs(measured) >= 1000 else f"{measured:.4g}").replace("-", "−")


def value(served: float) -> str:
    """Exactly, and fit to paste."""
    return f"{served:.15g}"


def day(date: datetime.date | None) -> str:
    return f"{date.day} {date:%b %Y}" if date else NONE


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def clear(effect: Effect | None) -> bool:
    """Whether its interval leaves out zero. Templates ask `effect is clear`."""
    return effect is not None and not effect.interval[0] <= 0 <= effect.interval[1]


FILTERS = {one.__name__: one for one in (percent, chance, interval, number, value, day, count)}
