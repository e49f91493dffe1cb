"""The main job, from an empty server to new values being served."""

import pandas as pd
import pytest

from tests.service import days, summaries


def test_unit_rows_lead_to_a_review_that_changes_what_is_served(service):
    service.create(["up", "down", "idle"], burn_in_days=7)
    service.send(service.simulate("2025-12-18", 14))
    service.clock("2026-02-01")
    assert service.get("reviews")["reviews"] == []

    service.send(service.simulate("2026-01-02", 30, effects={"up": 0.03, "down": -0.03}, seed=1), format="parquet")
    read = service.get("estimates")
    assert (read["period"], read["through"], read["adjusted"], read["stale"]) == (
        1,
        "2026-01-31",
        True,
        False,
    )
    up = service.estimates()["up", "objective"]
    assert up["gradient"]["estimate"] == pytest.approx(0.3, abs=4 * up["gradient"]["se"])
    last = service.get("trajectories", parameter="up", metric="objective")["rows"][-1]
    assert (last["bucket"], last["cumulative_effect"]) == ("high", pytest.approx(up["high"]["estimate"]))
    assert len(service.get("interactions")["interactions"]) == 3 * 3

    (review,) = service.get("reviews")["reviews"]
    moves = {move["parameter"]: move for move in review["moves"]}
    assert review["blockers"] == []
    assert moves["up"]["to"] > 0.5 > moves["down"]["to"]
    assert service.post(f"reviews/{review['id']}/approve")["starts_on"] == "2026-02-02"
    assert service.stations()["up"]["current"] == 0.5

    service.clock("2026-02-02")
    fields = {"low": "low", "current": "to", "high": "high", "holdback": "from"}
    for assigned in (service.get(f"assignments/u{number}") for number in range(5)):
        assert assigned["period"] == 2
        assert assigned["values"] == {name: moves[name][fields[bucket]] for name, bucket in assigned["buckets"].items()}


def test_summaries_lead_to_a_review_too(service):
    service.create(["a"])
    service.clock("2026-01-20")
    service.send(pd.concat(summaries(day, mean=(9.8, 10, 10.2)) for day in days("2026-01-02", 10)), to="summaries")
    assert service.estimates()["a", "y"]["high"]["estimate"] == pytest.approx(0.02)
    assert len(service.get("trajectories")["rows"]) == 10 * 3 * 2
    assert service.post("reviews")["moves"][0]["to"] > 0.5
