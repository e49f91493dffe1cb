"""Telling one name typed two ways from two names."""

import re
import unicodedata

from tuner.tabular.spec import fold


def plain_name(text: str) -> str:
    """Equal for two spellings of one name."""
    return fold("".join(sign for sign in text if unicodedata.category(sign) != "Cf")).rstrip(".")


def distinct_ids(first: str, second: str) -> bool:
    """Whether two spellings of one plain name may be generated ids, in which case matters.

    >>> distinct_ids("x7Qa", "X7qA"), distinct_ids("Search", "search"), distinct_ids("newCart", "NewCart")
    (True, False, False)
    """
    mixed_case = all(re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[a-zA-Z0-9]+", name) for name in (first, second))
    return mixed_case and first[1:] != second[1:]
