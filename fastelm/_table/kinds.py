"""Decide from a table's cells how each column is to be read.

Undeclared text that reads as numbers, dates or durations is codes in these cases:

- Two spellings of one number, such as 1.1 and 1.10, differ in y.
- Words among numbers, such as `none` and `unknown`, differ in y, and nearly all the numbers repeat.
- float64 would run most of its long integers together.
- Most rows repeat, and it has `INF`, or leading zeros while y does not follow the number smoothly.
- Most rows repeat, and y jumps between values like `PEN-101`, `2-`, `796 437 482` or `2003-6`.
- It is like `3.8.10`: no part is padded, and the first has under six values.

A categorical type stays a category, unless it is unordered and has six or more levels that are
plainly amounts, dates or times.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from fastelm._inputs import identifiers
from fastelm._inputs.identifiers import Evidence
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import warn
from fastelm._table import clocks
from fastelm._table.categories import category_reader, spelling_of
from fastelm._table.cells import Cells, Stored, number_in, probed
from fastelm._table.codes import are_surely_measures, values_if_codes
from fastelm._table.dates import DateReader
from fastelm._table.durations import DurationReader
from fastelm._table.measures import FEWEST_MEASURES
from fastelm._table.notations import measure_reader
from fastelm._table.numbers import NumberReader
from fastelm._table.readers import Reader
from fastelm._table.table import Layout, Storage, Table, as_levels, looked_up, require_finite_cells
from fastelm._table.vocabulary import Text, may_have_text, with_text

_Found = tuple[Reader, Array | None]  # and its values, where choosing it has given them
_NUMBER_FIRST, _TREND_ROWS = re.compile(r"\W{0,3}\d"), 2000
_WITH_UNIT_OR_RANGE = re.compile(r"[^\w]{0,3}9.{0,24}")  # with 9 for each run of digits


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


def _warn_of_ranges(label: str, cells: Sequence[Stored], has_units: bool) -> None:
    texts = list(map(spelling_of, cells[probed(len(cells), 300)]))
    if sum(map(bool, map(_NUMBER_FIRST.match, texts))) < max(FEWEST_MEASURES, len(texts) / 2):
        return
    shapes = [re.sub(r"\d+", "9", text.casefold()) for text in texts]
    common = {s for s, _ in Counter(shapes).most_common(40) if _WITH_UNIT_OR_RANGE.fullmatch(s)}
    alike = [text for text, shape in zip(texts, shapes, strict=True) if shape in common]
    odd = [text for text in alike if number_in(text) is None]
    odd = [text for text in odd if text[-1].isdecimal() or not has_units]
    if (
        len(odd) > has_units * len(alike) / 2
        and len(alike) >= max(FEWEST_MEASURES, len(texts) / 2)
        and len(common) < len(alike)
    ):
        warn(
            f"{label} holds text like {odd[0]!r}, which begins with a number but is neither an "
            "amount nor a date, so its order is lost; convert it first, or name the column in "
            "categorical="
        )


def _reader_of_text(label: str, cells: Cells, evidence: Evidence, is_category: bool) -> _Found:
    """Text of a categorical type needs a better reason to be anything else."""
    is_settled = is_category and (
        len(cells.distinct) < FEWEST_MEASURES
        or all(number_in(str(cell)) is not None for cell in cells.distinct)
    )
    reader = None if is_settled else measure_reader(label, cells)
    if not reader or (is_category and not are_surely_measures(reader, cells)):
        return category_reader(label, cells, evidence)
    if (values := values_if_codes(reader, cells)) is None:
        return reader, None
    # Neighbouring codes are often alike, as postcodes are. Those of one number have no order.
    order = np.argsort(values, kind="stable")[: np.count_nonzero(values == values)]
    has_order = len(np.unique(values[order])) == len(order)
    return category_reader(label, cells, evidence, order.tolist() if has_order else ())


def _reader_of_measures(label: str, form: Storage) -> Reader:
    if form.kind != "date":
        kind = NumberReader if form.kind == "number" else DurationReader
        return kind(label=label, note=form.kind, is_lenient=True)
    try:
        clocks.zone_named(form.zone or "UTC")
    except ValueError as error:
        raise ValueError(f"in {label}, {error}") from None
    return DateReader(label=label, note=form.kind, is_lenient=True, zone=form.zone)


def _reader_for(table: Table, column: int, is_declared: bool, evidence: Evidence) -> _Found:
    values, form, label = table.values[column], table.forms[column], table.label(column)
    if np.isnan(values).all():
        return Reader(label=label, kind="empty", note="dropped: all blank"), None
    if not (is_declared or form.has_levels):
        return _reader_of_measures(label, form), None
    places, as_text = as_levels(values, form)
    cells = Cells(as_text.levels, places, evidence.Y)
    if form.kind != "ordered" and not is_declared:
        reader, by_cell = _reader_of_text(label, cells, evidence, form.kind == "category")
    else:
        order = range(len(form.levels)) if form.kind == "ordered" else ()
        reader, by_cell = category_reader(label, cells, evidence, order, is_declared=True)
    return reader, None if by_cell is None else looked_up(places, by_cell[:-1], by_cell[-1])


def _beyond_numbers(numbers: Sequence[Array], targets: Array) -> Array:
    """Return what a rough linear fit leaves of the targets, with a variance of 1."""
    rows = probed(targets.shape[1], _TREND_ROWS)
    targets = targets - targets.mean(axis=1, keepdims=True)
    if 0 < 4 * len(numbers) < targets[0, rows].size:
        Z = np.array([np.sort(column[rows]).searchsorted(column) for column in numbers], float)
        Z -= Z.mean(axis=1, keepdims=True)
        targets = targets - np.linalg.lstsq(Z[:, rows].T, targets[:, rows].T)[0].T @ Z
    return np.asarray(targets / (targets.std(axis=1, keepdims=True) + 1e-100))


def readers_for(
    table: Table, categorical: Any, evidence: Evidence, targets: Callable[[], Array]
) -> tuple[list[Reader], list[Array]]:
    """Return the readers, which still let strays pass, and the table's values as they read them."""
    declared = declared_columns(categorical, Layout(table.shape[1], table.names))
    readers, values, more = [], [], []
    for column, (raw, form) in enumerate(zip(table.values, table.forms, strict=True)):
        reader, own = _reader_for(table, column, column in declared, evidence)
        values.append(reader.values_of(raw, form) if own is None else own)
        n_blanks = np.count_nonzero(np.isnan(raw if reader.kind == "category" else values[column]))
        readers.append(replace(reader, blank_share=n_blanks / len(raw)) if n_blanks else reader)
    require_finite_cells(values, table.names)
    is_number = [reader.kind == "number" for reader in readers]
    for column in identifiers.identifiers(table.names, values, evidence, is_number):
        readers[column] = Reader(label=table.label(column), kind="dropped", note=identifiers.NOTE)
        values[column] = np.full(len(table), np.nan)
    residuals = functools.cache(lambda: _beyond_numbers([*compress(values, is_number)], targets()))
    for column, (reader, form) in enumerate(zip(readers, table.forms, strict=True)):
        is_text = form.kind in ("text", "category") and reader.kind in ("category", "dropped")
        are_codes = is_number[column] or column in declared or getattr(reader, "order", None)
        if is_text and not are_codes and len(form.levels) > 2 and may_have_text(reader, form):
            name = table.names[column] if table.names else f"x{column}"
            text = Text(name, table.values[column], form, values[column])
            if found := with_text(reader, text, residuals, evidence):
                readers[column], own = found[0], found[1].take(text.rows, axis=1)
                values[column] = own[0]
                more += list(own[1:])
            has_units = bool(found and found[0].n_amounts)
            if form.kind == "text" and (has_units or not found):  # lists of codes have words
                _warn_of_ranges(reader.label, form.levels, has_units)
    return readers, values + more
