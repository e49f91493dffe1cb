"""Uploads of unit rows. They are keyed by date, and streamed, so a file of any size takes bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from allocation import bulk
from allocation.lineup import HOLDBACK
from tuner.compute.rows import KEY, LARGEST_VALUE, UNKNOWN, row_columns, split_days, text_keys, write_rows
from tuner.compute.sketch import merge_sketches, sketch_of
from tuner.errors import Conflict, InvalidInput
from tuner.ingest import lagging
from tuner.ingest import parts as shared
from tuner.programs.records import Edit, editing
from tuner.programs.state import Program
from tuner.schemas.data import Upload
from tuner.schemas.programs import BUCKET_PREFIX
from tuner.store.files import make_durable
from tuner.store.home import Home
from tuner.store.tables import PartRow
from tuner.tabular import Format, read_batches

Mode = Literal["new", "replace", "append"]
Sent = dict[tuple[date, str], PartRow]
"""By date and stream."""
SOURCE = "observations"
MOST_DAYS = 4000
LEVELS_COUNTED = 60


def upload(home: Home, program: Program, path: Path, format: Format, mode: Mode, actor: str) -> Upload:
    with shared.staging() as written:
        sent, counts = _stage(home, program, path, format, written)
        make_durable(written)
        with editing(home, program.name, actor) as edit:
            answer, unneeded = _commit(home, edit, sent, counts, mode)
    shared.discard(home.files.paths(unneeded))
    return answer


def _stage(home: Home, program: Program, path: Path, format: Format, written: list[Path]) -> tuple[Sent, Counter[date]]:
    """Also counts the file's rows by date."""
    sent: Sent = {}
    counts: Counter[date] = Counter()
    for day, rows, with_main in read_days(program, path, format):
        counts[day] += rows.num_rows
        if len(counts) > MOST_DAYS:
            raise InvalidInput(f"The file has more than {MOST_DAYS:,} dates. Check its date column, or split it.")
        for stream, some in lagging.streams(program, day, rows, with_main):
            written.append(home.files.new_data_file())
            write_rows(some, written[-1])
            blank = PartRow(
                program_id=program.id, date=day, source=SOURCE, stream=stream, rows=0, fingerprint="0", files=[]
            )
            add_rows(sent.setdefault((day, stream), blank), some, written[-1], program.settings.segments)
    for (day, stream), part in sent.items():
        if part.rows < counts[day]:
            raise InvalidInput(
                f"{stream} is blank in {counts[day] - part.rows:,} of the {counts[day]:,} rows for {day}. "
                "Fill in the whole day, with zeros where nothing happened, or leave all of it blank for now."
            )
    return sent, counts


def read_days(program: Program, path: Path, format: Format) -> Iterator[tuple[date, pa.Table, bool]]:
    """Checked rows, a day at a time within each batch, and whether the file has more than lagging columns."""
    settings = program.settings
    columns = row_columns(settings.columns, settings.segments, [one.name for one in program.parameters], settings.lags)
    prompt = [name for name in settings.columns if name not in settings.lags]
    for batch in read_batches(path, format, columns, timezone=settings.timezone):
        found = set(batch.column_names)
        with_main = not prompt or not found.isdisjoint(prompt) or found.isdisjoint(settings.lags)
        if with_main and (missing := [name for name in (*prompt, *settings.segments) if name not in found]):
            raise InvalidInput(f"The file has no column {missing[0]}. Only a column with lag_days can come alone.")
        shared.check_dates(batch, program, format)
        for name in found.intersection(settings.columns):
            huge = pc.greater(pc.abs(batch[name]), LARGEST_VALUE)
            shared.refuse_rows(batch, huge, format, f"{name} is above {LARGEST_VALUE:g} in size. Rescale the column.")
        if with_main and settings.assignment == "logged":
            _check_logged(batch, program, format)
        for day, rows in split_days(batch.drop_columns("row")):
            yield day, rows, with_main


def _check_logged(batch: pa.Table, program: Program, format: Format) -> None:
    first, last = pc.min_max(batch["date"]).as_py().values()
    for period in program.periods:
        for post in period.running:
            until = min(post.until or last, program.ends_on(period) or last)
            if until < first or last < period.starts_on:
                continue
            name = BUCKET_PREFIX + post.parameter
            during = pc.and_(pc.greater_equal(batch["date"], period.starts_on), pc.less_equal(batch["date"], until))
            labels = batch[name] if name in batch.column_names else pa.nulls(len(batch), pa.string())
            missing = f"{name} is missing, and assignment is logged. Give low, current or high."
            shared.refuse_rows(batch, pc.and_(during, pc.is_null(labels)), format, missing)
            if not program.settings.holdback:
                stray = f"{name} is {HOLDBACK}, but {program.name} has none. Leave such units out."
                shared.refuse_rows(batch, pc.and_(during, pc.equal(labels, HOLDBACK)), format, stray)


