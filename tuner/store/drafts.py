"""Files that a request or job has written and no transaction can have listed. They go at once if it fails."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_drafts: ContextVar[list[Path]] = ContextVar("drafts")


@contextmanager
def tracked() -> Iterator[None]:
    """One request or job."""
    token = _drafts.set([])
    try:
        yield
    finally:
        _drafts.reset(token)


def current() -> list[Path]:
    return _drafts.get([])


def add(path: Path) -> Path:
    current().append(path)
    return path


def discard() -> None:
    """A draft's name is random, and its writer may have put a prefix and a dash before it."""
    names = {path.name for path in current()}
    for folder in {path.parent for path in current()}:
        for path in folder.glob("*"):
            if path.name.rpartition("-")[2] in names:
                with suppress(OSError):  # the sweep will take it
                    path.unlink()
