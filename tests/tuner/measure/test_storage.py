"""What is on disk for a period. A failure here means that stored homes may need a migration."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import get_args, get_origin, get_type_hints

import numpy as np

from analysis.estimation.shifts import Sum
from tuner.measure.results import Detail, Track, Window
from tuner.measure.storage import LAYOUT


def described(hint, path):
    """A line for each stored array. `?` follows what may be absent, and `*` stands for a list's indices."""
    if isinstance(hint, UnionType):
        yield from described(get_args(hint)[0], f"{path}?")
    elif is_dataclass(hint):
        for name, field in LAYOUT.names[hint].items():
            yield from described(get_type_hints(hint)[field], f"{path}/{name}")
    elif get_origin(hint) is list:
        yield from described(get_args(hint)[0], f"{path}/*")
    elif get_origin(hint) is tuple:
        yield f"{path} {get_args(hint)[0].__name__}[]"
    elif get_origin(hint):
        scalar = get_args(hint)[-1]
        yield f"{path} {np.dtype((get_args(scalar) or [scalar])[0]).name}[]"
    else:
        yield f"{path} {hint.__name__}"


def stored_layout():
    pieces = {"window": Window, "track": Track, "detail": Detail}
    lines = [line for piece, kind in pieces.items() for line in described(kind, piece)]
    return sorted(lines)


def test_the_stored_layout_is_that_of_its_version():
    assert stored_layout() == Path(__file__).with_name(f"layout-{LAYOUT.version}.txt").read_text().splitlines()


def test_every_field_has_a_stored_name():
    for kind, names in LAYOUT.names.items():
        assert sorted(names.values()) == sorted(field.name for field in fields(kind)), kind


def test_the_sums_of_a_profile_keep_their_stored_positions():
    assert [Sum.ROWS, Sum.TOTAL, Sum.NONZERO, Sum.NEGATIVE, Sum.LOGS, len(Sum)] == [0, 1, 2, 3, 4, 6]
