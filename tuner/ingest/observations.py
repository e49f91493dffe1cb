"""Uploads of unit rows. They are keyed by date, and streamed, so a file of any size takes bounded memory."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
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
SOURCE = "observations"
MOST_DAYS = 4000
LEVELS_COUNTED = 60


def upload(home: Home, program: Program, path: Path, format: Format, mode: Mode, actor: str) -> Upload:
    with shared.staging() as written:
        sent = _stage(home, program, path, format, written)
        make_durable(written)
        with editing(home, program.name, actor) as edit:
            answer, unneeded = _commit(home, edit, sent, mode)
    shared.discard(home.files.paths(unneeded))
    return answer


def _stage(home: Home, program: Program, path: Path, format: Format, written: list[Path]) -> dict[date, PartRow]:
    settings = program.settings
    columns = row_columns(settings.columns, settings.segments, [one.name for one in program.parameters])
    sent: dict[date, PartRow] = {}
    for batch in read_batches(path, format, columns, timezone=settings.timezone):
        check_rows(batch, program, format)
        for day, rows in split_days(batch.drop_columns("row")):
            if day not in sent and len(sent) == MOST_DAYS:
                raise InvalidInput(f"The file has more than {MOST_DAYS:,} dates. Check its date column, or split it.")
            written.append(home.files.new_data_file())
            write_rows(rows, written[-1])
            blank = PartRow(program_id=program.id, date=day, source=SOURCE, rows=0, fingerprint="0", files=[])
            add_rows(sent.setdefault(day, blank), rows, written[-1], settings.segments)
    return sent


def check_rows(batch: pa.Table, program: Program, format: Format) -> None:
    shared.check_dates(batch, program, format)
    for name in program.settings.columns:
        huge = pc.greater(pc.abs(batch[name]), LARGEST_VALUE)
        shared.refuse_rows(batch, huge, format, f"{name} is above {LARGEST_VALUE:g} in size. Rescale the column.")
    if program.settings.assignment == "logged":
        _check_logged(batch, program, format)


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


def _commit(home: Home, edit: Edit, sent: dict[date, PartRow], mode: Mode) -> tuple[Upload, list[str]]:
    shared.require_one_source(edit, SOURCE, sent)
    held = shared.held_parts(edit.session, edit.program, min(sent), max(sent))
    held = {day: parts for day, parts in held.items() if day in sent}
    repeated = {day for day, parts in held.items() if _already_held(sent[day], parts, mode)}
    differing = sorted(held.keys() - repeated)
    if differing and mode == "new":
        day = differing[0]
        raise Conflict(
            f"{day} already has {sum(part.rows for part in held[day]):,} rows, and the {sent[day].rows:,} sent differ "
            f"(as on {len(differing)} dates in all). Use mode=replace to restate them, or mode=append to add to them."
        )
    old = [part for day in differing for part in held[day]] if mode == "replace" else []
    new = [part for day, part in sent.items() if day not in repeated]
    shared.swap_parts(home, edit, old, new)
    shared.restated(edit, differing)
    before = sum(part.rows for parts in held.values() for part in parts)
    after = before + sum(part.rows for part in new) - sum(part.rows for part in old)
    answer = shared.receipt(edit, SOURCE, list(sent), sum(p.rows for p in sent.values()), before, after, bool(new))
    return answer, [name for day in repeated for name in sent[day].files]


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
