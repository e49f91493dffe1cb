"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlmodel import Session

from tuner.errors import Conflict

MIGRATIONS = Path(__file__).parent / "migrations"


class Database:
    def __init__(self, url: str | URL) -> None:
        self._counter = itertools.count(1)
        self.writes = 0
        """Changes whenever this process commits."""
        url = make_url(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        pool: dict[str, Any] = {"pool_size": 10, "max_overflow": 50, "hide_parameters": True}
        if self.is_sqlite:
            self.engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None}, **pool)
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            self._reader: Engine = self.engine
            self._writer: Engine = self.engine.execution_options(writing=True)
        else:
            url = url.set(drivername="postgresql+psycopg")
            self.engine = create_engine(url, connect_args={"connect_timeout": 5}, pool_pre_ping=True, **pool)
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
            self._writer = self.engine

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view, which waits for no writer."""
        with Session(self._reader, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that is durable when the block ends, or leaves nothing if it raises."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session
        self.writes = next(self._counter)

    def migrate(self, session: Session) -> None:
        """Bring the tables up to date, within the caller's write."""
        connection = session.connection()
        if not self.is_sqlite:  # servers that start together take turns
            connection.execute(text("SELECT pg_advisory_xact_lock(1)"))
        config = migration_config(connection)
        found = MigrationContext.configure(connection).get_current_revision()
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if found is not None and found not in known:
            raise Conflict(
                f"This home has format {found}, from a newer version of weather-stations; "
                f"this version reads up to {max(known)}. Upgrade weather-stations to open it."
            )
        command.upgrade(config, "head")


def migration_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A writer takes the lock at once: one that upgrades from a read fails instead of waiting.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
