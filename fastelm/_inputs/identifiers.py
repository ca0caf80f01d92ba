"""Find the columns of numbers that only identify rows. A sorted file lets them give y away.

In a frame of 30 rows or more, a column of distinct integers is judged by its name and its values:

like Id or Unnamed: 0   dropped if nearly consecutive, sorted or unrelated to y; else a warning
index or key            dropped if sorted or unrelated to y; else a warning
like sample_index       dropped if nearly consecutive and sorted, with a warning if y follows it
any other               a warning if y follows it, nearly consecutive, and sorted or from near 0

With `ordered=True`, the last two are taken for times.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastelm._inputs.contrasts import follows
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import warn

FEWEST_ROWS = 30  # to tell an identifier by
LEAST_REPEATED = 0.05  # of the rows; with less, a column's values say nothing of new rows
NOTE = "dropped: an identifier, by its name and values"

_IDENTIFIER = re.compile(
    r"(.* )?(id|uuid|rowid)|(row|key|index|idx|row ?(names?|no|num|number|index)|unnamed \d+|)"
)
_ALSO_QUANTITIES = ("index", "key")
_PERHAPS = re.compile(r".* (key|index|idx|row)")  # as price_index is not, and sample_index is
_MOST_SPREAD = 4  # a split or a filter leaves gaps in row numbers


class Evidence(NamedTuple):
    """What the rows can show of a column."""

    Y: Array
    n_rows: int  # of which Y may be a sample
    is_ordered: bool = False  # whether the rows are declared to be in time order
    copies: Array | None = None  # in a table of few distinct rows, how often each one came


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def is_identifier(name: str, values: Array, evidence: Evidence) -> bool:
    """A name alone drops nothing that y follows, and values alone drop nothing at all."""
    is_known, words = ~np.isnan(values), _words(name)
    is_named, values = bool(_IDENTIFIER.fullmatch(words)), values[is_known]
    if len(values) < FEWEST_ROWS:
        return False
    span = float(values.max()) - float(values.min()) + 1
    if not (is_named or len(values) <= span <= _MOST_SPREAD * evidence.n_rows):
        return False
    n_distinct = 0 if (values % 1).any() else len(np.unique(values))
    if n_distinct <= (1 - LEAST_REPEATED) * len(values):
        return False
    runs = (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all()
    counts = span <= _MOST_SPREAD * (evidence.n_rows if runs else len(values))
    if is_named and (runs or (counts and words not in _ALSO_QUANTITIES)):
        return True
    counts &= bool(runs or 0 <= values.min() <= _MOST_SPREAD)  # as shuffled years do not
    if not is_named and (evidence.is_ordered or not counts or n_distinct < len(values)):
        return False
    matters = follows(evidence.Y[is_known], values)
    is_dropped = not matters if is_named else bool(runs and _PERHAPS.fullmatch(words))
    if matters:
        fate, other = (
            ("dropped; rename it", "a quantity")
            if is_dropped
            else ("used; drop it", "a row number")
        )
        sign = "is named like an identifier" if is_named else "looks like a row number"
        warn(
            f"column {name!r} {sign}, yet y changes with it, as in a file sorted by y or by time. "
            f"It is {fate} if it is {other}, or pass ordered=True if it is a time"
        )
    return is_dropped


def identifiers(
    names: Sequence[str] | None,
    columns: Sequence[Array] | Array,
    evidence: Evidence,
    is_number: Sequence[bool] | bool = True,
) -> list[int]:
    """Return those of the columns, (n_columns, n_rows), that are to be dropped."""
    if not names or len(names) < 2 or len(columns[0]) < FEWEST_ROWS:
        return []
    first = np.sort([own[:FEWEST_ROWS] for own in columns])  # they settle most columns at once
    n_repeats = (first[:, 1:] == first[:, :-1]).sum(axis=1)
    may_be = ~(first > np.floor(first)).any(axis=1) & (n_repeats < FEWEST_ROWS / 4)
    places = np.flatnonzero(may_be & is_number).tolist()
    found = [c for c in places if is_identifier(names[c], columns[c], evidence)]
    return found if len(found) < len(names) else []


def notes(names: Sequence[str] | None, dropped: Sequence[int]) -> list[str]:
    """Describe the columns of a frame of numbers, as an encoder does its own."""
    return [f"{name!r}: {NOTE if c in dropped else 'number'}" for c, name in enumerate(names or ())]
