"""What uploads of both kinds share, and the days of data that a program holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func
from sqlmodel import Session, col, select

from tuner.clock import DAY
from tuner.errors import Conflict, InvalidInput, NotFound
from tuner.programs.records import Edit, editing, load
from tuner.programs.state import Program
from tuner.schemas.data import DataDay, DataDays, Upload
from tuner.store.home import Home
from tuner.store.tables import PartRow
from tuner.tabular import Format

Parts = dict[date, list[PartRow]]
EARLIEST = date(1970, 1, 1)


def held_parts(session: Session, program: Program, first: date = date.min, last: date = date.max) -> Parts:
    """By date; and within a date the main ones first, in the order they arrived."""
    query = select(PartRow).where(PartRow.program_id == program.id, col(PartRow.date).between(first, last))
    parts: Parts = defaultdict(list)
    for part in session.exec(query.order_by(col(PartRow.date), col(PartRow.stream) != "", col(PartRow.id))):
        parts[part.date].append(part)
    return dict(parts)


def files_by_stream(home: Home, parts: Sequence[PartRow]) -> list[list[Path]]:
    """One date's files: the main ones, then those of each lagging column."""
    names = sorted({part.stream for part in parts})
    return [home.files.paths(name for part in parts if part.stream == one for name in part.files) for one in names]


def refuse_rows(table: pa.Table, faulty: pa.ChunkedArray, format: Format, message: str) -> None:
    """Name the first faulty row, if there is one. `message` is formatted with that row's columns."""
    if count := pc.sum(faulty).as_py():
        row = table.filter(faulty).slice(0, 1).to_pylist()[0]
        others = f" {count - 1:,} more rows have this fault." if count > 1 else ""
        raise InvalidInput(f"{format.place(row['row']).capitalize()}: {message.format_map(row)}{others}")


def check_dates(table: pa.Table, program: Program, format: Format) -> None:
    future = f"{{date}} is in the future; today is {program.today} in {program.settings.timezone}. Check the dates."
    refuse_rows(table, pc.greater(table["date"], program.today), format, future)
    refuse_rows(table, pc.less(table["date"], EARLIEST), format, f"{{date}} is before {EARLIEST}. Check the dates.")


@contextmanager
def staging() -> Iterator[list[Path]]:
    """Files written for an upload that is then refused are deleted at once."""
    written: list[Path] = []
    try:
        yield written
    except (Conflict, InvalidInput):
        discard(written)
        raise


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def require_one_source(edit: Edit, source: str, days: Iterable[date]) -> None:
    program = edit.program
    others = select(col(PartRow.date), col(PartRow.source)).where(
        PartRow.program_id == program.id, PartRow.source != source
    )
    taken = {period.number: other for day, other in edit.session.exec(others) if (period := program.period_on(day))}
    for day in days:
        if (period := program.period_on(day)) and period.number in taken:
            raise Conflict(
                f"{day} is in period {period.number}, which already has {taken[period.number]}, and a period takes "
                f"its data from one source. Send {taken[period.number]}, or delete the period's data first."
            )


def swap_parts(home: Home, edit: Edit, old: Sequence[PartRow], new: Sequence[PartRow]) -> None:
    home.files.release(name for part in old for name in part.files)
    for part in old:
        edit.session.delete(part)
    edit.session.add_all(new)
    edit.row.stale = edit.row.stale or bool(old or new)


def restated(edit: Edit, days: Sequence[date]) -> None:
    if days:
        edit.outdate_reviews(f"its evidence was restated for {min(days)}", evidence_from=min(days))


def receipt(edit: Edit, source: str, days: Sequence[date], rows: int, before: int, after: int, changed: bool) -> Upload:
    first, last = min(days), max(days)
    if changed:
        edit.log(
            f"send {source}",
            f"{rows:,} rows for {first} to {last}; {before:,} held before and {after:,} after",
        )
    return Upload(rows=rows, first_date=first, last_date=last, rows_before=before, rows_after=after, changed=changed)


def volumes(home: Home, program: Program) -> dict[date, tuple[str, int]]:
    """Each date's source and rows."""

    def count() -> dict[date, tuple[str, int]]:
        query = select(col(PartRow.date), col(PartRow.source), func.sum(PartRow.rows)).where(
            PartRow.program_id == program.id
        )
        with home.database.read() as session:
            found = session.exec(query.where(PartRow.stream == "").group_by(col(PartRow.date), PartRow.source))
            return {day: (source, int(rows)) for day, source, rows in found}

    return home.remember(("volumes", program.id), program.version, count)


def data_days(home: Home, program: Program) -> DataDays:
    """Every day from the first with data to the last, gaps included."""
    held = volumes(home, program)
    span = [min(held) + step * DAY for step in range((max(held) - min(held)).days + 1)] if held else []
    days = []
    for day in sorted({*span, *program.excluded_days}):
        source, rows = held.get(day, (None, 0))
        number = period.number if (period := program.period_on(day)) else None
        fields = {"date": day, "period": number, "source": source, "rows": rows}
        days.append(DataDay.model_validate(fields | {"excluded": day in program.excluded_days}))
    return DataDays(days=days)


def set_excluded(home: Home, name: str, day: date, excluded: bool, actor: str, note: str = "") -> DataDays:
    """An excluded day is plotted but does not decide."""
    with editing(home, name, actor) as edit:
        days = edit.program.excluded_days
        if excluded and edit.program.period_on(day) is None:
            raise InvalidInput(f"{day} is before the first period, so it decides nothing. Delete it if it is wrong.")
        if excluded != (day in days):
            edit.row.excluded_days = sorted(one.isoformat() for one in days ^ {day})
            edit.row.stale = True
            edit.log("exclude day" if excluded else "include day", f"{day} {note}".strip())
            restated(edit, [day])
    return data_days(home, load(home, name))


def delete_days(home: Home, name: str, first: date, last: date, actor: str) -> DataDays:
    with editing(home, name, actor) as edit:
        held = held_parts(edit.session, edit.program, first, last)
        if not held:
            raise NotFound(f"{name} holds no data from {first} to {last}. List its days to see what it has.")
        swap_parts(home, edit, [part for parts in held.values() for part in parts], [])
        edit.log("delete data", f"{len(held)} days from {min(held)} to {max(held)}")
        restated(edit, list(held))
    return data_days(home, load(home, name))
