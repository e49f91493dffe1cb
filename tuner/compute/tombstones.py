"""What is kept of an erased unit: enough to recognise its rows, and nothing from which to work out its id.

A tombstone is a salted BLAKE2b hash of the unit's key. The key's first 24 bits stand beside it, so that only the few
rows which share them need hashing.
"""

import hashlib

import numpy as np
import pyarrow as pa

from analysis.arrays import Flags
from tuner.compute.rows import KEY, Keys

TOMBSTONE = np.dtype([("hint", "<u4"), ("hash", "<u8")])


def tombstones_of(keys: Keys, salt: str) -> bytes:
    made = np.zeros(len(keys), TOMBSTONE)
    made["hint"], made["hash"] = _hints(keys), _hashes(keys, salt)
    return made.tobytes()


class Erased:
    def __init__(self, tombstones: bytes, salt: str) -> None:
        kept = np.frombuffer(tombstones, TOMBSTONE)
        self._hints, self._hashes, self._salt = np.sort(kept["hint"]).astype(np.uint64), np.sort(kept["hash"]), salt

    def among(self, keys: Keys) -> Flags:
        if not len(self._hints):
            return np.zeros(len(keys), bool)
        found = _within(self._hints, _hints(keys))
        found[found] = _within(self._hashes, _hashes(keys[found], self._salt))
        return found

    def removed_from(self, rows: pa.Table) -> pa.Table:
        found = self.among(rows[KEY].to_numpy())
        return rows.filter(~found) if found.any() else rows


def _within(ordered: Keys, wanted: Keys) -> Flags:
    return np.asarray(ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted)


def _hints(keys: Keys) -> Keys:
    return keys >> np.uint64(40)


def _hashes(keys: Keys, salt: str) -> Keys:
    salted = salt.encode()
    digests = (hashlib.blake2b(salted + key.to_bytes(8), digest_size=8).digest() for key in keys.tolist())
    return np.frombuffer(b"".join(digests), "<u8")
