import itertools
import os
import random
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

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
