"""Periods that are loaded together."""

from dataclasses import replace

import numpy as np

from tests.service import summaries
from tuner.compute import codec
from tuner.evidence import history
from tuner.programs.records import load


def test_periods_are_contrasted_together_and_each_reads_as_it_would_alone(service, start_service, monkeypatch):
    service.create(["a", "b", "c"], burn_in_days=1)
    for number, first in enumerate(range(2, 26, 6)):
        service.clock(f"2026-01-{first + 5:02}")
        if number == 1:
            service.send(
                summaries(f"2026-01-{first + 4:02}", mean=(9, 10, 11), since=f"2026-01-{first + 1:02}"), "summaries"
            )
            service.post("parameters/b/retire")
        else:
            service.send(service.simulate(f"2026-01-{first:02}", 5, units=200, effects={"a": 0.1}, seed=number))
        service.patch("parameters/a", {"value": 0.6 + number / 10}, when="tomorrow")

    calls, settle = [], history.settle
    monkeypatch.setattr(history, "settle", lambda *given: calls.append(given) or settle(*given))
    restarted = start_service()
    restarted.clock(restarted.get("/clock")["today"])  # which waits for the first tick
    home = restarted.http.app.state.home
    together = history.history(home, load(home, "feed"))
    assert [len(one.settled.effect) for one in together] == [3, 3, 2, 2]
    assert len(calls) == 3  # one for each run of periods from the same source
    for one in together:
        history._set_contrasts([by_itself := replace(one)])
        for found, alone in zip(one.slopes, by_itself.slopes, strict=True):
            np.testing.assert_allclose([found.estimate, found.se], [alone.estimate, alone.se], rtol=1e-9)
        for part in ("contrasts", "novelty"):
            found, alone = (dict(codec.flatten(getattr(which, part))) for which in (one, by_itself))
            for name in alone:
                np.testing.assert_allclose(found[name], alone[name], rtol=1e-9, err_msg=name)
