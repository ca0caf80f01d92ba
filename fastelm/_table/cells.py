"""What one cell of a raw table holds, whichever library it comes from."""

from collections.abc import Hashable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from fastelm._inputs.contrasts import differing
from fastelm._inputs.numbers import REAL_TYPES, is_missing
from fastelm._kernels.arrays import Array

Cell: TypeAlias = int | float | str | datetime | timedelta | None
Stored: TypeAlias = int | float | str  # what a table, and so a file, keeps of a cell

EXACT = 2**53  # from here on, float64 runs neighbouring integers together
TRUTHS = {"false": 0, "true": 1}
PRINTED_BLANKS = ("nan", "none", "<na>", "nat")  # what str() makes of a missing value
_TYPED_BLANKS = "? ?? - -- --- – — . .. na n/a n.a. null \\n unknown missing"
_SPREADSHEET_ERRORS = "#n/a #div/0! #value! #ref! #num! #name? #null!"
PLACEHOLDERS = frozenset((*PRINTED_BLANKS, *_TYPED_BLANKS.split(), *_SPREADSHEET_ERRORS.split()))


def plain(value: Any) -> Cell:
    """Return a value of any library as one of a few built-in types; None for a blank."""
    if isinstance(value, str):
        return value if value.strip() else None
    if type(value) is float or type(value) is int:  # the usual, in half the time
        return None if value != value else value
    if type(value) is np.float64:  # as in a pandas row
        return plain(float(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if is_missing(value):
        return None
    if isinstance(value, REAL_TYPES):
        number = float(value)
        is_exact = isinstance(value, int | np.integer | Decimal) and number.is_integer()
        return int(value) if is_exact else None if number != number else number  # type: ignore[arg-type]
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


def stored(cell: Stored | datetime | timedelta) -> Stored:
    """Dates and durations become text that reads back as they were."""
    if isinstance(cell, datetime):
        return cell.isoformat()
    return str(cell) if isinstance(cell, timedelta) else cell


def is_placeholder(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in PLACEHOLDERS


def number_in(text: str) -> float | None:
    """Read a number or a truth value as programs write it."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return TRUTHS.get(text.strip().lower())


class Cells:
    """A column's distinct cells, and the rows that have each."""

    def __init__(self, distinct: Sequence[Stored], places: Array, Y: Array) -> None:
        self._is_filled, self._Y = ~np.isnan(places), Y
        self.distinct, self.places = distinct, places[self._is_filled].astype(np.intp)
        self.counts = np.bincount(self.places, minlength=len(distinct))
        self.n_blanks = len(places) - len(self.places)

    def counts_with(self, copies: Array | None) -> Array:
        """Return the counts, given how many copies each row stands for."""
        if copies is None:
            return self.counts
        return np.bincount(self.places, copies[self._is_filled], len(self.distinct))

    def targets(self, is_wanted: Array) -> tuple[Array, Array]:
        """Return the places and the targets of the rows that have these cells."""
        rows = is_wanted[self.places]
        return self.places[rows], self._Y[np.flatnonzero(self._is_filled)[rows]]

    def split(self, keys: Sequence[Hashable], spellings: Sequence[str]) -> set[Hashable]:
        """Return the keys whose spellings differ in y by more than chance."""
        if (n_keys := len(set(keys))) == len(keys) or n_keys == len(set(spellings)):
            return set()
        groups, variants = numbered(keys), numbered(spellings)
        n_variants = np.bincount(groups[np.unique(variants, return_index=True)[1]], None, len(keys))
        places, Y = self.targets(n_variants[groups] > 1)
        found = differing(groups[places], variants[places], Y) if len(places) else places
        return {keys[first] for first in found.tolist()}


def numbered(items: Sequence[Hashable]) -> Array:
    """Number each item by the place of its first appearance."""
    firsts = dict(zip(reversed(items), range(len(items) - 1, -1, -1), strict=True))
    return np.fromiter(map(firsts.__getitem__, items), np.intp, len(items))


def probed(n_cells: int, most: int) -> slice:
    return slice(None, None, -(-n_cells // most))
