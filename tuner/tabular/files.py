"""Bytes from disk: gzip, blocks of UTF-8 lines, and Parquet.

Every format's reader yields `Cells`: the wanted columns as the file has them, and the place of each row.
"""

import codecs
import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tuner.errors import InvalidInput, TooLarge
from tuner.tabular.spec import Column, Limits, match_names, quote, require

BLOCK = 2 << 20  # bytes of text parsed at a time
BATCH_BYTES = 64 << 20
GZIP = b"\x1f\x8b"


class Cells(NamedTuple):
    columns: dict[str, pa.Array]
    rows: NDArray[np.int64]
    point_is_decimal: bool = True  # false for the separators of locales that write 1.234 for 1234


def _unpacked(path: Path, limits: Limits) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        limits.check_size(path.stat().st_size)
        size = 0
        try:
            while block := stream.read(BLOCK):
                size += len(block)
                limits.check_size(size)
                if size > max(16 << 20, limits.expansion * file.tell()):
                    raise TooLarge(f"The file unpacks to over {limits.expansion} times its size. Send it without gzip.")
                yield block
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InvalidInput("The gzip file is cut short or damaged. Compress it again.") from None


def text_blocks(path: Path, limits: Limits) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first line. Line ends become \\n."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    line, rest = 1, ""
    for block in chain(_unpacked(path, limits), [b""]):
        if line == 1 and block.startswith((b"PAR1\x15", b"PK\x03\x04")):
            raise InvalidInput(
                "The file is Parquet, a workbook or a zip archive, but its name or Content-Type says text. "
                "Label Parquet as Parquet, and save anything else as CSV."
            )
        try:
            text = rest + decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            text = rest + error.object[: error.start].decode() + "\0"
        if (at := text.find("\0")) >= 0:
            line += text.count("\n", 0, at)
            raise InvalidInput(f"Line {line} is not UTF-8 text. Save the file as UTF-8 (in Excel, CSV UTF-8).")
        start = 0
        while len(text) - start > limits.line:
            if (end := text.rfind("\n", start, start + limits.line + 1)) < 0:
                line += text.count("\n", 0, start)
                raise TooLarge(f"Line {line} has over {limits.line:,} characters. Write one row a line.")
            start = end + 1
        end = text.rfind("\n") + 1 if block else len(text)
        text, rest = text[:end], text[end:]
        if text:
            yield line, text
            line += text.count("\n")


def parquet_cells(path: Path, columns: Sequence[Column], limits: Limits) -> Iterator[Cells]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if file.read(2) == GZIP:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(_unpacked(path, limits))
        try:
            yield from _parquet_cells(file, columns, limits)
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise InvalidInput(
                "The file is not Parquet, or is cut short or damaged. "
                "Check its name or Content-Type, or export it again."
            ) from None


def _parquet_cells(file: IO[bytes], columns: Sequence[Column], limits: Limits) -> Iterator[Cells]:
    footer = pq.ParquetFile(file)
    metadata, schema = footer.metadata, footer.schema_arrow
    limits.check_columns(metadata.num_columns)
    names = match_names(schema.names, columns, "The file's columns")
    require(schema.names, names, columns)
    for name in names.values():
        if pa.types.is_nested(schema.field(name).type):
            raise InvalidInput(f"Column {quote(name)} holds lists or records. Give each row a single value.")
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    limits.check_size(max(sum(g.total_byte_size for g in groups), 8 * len(names) * metadata.num_rows))

    wanted = [i for i in range(metadata.num_columns) if metadata.schema.column(i).path in names.values()]
    step = max(1, min(1 << 17, BATCH_BYTES // _row_bytes(file, metadata, wanted, limits)))
    reader, row = pq.ParquetFile(file, metadata=metadata, buffer_size=1 << 16, pre_buffer=False), 1
    for batch in reader.iter_batches(step, columns=list(names.values()), use_threads=False):
        batch.validate(full=True)
        yield Cells({ours: batch[theirs] for ours, theirs in names.items()}, np.arange(row, row + len(batch)))
        row += len(batch)


def _row_bytes(file: IO[bytes], metadata: pq.FileMetaData, wanted: list[int], limits: Limits) -> int:
    """What a row may unpack to. One long text in a column's dictionary can stand for a million rows."""
    sizes = dict.fromkeys(wanted, 8)
    for group, index in product(range(metadata.num_row_groups), wanted):
        chunk = metadata.row_group(group).column(index)
        if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
            sizes[index] = metadata.schema.column(index).length
        if chunk.physical_type != "BYTE_ARRAY" or not chunk.num_values:
            continue
        name = metadata.schema.column(index).path
        longest = chunk.total_uncompressed_size // chunk.num_values
        if longest > limits.line:
            raise TooLarge(f"Column {quote(name)} has values of over {limits.field:,} bytes. Shorten them.")
        if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
            longest = max(longest, 16 * limits.field)  # these repeat text too, with no dictionary to measure
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            probe = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=[name], buffer_size=1 << 16, pre_buffer=False
            )
            first = next(probe.iter_batches(1, [group], [name], use_threads=False))[name]
            if pa.types.is_dictionary(first.type):
                longest = max(longest, pc.max(pc.binary_length(first.dictionary)).as_py() or 0)
        sizes[index] = max(sizes[index], longest)
    return sum(sizes.values())
