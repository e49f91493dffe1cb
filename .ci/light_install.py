"""Run in a venv with only the light package: it came alone, and its reader agrees with the service at TUNER_URL."""

import json
import os
import sys
from importlib.metadata import distributions
from urllib.request import Request, urlopen

from allocation.reader import Reader

UNITS = 300
program, serve_token = sys.argv[1:]
url, headers = os.environ["TUNER_URL"], {"Authorization": f"Bearer {os.environ['TUNER_TOKEN']}"}

installed = {one.name for one in distributions()}
assert installed == {"weather-stations-allocation"}, installed

buckets = set()
with Reader(url, serve_token) as reader:
    for unit in (f"user-{number}" for number in range(UNITS)):
        with urlopen(Request(f"{url}/api/v1/programs/{program}/assignments/{unit}", headers=headers)) as response:
            served = json.load(response)
        assert (reader.values(unit), reader.buckets(unit)) == (served["values"], served["buckets"]), unit
        buckets.update(served["buckets"].values())
assert buckets >= {"low", "current", "high"}, buckets
print(f"The light install serves the same values as the service to {UNITS} units.")
