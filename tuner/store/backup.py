"""A home as one zip file: a manifest, each table as JSON lines, and the data files that those tables list.

Tables are read from the database's own catalogue, so a home is saved in the format it has, and never migrated.
"""

import base64
import json
import shutil
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Date, Integer, LargeBinary, MetaData, Table, func, select

from tuner import clock
from tuner.errors import Conflict, InvalidInput, NotFound, Unavailable
from tuner.settings import Settings
from tuner.store.database import format_of, require_known, upgrade
from tuner.store.files import Files, make_durable
from tuner.store.home import database_of, mismatch, require_home
from tuner.store.integrity import damage_in

LAYOUT = 1
MANIFEST = "manifest.json"
ATTEMPTS = 3
MOST_NAMED = 20
BATCH_BYTES = 2**22


class BackupManifest(BaseModel):
    layout: int
    format: str
    """The tables' migration."""
    taken_at: str
    rows: dict[str, int]
    files: list[str]


class _Damaged(Conflict):
    """A listed file is gone, or no longer holds its rows."""


def back_up(settings: Settings, target: Path) -> BackupManifest:
    """The target appears whole or not at all, readable by its owner alone. Writers do not wait for it."""
    require_home(settings)
    if target.exists():
        raise Conflict(f"{target} exists, and a backup overwrites nothing. Choose a new name.")
    draft = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        manifest = _save_retrying(settings, draft)
        make_durable([draft])
        make_durable([draft.rename(target)])
    except OSError as error:
        raise Unavailable(f"Cannot back up to {target}: {error.strerror}. Check its folder and free space.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return manifest


def restore(settings: Settings, source: Path) -> BackupManifest:
    """Into an empty folder and database, which are left empty if it fails."""
    if not source.is_file():
        raise NotFound(f"There is no file {source}. Give the one that `tuner backup` wrote.")
    with _reading(source, NotImplementedError), ZipFile(source) as archive:
        manifest = _manifest_of(archive, source)
        with _filling(settings.home) as files, closing(database_of(settings)) as database, database.write() as session:
            connection = session.connection()
            database.take_turns(connection)
            if _tables(connection) or format_of(connection):
                raise Conflict("The database already has tables. Set TUNER_DATABASE_URL to an empty one.")
            for path in files.paths(manifest.files):
                with archive.open(f"data/{path.name}") as held, path.open("wb") as copy:
                    shutil.copyfileobj(held, copy)
            upgrade(connection, manifest.format)
            tables = _tables(connection)
            if tables.keys() != manifest.rows.keys():
                raise BadZipFile(f"its tables are not those of format {manifest.format}")
            for name, table in tables.items():
                with archive.open(f"tables/{name}.jsonl") as lines:
                    _load(connection, table, lines, manifest.rows[name])
            # A new identity, so that the copy's folder is never paired with the original's database.
            files.identity.write_text(identity := uuid.uuid4().hex)
            connection.execute(tables["home"].update().values(identity=identity))
            upgrade(connection, "head")
            make_durable([*files.paths(manifest.files), files.identity])
    return manifest


def _save_retrying(settings: Settings, draft: Path) -> BackupManifest:
    """Replaced files stay for hours, but an erasure deletes them at once, and then a newer snapshot is needed."""
    for _ in range(ATTEMPTS - 1):
        with suppress(_Damaged, FileNotFoundError):
            return _save(settings, draft)
    return _save(settings, draft)


def _save(settings: Settings, draft: Path) -> BackupManifest:
    files = Files(settings.home)
    with ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        with closing(database_of(settings)) as database, database.read() as session:
            connection = session.connection()
            if (format := format_of(connection)) is None:
                raise mismatch(files)
            require_known(format, "This home")
            tables = _tables(connection)
            if connection.scalar(select(tables["home"].c.identity)) != files.identity.read_text():
                raise mismatch(files)
            taken_at = clock.stamp()
            rows = {name: _dump(connection, table, archive) for name, table in tables.items()}
            part, program = tables["part"], tables["program"]
            described = select(program.c.name, part.c.date, part.c.files, part.c.source, part.c.fingerprint)
            parts = connection.execute(described.join_from(part, program).order_by(program.c.name, part.c.date)).all()
        _require_sound(files, parts)
        listed = sorted({name for one in parts for name in one.files})
        for path in files.paths(listed):
            archive.write(path, f"data/{path.name}", ZIP_STORED)
        manifest = BackupManifest(layout=LAYOUT, format=format, taken_at=taken_at, rows=rows, files=listed)
        archive.writestr(ZipInfo(MANIFEST), manifest.model_dump_json(), ZIP_DEFLATED)
    return manifest


def _require_sound(files: Files, parts: Sequence[Any]) -> None:
    faults = [
        f"{fault} ({part.name}, {part.date})"
        for part in parts
        if (fault := damage_in(files.paths(part.files), part.source, part.fingerprint))
    ]
    if faults:
        others = f"; and {len(faults) - MOST_NAMED:,} more" * (len(faults) > MOST_NAMED)
        raise _Damaged(
            f"Nothing was saved, because {'; '.join(faults[:MOST_NAMED])}{others}. "
            "Send each such day again, or copy its file from an earlier backup."
        )


def _tables(connection: Connection) -> dict[str, Table]:
    """Each after those that it refers to."""
    catalogue = MetaData()
    catalogue.reflect(connection)
    return {table.name: table for table in catalogue.sorted_tables if table.name != "alembic_version"}


def _dump(connection: Connection, table: Table, archive: ZipFile) -> int:
    count = 0
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=50)
    with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
        for row in connection.execute(query).mappings():
            lines.write(json.dumps(dict(row), default=_as_text).encode() + b"\n")
            count += 1
    return count


