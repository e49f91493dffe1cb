"""Other people's SDKs, against a running server, give each unit the service's own values."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
from growthbook import GrowthBook
from growthbook.growthbook import feature_repo
from openfeature import api as openfeature
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from allocation import bulk
from allocation.hashing import BUCKETS
from allocation.reader import Reader
from tests.service import summaries

HERE = Path(__file__).parent
IN_FULL = bool(os.environ.get("ALL_IDS"))  # CI sets it: 10,000 ids through every route
IDS = ["007", "7", "NA", "Zoë", "😀", "a/b c", "9223372036854775807", *map(str, range(10, 10_003 if IN_FULL else 1003))]
ONE_REQUEST_EACH = len(IDS) if IN_FULL else 40
STARTS = {"weight": 3.0, "count": 3, "zero": 0.0}


def stages(service):
    """The program as it starts, then after an approval, a pause and a retirement. Yields each id's values."""
    yield expected(service)
    service.clock("2026-01-20")
    rows = [summaries("2026-01-19", name, mean=(9.8, 10, 10.2), since="2026-01-02") for name in STARTS]
    service.send(pd.concat(rows), to="summaries")
    service.post(f"reviews/{service.post('reviews')['id']}/approve")
    service.clock("2026-01-21")
    assert service.stations()["weight"]["current"] > 3
    yield expected(service)
    service.post("parameters/weight/pause", {"value": 2})
    yield expected(service)
    service.post("parameters/count/retire", when="tomorrow")
    service.clock("2026-01-22")
    yield expected(service)


def expected(service):
    found, ids = service.get("stations"), bulk.Ids.of(IDS)
    held = bulk.slots([found["holdback"]["salt"]], ids)[0] < 1000
    columns = {
        station["parameter"]: [station[BUCKETS[bucket]] for bucket in bulk.buckets([station["salt"]], ids)[0]]
        for station in found["stations"]
    }
    return [STARTS if held[n] else {name: column[n] for name, column in columns.items()} for n in range(len(IDS))]


@pytest.fixture
def served(live_service):
    parameters = [
        {"name": "weight", "value": 3, "min": 0, "max": 10, "step": 1},
        {"name": "count", "value": 3, "min": 1, "max": 9, "integer": True},
        {"name": "zero", "value": 0, "min": -1, "max": 1},
    ]
    live_service.create(parameters, holdback=0.1)
    live_service.clock("2026-01-02")
    return live_service, live_service.post("tokens", {"name": "app", "role": "serve"})["token"]


def test_the_services_own_route_and_reader(served):
    service, token = served
    with Reader(service.url, token) as reader:
        for values in stages(service):
            asked = IDS[:ONE_REQUEST_EACH]
            assert [service.get(f"assignments/{quote(one, safe='')}")["values"] for one in asked] == values[
                : len(asked)
            ]
            reader.refresh()
            assert [reader.values(one) for one in IDS] == values


def test_growthbook_for_python(served):
    service, token = served
    sdk = GrowthBook(api_host=service.url, client_key=token)
    for values in stages(service):
        feature_repo.clear_cache()
        sdk.load_features()
        for one, wanted in zip(IDS, values, strict=True):
            sdk.set_attributes({"id": one})
            assert {name: sdk.get_feature_value(name, None) for name in STARTS} == wanted
    sdk.destroy()


@pytest.mark.skipif(
    not (shutil.which("node") and (HERE / "node_modules").exists()),
    reason="needs Node and `npm install --prefix tests/sdks`",
)
def test_growthbook_for_node(served):
    service, token = served
    command = ["node", HERE / "evaluate.js", service.url, token]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        for values in stages(service):
            print(json.dumps(IDS), file=node.stdin, flush=True)
            assert json.loads(node.stdout.readline()) == values


def test_openfeature_for_python(served):
    service, token = served
    provider = OFREPProvider(service.url, headers_factory=lambda: {"Authorization": f"Bearer {token}"})
    provider.session.trust_env = False
    openfeature.set_provider_and_wait(provider)
    flags = openfeature.get_client()
    for values in stages(service):
        for one, wanted in zip(IDS[:ONE_REQUEST_EACH], values, strict=False):
            assert flags.get_float_value("weight", -1.0, EvaluationContext(one)) == wanted["weight"]
            assert flags.get_integer_value("count", -1, EvaluationContext(one)) == wanted["count"]
    assert flags.get_float_details("absent", -1.0, EvaluationContext("u")).error_code == "FLAG_NOT_FOUND"
    assert flags.get_float_details("weight", -1.0).error_code == "TARGETING_KEY_MISSING"
    openfeature.shutdown()
