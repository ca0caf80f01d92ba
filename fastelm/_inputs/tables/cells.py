"""What one cell of a raw table holds."""

import unicodedata
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastelm._inputs.numbers import REAL_TYPES, is_missing

Cell: TypeAlias = int | float | str | datetime | timedelta | None
_TRUTHS = {"false": 0.0, "true": 1.0}


def plain(value: Any) -> Cell:
    """Return a value of any library as one of a few built-in types; None for a blank."""
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if is_missing(value):
        return None
    if isinstance(value, REAL_TYPES):
        number = int(value) if isinstance(value, int | np.integer) else float(value)
        return None if number != number else number
    if isinstance(value, complex | np.complexfloating):
        raise ValueError(f"X has a complex number, {value}; pass each part as a column")
    if isinstance(value, datetime | timedelta):
        return value
    if hasattr(value, "to_timestamp"):  # a pandas period
        return plain(value.to_timestamp())
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    return plain(
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    )


def number_in(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return _TRUTHS.get(text.strip().lower())


def date_in(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        return None


def level_key(cell: int | float | str) -> str:
    """Return what a level is matched by: 7, 7.0 and " 07" are one, and so are "Ely" and "ELY "."""
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip()).casefold()
        if text.isdecimal() and len(text) < 100:
            return str(int(text))
        may_be_number = text[:1] in "+-.0123456789" or text in _TRUTHS
        number = number_in(text) if may_be_number else None
        # Versions 1.1 and 1.10 differ, so only a whole number may be spelt in several ways.
        return level_key(number) if number is not None and number.is_integer() else text
    if isinstance(cell, int) or cell.is_integer():
        return str(int(cell))
    return str(np.float32(cell)) if float(np.float32(cell)) == cell else repr(cell)


class Instant(NamedTuple):
    seconds: float  # since 1970 in UTC; without a zone, as if its clock were UTC's
    zone: str | None

    @classmethod
    def of(cls, moment: datetime) -> "Instant":
        if moment.tzinfo is None:
            return cls(moment.replace(tzinfo=UTC).timestamp(), None)
        name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
        return cls(moment.timestamp(), name or "UTC")


def as_text(cell: Cell) -> str | None:
    if isinstance(cell, datetime):
        return cell.isoformat()
    return cell if cell is None or isinstance(cell, str) else str(cell)
