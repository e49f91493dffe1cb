"""CSV and its relatives. Arrow parses each block that has one full row a line, and `csv` the others."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tuner.errors import InvalidInput
from tuner.tabular.files import Cells, text_blocks
from tuner.tabular.spec import Column, Limits, fold, match_names, quote, require

SEPARATORS = ",;\t|"
TITLE_LINES = 50


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    padded: bool  # a space follows every separator
    names: list[str]
    positions: dict[str, int]
    most_cells: int  # more than the names only if rows end in a separator, as the first one shows


def csv_cells(path: Path, columns: Sequence[Column], limits: Limits) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.line))
    blocks = text_blocks(path, limits)
    _, text = next(blocks, (1, ""))
    if not text.strip():
        return
    header = _find_header(text, columns, limits)
    body = "".join(text.split("\n", header.line)[header.line :])
    unfinished = ""  # a row whose quoted value runs on into the next block
    for line, text in chain([(header.line + 1, body)], blocks):
        line, text = line - unfinished.count("\n"), unfinished + text
        if not text.strip(header.separator + " \n"):
            continue
        cells, unfinished = _parse_regular(text, line, header), ""
        if cells is None:
            cells, unfinished = _parse_any(text, line, header)
        yield cells
        if len(unfinished) > limits.line:
            break
    if unfinished:
        line += text.count("\n") - unfinished.count("\n")
        raise InvalidInput(f'Line {line} opens a quote that is never closed. Close it, or write it as "".')


def _find_header(text: str, columns: Sequence[Column], limits: Limits) -> Header:
    """The line and separator that show the most wanted names; the first line that has them all."""
    wanted = {fold(column.name) for column in columns}
    required = {fold(column.name) for column in columns if column.required} or wanted
    lines = text.split("\n", TITLE_LINES)[:TITLE_LINES]
    best, at, separator, names = (-1, -1), 0, ",", [""]
    for index, line in enumerate(lines):
        for candidate in SEPARATORS:
            cells = _split(line, candidate)[: limits.columns + 1]
            score = (len(wanted.intersection(map(fold, cells))), _filled(cells))
            if score > best:
                best, at, separator, names = score, index, candidate, cells
        if required <= set(map(fold, names)):
            break
    limits.check_columns(len(names))
    found = match_names(names, columns, f"Line {at + 1}")
    require([name for name in names if name], found, columns)
    for index, line in enumerate(lines[:at]):
        cells = _split(line, separator)
        if _filled(cells) >= max(3, _filled(names)) and any(cell[:1].isdigit() for cell in cells):
            raise InvalidInput(f"Line {index + 1} looks like data above the header. Move line {at + 1} up.")
    padded = lines[at].count(separator + " ") >= max(1, len(names) - 1)
    positions = {ours: names.index(name) for ours, name in found.items()}
    first_row = next(filter(_filled, (_split(line, separator) for line in lines[at + 1 :])), [])
    return Header(at + 1, separator, padded, names, positions, max(len(names), len(first_row)))


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _parse_regular(text: str, line: int, header: Header) -> Cells | None:
    """None if the block has empty, uneven or multi-line rows, whose lines Arrow cannot number."""
    data = text.encode()
    end = len(data.rstrip(b"\n"))
    if header.padded or not end:
        return None
    keys = [str(position) for position in header.positions.values()]
    try:
        # Arrow would close a quote that is still open where the block ends.
        next(csv.reader([data[data.rfind(b"\n", 0, end) + 1 : end].decode()], delimiter=header.separator, strict=True))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(header.names)))),
                use_threads=False,
                block_size=len(data) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=keys, column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    if len(table) != np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord("\n")) + 1:
        return None
    blanks = (pc.equal(pc.ascii_trim_whitespace(table[key].combine_chunks()), "") for key in keys)
    if all(empty.true_count for empty in accumulate(blanks, pc.and_)):
        return None
    columns = {name: table[key].combine_chunks() for name, key in zip(header.positions, keys, strict=True)}
    return Cells(columns, np.arange(line, line + len(table)), header.separator == ",")


def _parse_any(text: str, first: int, header: Header) -> tuple[Cells, str]:
    """The block's whole rows, and the text of a last one that is not finished."""
    reader = csv.reader(io.StringIO(text), delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    width = len(header.names)
    named = max(position for position, name in enumerate(header.names) if name.strip()) + 1
    records, rows, line, unfinished = [], [], first, ""
    try:
        for record in reader:
            if "".join(record).strip():
                if not named <= len(record) <= header.most_cells or "".join(record[width:]).strip():
                    raise InvalidInput(
                        f"Line {line} does not have the header's {named} columns but {len(record)}: "
                        f"{quote(header.separator.join(record))}. Give every row one value a column, "
                        f"with quotes around any that holds {header.separator!r}."
                    )
                records.append(record)
                rows.append(line)
            line = first + reader.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            raise InvalidInput(
                f'Line {line} has a quote that does not end its value. Close it, or write it as "".'
            ) from None
        unfinished = "".join(islice(io.StringIO(text), line - first, None))
    columns = {name: pa.array([r[at] for r in records], pa.string()) for name, at in header.positions.items()}
    return Cells(columns, np.array(rows, np.int64), header.separator == ","), unfinished
