"""Compares the value that a rule asks for with a stored one, as the column's type says."""

import math
import re
import struct
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from thinkingbox_data.grading.column_types import UNKNOWN, ColumnType, column_type
from thinkingbox_data.grading.documents import parsed, unpacked

# No leading zeros and no bare exponent: "007" and "12e3" are ids.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+][0-9]{1,3})?")
_DIGITS = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_INSTANT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9].*)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"[0-3]?[0-9]", r"(19|20)[0-9]{2}"
_LOCAL_DATE = re.compile(
    rf"({_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_YEAR}[/.]{_DAY}[/.]{_DAY}|({_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ]{_YEAR})"
    r"(,? [0-9]{1,2}:[0-9:]+( ?[ap]m)?)?",
    re.IGNORECASE,
)
_NANOSECONDS = re.compile(r"\.[0-9]{6}([0-9]*[1-9])")
_TRUTHS = {"true": 1, "false": 0}
_LOOSE_TRUTHS = {"yes": 1, "no": 0, "on": 1, "off": 0}
_SHORT = 200
_CLEAN_DIGITS = 15  # a float keeps any number that is typed with this many
_TINY = 1e-37  # below it, a 32-bit float loses digits, and then becomes zero
_LARGE = 1e8  # from here on, twelve digits would not reach the cents


def same(wanted: Any, stored: Any, column: ColumnType = UNKNOWN) -> bool:
    """Whether a stored value equals the wanted one.

    `'1.10'` equals 1.1 in a number column, but not in a text column.
    """
    if wanted is None or stored is None:
        return wanted is stored or (column.holds == "document" and stored == "null")
    if wanted == stored:
        return True
    if isinstance(stored, str) and column.holds == "document":
        stored = parsed(stored)
    try:
        return _same(wanted, stored, column)
    except RecursionError:
        return False


def _same(wanted: Any, stored: Any, column: ColumnType) -> bool:
    if isinstance(wanted, list | dict):
        return _same_document(wanted, unpacked(stored), column, in_order=False)
    if isinstance(stored, list | dict):
        return _same_document(unpacked(wanted), stored, column, in_order=True)
    if isinstance(wanted, str) and isinstance(stored, str):
        return _same_text(wanted, stored, column)
    return _same_number(wanted, column.unpadded(stored) if isinstance(stored, str) else stored, column)


def _same_document(wanted: Any, stored: Any, column: ColumnType, in_order: bool) -> bool:
    if isinstance(wanted, dict) and isinstance(stored, dict):
        both = ((item, stored[key]) for key, item in wanted.items())
        return wanted.keys() == stored.keys() and all(_same_document(*it, UNKNOWN, in_order) for it in both)
    if isinstance(wanted, list) and isinstance(stored, list):
        if len(wanted) != len(stored):
            return False
        item = column.item if is_plain_list([it for it in stored if it is not None]) else column
        if all(_same_document(*it, item, in_order) for it in zip(wanted, stored, strict=True)):
            return True
        if in_order or not (is_plain_list(wanted) and is_plain_list(stored)):
            return False
        by_value = (sorted(items, key=_in_order) for items in (wanted, stored))
        return all(same(one, other, item) for one, other in zip(*by_value, strict=True))
    return not isinstance(wanted, list | dict) and not isinstance(stored, list | dict) and same(wanted, stored, column)


def _in_order(item: Any) -> tuple[str, Any, str]:
    return type(meant := meaning(item)).__name__, meant, str(item)


def is_plain_list(value: Any) -> bool:
    """Whether it is a list whose order a plain rule does not grade."""
    return isinstance(value, list) and not any(item is None or isinstance(item, list | dict) for item in value)


def _same_text(wanted: str, stored: str, column: ColumnType) -> bool:
    if column.pads(stored):
        wanted, stored = wanted.rstrip(" "), stored.rstrip(" ")
    if wanted == stored or (column.folds_case and wanted.lower() == stored.lower()):
        return True
    if column.holds == "number":
        return _same_number(wanted, stored, column)
    if column.holds == "time of day":
        with suppress(ValueError):
            return time.fromisoformat(wanted) == time.fromisoformat(stored) and _same_nanoseconds(wanted, stored)
    if column.is_key and column.holds != "instant":
        return False
    # SQLite has no types for times and JSON, so text that spells one is taken as one.
    if when := instant(wanted):
        return when == instant(stored) and _same_nanoseconds(wanted, stored)
    if not isinstance(document := unpacked(wanted), str):
        return _same_document(document, unpacked(stored), UNKNOWN, in_order=True)
    return normalize("NFC", wanted) == normalize("NFC", stored)


def _same_nanoseconds(one: str, other: str) -> bool:
    """Whether two times agree in the digits beyond microseconds, which Python drops when it parses them."""
    return _NANOSECONDS.findall(one) == _NANOSECONDS.findall(other)


