"""Frozen dataclasses of arrays to and from NumPy's .npz format. The reader names the type; the data never does."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from io import BytesIO
from types import UnionType
from typing import IO, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.lib.npyio import NpzFile

T = TypeVar("T")
_hints = cache(get_type_hints)


def save(value: object, file: IO[bytes]) -> None:
    np.savez(file, allow_pickle=False, **dict(_flatten(value, "")))


def load(kind: type[T], file: IO[bytes]) -> T:
    with np.load(file, allow_pickle=False) as arrays:
        present = {name[:end] for name in arrays.files for end, sign in enumerate(name + "/") if sign == "/"}
        built: T = _build(kind, arrays, present, "")
        return built


def to_bytes(value: object) -> bytes:
    buffer = BytesIO()
    save(value, buffer)
    return buffer.getvalue()


def from_bytes(kind: type[T], data: bytes) -> T:
    return load(kind, BytesIO(data))


def _flatten(value: object, path: str) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(getattr(value, field.name), f"{path}/{field.name}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten(item, f"{path}/{index}")
    elif value is not None:
        yield path, np.asarray(value)


def _build(kind: Any, arrays: NpzFile, present: set[str], path: str) -> Any:
    """Fields are arrays, scalars, tuples of scalars, dataclasses, lists of those, or any of those | None."""
    if isinstance(kind, UnionType):
        return _build(get_args(kind)[0], arrays, present, path) if path in present else None
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _build(hint, arrays, present, f"{path}/{name}") for name, hint in _hints(kind).items()})
    if get_origin(kind) is list:
        items: list[Any] = []
        while f"{path}/{len(items)}" in present:
            items.append(_build(get_args(kind)[0], arrays, present, f"{path}/{len(items)}"))
        return items
    if get_origin(kind) is tuple:
        return tuple(arrays[path].tolist())
    return arrays[path].item() if kind in (bool, int, float, str) else arrays[path]