def _as_text(value: bytes | date) -> str:
    return value.isoformat() if isinstance(value, date) else base64.b64encode(value).decode()


def _load(connection: Connection, table: Table, lines: IO[bytes], expected: int) -> None:
    while batch := lines.readlines(BATCH_BYTES):
        rows = [{name: _typed(table, name, value) for name, value in json.loads(line).items()} for line in batch]
        connection.execute(table.insert(), rows)
    if (found := connection.scalar(select(func.count()).select_from(table))) != expected:
        raise BadZipFile(f"the table {table.name} has {found} rows instead of {expected}")
    if connection.dialect.name == "postgresql" and "id" in table.c and isinstance(table.c.id.type, Integer):
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', "id")
        connection.execute(select(func.setval(sequence, func.max(table.c.id))))


def _typed(table: Table, column: str, value: Any) -> Any:
    kind = table.c[column].type
    if value is not None and isinstance(kind, LargeBinary):
        return base64.b64decode(value)
    return date.fromisoformat(value) if value is not None and isinstance(kind, Date) else value


def _manifest_of(archive: ZipFile, source: Path) -> BackupManifest:
    """Every member's checksum is checked here, before anything is written."""
    with _reading(source, OSError, RuntimeError):  # from a damaged offset or flag
        written = json.loads(archive.read(MANIFEST))
        if written["layout"] > LAYOUT:
            raise Conflict(f"{source} is from a newer version of weather-stations. Upgrade to restore it.")
        manifest = BackupManifest.model_validate(written)
        require_known(manifest.format, str(source))
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
    return manifest


@contextmanager
def _reading(source: Path, *also: type[Exception]) -> Iterator[None]:
    signs: tuple[type[Exception], ...] = (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, *also)
    try:
        yield
    except signs as error:
        cause = "its manifest is incomplete" if isinstance(error, ValidationError) else str(error).strip('"')
        raise InvalidInput(f"{source} is damaged or is not a backup: {cause:.200}. Use another copy.") from None


@contextmanager
def _filling(home: Path) -> Iterator[Files]:
    def contents() -> list[Path]:
        return [path for path in home.glob("*") if path.name != "lost+found"]  # which a new volume has

    if contents():
        raise Conflict(f"{home} is not empty, and a restore overwrites nothing. Choose a new --home.")
    try:
        yield Files(home)
    except BaseException:
        for path in contents():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