def _same_number(wanted: Any, stored: Any, column: ColumnType) -> bool:
    if isinstance(stored, str) and stored.lower() in _TRUTHS and type(wanted) in (int, float):
        return False
    asked = _exact(wanted)
    if asked is None and isinstance(wanted, str):  # compared with a number, `007` can only mean 7, and `no` 0
        asked = Decimal(wanted) if _DIGITS.fullmatch(wanted) else _exact(_LOOSE_TRUTHS.get(wanted.lower()))
    if asked is None or (found := _exact(stored)) is None:
        return False
    if asked == found or not isinstance(stored, float):
        return asked == found
    if column.scale is not None:  # SQLite keeps a decimal as a float
        return abs(asked - found) < Decimal(10) ** -(column.scale + 3) or asked == _rounded(stored, _CLEAN_DIGITS)
    if isinstance(wanted, float):
        return _without_noise(wanted) == _without_noise(stored) or stored in _floats_for(wanted, stored)
    return asked == _without_noise(stored)


def _floats_for(wanted: float, stored: float) -> list[float]:
    """The floats that also count as the wanted number.

    They are `stored`, if it is a long computed result that rounds to `wanted`, and the 32-bit form of `wanted`.
    """
    is_result = _digits(Decimal(repr(stored))) > _CLEAN_DIGITS
    found = [stored] if is_result and _rounded(stored, _kept_digits(stored)) == _exact(wanted) else []
    if _TINY < abs(wanted) < _LARGE and float(f"{wanted:.6g}") == wanted:
        found += struct.unpack("f", struct.pack("f", wanted))
    return found


def _exact(value: Any) -> Decimal | None:
    """The exact number that a value spells, with true and false as 1 and 0. None if it spells no number."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value) else _exact(_TRUTHS.get(value.lower()))
    if isinstance(value, float):
        return Decimal(repr(value)) if math.isfinite(value) else None
    return Decimal(value) if isinstance(value, int) else None


def _without_noise(number: float) -> Decimal | str:
    """Round off floating-point noise, so that 0.1 + 0.2 equals 0.3.

    Noise shows as a run of zeros or nines. A number without such a run keeps every digit.
    """
    if not math.isfinite(number):
        return str(number)
    if number.is_integer():
        return Decimal(number)
    rounded = _rounded(number, kept := _kept_digits(number))
    is_noise = _digits(rounded) <= kept - 3 or (kept == _CLEAN_DIGITS and _digits(rounded) < kept)
    return rounded if is_noise else Decimal(repr(number))


def _kept_digits(number: float) -> int:
    return 12 if abs(number) < _LARGE else _CLEAN_DIGITS


def _rounded(number: float, digits: int) -> Decimal:
    return Decimal(f"{number:.{digits}g}")


def _digits(number: Decimal) -> int:
    return len(number.normalize().as_tuple().digits)


def meaning(value: Any) -> Any:
    """Normalise a value without knowing its column, so that two spellings of a number, time or JSON value are equal."""
    if isinstance(value, str):
        return _meaning_of_short_text(value) if len(value) < _SHORT else _meaning_of_text(value)
    if isinstance(value, float):
        return _without_noise(value)
    if isinstance(value, int):
        return Decimal(value)
    if isinstance(value, dict):
        return {name: meaning(item) for name, item in value.items()}
    if isinstance(value, list):
        items = [meaning(item) for item in value]
        return sorted(items, key=lambda item: (type(item).__name__, item)) if is_plain_list(items) else items
    return value


def _meaning_of_text(text: str) -> Any:
    if (number := _exact(text)) is not None:
        return number
    if not isinstance(document := unpacked(text), str):
        with suppress(RecursionError):
            return meaning(document)
    return instant(text) or normalize("NFC", text)


_meaning_of_short_text = lru_cache(maxsize=4096)(_meaning_of_text)


def misspelling(wanted: Any, sql_type: str) -> str | None:
    """Advice on how to write a number or date that its column would not hold as written, such as `20,50`.

    None if the value looks right.
    """
    if not isinstance(wanted, str) or not isinstance(meaning(wanted), str) or wanted.lower() in _LOOSE_TRUTHS:
        return None
    holds = column_type(sql_type).holds
    if holds == "number" and not _DIGITS.fullmatch(wanted) and not sql_type.lower().startswith("bool"):
        return "The column holds numbers. Write one such as 1234.50"
    if holds == "instant":
        return "The column holds dates or times. Write one such as 2025-01-31 or 2025-01-31T13:00:00Z"
    if _LOCAL_DATE.fullmatch(wanted):  # SQLite keeps dates in text columns, so the type does not tell
        return "If the column holds dates, write one such as 2025-01-31"
    return None


def instant(value: Any) -> datetime | None:
    """The time that a text spells in ISO 8601. A date stands for its midnight, and a time with no offset is in UTC."""
    when = as_written(value)
    return when if when is None or when.tzinfo else when.replace(tzinfo=UTC)


def from_epoch(value: Any) -> Any:
    """Turn seconds or milliseconds since 1970 into ISO 8601, for the years 2001 to 2096. Other values are unchanged."""
    number = _exact(value) or 0
    for seconds in (number, number / 1000):
        if 10**9 <= seconds < 4 * 10**9:
            return datetime.fromtimestamp(float(seconds), UTC).isoformat()
    return value


def as_written(value: Any) -> datetime | None:
    """Like `instant`, but a time with no offset is left without one."""
    if isinstance(value, str) and _INSTANT.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value.replace(" UTC", "Z"))
    return None
