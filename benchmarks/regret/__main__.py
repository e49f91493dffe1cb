"""The regret benchmark. docs/regret.md gives the method."""

import argparse
from pathlib import Path

from benchmarks.regret import kept, spsa
from benchmarks.regret.products import FAMILIES
from benchmarks.regret.report import CELLS, Report

MARKER = "<!-- The report command rewrites everything below this line. -->"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regret", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser("report", help="print the tables")
    report.add_argument("--times", type=count, default=1, help="play this many times as many products")
    report.add_argument("--write", type=Path, metavar="PAGE", help="replace this page's tables instead")
    peer = commands.add_parser("peer", help="play and keep a peer's missing years (needs the benchmarks extra)")
    peer.add_argument("peer", choices=kept.PEERS)
    peer.add_argument("--arms", type=count, required=True, help="configurations served each month")
    peer.add_argument("--reach", type=float, required=True, help="share of each range, either side of the start")
    peer.add_argument("--family", choices=FAMILIES, default="mixed")
    peer.add_argument("--size", type=count, default=10, help="number of parameters")
    peer.add_argument("--noise", type=float, default=0.05)
    peer.add_argument("--products", type=count, default=6, help="seeds 0 up to this")
    commands.add_parser("tune-spsa", help="choose SPSA's settings on the tuning seeds")
    given = parser.parse_args()

    if given.command == "tune-spsa":
        spsa.save_tuned(sorted({cell[1:] for cell in CELLS}))
    elif given.command == "peer":
        cases = [kept.Case(given.family, given.size, given.noise, seed) for seed in range(given.products)]
        kept.extend(cases, [kept.Setting(given.peer, given.arms, given.reach)])
    elif given.write:
        method, marker, _ = (given.write.read_text("utf-8") if given.write.is_file() else "").partition(MARKER)
        if not marker:
            parser.error(f"{given.write} is not a page with the line {MARKER} Use docs/regret.md.")
        given.write.write_text(f"{method}{MARKER}\n\n{Report(given.times).markdown()}\n", "utf-8")
    else:
        print(Report(given.times).markdown())


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


if __name__ == "__main__":
    main()
