"""Uploads of unit rows. They are keyed by date, and streamed, so a file of any size takes bounded memory."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Literal

from tuner.compute.checks import MAIN, read_streams
from tuner.compute.piles import Pile, sum_of
from tuner.compute.plan import Rules
from tuner.compute.rows import write_rows
from tuner.compute.tombstones import Erased
from tuner.errors import Conflict, Unavailable
from tuner.ingest import lagging
from tuner.ingest import parts as shared
from tuner.ingest.erasure import count_erasures, tombstones
from tuner.programs.records import Edit, editing
from tuner.programs.state import Program
from tuner.schemas.data import Upload
from tuner.store.files import make_durable
from tuner.store.home import Home
from tuner.store.tables import PartRow
from tuner.tabular import Format, Limits

Mode = Literal["new", "replace", "append"]
Sent = dict[tuple[date, str], PartRow]
"""By date and stream. A part has no rows if all of them are of erased units."""
SOURCE = shared.ROWS
MOST_TRIES = 5


def upload(home: Home, program: Program, path: Path, format: Format, mode: Mode, actor: str) -> Upload:
    """An erasure that overtakes the upload may name some of its units, and deletes its files, so it starts again."""
    for _ in range(MOST_TRIES):
        with home.database.read() as session:
            erasures = count_erasures(session, program)
            erased = Erased(tombstones(session, program), program.salt)
        with shared.staging() as written:
            sent, counts, left_out = _stage(home, program, path, format, erased, written)
            with suppress(FileNotFoundError):
                make_durable(written)
            with editing(home, program.name, actor) as edit:
                sound = count_erasures(edit.session, program) == erasures and all(map(Path.exists, written))
                answer, unneeded = _commit(home, edit, sent, counts, mode) if sound else (None, written)
        shared.discard(unneeded)
        if answer:
            notes = [f"{left_out:,} rows of erased units were left out."] if left_out else []
            return answer.model_copy(update={"notes": answer.notes + notes})
    raise Unavailable("Erasures kept overtaking this upload, and nothing was stored. Send it again once they are over.")


def rules_of(program: Program) -> Rules:
    settings = program.settings
    spans = (
        (post.parameter, period.starts_on, min(post.until or date.max, program.ends_on(period) or date.max))
        for period in program.periods
        for post in period.running
    )
    return Rules(
        timezone=settings.timezone,
        today=program.today,
        columns=settings.columns,
        segments=settings.segments,
        parameters=tuple(parameter.name for parameter in program.parameters),
        ripe_through={name: lagging.last_ripe_day(program, lag) for name, lag in settings.lags.items()},
        logged=tuple(spans) if settings.assignment == "logged" else (),
        with_holdback=tuple(period.starts_on for period in program.periods if period.holdback.share),
    )


def _stage(
    home: Home, program: Program, path: Path, format: Format, erased: Erased, written: list[Path]
) -> tuple[Sent, Counter[date], int]:
    """Also counts the file's rows by date, and those of erased units."""
    counts: Counter[date] = Counter()
    left_out: Counter[str] = Counter()
    piles: dict[tuple[date, str], tuple[Pile, list[str]]] = defaultdict(lambda: (Pile(), []))
    for day, stream, rows in read_streams(rules_of(program), path, format, counts, Limits(), {}):
        kept, (pile, files) = erased.removed_from(rows), piles[day, stream]
        left_out[stream] += len(rows) - len(kept)
        if len(kept):
            written.append(shared.new_rows_file(home, program))
            write_rows(kept, written[-1])
            pile.add(Pile.of(kept, program.settings.segments))
            files.append(written[-1].name)
    sent = {
        (day, stream): PartRow(
            program_id=program.id, date=day, source=SOURCE, stream=stream, files=files, **asdict(pile)
        )
        for (day, stream), (pile, files) in piles.items()
    }
    return sent, counts, max(left_out.values(), default=0)


def _commit(home: Home, edit: Edit, sent: Sent, counts: Counter[date], mode: Mode) -> tuple[Upload, list[Path]]:
    shared.require_one_source(edit, SOURCE, counts)
    held: dict[tuple[date, str], list[PartRow]] = {}
    for day, parts in shared.held_parts(edit.session, edit.program, min(counts), max(counts)).items():
        for part in parts:
            if (day, part.stream) in sent:
                held.setdefault((day, part.stream), []).append(part)
    repeated = {key for key, parts in held.items() if _already_held(sent[key], parts, mode)}
    differing = sorted(held.keys() - repeated)
    new = [part for key, part in sent.items() if key not in repeated and part.rows]
    shared.require_unsealed(edit, [*(part.date for part in new), *dict(differing)], as_history=True)
    if differing and mode == "new":
        day, stream = key = differing[0]
        raise Conflict(
            f"{day} already has {sum(part.rows for part in held[key]):,} rows{stream and f' of {stream}'}, and the "
            f"{sent[key].rows:,} sent differ (as on {len(dict(differing))} dates in all). "
            "Use mode=replace to restate them, or mode=append to add to them."
        )
    old = [part for key in differing for part in held[key]] if mode == "replace" else []
    shared.swap_parts(home, edit, old, new)
    shared.restated(edit, [day for day, _ in differing])

    counted = min((stream for _, stream in sent), default=MAIN)  # a row counts once, whatever it is held in
    before, added, removed = (
        sum(part.rows for part in parts if part.stream == counted) for parts in (chain(*held.values()), new, old)
    )
    after = before + added - removed
    answer = shared.receipt(edit, SOURCE, list(counts), counts.total(), before, after, bool(new or old))
    notes = lagging.unripe_notes(edit.program, edit.program.settings.lags, max(counts))
    unneeded = home.files.paths(name for key in repeated for name in sent[key].files)
    return answer.model_copy(update={"notes": notes}), unneeded


def _already_held(sent: PartRow, held: list[PartRow], mode: Mode) -> bool:
    """All of a date's rows again, or, unless replacing, one of its uploads again, as a retry would send."""
    fingerprints = [part.fingerprint for part in held]
    retried = not sent.rows or sent.fingerprint in fingerprints
    return sent.fingerprint == sum_of(fingerprints) or (mode != "replace" and retried)
