"""CPU and wall time, and the tables that show them."""

import os
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float

    def cells(self):
        return [f"{self.cpu:.2f}", f"{self.wall:.2f}"]

    def against(self, ours):
        return [*self.cells(), f"{self.cpu / ours.cpu:.1f}", f"{self.wall / ours.wall:.1f}"]


def timed(work, repeats=1, cpu_clock=time.process_time):
    """The answer, and the cost of the run that took the least CPU time, counting every thread."""
    costs = []
    for _ in range(repeats):
        cpu, wall = cpu_clock(), time.perf_counter()
        answer = work()
        costs.append(Cost(cpu_clock() - cpu, time.perf_counter() - wall))
    return answer, min(costs)


def children():
    """The /proc folders of the processes that this one started, oldest first."""
    return [Path("/proc", pid) for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]


def cpu_seconds(process):
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def print_table(header, rows):
    for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print("| " + " | ".join(row) + " |")
    print()
