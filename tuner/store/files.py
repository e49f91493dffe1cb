"""The home folder. Data files never change, and count only once a transaction lists them."""

import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from tuner.store import drafts
from tuner.store.tables import PartRow

LEFTOVER_SECONDS = 6 * 3600  # longer than any upload or refresh that could still be using an unlisted file


class Files:
    def __init__(self, home: Path) -> None:
        self.home, self.identity = home, home / "identity"
        self.data, self.scratch, self.checkpoints = home / "data", home / "scratch", home / "checkpoints"
        for folder in (home, self.data, self.scratch, self.checkpoints):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def new_data_file(self) -> Path:
        return drafts.add(self.data / f"{uuid.uuid4().hex}.parquet")

    def new_scratch_file(self) -> Path:
        return drafts.add(self.scratch / uuid.uuid4().hex)

    def paths(self, names: Iterable[str]) -> list[Path]:
        return [self.data / name for name in names]

    def of(self, parts: Iterable[PartRow]) -> list[Path]:
        return self.paths(name for part in parts for name in part.files)

    def sweep(self, listed: Collection[str]) -> None:
        """Delete what replaced or interrupted uploads left behind."""
        for path in [*self.data.iterdir(), *self.scratch.iterdir()]:
            with suppress(FileNotFoundError):
                if path.name not in listed and time.time() - path.stat().st_mtime > LEFTOVER_SECONDS:
                    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()

    def release(self, parts: Iterable[PartRow]) -> None:
        """Restart the wait before files that are about to be unlisted are swept: a refresh may be reading them."""
        for path in self.of(parts):
            with suppress(FileNotFoundError):  # replacing a day is how a lost file is mended
                os.utime(path)


def make_durable(paths: Collection[Path]) -> None:
    """Flush files, then the folders that name them."""
    folders = {path.parent for path in paths} if os.name == "posix" else set()
    for path in [*paths, *folders]:
        descriptor = os.open(path, os.O_RDONLY if path in folders else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