def add_rows(part: PartRow, rows: pa.Table, path: Path, segments: Sequence[str]) -> None:
    """Describe one more of a part's files."""
    part.rows += rows.num_rows
    part.files = [*part.files, path.name]
    part.fingerprint = _sum([part.fingerprint, _fingerprint(rows)])
    part.columns = [name for name in rows.column_names if name not in (KEY, "unit_id")]
    part.sketch = merge_sketches([part.sketch, sketch_of(rows[KEY].to_numpy())])
    for segment in set(segments) & set(rows.column_names):
        found = pc.value_counts(rows[segment].drop_null())
        found = found.take(pc.array_sort_indices(found.field("counts"), order="descending")[:LEVELS_COUNTED])
        counts = Counter(part.levels.get(segment, {})) + Counter({f["values"]: f["counts"] for f in found.to_pylist()})
        part.levels = part.levels | {segment: dict(counts.most_common(LEVELS_COUNTED))}


def _commit(home: Home, edit: Edit, sent: Sent, counts: Counter[date], mode: Mode) -> tuple[Upload, list[str]]:
    shared.require_one_source(edit, SOURCE, counts)
    held: dict[tuple[date, str], list[PartRow]] = {}
    for day, parts in shared.held_parts(edit.session, edit.program, min(counts), max(counts)).items():
        for part in parts:
            if (day, part.stream) in sent:
                held.setdefault((day, part.stream), []).append(part)
    repeated = {key for key, parts in held.items() if _already_held(sent[key], parts, mode)}
    differing = sorted(held.keys() - repeated)
    if differing and mode == "new":
        day, stream = key = differing[0]
        raise Conflict(
            f"{day} already has {sum(part.rows for part in held[key]):,} rows{stream and f' of {stream}'}, and the "
            f"{sent[key].rows:,} sent differ (as on {len(dict(differing))} dates in all). "
            "Use mode=replace to restate them, or mode=append to add to them."
        )
    old = [part for key in differing for part in held[key]] if mode == "replace" else []
    new = [part for key, part in sent.items() if key not in repeated]
    shared.swap_parts(home, edit, old, new)
    shared.restated(edit, [day for day, _ in differing])

    counted = min((stream for _, stream in sent), default=lagging.MAIN)  # a row counts once, whatever it is held in
    before, added, removed = (
        sum(part.rows for part in parts if part.stream == counted) for parts in (chain(*held.values()), new, old)
    )
    answer = shared.receipt(edit, SOURCE, list(counts), counts.total(), before, before + added - removed, bool(new))
    notes = lagging.unripe_notes(edit.program, edit.program.settings.lags, max(counts))
    return answer.model_copy(update={"notes": notes}), [name for key in repeated for name in sent[key].files]


def _already_held(sent: PartRow, held: list[PartRow], mode: Mode) -> bool:
    """All of a date's rows again, or, unless replacing, one of its uploads again, as a retry would send."""
    fingerprints = [part.fingerprint for part in held]
    return sent.fingerprint == _sum(fingerprints) or (mode != "replace" and sent.fingerprint in fingerprints)


def _fingerprint(rows: pa.Table) -> str:
    """A sum of row hashes, so order does not matter. A blank is the same as an absent column."""
    names = [name for name in rows.column_names if name not in (KEY, "unit_id")]
    state = rows[KEY].to_numpy().copy()
    for name, salt in zip(names, bulk.keys(bulk.Ids.of(names)), strict=True):
        if rows[name].type == pa.string():
            bits = text_keys(rows[name])
            told = bits != 0
        elif rows[name].type == pa.uint8():
            bits = rows[name].to_numpy().astype(np.uint64)
            told = bits != UNKNOWN
        else:
            bits, told = rows[name].to_numpy().view(np.uint64), np.True_
        state += bulk.scramble(bits ^ salt) * told
    return f"{bulk.scramble(state).sum():x}"


def _sum(fingerprints: Sequence[str]) -> str:
    return f"{sum(int(one, 16) for one in fingerprints) % 2**64:x}"
