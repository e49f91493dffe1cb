"""What is being served at one moment, and which of it a unit gets."""

from dataclasses import dataclass

from allocation.hashing import BUCKETS, bucket_of_slot, holdback_slots, slot

HOLDBACK = "holdback"


@dataclass(frozen=True)
class Offer:
    """One parameter's values. Integer parameters hold `int`s and the others `float`s."""

    parameter: str
    values: tuple[float, float, float]
    """Low, current and high."""
    salt: str | None
    """None when paused or retired: every unit is in `current`."""
    start: float
    """What the holdback gets."""


@dataclass(frozen=True)
class Lineup:
    period: int
    offers: tuple[Offer, ...]
    holdback_share: float = 0.0
    holdback_salt: str = ""

    def assign(self, unit_id: str) -> tuple[dict[str, float], dict[str, str]]:
        """A unit's values and buckets, by parameter.

        >>> Lineup(1, (Offer("boost", (0.3, 0.4, 0.5), "0123456789abcdef", 0.4),)).assign("123")
        ({'boost': 0.5}, {'boost': 'high'})
        """
        if slot(self.holdback_salt, unit_id) < holdback_slots(self.holdback_share):
            return {o.parameter: o.start for o in self.offers}, {o.parameter: HOLDBACK for o in self.offers}
        values, buckets = {}, {}
        for offer in self.offers:
            bucket = 1 if offer.salt is None else bucket_of_slot(slot(offer.salt, unit_id))
            values[offer.parameter], buckets[offer.parameter] = offer.values[bucket], BUCKETS[bucket]
        return values, buckets
