import itertools
import os
import random
from contextlib import ExitStack

import httpx
import pytest
from fastapi.testclient import TestClient

from tests.live import live_server
from tests.service import START, TOKEN, Service
from tuner.app import create_app
from tuner.programs import periods
from tuner.settings import Settings


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TUNER_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def start_service(tmp_path, monkeypatch):
    """Starts a service on the test's home, stopping the one before. Salts are seeded, so results repeat."""
    salts = (f"{random.Random(number).getrandbits(64):016x}" for number in itertools.count())
    monkeypatch.setattr(periods, "new_salt", lambda: next(salts))
    with ExitStack() as running:

        def start(**settings):
            running.close()
            app = create_app(
                Settings(**{"home": tmp_path / "home", "admin_token": TOKEN, "rehearse": START} | settings)
            )
            return Service(running.enter_context(TestClient(app, headers={"authorization": f"Bearer {TOKEN}"})))

        yield start


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def live_service(tmp_path):
    """A service on a real loopback port, for SDKs and browsers. `live_service.url` is its address."""
    headers = {"authorization": f"Bearer {TOKEN}"}
    with (
        live_server(tmp_path / "live") as server,
        httpx.Client(base_url=server.url, headers=headers, timeout=60) as http,
    ):
        service = Service(http)
        service.url = server.url
        yield service


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every optional tool and sets NO_SKIPS, so there a skip is a fault."""
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped although NO_SKIPS is set: {report.longrepr}"
    return report
