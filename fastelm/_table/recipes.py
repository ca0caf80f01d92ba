"""Choose the features of each column.

In a file, an encoder's `description` is JSON: the columns' `names`, their `readers` and the
`recipes`. A reader turns a cell into a value x: a number, seconds on the clock of its `zone`, or
the place of the stripped, case-folded cell in its `levels` (-1 if absent). Where the folded cell
is in `split`, it is looked up unfolded. `notations` are the decimal marks, or the orders of day
and month, that text may have.

A recipe subtracts the column `minus` unless that is -1. With a period it takes
floor(x / unit) mod period, and with a part that part of the date. With its constants c, it gives:

operation     features                                                  for a blank or new x
number        z = (x - c0) / c1, or c2·asinh(z / c2) if c2 is not 0     0
blank         0                                                         1
cycle         the sine and cosine of 2πx / period                       0
indicators    whether x is 0, 1, 2 and so on                            the constants
rank          constant x                                                0
level, value  row x of its table; or that of the constant equal to x    the last row
bin           the row of the last constant reached, or the first row    the last row
slope         a + b·(minus - c0) / c1, with the level's a and b         0
has           whether the cell has each of the terms c1, c2 and so on   0
terms         the sum of the table's first row and those of the terms   the first row

A reader with `n_words` cuts a cell into so many words, as `tokens.py` says. Its rows from 1 on are
the first number before each of its `units` and after each of its `labels`, and then its terms.
Those count from 1 through `words`, `pairs`, `parts` and the first `n_level_terms` levels. A word
that is not among the first `n_whole` also gives its parts, up to `n_parts` a cell. A pair is listed
as its first word's term times one more than the number of words, plus the second's.

`tables` has the recipes' tables end to end in each line. The first line is for new rows, and each
other for one fold of training rows.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.encoding import PARTS, to_part
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._runtime import tuned
from fastelm._table.categories import LevelReader
from fastelm._table.readers import Reader
from fastelm._table.table import Columns
from fastelm._table.texts import TextReader, amount_titles

INDICATORS = 12
_FEW_LEVELS = 4  # a mean would only repeat their indicators
_ROWS_A_VALUE, _FEWEST_VALUES, _MOST_VALUES = 6, 8, 5000
_HOUR, _DAY, _YEAR = 3600.0, 86400.0, 365.2425
_MOST_GAPS, _SCALING_ROWS = 3, 5000


class Recipe(NamedTuple):
    """One step from a column's value x to some features."""

    operation: str
    column: int
    names: list[str]  # one for each feature
    constants: Sequence[float] = ()
    minus: int = -1
    unit: float = 0.0
    period: float = 0.0
    part: str = ""  # of a date, in place of a period
    row: int = 0  # which of the column's values x is

    def suits(self, reader: Reader) -> bool:
        """Whether the kernel would stay within its arrays."""
        width, n_constants = len(self.names), len(self.constants)
        is_plain = (self.minus, self.period, self.part) == (-1, 0, "")
        is_place = is_plain and not self.row and isinstance(reader, LevelReader)
        are_terms = isinstance(reader, TextReader) and (self.row, *self.constants[:1]) == (
            1 + reader.n_amounts,
            reader.n_term_values,
        )
        fits = {
            "number": (width, n_constants) == (1, 3),
            "blank": width == 1,
            "cycle": width == 2,
            "indicators": width == n_constants,
            "rank": is_place and (width, n_constants) == (1, len(getattr(reader, "levels", ()))),
            "level": is_place,
            "slope": isinstance(reader, LevelReader)
            and (width, n_constants, self.row) == (1, 2, 0)
            and self.minus >= 0,
            "value": n_constants > 0,
            "bin": n_constants > 0,
            "has": are_terms and n_constants == 1 + width,
            "terms": are_terms,
        }[self.operation]
        return fits and self.part in PARTS and 0 <= self.row <= reader.n_more


