"""What is being served at one moment, and which of it a unit gets."""

import struct
from dataclasses import dataclass
from functools import cached_property

from allocation.hashing import (
    BUCKETS,
    FNV_PRIME,
    bucket_of_slot,
    code_units,
    fnv1a32,
    holdback_slots,
    slot,
    slot_of_state,
)

HOLDBACK = "holdback"


@dataclass(frozen=True)
class ParameterConfig:
    """One parameter's values. Integer parameters hold `int`s and the others `float`s."""

    parameter: str
    values: tuple[float, float, float]
    """Low, current and high."""
    salt: str | None
    """None when paused or retired: every unit is in `current`."""
    start: float
    """What the holdback gets."""


@dataclass(frozen=True)
class ServingConfig:
    period: int
    parameters: tuple[ParameterConfig, ...]
    holdback_share: float = 0.0
    holdback_salt: str = ""

    def values(self, unit_id: str) -> dict[str, float]:
        return self._values(self._buckets(unit_id))

    def assign(self, unit_id: str) -> tuple[dict[str, float], dict[str, str]]:
        """A unit's values and buckets, by parameter.

        >>> ServingConfig(1, (ParameterConfig("boost", (0.3, 0.4, 0.5), "0123456789abcdef", 0.4),)).assign("123")
        ({'boost': 0.5}, {'boost': 'high'})
        """
        buckets = self._buckets(unit_id)
        labels = [HOLDBACK] * len(self.parameters) if buckets is None else [BUCKETS[bucket] for bucket in buckets]
        return self._values(buckets), {o.parameter: label for o, label in zip(self.parameters, labels, strict=True)}

    def _values(self, buckets: list[int] | None) -> dict[str, float]:
        if buckets is None:
            return {entry.parameter: entry.start for entry in self.parameters}
        return {entry.parameter: entry.values[bucket] for entry, bucket in zip(self.parameters, buckets, strict=True)}

    def _buckets(self, unit_id: str) -> list[int] | None:
        """None in the holdback."""
        if self.holdback_share and slot(self.holdback_salt, unit_id) < holdback_slots(self.holdback_share):
            return None
        # The first round runs for all salts at once, each in 64 bits of one long integer.
        states, ones, lanes = self._lanes
        mask = ones * 0xFFFFFFFF
        for unit in code_units(unit_id):
            states = ((states ^ unit * ones) * FNV_PRIME) & mask
        hashed = zip(self.parameters, lanes.unpack(states.to_bytes(lanes.size, "little")), strict=True)
        return [1 if entry.salt is None else bucket_of_slot(slot_of_state(state)) for entry, state in hashed]

    @cached_property
    def _lanes(self) -> tuple[int, int, struct.Struct]:
        lanes = struct.Struct(f"<{len(self.parameters)}Q")
        salted = lanes.pack(*(fnv1a32(code_units(entry.salt or "")) for entry in self.parameters))
        return (
            int.from_bytes(salted, "little"),
            int.from_bytes(lanes.pack(*[1] * len(self.parameters)), "little"),
            lanes,
        )
