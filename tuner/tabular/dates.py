"""The spellings of a date, with or without a time."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TIME = re.compile(
    r"(?P<date>.+?)(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)
_UNAMBIGUOUS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y")


@lru_cache(maxsize=1 << 14)
def parse_moment(text: str, day_first: bool) -> datetime | None:
    """The date and time that a text spells, if any. `day_first` matters only to the likes of 03/04/2026.

    >>> str(parse_moment("3/4/2026 1:30 PM UTC", day_first=False))
    '2026-03-04 13:30:00+00:00'
    """
    text, clock = text.strip().upper(), "00:00"
    if time := _TIME.fullmatch(text):
        hour = int(time["hour"])
        if time["half"]:
            hour = hour % 12 + 12 * (time["half"] == "PM")
        text, clock = time["date"], f"{hour:02}{time['rest']}{time['offset'] or ('Z' if time['utc'] else '')}"
    try:
        return datetime.fromisoformat(f"{_iso_date(text, day_first)}T{clock}")
    except ValueError:
        return None


@lru_cache(maxsize=1 << 12)
def _iso_date(text: str, day_first: bool) -> str:
    words = re.sub(r"[-/.,\s]+", " ", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text))
    for pattern in (*_UNAMBIGUOUS, "%d %m %Y" if day_first else "%m %d %Y"):
        try:
            return datetime.strptime(words, pattern).date().isoformat()  # noqa: DTZ007 (only a date)
        except ValueError:
            continue
    return ""


def distinct_moments(values: pa.Array) -> pa.DictionaryArray:
    """Texts or timestamps, coded so that few are left to parse one by one.

    Times are blurred, but never across the start of a day in any zone, and never onto a midnight.
    """
    if pa.types.is_timestamp(values.type):
        quarter = 900 * {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[values.type.unit]
        quarters, rest = np.divmod(values.cast(pa.int64()).fill_null(0).to_numpy(), quarter)
        missing = values.is_null().to_numpy(zero_copy_only=False)
        coded = pa.array(quarters * 900 + (rest > 0), mask=missing).dictionary_encode()
        texts = coded.dictionary.cast(pa.timestamp("s", values.type.tz)).cast(pa.string())
        return pa.DictionaryArray.from_arrays(coded.indices, texts)
    coded = values.dictionary_encode()
    if len(coded.dictionary) < 1000:
        return coded
    blurred = pc.replace_substring_regex(values, r"(:\d\d):[0-5]\d(?:\.\d+)?", r"\1:01", max_replacements=1)
    return pc.if_else(pc.match_substring(values, ":00:00"), values, blurred).dictionary_encode()
