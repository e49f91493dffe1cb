"""How long a large trajectory matrix takes to be usable: python -m benchmarks.matrix HOMES

Usable means that every cell on a 1440 × 900 screen is drawn. The first view is from a `tuner serve` that has
just started, with the histories of benchmarks.interfaces.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.interfaces import build, cpu_seconds, serving_a_copy, wait_until_idle
from tests.chromium import chromium

VIEWS = {
    "A year, first view after the server starts": "periods=12",
    "A year, again": "periods=12",
    "The latest period, as the page opens": "",
    "Three years, first view": "periods=0",
}
SCREEN_IS_DRAWN = """() => {
  const box = document.querySelector(".matrix").getBoundingClientRect();
  const seen = [...document.querySelectorAll(".matrix td a")].filter((plot) => {
    const { top, bottom, left, right } = plot.getBoundingClientRect();
    return bottom > Math.max(box.top, 0) + 1 && top < Math.min(box.bottom, innerHeight) - 1
      && right > box.left + 1 && left < box.right - 1;
  });
  return seen.length > 0 && seen.every((plot) => plot.querySelector("canvas"));
}"""


def timed(page, process, label, action):
    session = page.context.browser.new_browser_cdp_session()

    def clocks():
        browser = sum(one["cpuTime"] for one in session.send("SystemInfo.getProcessInfo")["processInfo"])
        return np.array([time.perf_counter(), cpu_seconds(process), browser])

    start = clocks()
    action()
    page.wait_for_function(SCREEN_IS_DRAWN)
    print(f"| {label} | " + " | ".join(f"{seconds:.2f} s" for seconds in clocks() - start) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", type=Path)
    parser.add_argument("--history", default="50x10", help="PARAMETERSxMETRICS")
    options = parser.parse_args()
    home = options.homes / options.history
    if not home.exists():
        build(home, options.history)
    with serving_a_copy(home) as (client, process), chromium() as browser:
        page = browser.new_page(base_url=client.url, viewport={"width": 1440, "height": 900})
        page.goto(client.sign_in_link() + "?next=/new-program")
        page.wait_for_url("/new-program", wait_until="networkidle")
        wait_until_idle(process)
        print("| View | Elapsed | Server CPU | Browser CPU |\n|---|---|---|---|")
        for label, query in VIEWS.items():
            timed(page, process, label, partial(page.goto, f"/programs/feed?{query}"))
        timed(page, process, "Jump to the last row", page.locator(".matrix td a").last.scroll_into_view_if_needed)


if __name__ == "__main__":
    main()
