"""Kill a server at random moments, check it after each restart, and say where the kills landed.

    python -m benchmarks.kills [--kills 200] [--seed 0]

It uses SQLite, or the PostgreSQL at TEST_DATABASE_URL.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from tests.databases import drop_schemas
from tests.faults import kills

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            landed = kills.run(Path(folder), options.kills, options.seed)
        finally:
            drop_schemas()
    print(pd.Series(landed).unstack(fill_value=0).to_string())
    print(f"{landed.total()} kills: nothing acknowledged was lost, and nothing was half applied.")