def _number(name: str, column: int, values: Array, minus: int = -1) -> Recipe:
    sample = values[:: -(-len(values) // _SCALING_ROWS), None]
    _, spread = center_and_spread(read_only(values[:, None]), None)
    (center,), (scale,) = robust_center_and_spread(sample, spread)
    scale = scale if spread[0] else 1.0  # a stream must be able to see it vary
    return Recipe("number", column, [name], [center, scale, 0.0], minus)


def _repeated_values(values: Array) -> list[float]:
    """Return the lower end of each one's bin. No round number lies on one."""
    distinct, counts = np.unique(values[: 4 * _MOST_VALUES], return_counts=True)
    if len(distinct) > _MOST_VALUES:
        return []
    if len(values) > 4 * _MOST_VALUES:
        distinct, counts = np.unique(values, return_counts=True)
    is_repeated = _FEWEST_VALUES <= len(distinct) <= len(values) / _ROWS_A_VALUE
    keys = distinct[counts > 1] if is_repeated else distinct[:0]
    return list(np.append(keys[:1], 0.5129 * keys[:-1] + 0.4871 * keys[1:]).tolist())


def _calendar(name: str, column: int, seconds: Array, means: list[str]) -> Iterator[Recipe]:
    """A cycle is used where the rows go through it, and fall on more than one part of it.

    Times that are further apart than its period, as months are to the week, meet it by chance.
    """
    gaps = np.diff(seconds := np.unique(seconds))
    cycles = (("hour", _HOUR, 24.0), ("weekday", _DAY, 7.0), ("season", _DAY, _YEAR))
    for part, unit, period in cycles:
        phases = np.unique(np.floor(seconds / unit) % period)
        if (
            np.ptp(seconds) >= 0.9 * unit * period
            and len(phases) > 1
            and gaps.min() < unit * period
        ):
            title = f"{name} {part}"
            yield Recipe(
                "cycle", column, [f"{title} sine", f"{title} cosine"], unit=unit, period=period
            )
            if period != _YEAR:
                yield Recipe(
                    "value",
                    column,
                    [f"{title} {m}" for m in means],
                    phases.tolist(),
                    unit=unit,
                    period=period,
                )


def _month(name: str, column: int, seconds: Array, means: list[str]) -> Iterator[Recipe]:
    """Pay days count from the start of the month, and closing days from its end."""
    if np.ptp(seconds) < _YEAR * _DAY / 6:  # in under two months, the trend says as much
        return
    for part in PARTS[1:]:
        to_part(days := np.unique(np.floor(seconds / _DAY)) * _DAY, PARTS.index(part))
        if len(keys := np.unique(days)) > 1:
            title = f"{name} {part}"
            if part == PARTS[1]:
                yield Recipe("number", column, [title], [days.mean(), days.std(), 0.0], part=part)
            yield Recipe("value", column, [f"{title} {m}" for m in means], keys.tolist(), part=part)


def _rank(name: str, column: int, reader: LevelReader, counts: Array) -> Recipe:
    """A blank, like a new level, has the mean rank."""
    places, ranks = [reader.places[level] for level in reader.order], np.zeros(len(counts))
    steps = np.arange(len(places)) - np.average(np.arange(len(places)), weights=counts[places])
    ranks[places] = steps / (np.average(steps**2, weights=counts[places]) ** 0.5 or 1)
    return Recipe("rank", column, [f"{name} rank"], ranks.tolist())


def _blank_level(name: str, column: int, reader: LevelReader) -> Iterator[Recipe]:
    if "" in reader.places:
        yield Recipe("rank", column, [f"{name} blank"], [float(not s) for s in reader.levels])


def _category(
    name: str, column: int, reader: LevelReader, places: Array, means: list[str]
) -> Iterator[Recipe]:
    counts = np.bincount(places[places >= 0].astype(np.intp), minlength=len(reader.levels))
    if len(reader.order) > 2:
        yield _rank(name, column, reader, counts)
    if len(reader.order) > 2 and not counts.all():  # a level without rows is known by its rank
        yield from _blank_level(name, column, reader)
        if np.count_nonzero(counts) > INDICATORS:
            yield Recipe("level", column, [f"{name} {mean}" for mean in means])
        return
    counts = counts[counts > 0]
    is_few = len(counts) <= INDICATORS and counts.sum() == len(places)
    n_marked = 1 if is_few and len(counts) == 2 else min(INDICATORS, len(counts))
    # A new level is like the rare ones, or where there are none, like the average row.
    neutral = counts[:n_marked] / len(places) * (is_few and len(counts) > 1)
    if n_marked and not reader.has_words:
        yield Recipe(
            "indicators",
            column,
            [f"{name}={level}" for level in reader.levels[:n_marked]],
            neutral.tolist(),
        )
    if len(counts) > (INDICATORS if reader.has_words else _FEW_LEVELS):
        yield Recipe(
            "level",
            column,
            [f"{name} {mean}" for mean in means] + [f"{name} count"] * (len(counts) > INDICATORS),
        )


def _measure(name: str, column: int, cells: Array, row: int = 0) -> Iterator[Recipe]:
    yield _number(name, column, known := cells[~np.isnan(cells)])._replace(row=row)
    if len(known) < len(cells):
        yield Recipe("blank", column, [f"{name} blank"], row=row)


def _in_order(name: str, column: int, reader: Reader, cells: Array) -> Iterator[Recipe]:
    """Yield one feature that never falls with the column, and then any flag for blanks."""
    if not isinstance(reader, LevelReader):
        yield from () if np.isnan(cells).all() else _measure(name, column, cells)
        return
    if not reader.order:
        raise ValueError(
            f"monotone names {reader.label}, which is read as a category without an order; "
            "convert it to numbers, or to an ordered categorical"
        )
    counts = np.bincount(cells[cells >= 0].astype(np.intp), minlength=len(reader.levels))
    yield _rank(name, column, reader, counts)
    yield from _blank_level(name, column, reader)


def _text(
    name: str, column: int, reader: TextReader, more: Columns, means: list[str]
) -> Iterator[Recipe]:
    for row, title in enumerate(amount_titles(reader)):
        yield from _measure(f"{name} {title}", column, more[row], 1 + row)
    if reader.has_words:
        row, size = 1 + reader.n_amounts, reader.n_term_values
        if names := [f"{name} has {word}" for word in reader.words[: tuned.MARKED_WORDS]]:
            yield Recipe("has", column, names, [size, *range(1, len(names) + 1)], row=row)
        yield Recipe("terms", column, [f"{name} words' {mean}" for mean in means], [size], row=row)


def recipes_for(
    names: Sequence[str],
    readers: list[Reader],
    values: Columns,
    means: list[str],
    monotone: Container[int],
) -> Iterator[Recipe]:
    """`means` names the target means that a level gets."""
    more = values[len(readers) :]
    for column, (name, reader, cells) in enumerate(zip(names, readers, values, strict=False)):
        if column in monotone:
            yield from _in_order(name, column, reader, cells)
            continue
        if isinstance(reader, TextReader):
            yield from _text(name, column, reader, more, means)
            more = more[reader.n_more :]
        if isinstance(reader, LevelReader):
            yield from _category(name, column, reader, cells, means)
        elif len(known := cells[~np.isnan(cells)]):
            yield from _measure(name, column, cells)
            if reader.kind == "date":
                yield from _calendar(name, column, known, means)
                yield from _month(name, column, known, means)
            elif keys := _repeated_values(known):
                yield Recipe("bin", column, [f"{name} {mean}" for mean in means], keys)
    dates = [c for c, reader in enumerate(readers) if reader.kind == "date" and c not in monotone]
    for first, second in list(pairwise(dates))[:_MOST_GAPS]:
        gaps = values[second] - values[first]
        if len(gaps := gaps[~np.isnan(gaps)]):
            yield _number(f"{names[second]} - {names[first]}", second, gaps, minus=first)
