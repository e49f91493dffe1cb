"""Dataclasses of arrays on disk."""

import io
from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
import pytest

from analysis.arrays import Floats
from tuner.compute import codec
from tuner.errors import Conflict


@dataclass
class Before:
    mean: Floats


@dataclass
class After:
    adjusted: Floats
    added: Floats | None


def saved(layout):
    codec.save(Before(np.arange(9000.0)), file := io.BytesIO(), layout)
    return file.getvalue()


def test_a_field_is_renamed_or_added_without_a_migration():
    data = saved(codec.Layout(1, {Before: {"mean": "mean"}}))
    found = codec.load(After, io.BytesIO(data), codec.Layout(1, {After: {"mean": "adjusted", "added": "added"}}))
    assert (found.adjusted[-1], found.added) == (8999, None)


def test_another_version_is_refused():
    with pytest.raises(Conflict, match=r"has layout 2, .* reads 1"):
        codec.load(Before, io.BytesIO(saved(codec.Layout(2))))


def test_a_damaged_shape_is_noticed():
    with pytest.raises(BadZipFile):
        codec.load(Before, io.BytesIO(saved(codec.FIELD_NAMES).replace(b"(9000,)", b"(1000,)")))
