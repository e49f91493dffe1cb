"""Means and ratios with standard errors, as Markdown. A world's year is the unit of replication."""

from collections.abc import Iterable, Sequence

import numpy as np


def mean(values: Sequence[float], digits: int = 3, *, signed: bool = False) -> str:
    error = f" ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):{'+' * signed}.{digits}f}{error}"


def ratio(above: Sequence[float], below: Sequence[float], *, percent: bool = False) -> str:
    """r = sum(above) / sum(below), with the standard error of mean(above − r·below) / mean(below)."""
    if not np.sum(below):
        return "–"
    value = np.sum(above) / np.sum(below)
    linearised = value + (np.array(above) - value * np.array(below)) / np.mean(below)
    return mean(100 * linearised, 0) + "%" if percent else mean(linearised, 2)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
