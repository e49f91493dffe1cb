"""A throwaway `tuner serve` on loopback, and the few calls that the scripts make."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


class Program:
    """A program whose first period starts the day after it is created."""

    def __init__(self, http, name, parameters, **settings):
        self.http, self.path = http, f"/api/v1/programs/{name}"
        listed = [{"name": one, "value": 0.5, "min": 0, "max": 1, "step": 0.1} for one in parameters]
        checked(http.post("/api/v1/programs", json={"name": name, "parameters": listed} | settings))

    def get(self, path, **params):
        return checked(self.http.get(f"{self.path}/{path}", params=params))

    def post(self, path, body=None):
        return checked(self.http.post(f"{self.path}/{path}", json=body))

    def offer(self, frame, to, **params):
        """The response, whether or not the rows were taken."""
        response = self.http.post(
            f"{self.path}/{to}", content=frame.to_csv(index=False), headers={"content-type": "text/csv"}, params=params
        )
        while response.status_code == 202 and self.get("alerts")["stale"]:
            time.sleep(1)
        return response

    def send(self, frame, to="observations"):
        return checked(self.offer(frame, to))


def checked(response):
    if not response.is_success:
        sys.exit(f"{response.request.url.path} answered {response.status_code}: {response.text}")
    return response.json()


def set_clock(http, today):
    checked(http.post("/api/v1/clock", json={"today": str(today)}))


@contextmanager
def serving(today):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TUNER_")}
    with tempfile.TemporaryDirectory() as home:
        tuner = Path(sys.executable).with_name("tuner")
        command = [tuner, "serve", "--home", home, "--port", str(port), "--rehearse", today]
        environment |= {"TUNER_ADMIN_TOKEN": token, "TUNER_LOG_LEVEL": "warning"}
        server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        headers = {"authorization": f"Bearer {token}"}
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=300, trust_env=False
            ) as http:
                _wait_for(server, http)
                yield http
        finally:
            server.terminate()
            server.wait()


def _wait_for(server, http):
    while server.poll() is None:
        with suppress(httpx.ConnectError):
            return http.get("/healthz")
        time.sleep(0.2)
    sys.exit("tuner serve stopped before it answered.")
