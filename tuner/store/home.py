"""An open home: its settings, database and files. Every feature takes one as its first argument."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable
from datetime import date
from typing import Any, TypeVar

from sqlalchemy import URL
from sqlmodel import Session, col, select

from tuner.errors import Conflict, InvalidInput
from tuner.settings import Settings
from tuner.store.database import Database
from tuner.store.files import Files, make_durable
from tuner.store.tables import HomeRow, PartRow, ProgramRow

T = TypeVar("T")
MOST_REMEMBERED = 1024


class Home:
    def __init__(self, settings: Settings) -> None:
        """Creates or migrates the home."""
        self.settings = settings
        self.files = Files(settings.home.resolve())
        sqlite = URL.create("sqlite", database=str(self.files.home / "tuner.db"))
        self.database = Database(settings.database_url.get_secret_value() if settings.database_url else sqlite)
        self._memory: OrderedDict[Hashable, tuple[Hashable, Any]] = OrderedDict()
        self._memory_lock = threading.Lock()
        with self.database.write() as session:
            self.database.migrate(session)
            self.rehearsal = self._claim(session).rehearsal_today is not None

    def close(self) -> None:
        self.database.engine.dispose()

    def remember(self, slot: Hashable, version: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned for this slot, made again when the version differs."""
        with self._memory_lock:
            if slot in self._memory and self._memory[slot][0] == version:
                self._memory.move_to_end(slot)
                known: T = self._memory[slot][1]
                return known
        made = make()
        with self._memory_lock:
            self._memory[slot] = (version, made)
            if len(self._memory) > MOST_REMEMBERED:
                self._memory.popitem(last=False)
        return made

    def rehearsal_today(self, session: Session) -> date | None:
        return session.exec(select(col(HomeRow.rehearsal_today))).one() if self.rehearsal else None

    def set_clock(self, today: date) -> None:
        with self.database.write() as session:
            row = session.exec(select(HomeRow).with_for_update()).one()
            if row.rehearsal_today is None:
                raise Conflict("This home follows the real clock. Start a new home with --rehearse to move time.")
            if today < row.rehearsal_today:
                raise InvalidInput(f"The clock is at {row.rehearsal_today} and cannot go back to {today}.")
            row.rehearsal_today = today

    def program_names(self) -> list[str]:
        with self.database.read() as session:
            return sorted(session.exec(select(ProgramRow.name)))

    def sweep(self) -> None:
        with self.database.read() as session:
            listed = {name for names in session.exec(select(PartRow.files)) for name in names}
        self.files.sweep(listed)

    def _claim(self, session: Session) -> HomeRow:
        """Check that this folder and this database belong together. A new pair is joined."""
        marker = self.files.home / "identity"
        found = marker.read_text() if marker.exists() else ""
        row = session.get(HomeRow, 1)
        if row is None and not any(self.files.data.iterdir()):
            row = HomeRow(identity=uuid.uuid4().hex, rehearsal_today=self.settings.rehearse)
            session.add(row)
            marker.write_text(row.identity)
            make_durable([marker])
        elif row is None or row.identity != found:
            raise Conflict(
                f"The folder {self.files.home} and the database do not belong together. "
                "Use the --home and TUNER_DATABASE_URL that were first started with each other."
            )
        if self.settings.rehearse and row.rehearsal_today is None:
            raise Conflict(f"{self.files.home} is a real home and cannot rehearse. Choose a new --home.")
        return row
