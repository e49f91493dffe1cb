"""The regret benchmark. README.md gives the method."""

import argparse
import os
from datetime import date

import numpy as np

from benchmarks.real_data.server import serving
from benchmarks.regret import kept
from benchmarks.regret.figures import mean, ratio, table
from benchmarks.regret.report import Report
from benchmarks.regret.service import play_service


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regret", description=__doc__)
    parser.add_argument("surfaces", help="the folder that holds lcbench.onnx and rbv2_xgboost.onnx")
    parser.add_argument("--tuning", action="store_true", help="use the tuning tasks and seeds")
    commands = parser.add_subparsers(dest="command", required=True)
    tables = commands.add_parser("report", help="print tables")
    tables.add_argument("sections", nargs="+", choices=Report().sections())
    peer = commands.add_parser("peer", help="play and keep a peer's missing years (needs the tuners extra)")
    peer.add_argument("peer", choices=kept.PEERS)
    peer.add_argument("--arms", type=int, required=True, help="configurations served each month")
    peer.add_argument("--reach", type=float, required=True, help="half the box's width, as a share of each range")
    peer.add_argument("--follows", action="store_true", help="centre Ax's box on its best arm")
    peer.add_argument("--drops", action="store_true", help="drop clearly bad arms during burn-in")
    service = commands.add_parser("service", help="play the real surfaces through `tuner serve`")
    service.add_argument("--years", type=int, default=16)
    given = parser.parse_args()

    os.environ["SURFACES"], report = given.surfaces, Report(tuning=given.tuning)
    if given.command == "peer":
        kept.extend(report.real(1), [kept.Setting(given.peer, given.arms, given.reach, given.follows, given.drops)])
    elif given.command == "service":
        print(through_the_service(report.real(1)[: given.years]))
    else:
        for name in given.sections:
            print(f"{name}\n\n{report.sections()[name]()}\n", flush=True)


def through_the_service(cases: list[kept.Case]) -> str:
    eve, years, returns = date(2026, 1, 1), [], []
    for case in cases:
        with serving(str(eve)) as http:
            year, found = play_service(http, kept.world_of(case), eve)
        years.append(year)
        returns.append([[one["estimate"], *one["interval"], one["truth"]] for one in (found[0], found[-1])])
    row = [len(years), mean([year.lived for year in years]), mean([year.final for year in years])]
    for claim, lower, upper, truth in np.transpose(returns, (1, 2, 0)):
        row += [ratio(claim, truth), f"{np.mean((lower <= truth) & (truth <= upper)):.0%}"]
    header = ["First review: claimed ÷ true", "Interval holds", "A year: claimed ÷ true", "Interval holds"]
    return table(["Years", "Lived", "Final", *header], [row])


if __name__ == "__main__":
    main()
