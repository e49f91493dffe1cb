"""Every home that an earlier version saved still opens, and holds what it held."""

import json
import lzma
import re
from zipfile import ZipFile

import pytest
from sqlalchemy import delete, update

from tests.faults.reads import differences, every_read
from tests.faults.save_home import HOMES, METRICS
from tests.live import settings_for
from tuner.measure.jobs import holdings_of, jobs_of
from tuner.measure.storage import stored_inputs
from tuner.programs.records import load
from tuner.store.backup import restore
from tuner.store.database import format_of
from tuner.store.tables import ProgramRow, ResultRow

PROGRAM = "/api/v1/programs/{program}"
RECORDS = ["", "/parameters", "/periods", "/stations", "/assignments/{unit_id}", "/days", "/audit", "/reviews"]
RECORDS += ["/reviews/{review_id}", "/tokens", "/webhooks", "/parameters/{name}/notes", "/tests/notes"]
SWITCHES = ("holdback_redraw", "pull_in", "early_review")


def stored(reads):
    """What no later version may change. Shrunk estimates, intervals and alerts are free to improve."""

    def rows(path, fields):
        return [{field: row[field] for field in fields} for row in reads[f"{PROGRAM}/{path}"]["body"][path]]

    sides = ("low", "high", "gradient", "curvature")
    return {path: reads[PROGRAM + path] for path in RECORDS} | {
        "payload": reads["/api/features/{token}"],
        "estimates": {
            f"{row['parameter']} {row['metric']} {side}": row[side] and [row[side]["estimate"], row[side]["se"]]
            for row in rows("estimates", ("parameter", "metric", *sides))
            for side in sides
        },
        "trajectories": reads[f"{PROGRAM}/trajectories"]["body"]["rows"],
        "first period": reads[f"{PROGRAM}/trajectories?period=1"]["body"]["rows"],
        "forecasts": rows("forecasts", ("id", "forecaster", "date", "estimate", "interval")),
        "tests": {
            f"{arm['test']} {arm['arm']} {arm['metric']}": [arm["date"], arm["effect"]["estimate"], arm["effect"]["se"]]
            for arm in reads[f"{PROGRAM}/tests"]["body"]["arms"]
        },
    }


@pytest.mark.parametrize("folder", sorted(HOMES.glob("*")), ids=lambda folder: folder.name)
def test_a_saved_home_reads_as_it_did_and_again_once_measured_afresh(folder, start_service, tmp_path):
    expected = json.loads(lzma.decompress((folder / "expected.json.xz").read_bytes()))
    restore(settings_for(tmp_path / "home"), folder / "home.zip")
    service = start_service()
    assert list(differences(stored(expected["reads"]), stored(every_read(service, expected["token"])))) == []

    with service.http.app.state.home.database.write() as session:
        session.exec(delete(ResultRow))
        session.exec(update(ProgramRow).values(stale=True, version=ProgramRow.version + 1))
    service = start_service()
    service.clock(service.get("/clock")["today"])
    assert list(differences(stored(expected["reads"]), stored(every_read(service, expected["token"])))) == []


@pytest.mark.parametrize("format", ["0001", "0002"])
def test_a_stored_program_keeps_its_results_and_holdback_until_it_is_switched(format, start_service, tmp_path):
    restore(settings_for(tmp_path / "home"), HOMES / format / "home.zip")
    service = start_service()
    assert [service.get("")[name] for name in SWITCHES] == [False] * 3
    home = service.http.app.state.home
    with home.database.read() as session:
        program = load(home, "feed")
        jobs = jobs_of(program, holdings_of(home, session, program))
        assert {number: job.inputs for number, job in jobs.items()} == stored_inputs(session, program.id)

    service.patch("", dict.fromkeys(SWITCHES, True))
    service.post(f"reviews/{service.post('reviews')['id']}/approve", {"override": True, "note": "Redraw."})
    first, second, third = (period["holdback"]["salt"] for period in service.get("periods")["periods"])
    assert first == second != third


@pytest.mark.parametrize("line", [{}, {"holdback": 0}])
def test_an_unchanged_file_does_not_switch_a_stored_program_to_new_defaults(line, start_service, tmp_path):
    with ZipFile(HOMES / "0001/home.zip") as saved, ZipFile(tmp_path / "home.zip", "w") as without_holdback:
        for name in saved.namelist():
            without_holdback.writestr(name, re.sub(rb'("holdback": ?)0\.1', rb"\g<1>0.0", saved.read(name)))
    restore(settings_for(tmp_path / "home"), tmp_path / "home.zip")
    service = start_service()
    file = {"name": "feed", "metrics": METRICS, "segments": ["country"], "burn_in_days": 0} | line
    for _ in range(2):
        assert service.call("PUT", "", file)["changes"] == []
    assert service.get("")["holdback"] == 0


def test_the_current_format_has_a_saved_home(service):
    with service.http.app.state.home.database.read() as session:
        assert (HOMES / format_of(session.connection())).is_dir(), "Run: python -m tests.faults.save_home"
