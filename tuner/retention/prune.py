"""Pruning old unit rows. Every period that was measured from them is sealed: its result stays as it is for good."""

from datetime import date

from tuner.clock import DAY
from tuner.compute.plan import BASELINE
from tuner.errors import Conflict, InvalidInput
from tuner.ingest import lagging
from tuner.ingest import parts as shared
from tuner.ingest.models import Prune, Pruned
from tuner.measure.jobs import HeldData, holdings_of
from tuner.measure.repeats import DAYS_COMPARED, logged_before
from tuner.programs.records import Edit, editing
from tuner.programs.state import Period, Program
from tuner.store.home import Home


def prune(home: Home, name: str, wanted: Prune, actor: str) -> Pruned:
    with editing(home, name, actor) as edit:
        if edit.row.stale:
            raise Conflict(f"The results of {name} are not up to date, and pruning would fix them so. Try again later.")
        if wanted.before > edit.program.today:
            raise InvalidInput(f"{wanted.before} is in the future; today is {edit.program.today}. Check the date.")
        old = shared.held_parts(edit.session, edit.program, last=wanted.before - DAY)
        parts = [part for held in old.values() for part in held if part.source == shared.ROWS and part.files]
        # The cut is drawn just after the last row that goes, so that no more is sealed than must be.
        before = max((part.date + DAY for part in parts), default=None)
        sealed = edit.row.sealed | (_to_seal(home, edit, before) if before else {})
        answer = Pruned(
            days=len({part.date for part in parts}),
            rows=sum(part.rows for part in parts if not part.stream),
            bytes=sum(path.stat().st_size for path in home.files.of(parts) if path.exists()),
            sealed=sorted(map(int, sealed)),
            dry_run=wanted.dry_run,
        )
        if wanted.dry_run:
            return answer
        if before:
            for part in parts:
                part.files = []
            edit.row.pruned_before, edit.row.sealed = before, sealed
            edit.row.stale = True  # the refresh drops sealed periods' checkpoints
            edit.log("prune rows", f"{answer.rows:,} rows of {answer.days:,} days before {wanted.before}")
    # Only once the list is safely changed. After a kill here, the sweep or the same request deletes them.
    with editing(home, name, actor) as edit:
        shared.discard(shared.unlisted_rows_files(home, edit))
    return answer


def _to_seal(home: Home, edit: Edit, before: date) -> dict[str, str]:
    program = edit.program
    if not program.periods:
        raise Conflict(f"{program.name} has not started, and its first period will need these rows. Prune later.")
    held = holdings_of(home, edit.session, program)
    from_rows = [one for one in program.periods if held.source(one.number) in (shared.ROWS, None)]
    needs = {one.number: _needs_from(program, held, one) for one in from_rows if one.number not in held.sealed}
    complete = _complete_through(program, held)
    unfinished = [(day, n) for n, day in needs.items() if (program.ends_on(program.period(n)) or date.max) > complete]
    if unfinished and (first := min(unfinished))[0] < before:
        raise Conflict(
            f"Period {first[1]} is still running or waiting for data, and needs the rows from {first[0]} on. "
            f"Prune before {first[0]} at the latest."
        )
    return {str(number): held.salted_on[number].isoformat() for number, day in needs.items() if day < before}


def _needs_from(program: Program, held: HeldData, period: Period) -> date:
    first = held.salted_on[period.number] - BASELINE
    if program.settings.assignment == "hash":
        return first
    if len(held.days[period.number]) < DAYS_COMPARED and period.number == len(program.periods):
        # Its next days may yet show that it kept the buckets of the period before, and so that one's baseline.
        first = min(first, held.salted_on.get(period.number - 1, date.max) - BASELINE)
    return min([first, *logged_before(period, held.parts)[-DAYS_COMPARED:]])


def _complete_through(program: Program, held: HeldData) -> date:
    """The last day for which nothing more is expected, be it rows or a metric that matures late."""
    ends = [program.today - DAY, program.data_through or date.min]
    for column, lag in program.settings.lags.items():
        sent = (day for day, parts in held.parts.items() if any(part.stream == column for part in parts))
        ends.append(max(sent, default=lagging.last_ripe_day(program, lag)))
    return min(ends)
