"""JSON Lines. Arrow parses each block of flat lines shaped like its first, and `json` the others."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.json

from tuner.errors import InvalidInput, TooLarge
from tuner.tabular.field import FLOAT_ID
from tuner.tabular.files import Cells, text_blocks
from tuner.tabular.spec import Column, Kind, Limits, match_names, quote, require


class _Float(str):
    """A JSON number with a point or an exponent, as written."""


class _Integer(str):
    """A JSON whole number, as written."""


_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=_Float, parse_int=_Integer, parse_constant=_Float)


def jsonl_cells(path: Path, columns: Sequence[Column], limits: Limits) -> Iterator[Cells]:
    keys: dict[str, None] = {}

    def parse() -> Iterator[Cells]:
        for line, text in text_blocks(path, limits):
            if text.strip():
                yield _parse_regular(text, line, columns, limits, keys) or _parse_any(text, line, columns, limits, keys)

    blocks = parse()
    if (first := next(blocks, None)) is None:
        return
    # There is no header, and any line may bring a new key. Every batch must have the same columns.
    present, blocks_read = set(first.columns), 0
    while len(present) < len(columns) and (cells := next(blocks, None)):
        present.update(cells.columns)
        blocks_read += 1
    require(list(keys), present, columns)
    for cells in parse() if blocks_read else chain([first], blocks):
        absent = dict.fromkeys(present, pa.nulls(len(cells.rows), pa.string()))
        yield Cells(absent | cells.columns, cells.rows)


def _pairs(text: str, line: int, limits: Limits) -> tuple[tuple[str, object], ...]:
    if text.count("[") + text.count("{") > limits.nesting:
        brackets = re.findall(r"[][{}]", re.sub(r'"(?:[^"\\]|\\.)*+"?', "", text))
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > limits.nesting:
            raise TooLarge(f"Line {line} nests over {limits.nesting} levels deep. Write flat objects.")
    try:
        pairs = _DECODER.decode(text)
    except ValueError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise InvalidInput(
            f"Line {line} is not one JSON object: {quote(text)}. Write a whole object on each line, "
            "with no array around them and no commas between."
        )
    return pairs


def _parse_regular(
    text: str, line: int, columns: Sequence[Column], limits: Limits, keys: dict[str, None]
) -> Cells | None:
    head = text.partition("\n")[0]
    pairs = _pairs(head, line, limits) if head.strip() else ()
    if len(pairs) > limits.columns:
        return None
    names = match_names([key for key, _ in pairs], columns, f"Line {line}")
    kinds = {names[column.name]: column.kind for column in columns if column.name in names}
    types = {}
    for key, value in pairs:
        if isinstance(value, _Float | _Integer) or (value is None and kinds.get(key) is Kind.NUMBER):
            types[key] = pa.float64() if kinds.get(key, Kind.NUMBER) is Kind.NUMBER else pa.int64()
        else:
            types[key] = pa.bool_() if isinstance(value, bool) else pa.string()
    data = text.rstrip().encode()
    if data.count(b"\n{") != (breaks := data.count(b"\n")):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeEncodeError):
        return None
    if len(table) != breaks + 1:
        return None
    keys.update(dict.fromkeys(types))
    limits.check_columns(len(keys))
    found = {ours: table[theirs].combine_chunks() for ours, theirs in names.items()}
    return Cells(found, np.arange(line, line + len(table)))


def _parse_any(text: str, first: int, columns: Sequence[Column], limits: Limits, keys: dict[str, None]) -> Cells:
    kinds = {column.name: column.kind for column in columns}
    lines = [(line, record) for line, record in enumerate(text.split("\n"), first) if record.strip()]
    found: dict[str, list[str | None]] = {}
    shapes: dict[tuple[str, ...], dict[str, str]] = {}
    for index, (line, record) in enumerate(lines):
        pairs = _pairs(record, line, limits)
        shape, values = tuple(key for key, _ in pairs), dict(pairs)
        if shape not in shapes:
            keys.update(dict.fromkeys(shape))
            limits.check_columns(len(keys))
            shapes[shape] = match_names(shape, columns, f"Line {line}")
            found |= {name: [None] * len(lines) for name in shapes[shape] if name not in found}
        for name, key in shapes[shape].items():
            value = values[key]
            if isinstance(value, _Float) and kinds[name] is Kind.ID:
                raise InvalidInput(f"Line {line}, column {name}: {quote(value)} {FLOAT_ID}")
            if isinstance(value, tuple | list):
                raise InvalidInput(f"Line {line}, column {name} holds a list or an object. Give it one value.")
            if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
                raise InvalidInput(f"Line {line}, column {name}: {quote(value)} has half a character. Fix it.")
            found[name][index] = value if value is None or isinstance(value, str) else json.dumps(value)
    arrays = {name: pa.array(cells, pa.string()) for name, cells in found.items()}
    return Cells(arrays, np.array([line for line, _ in lines], np.int64))
