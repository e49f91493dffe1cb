"""A reduction as it is sent: a line of JSON, then every number as a little-endian 64-bit float.

The plan fixes how many numbers there are and what each means. So the body names no type, shape or size, and is not
compressed: reading it takes the memory that its length shows.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from analysis.arrays import Floats
from analysis.estimation.shifts import Sum
from tuner.compute import codec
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
    for _, value in codec.flatten(reduction):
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
    arrays: dict[str, Any] = {}
    for path, like in codec.flatten(blank(plan, days)):
        data = file.read(8 * like.size)
        if len(data) < 8 * like.size:
            raise InvalidInput(f"The reduction has fewer numbers than its plan and days call for. {REDO}")
        numbers = np.frombuffer(data, "<f8").reshape(like.shape)
        owner, _, name = path.rpartition("/")
        _check(name, numbers)
        arrays[path] = numbers.astype(like.dtype)
        if name == "cross":
            _check_variances(owner, arrays[f"{owner}/count"], arrays[f"{owner}/mean"], numbers)
    if file.read(1):
        raise InvalidInput(f"The reduction has more numbers than its plan and days call for. {REDO}")
    return codec.build(Reduction, arrays, arrays.__getitem__)


def blank(plan: Plan, days: Collection[date]) -> Reduction:
    """A reduction of no units, which has the shapes of any other. One too large to send is refused.

    `days` include those of history.
    """
    nobody = pa.table({"unit_id": pa.array([], pa.string()), KEY: pa.array([], pa.uint64())})
    one = complete(plan, reduce_partition(plan, Panel.blank(plan), [(plan.starts_on, nobody)]))
    profiles = np.broadcast_to(one.profiles, (len(days), *one.profiles.shape[1:]))
    shaped = replace(one, days=one.days * sum(day >= plan.starts_on for day in days), profiles=profiles)
    if (size := sum(8 * value.size for _, value in codec.flatten(shaped))) > MOST_BYTES:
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


def _check_variances(path: str, count: Floats, mean: Floats, cross: Floats) -> None:
    squares = np.einsum("...ii->...i", cross)
    # A sum of squares that should be zero may round to just below it.
    if (squares < -1e-6 * (count[..., None] * mean**2 + np.abs(squares).max(initial=1))).any():
        name = path.rstrip("/0123456789").rpartition("/")[2]
        raise InvalidInput(f"The reduction has a negative variance in {name}. {REDO}")
