"""CPU and wall time, and the tables that show them."""

import time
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


def print_table(header, rows):
    for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print("| " + " | ".join(row) + " |")
    print()
