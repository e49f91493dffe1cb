"""Whether a part's files still hold what was stored."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from allocation import bulk
from tuner.compute.row_summary import fingerprint_of, sum_of
from tuner.compute.rows import KEY, UnreadableFile, ids_of, read_rows, reading

PARQUET_END = b"PAR1"


def file_digest(path: Path) -> str:
    """The fingerprint of a date's summaries."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def damage_in(paths: Sequence[Path], source: str, fingerprint: str, *, verify: bool = True) -> str | None:
    """What is wrong, naming the file. Without `verify`, only a file that is missing or cut short is found."""
    found = []
    try:
        for path in paths:
            with reading(path):
                _require_whole(path)
                if verify:
                    found.append(file_digest(path) if source == "summaries" else _rows_fingerprint(path))
    except UnreadableFile as error:
        return error.fault
    if found and sum_of(found) != sum_of([fingerprint]):
        return f"{' or '.join(map(str, paths))} is damaged"
    return None


def _require_whole(path: Path) -> None:
    with path.open("rb") as file:
        file.seek(-len(PARQUET_END), os.SEEK_END)
        if file.read() != PARQUET_END:
            raise ValueError("The file is cut short.")


def _rows_fingerprint(path: Path) -> str:
    """A fingerprint covers the keys, and through them the ids."""
    rows = read_rows([path])
    if not np.array_equal(bulk.keys(ids_of(rows["unit_id"])), rows[KEY].to_numpy()):
        raise ValueError("The ids do not match their keys.")
    return fingerprint_of(rows)
