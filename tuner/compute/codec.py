"""Dataclasses of arrays to and from NumPy's .npz format. The reader names the type; the data never does.

Each array is stored under its path, such as `/segments/0/readings/mean`. Fields are arrays, scalars, tuples of
scalars, dataclasses, lists of those, or any of those | None.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from itertools import count, takewhile
from types import UnionType
from typing import IO, Any, TypeVar, get_args, get_origin, get_type_hints
from zipfile import ZipFile

import numpy as np

from tuner.errors import Conflict

T = TypeVar("T")
_hints = cache(get_type_hints)


@dataclass(frozen=True)
class Layout:
    version: int
    names: Mapping[type, Mapping[str, str]] | None = None
    """For each type, the field that each stored name holds."""

    def fields_of(self, kind: type) -> Mapping[str, str]:
        return {one.name: one.name for one in fields(kind)} if self.names is None else self.names[kind]


FIELD_NAMES = Layout(version=1)
"""For data that is disposable, and so may follow the code's own names."""


def save(value: object, file: IO[bytes], layout: Layout = FIELD_NAMES) -> None:
    np.savez(file, allow_pickle=False, version=layout.version, **dict(flatten(value, layout)))


def load(kind: type[T], file: IO[bytes], layout: Layout = FIELD_NAMES) -> T:
    def read(path: str) -> Any:
        with archive.open(f"{path}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is verified only at the end, which a damaged shape would stop short of
        return array

    with ZipFile(file) as archive:
        paths = [name.removesuffix(".npy") for name in archive.namelist()]
        if (version := read("version") if "version" in paths else 1) != layout.version:
            raise Conflict(
                f"The stored data has layout {version}, and this version of weather-stations reads {layout.version}. "
                "Install the version that wrote it."
            )
        return build(kind, paths, read, layout)


def flatten(value: object, layout: Layout = FIELD_NAMES, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each array with its path."""
    if is_dataclass(value):
        for name, field in layout.fields_of(type(value)).items():
            yield from flatten(getattr(value, field), layout, f"{path}/{name}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from flatten(item, layout, f"{path}/{index}")
    elif value is not None:
        yield path, np.asarray(value)


def build(kind: type[T], paths: Iterable[str], read: Callable[[str], Any], layout: Layout = FIELD_NAMES) -> T:
    """The inverse of `flatten`. It reads only the arrays that `kind` has fields for."""
    present = {path[:end] for path in paths for end, sign in enumerate(path + "/") if sign == "/"}

    def part(hint: Any, path: str) -> Any:
        if isinstance(hint, UnionType):
            return part(get_args(hint)[0], path) if path in present else None
        if isinstance(hint, type) and is_dataclass(hint):
            named = layout.fields_of(hint).items()
            return hint(**{field: part(_hints(hint)[field], f"{path}/{name}") for name, field in named})
        if get_origin(hint) is list:
            items = takewhile(present.__contains__, (f"{path}/{index}" for index in count()))
            return [part(get_args(hint)[0], item) for item in items]
        if get_origin(hint) is tuple:
            return tuple(read(path).tolist())
        return read(path).item() if hint in (bool, int, float, str) else read(path)

    built: T = part(kind, "")
    return built
