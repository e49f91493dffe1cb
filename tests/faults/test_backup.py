"""Backups of live homes, and what is refused."""

import json
import random
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest

from tests.databases import POSTGRES, database_for
from tests.faults.reads import differences, every_read
from tests.faults.save_home import populate
from tests.live import settings_for
from tests.service import one_day
from tuner.cli import main
from tuner.errors import Conflict, InvalidInput, TunerError, Unavailable
from tuner.server import opening
from tuner.store import backup
from tuner.store.home import Home

KINDS = ("sqlite", "postgres") if POSTGRES else ("sqlite",)


def url_of(kind, home):
    return database_for(home) if kind == "postgres" else None


@pytest.fixture
def small(service, tmp_path):
    service.create()
    service.send(one_day(50, "2026-01-01", y=1.0))
    return settings_for(tmp_path / "home")


@pytest.mark.parametrize("source", KINDS)
def test_a_restored_home_answers_every_read_alike_and_goes_on(source, start_service, tmp_path, monkeypatch):
    def tuner(command, home, kind):
        monkeypatch.setenv("TUNER_DATABASE_URL", url_of(kind, home) or "")
        with pytest.raises(SystemExit, match="0"):
            main([command, str(tmp_path / "saved.zip"), "--home", str(home)])

    service = start_service(database_url=url_of(source, tmp_path / "home"))
    token = populate(service)
    before = every_read(service, token)
    assert sum(answer["status"] == 200 for answer in before.values()) > 0.85 * len(before)
    tuner("backup", tmp_path / "home", source)
    assert (tmp_path / "saved.zip").stat().st_mode & 0o777 == 0o600
    for kind in KINDS:
        tuner("restore", tmp_path / kind, kind)
        service = start_service(home=tmp_path / kind, database_url=url_of(kind, tmp_path / kind))
        assert list(differences(before, every_read(service, token))) == []
        assert service.post("reviews")["id"] == 3
        assert service.post("tokens", {"name": "next", "role": "read"})["id"] == 3


@pytest.mark.parametrize("old_files", ["kept", "deleted"])
def test_writes_during_a_backup_are_wholly_in_it_or_not_at_all(old_files, small, start_service, tmp_path, monkeypatch):
    service, dump, files = start_service(), backup._dump, list((small.home / "data").iterdir())

    def dump_then_write(connection, table, archive):
        if table.name == "part":  # after the audit log was read
            service.send(one_day(70, "2026-01-01", y=2.0), mode="replace")
            for path in files if old_files == "deleted" else ():
                path.unlink(missing_ok=True)
        return dump(connection, table, archive)

    monkeypatch.setattr(backup, "_dump", dump_then_write)
    backup.back_up(small, tmp_path / "saved.zip")
    backup.restore(settings_for(tmp_path / "copy"), tmp_path / "saved.zip")
    copy, rows = start_service(home=tmp_path / "copy"), 50 if old_files == "kept" else 70
    assert copy.get("days")["days"][0]["rows"] == rows
    assert copy.get("audit")["entries"][0]["detail"].endswith(f"{rows} after")


def test_a_damaged_or_newer_backup_is_refused_and_leaves_nothing(small, tmp_path):
    good, bad, target = tmp_path / "good.zip", tmp_path / "bad.zip", settings_for(tmp_path / "copy")
    data = f"data/{backup.back_up(small, good).files[0]}"
    whole = good.read_bytes()
    with ZipFile(good) as archive:
        members, offsets = {name: archive.read(name) for name in archive.namelist()}, archive.NameToInfo
    manifest = json.loads(members["manifest.json"])

    def refusal(kind):
        with pytest.raises(kind) as caught:
            backup.restore(target, bad)
        assert not list(target.home.glob("*"))
        return str(caught.value)

    flipped = bytearray(whole)
    flipped[offsets[data].header_offset + 200] ^= 1
    for content in (b"", whole[:-30], whole[500:], random.Random(0).randbytes(999), flipped):
        bad.write_bytes(content)
        assert "damaged" in refusal(InvalidInput)
    for change, kind, reason in (
        ({"manifest.json": json.dumps(manifest | {"format": "9999"})}, Conflict, "newer version"),
        ({"manifest.json": json.dumps({"layout": 2})}, Conflict, "newer version"),
        ({data: None}, InvalidInput, data),
        ({"tables/audit.jsonl": b""}, InvalidInput, "audit has 0 rows"),
    ):
        with ZipFile(bad, "w") as archive:
            for name, content in (members | change).items():
                if content is not None:
                    archive.writestr(name, content)
        assert reason in refusal(kind)
    backup.restore(target, good)


def test_nothing_is_overwritten_and_a_failed_backup_leaves_no_file(small, tmp_path):
    saved = tmp_path / "saved.zip"
    backup.back_up(small, saved)
    with pytest.raises(Conflict, match="overwrites nothing"):
        backup.back_up(small, saved)
    with pytest.raises(Conflict, match="not empty"):
        backup.restore(small, saved)
    taken = small.database_url or f"sqlite:///{small.home}/tuner.db"
    with pytest.raises(Conflict, match="already has tables"):
        backup.restore(settings_for(tmp_path / "copy", database_url=taken), saved)
    with pytest.raises(Unavailable, match="No such file"):
        backup.back_up(small, tmp_path / "absent/saved.zip")
    (path,) = (small.home / "data").iterdir()
    for damage, reason in ((lambda: path.write_bytes(b"PAR1"), "damaged"), (path.unlink, "missing")):
        damage()
        with pytest.raises(Conflict, match=f"{path.name} is {reason}"):
            backup.back_up(small, tmp_path / "second.zip")
    assert not list(tmp_path.glob("second*"))


def test_a_newer_damaged_or_lost_sqlite_file_is_refused_and_changes_nothing(tmp_path):
    settings, file = settings_for(tmp_path / "home", database_url=None), tmp_path / "home/tuner.db"
    Home(settings).close()
    whole = file.read_bytes()

    def refused(reason):
        for use in (Home, lambda settings: backup.back_up(settings, tmp_path / "saved.zip")):
            with pytest.raises(TunerError, match=reason), opening(settings):
                use(settings)

    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    refused("format 9999, from a newer version")
    for content, reason in ((b"text" * 999, "not a database"), (whole[:5000], "malformed"), (b"", "belong together")):
        file.write_bytes(content)
        refused(reason)
    file.write_bytes(whole)
    Home(settings).close()
