"""A serving configuration as the features that GrowthBook's stock SDKs evaluate, and back."""

from itertools import pairwise
from typing import Any

from allocation.config import HOLDBACK, ParameterConfig, ServingConfig
from allocation.hashing import BUCKET_EDGES, BUCKETS, SLOTS, holdback_slots

# The SDKs default to version 1 of the hash, under which stations are not independent.
HASHING = {"hashAttribute": "id", "hashVersion": 2}
RANGES = [[start / SLOTS, end / SLOTS] for start, end in pairwise(BUCKET_EDGES)]


def to_payload(config: ServingConfig) -> dict[str, Any]:
    features = {}
    for entry in config.parameters:
        rules: list[dict[str, Any]] = []
        if config.holdback_share:
            share = [0, holdback_slots(config.holdback_share) / SLOTS]
            rules.append(
                {"id": HOLDBACK, "force": entry.start, "seed": config.holdback_salt, "range": share, **HASHING}
            )
        if entry.salt is not None:
            station = {"key": f"{entry.parameter}-{config.period}", "seed": entry.salt, "ranges": RANGES, **HASHING}
            rules.append(station | {"variations": list(entry.values), "meta": [{"key": name} for name in BUCKETS]})
        features[entry.parameter] = {"defaultValue": entry.values[1], "rules": rules}
    return {"features": features, "period": config.period}


def from_payload(payload: dict[str, Any]) -> ServingConfig:
    entries = []
    share, holdback_salt = 0.0, ""
    for parameter, feature in payload["features"].items():
        start = current = feature["defaultValue"]
        low, high, salt = current, current, None
        for rule in feature["rules"]:
            if "force" in rule:
                start, share, holdback_salt = rule["force"], rule["range"][1], rule["seed"]
            else:
                (low, _, high), salt = rule["variations"], rule["seed"]
        entries.append(ParameterConfig(parameter, (low, current, high), salt, start))
    return ServingConfig(payload["period"], tuple(entries), share, holdback_salt)
