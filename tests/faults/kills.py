"""A program's first months, lived once in peace and then again while its server is killed at random moments.

After each kill the restarted server must show exactly what the peaceful run showed before that request or after it,
and after it if the request was answered.
"""

import random
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass

import httpx
import pandas as pd

from tests.faults.processes import Process
from tests.faults.reads import differences
from tests.service import encode, summaries

PROGRAM = {
    "name": "feed",
    "metrics": [{"name": "y", "weight": 1}],
    "burn_in_days": 0,
    "review_day": 20,
    "parameters": [{"name": name, "value": 0.5, "min": 0, "max": 1, "step": 0.1} for name in "ab"],
}


@dataclass
class Step:
    kind: str
    path: str
    body: dict | pd.DataFrame | None = None
    mode: str = "new"
    seconds: float = 0
    after: dict | None = None

    def prepared(self, server, number):
        """A call that sends this request and nothing else."""
        server.salts.value = 100 * number
        if isinstance(self.body, pd.DataFrame):
            content = encode(self.body)
            return lambda: server.send(content, self.path, mode=self.mode)
        # An interrupted transaction uses up an id on PostgreSQL.
        path = self.path.format(server.get("reviews")["reviews"][0]["id"]) if "{}" in self.path else self.path
        return lambda: server.post(path, self.body)


def script(server):
    def rows(first, count, seed):
        return server.simulate(first, count, units=1000, effects={"a": 0.05}, seed=seed)

    yield Step("clock", "/clock", {"today": "2026-01-11"})
    yield Step("upload", "observations", rows("2026-01-02", 7, 0))
    yield Step("upload", "observations", rows("2026-01-09", 1, 1))
    yield Step("upload", "observations", rows("2026-01-04", 3, 2), "replace")
    yield Step("review", "reviews")
    yield Step("approval", "reviews/{}/approve", {"note": "first"})
    yield Step("clock", "/clock", {"today": "2026-01-19"})
    yield Step("upload", "observations", rows("2026-01-10", 2, 3))
    yield Step("upload", "observations", rows("2026-01-12", 8, 4))
    yield Step("upload", "observations", rows("2026-01-08", 1, 5).head(50), "append")
    yield Step("scheduled review", "/clock", {"today": "2026-01-20"})
    yield Step("approval", "reviews/{}/approve", {"except": ["b"]})
    yield Step("clock", "/clock", {"today": "2026-01-29"})
    both = [summaries("2026-01-28", name, mean=(9.9, 10, 10.05), since="2026-01-21") for name in "ab"]
    yield Step("upload", "summaries", pd.concat(both))
    yield Step("review", "reviews")
    yield Step("approval", "reviews/{}/approve", {"override": True, "note": "last"})


def settled_state(server):
    server.clock(server.get("/clock")["today"])  # which returns once everything due has run
    state = {path: server.get(path) for path in ("", "periods", "days", "estimates", "alerts")}
    state["reviews"] = [review | {"id": None, "replaces": None} for review in server.get("reviews")["reviews"]]
    audit = server.get("audit")["entries"]
    return state | {"audit": [[one["action"], re.sub(r"review \d+", "", one["detail"])] for one in audit]}


def started(home):
    server = Process(home)
    server.post("/programs", PROGRAM)
    return server


def peaceful_run(home):
    steps = []
    with started(home) as server:
        first = settled_state(server)
        for number, step in enumerate(script(server), 1):
            send, began = step.prepared(server, number), time.perf_counter()
            send()
            step.seconds, step.after = time.perf_counter() - began, settled_state(server)
            steps.append(step)
    return first, steps


def run(folder, kills, seed=0):
    """Counts the kills by kind of request and where they landed. Raises AssertionError at the first fault."""
    first, steps = peaceful_run(folder / "peaceful")
    rng, landed = random.Random(seed), Counter()
    targets = [step for step in steps if step.kind != "clock"]
    while (left := kills - landed.total()) > 0:
        home = folder / f"after-{landed.total()}-kills"
        doomed = {id(step) for step in rng.sample(targets, min(left, len(targets)))}
        server, before = started(home), first
        try:
            for number, step in enumerate(steps, 1):
                done = False
                while not done and id(step) in doomed and landed.total() < kills:
                    answered = _interrupted(server, step.prepared(server, number), rng.uniform(0, 1.1 * step.seconds))
                    server = Process(home)
                    state = settled_state(server)
                    done = not any(differences(step.after, state))
                    faults = [] if done else list(differences(step.after if answered else before, state))
                    assert not faults, f"step {number} ({step.kind}) was lost or half applied: {faults[:5]}"
                    landed[step.kind, _landing(answered, done, server.was_stale)] += 1
                if not done or step.kind == "upload":  # a client sends again whatever went unanswered
                    step.prepared(server, number)()
                server.get("reviews")  # as in the peaceful run, where reading replaces a review that is out of date
                before = step.after
            assert list(differences(before, settled_state(server))) == []
        finally:
            server.stop()
    return landed


def _interrupted(server, send, seconds):
    """Whether the request was answered before the kill."""
    killer = threading.Timer(seconds, server.process.kill)
    killer.start()
    try:
        send()
    except httpx.TransportError:
        return False
    finally:
        killer.join()
        server.stop()
    return True


def _landing(answered, done, stale):
    if answered or not done:
        return "after the answer" if answered else "before the commit"
    return "during the refresh" if stale else "between commit and answer"
