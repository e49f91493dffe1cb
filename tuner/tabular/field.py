"""One column of one block as the file has it, and the messages that point into it."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from tuner.errors import InvalidInput, TooLarge, TunerError
from tuner.tabular.dates import distinct_moments
from tuner.tabular.files import Cells
from tuner.tabular.spec import Column, Format, Kind, Limits, quote

FLOAT_ID = "is an id turned into a float, so it no longer hashes as served. Export ids as text or integers."
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"]


class Field:
    def __init__(self, column: Column, cells: Cells, format: Format, limits: Limits) -> None:
        self.column, self.cells, self.format = column, cells, format
        self.values = values = cells.columns[column.name]
        if isinstance(values.type, pa.UuidType):
            values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
        coded = pa.types.is_dictionary(values.type)
        distinct = values.dictionary if coded else values
        if not pa.types.is_primitive(distinct.type) and not pa.types.is_decimal(distinct.type):
            try:
                distinct = distinct.cast(pa.string())
            except pa.ArrowException:
                raise InvalidInput(f"Column {column.name} is not UTF-8 text. Export it as text.") from None
            long = pc.greater(pc.binary_length(distinct), limits.field)
            problem = f"is over {limits.field:,} bytes long. Shorten it."
            self.refuse(long.take(values.indices) if coded else long, problem, TooLarge)
        self.values = distinct.take(values.indices) if coded else distinct

    def text(self) -> pa.Array:
        if not pa.types.is_floating(self.values.type):
            return self.values.cast(pa.string())
        texts = self.values.cast(pa.string())
        # Arrow prints 7.0 as 7, where CSV and JSON writers keep the point.
        return texts if self.column.kind is Kind.NUMBER else pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")

    @cached_property
    def moments(self) -> pa.DictionaryArray:
        return distinct_moments(self.values if pa.types.is_timestamp(self.values.type) else self.text())

    def refuse_unread(self, read: pa.Array, problem: str) -> None:
        """Refuse the cells that gave no value, other than those that say they have none."""
        missing = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(self.text().fill_null(""))), pa.array(_MISSING))
        self.refuse(pc.and_not(read.is_null(), missing), problem)

    def refuse(self, faulty: pa.Array, problem: str, error: type[TunerError] = InvalidInput) -> None:
        if not (count := faulty.true_count):
            return
        at = pc.index(faulty, True).as_py()
        value = self.values.take([at])
        value = (value.dictionary_decode() if pa.types.is_dictionary(value.type) else value).cast(pa.string())
        place = self.format.place(int(self.cells.rows[at])).capitalize()
        more = f" The same goes for at least {count - 1:,} more." if count > 1 else ""
        raise error(f"{place}, column {self.column.name}: {quote(value[0].as_py() or '')} {problem}{more}")
