"""Limits, probes, metrics, the log, a clean stop, and the deployment files."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.service import TOKEN, Service
from tuner.settings import Settings
from tuner.web import limits

ROOT = Path(__file__).parents[3]


def test_bodies_past_the_limit_are_refused_whether_or_not_they_state_their_length(start_service):
    service = start_service(max_upload_bytes=3 * 2**20)
    service.create()
    csv, as_json = {"content-type": "text/csv"}, {"content-type": "application/json"}
    for path, headers, limit in (("observations", csv, 3 * 2**20), ("parameters", as_json, 2**20)):
        for body in (b" " * (limit + 1), iter([b" " * limit, b" "])):
            response = service.http.post(f"/api/v1/programs/feed/{path}", content=body, headers=headers)
            assert (response.status_code, f"{limit:,} bytes" in response.json()["detail"]) == (413, True)
    assert service.http.post("/signin", content=b"a" * (2**20 + 1)).status_code == 413
    assert service.http.post("/api/v1/programs", content=b"[" * 500_000, headers=as_json).status_code in (400, 422)
    assert not any(service.http.app.state.home.files.scratch.iterdir())


def test_guessing_tokens_is_stopped_while_proven_ones_go_on(service, monkeypatch):
    service.create()
    unused = service.post("tokens", {"name": "new", "role": "read"})["token"]

    def status(token):
        return service.http.get("/api/v1/programs", headers={"authorization": f"Bearer {token}"}).status_code

    assert {status("the same stale token") for _ in range(30)} == {401}
    assert [status(f"guess-{n}") for n in range(21)] == [401] * 19 + [429] * 2
    assert (status(TOKEN), status(unused), service.http.post("/signin").status_code) == (200, 429, 429)
    monkeypatch.setattr(limits, "FAILURE_SECONDS", 0)
    assert status(unused) == 200


def test_readiness_and_metrics_tell_totals_and_no_names(service):
    service.create()
    service.clock("2026-01-02")
    service.get("assignments/someone")
    service.post("reviews")
    service.http.headers.pop("authorization")
    assert service.http.get("/readyz").status_code == 200
    text = service.http.get("/metrics").text
    values = {sample.name: sample.value for family in text_string_to_metric_families(text) for sample in family.samples}
    assert (values["tuner_programs"], values["tuner_reviews_pending"], values["tuner_programs_failing"]) == (1, 1, 0)
    assert "/assignments/{unit_id" in text
    assert not re.search("feed|someone", text)
    service.http.app.state.home.files.data.rmdir()
    assert (service.http.get("/readyz").status_code, service.http.get("/healthz").status_code) == (503, 200)


def test_the_log_is_json_without_secrets_and_sigterm_finishes_the_upload_in_progress(tmp_path):
    command = [sys.executable, "-m", "tuner", "serve", "--home", tmp_path, "--port", "0", "--rehearse", "2026-01-01"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
    with subprocess.Popen(command, env=os.environ | {"TUNER_ADMIN_TOKEN": TOKEN}, **pipes) as server:
        try:
            url = server.stdout.readline().split()[-1]
            service = Service(httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=60))
            service.create()
            token = service.post("tokens", {"name": "app", "role": "serve"})["token"]
            service.get("assignments/private-id", status=404)
            service.http.get(f"/api/features/{token}x")

            def slow_file():
                yield b"date,unit_id,y\n"
                while not any((tmp_path / "scratch").iterdir()):
                    time.sleep(0.01)
                server.send_signal(signal.SIGTERM)
                time.sleep(0.3)
                yield b"2026-01-01,private-id,1\n"

            sent = service.http.post(
                "/api/v1/programs/feed/observations", content=slow_file(), headers={"content-type": "text/csv"}
            )
            log = server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert (sent.status_code, server.returncode) == (200, 0)
    entries = [json.loads(line) for line in log.splitlines()]
    assert {401, 404, 200} <= {entry.get("status") for entry in entries}
    assert not re.search(f"{TOKEN}|{token}|private-id", log)


def test_every_setting_is_documented_and_the_deployment_files_use_only_real_ones(service):
    settings = {f"TUNER_{name.upper()}" for name in Settings.model_fields}
    assert settings <= set(re.findall(r"TUNER_[A-Z_]+", (ROOT / "docs/reference/settings.md").read_text()))
    for path in (ROOT / "deploy").iterdir():
        assert set(re.findall(r"TUNER_[A-Z_]+", path.read_text())) <= settings, path.name
    _, deployment, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert service.http.get(container[probe]["httpGet"]["path"]).status_code == 200
