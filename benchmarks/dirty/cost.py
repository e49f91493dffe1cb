"""The server's CPU seconds for a day of 1M units, here and in another checkout.

python -m benchmarks.dirty.cost OTHER_CHECKOUT
"""

import os
import sys
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.speed.product import Product
from benchmarks.speed.service import service


def cost(checkout):
    with mock.patch.dict(os.environ, PYTHONPATH=str(checkout)), service(Product(1_000_000, 5, seed=1), 20) as server:
        return [server.send_day(number).cpu for number in range(-1, 9)][3:]


def main(other):
    theirs, ours = cost(other), cost(Path(__file__).parents[2])
    for name, costs in ((other, theirs), ("here", ours)):
        print(f"{name}: median {median(costs):.2f} over days 2 to 8, from {min(costs):.2f} to {max(costs):.2f}")
    print(f"{median(ours) / median(theirs) - 1:+.0%}")


if __name__ == "__main__":
    main(sys.argv[1])
