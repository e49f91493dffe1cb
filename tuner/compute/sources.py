"""The files of unit rows in a folder or an object store, and what their folders' names say of them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from tuner.clock import DAY
from tuner.compute.plan import ReductionRequest
from tuner.errors import InvalidInput
from tuner.tabular.spec import fold

HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class SourceFile:
    system: fs.FileSystem
    path: str
    given: dict[str, object]
    """The date and segments from folders named like `date=2026-01-09`."""

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.system.type_name == "local":
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / PurePosixPath(self.path).name
            with self.system.open_input_stream(self.path, compression=None) as remote, path.open("wb") as copy:
                shutil.copyfileobj(remote, copy)
            yield path


def files_under(index: str, request: ReductionRequest) -> list[SourceFile]:
    """In order of their paths, without dated folders that the period cannot need."""
    try:
        if "://" in index:
            system, root = fs.FileSystem.from_uri(index)
        else:
            system, root = fs.LocalFileSystem(), Path(index).expanduser().absolute().as_posix()
        alone = system.get_file_info(root).is_file
        listed = [root] if alone else _listed(system, root)
    except (OSError, pa.ArrowException) as error:
        raise InvalidInput(f"Cannot list {index} ({error}). Give a file or a folder that can be read.") from None
    if not listed:
        raise InvalidInput(f"{index} has no files. Check the path.")
    files = [SourceFile(system, path, _given(path, request)) for path in listed]
    # A file's own timestamps may fall a day either side of its folder's date, in another time zone.
    first, last = request.plan.baseline_from - DAY, (request.plan.ends_on or request.rules.today) + DAY
    return [one for one in files if not isinstance(day := one.given.get("date"), date) or first <= day <= last]


def _listed(system: fs.FileSystem, root: str) -> list[str]:
    """Writers keep their markers and unfinished work under names that start with `_` or `.`."""
    found = system.get_file_info(fs.FileSelector(root, recursive=True))
    paths = sorted(one.path for one in found if one.is_file and one.size)
    return [path for path in paths if not any(n[0] in "_." for n in PurePosixPath(path).relative_to(root).parts)]


def _given(path: str, request: ReductionRequest) -> dict[str, object]:
    wanted = {fold(name): name for name in ("date", *request.rules.segments)}
    given: dict[str, object] = {}
    for folder in PurePosixPath(path).parent.parts:
        key, equals, value = folder.partition("=")
        name, value = wanted.get(fold(key)) if equals else None, unquote(value)
        if name == "date":
            try:
                given[name] = date.fromisoformat(value)
            except ValueError:
                raise InvalidInput(f"{path}: {folder} does not name a day. Write it like date=2026-01-09.") from None
        elif name:
            given[name] = None if value == HIVE_BLANK else value.strip() or None
    return given
