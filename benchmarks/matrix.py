"""How long a large trajectory matrix takes to be usable: python -m benchmarks.matrix

Usable means that every cell on a 1440 × 900 screen is drawn, with the whole year shown. The first view is
from a server that has just started and has nothing in memory.
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from tests.chromium import chromium
from tests.live import live_server
from tests.service import TOKEN, Service, days, unit_ids

FIRST = date(2026, 1, 2)
SCREEN_IS_DRAWN = """() => {
  const box = document.querySelector(".matrix").getBoundingClientRect();
  const seen = [...document.querySelectorAll(".matrix td a")].filter((plot) => {
    const { top, bottom, left, right } = plot.getBoundingClientRect();
    return bottom > Math.max(box.top, 0) + 1 && top < Math.min(box.bottom, innerHeight) - 1
      && right > box.left + 1 && left < box.right - 1;
  });
  return seen.length > 0 && seen.every((plot) => plot.querySelector("canvas"));
}"""


@contextmanager
def serving(home):
    headers = {"authorization": f"Bearer {TOKEN}"}
    with (
        live_server(home, wait_seconds=600) as server,
        httpx.Client(base_url=server.url, headers=headers, timeout=600) as http,
    ):
        yield Service(http)


def fill(service, parameters, metrics, units=300):
    """Twelve periods of unit rows."""
    names, rng = [f"metric_{number}" for number in range(metrics)], np.random.default_rng(0)
    service.create(
        [f"parameter_{number}" for number in range(parameters)],
        metrics=[{"name": name, "weight": 1} for name in names],
        burn_in_days=7,
    )
    for month, offsets in enumerate(np.array_split(np.arange(365), 12)):
        dates = days(FIRST + timedelta(int(offsets[0])), len(offsets))
        service.clock(dates[-1])
        if month < 11:
            service.patch("parameters/parameter_0", {"value": 0.3 + month / 100}, when="tomorrow")
    service.clock(FIRST + timedelta(365))
    rows = pd.DataFrame({"date": np.repeat(days(FIRST, 365), units), "unit_id": unit_ids(units) * 365})
    rows = rows.assign(**{name: rng.normal(10, 2, len(rows)) for name in names})
    service.send(rows[rng.random(len(rows)) < 0.8], format="parquet")


def timed(page, label, action):
    session = page.context.browser.new_browser_cdp_session()

    def clocks():
        browser = sum(one["cpuTime"] for one in session.send("SystemInfo.getProcessInfo")["processInfo"])
        return np.array([time.perf_counter(), time.process_time(), browser])

    start = clocks()
    action()
    page.wait_for_function(SCREEN_IS_DRAWN)
    wall, server, browser = clocks() - start
    print(f"{label:<22}{wall:5.2f} s. CPU: {server:.2f} s in the server, {browser:.2f} s in the browser")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parameters", type=int, default=50)
    parser.add_argument("--metrics", type=int, default=10)
    parser.add_argument("--home", type=Path, help="Keep the data here, and use it again if it is there.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch) / "home"
        if not home.exists():
            with serving(home) as service:
                fill(service, options.parameters, options.metrics)
        with serving(home) as service, chromium() as browser:
            page = browser.new_page(base_url=str(service.http.base_url), viewport={"width": 1440, "height": 900})
            page.goto(service.post("/sign-in-links")["path"] + "?next=/new-program")
            page.wait_for_url("/new-program", wait_until="networkidle")
            timed(page, "First view", lambda: page.goto("/programs/feed?periods=0"))
            timed(page, "Again", lambda: page.goto("/programs/feed?periods=0"))
            timed(page, "Latest period", lambda: page.goto("/programs/feed"))
            timed(page, "Daily", lambda: page.goto("/programs/feed?periods=0&span=daily"))
            timed(page, "Jump to the last row", page.locator(".matrix td a").last.scroll_into_view_if_needed)


if __name__ == "__main__":
    main()
