"""A reduction as it is sent: a line of JSON, then every number as a little-endian 64-bit float.

The plan fixes how many numbers there are and what each means. So the body names no type, shape or size, and is not
compressed: reading it takes the memory that its length shows.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import fields, is_dataclass, replace
from datetime import date
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from analysis.arrays import Floats
from analysis.estimation.moments import Moments
from analysis.estimation.shifts import Sum
from tuner.compute.panel import Panel
from tuner.compute.plan import FORMAT, Manifest, Plan
from tuner.compute.reduce import Reduction, complete, reduce_partition
from tuner.compute.rows import KEY
from tuner.errors import Conflict, InvalidInput, TooLarge, explain

MEDIA_TYPE = "application/vnd.weather-stations.reduction"
MOST_BYTES = 1 << 30
MOST_MANIFEST_BYTES = 4 << 20
LARGEST_COUNT, LARGEST_MEAN, LARGEST_CROSS = 1e13, 1e115, 1e250
COUNTS = ("count", "rows", "checks", "non_ascii", "ordinal", "limited")
PROFILE_COUNTS = [Sum.ROWS, Sum.NONZERO, Sum.NEGATIVE]
REDO = "Make it again with `tuner reduce`."


def write(manifest: Manifest, reduction: Reduction, file: IO[bytes]) -> None:
    file.write(manifest.model_dump_json().encode() + b"\n")
    for _, value in _leaves(reduction):
        file.write(np.asarray(value, "<f8").tobytes())


def read_manifest(file: IO[bytes]) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(file.readline(MOST_MANIFEST_BYTES))
    except ValidationError as error:
        raise InvalidInput(f"The body does not begin as a reduction does: {explain(error.errors())} {REDO}") from None
    require_format(manifest.format)
    return manifest


def require_format(format: int) -> None:
    if format != FORMAT:
        raise Conflict(
            f"Reductions of format {format} and {FORMAT} do not mix. "
            "Install the same version of weather-stations for the server and for `tuner reduce`."
        )


def read_reduction(file: IO[bytes], plan: Plan, days: Collection[date]) -> Reduction:
    def take(name: str, like: Any) -> Any:
        data = file.read(8 * np.size(like))
        if len(data) < 8 * np.size(like):
            raise InvalidInput(f"The reduction has fewer numbers than its plan and days call for. {REDO}")
        numbers = np.frombuffer(data, "<f8").reshape(np.shape(like))
        _check(name, numbers)
        return numbers.astype(like.dtype) if isinstance(like, np.ndarray | np.generic) else type(like)(numbers)

    reduction: Reduction = _filled(blank(plan, days), take)
    if file.read(1):
        raise InvalidInput(f"The reduction has more numbers than its plan and days call for. {REDO}")
    return reduction


def blank(plan: Plan, days: Collection[date]) -> Reduction:
    """A reduction of no units, which has the shapes of any other. One too large to send is refused.

    `days` include those of history.
    """
    nobody = pa.table({"unit_id": pa.array([], pa.string()), KEY: pa.array([], pa.uint64())})
    one = complete(plan, reduce_partition(plan, Panel.blank(plan), [(plan.starts_on, nobody)]))
    profiles = np.broadcast_to(one.profiles, (len(days), *one.profiles.shape[1:]))
    shaped = replace(one, days=one.days * sum(day >= plan.starts_on for day in days), profiles=profiles)
    if (size := sum(8 * np.size(value) for _, value in _leaves(shaped))) > MOST_BYTES:
        raise TooLarge(
            f"{len(days):,} days of {len(plan.stations)} stations and {len(plan.metrics)} metrics reduce to "
            f"{size:,} bytes, and the most is {MOST_BYTES:,}. Use fewer metrics or segments, or upload the rows."
        )
    return shaped


def _check(name: str, numbers: Floats) -> None:
    if name in COUNTS:
        sound = (numbers >= 0) & (numbers <= LARGEST_COUNT) & (numbers == np.floor(numbers))
    else:
        sound = np.abs(numbers) <= (LARGEST_CROSS if name == "cross" else LARGEST_MEAN)
    if name == "profiles":
        sound[..., PROFILE_COUNTS] &= numbers[..., PROFILE_COUNTS] >= 0
    if not sound.all():
        raise InvalidInput(f"The reduction has {numbers[~sound].flat[0]} as a value of {name}. {REDO}")


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _leaves(getattr(value, field.name), field.name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif value is not None:
        yield name, value


def _filled(like: Any, take: Callable[[str, Any], Any], name: str = "") -> Any:
    """`like` with new values, taken in the order of `_leaves`."""
    if isinstance(like, list):
        return [_filled(item, take, name) for item in like]
    if not is_dataclass(like) or isinstance(like, type):
        return None if like is None else take(name, like)
    made = replace(like, **{one.name: _filled(getattr(like, one.name), take, one.name) for one in fields(like)})
    if isinstance(made, Moments):
        squares = np.einsum("...ii->...i", made.cross)
        # A sum of squares that should be zero may round to just below it.
        if (squares < -1e-6 * (made.count[..., None] * made.mean**2 + np.abs(squares).max(initial=1))).any():
            raise InvalidInput(f"The reduction has a negative variance in {name}. {REDO}")
    return made
