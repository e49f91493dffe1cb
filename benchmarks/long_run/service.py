"""The real service in this process, with seeded salts."""

import random
import tempfile
from contextlib import contextmanager
from unittest import mock

from fastapi.testclient import TestClient

from tests.service import START, TOKEN, Service
from tuner.app import create_app
from tuner.programs import periods
from tuner.settings import Settings


@contextmanager
def rehearsal(seed):
    salts = random.Random(seed)
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.object(periods, "new_salt", side_effect=lambda: f"{salts.getrandbits(64):016x}"),
        TestClient(
            create_app(Settings(home=home, admin_token=TOKEN, rehearse=START)),
            headers={"authorization": f"Bearer {TOKEN}"},
        ) as http,
    ):
        yield Service(http)
