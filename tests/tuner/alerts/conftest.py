import numpy as np
import pandas as pd
import pytest

from tests.service import unit_ids

LABELS = np.array(["low", "current", "high"])


@pytest.fixture
def logged_day(service):
    """Starts a program with logged buckets, and gives a day of its rows with the units dealt to them in turn."""

    def start(units, *metrics, **settings):
        service.create(["a"], assignment="logged", metrics=[{"name": "y", "weight": 1}, *metrics], **settings)
        service.clock("2026-01-20")
        bucket = np.arange(units) % 3
        y = np.random.default_rng(0).normal(20, 3, units) * (1 + 0.04 * (bucket - 1))
        return pd.DataFrame({"date": "2026-01-02", "unit_id": unit_ids(units), "bucket_a": LABELS[bucket], "y": y})

    return start


@pytest.fixture
def month(service):
    """Two weeks of history and 12 days of a period in which `a` raises `y`, and `guard` is guarded."""
    metrics = [{"name": "y", "weight": 1}, {"name": "guard", "max_drop": 0.05}]
    service.create(["a"], metrics=metrics, segments=["platform"], early_review=False)
    service.clock("2026-01-14")
    rows = pd.concat(
        [service.simulate("2025-12-19", 14, 360), service.simulate("2026-01-02", 12, 360, {"a": 0.05}, seed=1)],
        ignore_index=True,
    )
    return rows.astype({"date": str}).assign(
        guard=np.random.default_rng(2).normal(5, 0.5, len(rows)),
        platform=np.array(["<ios>", "android", "web"])[rows.index % 3],
    )
