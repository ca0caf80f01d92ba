"""Decide from a table's cells how each column is to be read."""

import re
from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from fastelm._inputs.tables.cells import date_in, level_key, number_in
from fastelm._inputs.tables.columns import Reader, named_zone
from fastelm._inputs.tables.table import Layout, Table, as_levels
from fastelm._runtime.arrays import Array
from fastelm._runtime.messages import warn

_PROBED_LEVELS = 300
_MOSTLY = 0.8  # of the rows; the rest of such a column is taken as blank, with a warning
_FEWEST_LOOKALIKES = 6  # fewer spellings of amounts do well as categories
_LEAST_REPEATED = 0.05  # of the rows; with less, the levels say nothing of new rows
_FEWEST_ROWS = 30  # to tell an identifier by
_IDENTIFIER = re.compile(r"(^|[\W_])(id|key|index|idx|row|uuid)$|^unnamed: \d+$|^$")
# With 9 for each run of digits: amounts with signs, units or ranges, and dates in words.
_LOOKALIKE = re.compile(r"[^\w]{0,3}9.{0,24}|[a-z]{3,9}\.?,? 9\W+9.{0,12}")


def declared_columns(categorical: Any, layout: Layout) -> set[int]:
    names, n_columns, found = layout.names or (), layout.n_columns, set()
    for entry in () if categorical is None else categorical:
        is_position = isinstance(entry, Integral) and -n_columns <= int(entry) < n_columns
        if str(entry) in names:
            if is_position and names[entry] != str(entry):
                raise ValueError(
                    f"categorical has {entry}, the name of one column and the position of another; "
                    f"write '{entry}' for the name"
                )
            found.add(names.index(str(entry)))
        elif is_position:
            found.add(int(entry) % n_columns)
        else:
            listed = f"are named {list(names)}" if names else "have no names"
            raise ValueError(f"categorical has {entry!r}, but X's {n_columns} columns {listed}")
    return found


def _parsed(levels: list[str], counts: Array, parse: Callable[[str], object]) -> Array | None:
    """Return which levels can be parsed, if most rows' can."""
    step = -(-len(levels) // _PROBED_LEVELS)
    for part in (slice(None, None, step), slice(None))[step == 1 :]:
        is_read = np.array([parse(level) is not None for level in levels[part]])
        if np.average(is_read, weights=counts[part]) < (
            _MOSTLY if len(is_read) == len(levels) else 0.1
        ):
            return None
    return is_read


def _converted(label: str, levels: list[str], counts: Array) -> Reader | None:
    for kind, parse in (("number", number_in), ("date", date_in)):
        if (is_read := _parsed(levels, counts, parse)) is None:
            continue
        if not is_read.all() and is_read.sum() < _FEWEST_LOOKALIKES:  # such as 0, 1, 2 and "3+"
            return None
        if kind == "number" and max(map(len, levels)) > 15:
            # Codes too long for float64 would run together.
            digits = [level for level in levels if level.isdecimal()]
            if 2 * len(set(map(float, digits))) < len(digits):
                return None
        moment = date_in(levels[is_read.argmax()]) if kind == "date" else None
        note, n_other = f"{kind}, from text", counts[~is_read].sum()
        if n_other:
            note += f"; the rest, in {n_other:,} of the rows, taken as blank"
            warn(
                f"{label} holds {kind}s, but in {n_other:,} of its rows text like "
                f"{levels[is_read.argmin()]!r}, which is taken as blank; convert that first, or "
                "name the column in categorical="
            )
        zone = "UTC" if moment and moment.tzinfo else None
        return Reader(label, kind, zone=zone, is_lenient=bool(n_other), note=note)
    return None


def _warn_of_lookalikes(label: str, levels: list[str]) -> None:
    probed = levels[:: -(-len(levels) // _PROBED_LEVELS)]
    shapes = [re.sub(r"\d+", "9", level.strip().casefold()) for level in probed]
    common = {shape for shape, _ in Counter(shapes).most_common(40) if _LOOKALIKE.fullmatch(shape)}
    alike = [level for level, shape in zip(probed, shapes, strict=True) if shape in common]
    odd = [level for level in alike if number_in(level) is None]
    if odd and len(alike) >= max(_FEWEST_LOOKALIKES, len(probed) / 2) and len(common) < len(alike):
        warn(
            f"{label} holds text like {odd[0]!r}, which looks like numbers or dates but cannot be "
            "read as such, so its order is lost; convert it first, as with pandas.to_numeric or "
            "pandas.to_datetime, or name the column in categorical="
        )


def _category(
    label: str, levels: list[str], counts: Array, n_blanks: int, is_numeric: bool, is_whole: bool
) -> Reader:
    keys, totals = list(map(level_key, levels)), Counter({"": n_blanks} if n_blanks else {})
    for key, count in zip(keys, counts.tolist(), strict=True):
        totals[key] += count
    n_rows, n_repeated = (
        counts.sum(),
        sum(count for key, count in totals.items() if key and count > 1),
    )
    if n_rows >= _FEWEST_ROWS and n_repeated < _LEAST_REPEATED * n_rows:
        return Reader(
            label,
            "dropped",
            note="dropped: an identifier or free text",
        )
    least = 2 if is_whole and n_rows >= _FEWEST_ROWS else 1  # a level of one row is as good as new
    kept = sorted(
        (key for key in totals if totals[key] >= least), key=lambda key: (-totals[key], key)
    )
    spellings = (
        []
        if is_numeric
        else sorted(
            s for s, key in zip(levels, keys, strict=True) if s != key and totals[key] >= least
        )
    )
    n_levels = len(totals) - bool(n_blanks)
    note = f"category of {n_levels:,} level{'s' * (n_levels != 1)}"
    return Reader(label, "category", kept, spellings, is_numeric, note=note)


def _is_plain_number(text: str) -> bool:
    """Whether the number that a level spells would be matched to it."""
    return (number := number_in(text)) is not None and level_key(number) == level_key(text)


def _numbers_the_rows(name: str, values: Array) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()
    if not _IDENTIFIER.search(words) or len(values) < _FEWEST_ROWS or (values % 1 != 0).any():
        return False
    return bool(len(np.unique(values)) > (1 - _LEAST_REPEATED) * len(values))


def reader_for(table: Table, column: int, is_declared: bool, is_whole: bool) -> Reader:
    """`is_whole` says that the table is all of the rows, and no mere sample."""
    values, form, label = table.values[column], table.forms[column], table.label(column)
    if (is_blank := np.isnan(values)).all():
        return Reader(label, "empty", note="dropped: all blank")
    if is_declared and form.kind == "duration":
        raise ValueError(f"categorical names {label}, which holds durations; convert it to numbers")
    if not is_declared and form.kind in ("number", "date", "duration"):
        if table.names and form.kind == "number" and _numbers_the_rows(table.names[column], values):
            return Reader(
                label,
                "dropped",
                note="dropped: an identifier, by its name and values",
            )
        return Reader(label, form.kind, zone=form.zone and named_zone(form.zone), note=form.kind)
    places, text = as_levels(values, form)
    counts, levels = (
        np.bincount(places[~is_blank].astype(np.intp), minlength=len(text.levels)),
        list(text.levels),
    )
    if not is_declared and form.kind == "text":
        if reader := _converted(label, levels, counts):
            return reader
        _warn_of_lookalikes(label, levels)
    is_numeric = form.kind == "number" or all(map(_is_plain_number, levels))
    return _category(label, levels, counts, int(is_blank.sum()), is_numeric, is_whole)
