"""Decide whether a column of text holds numbers, dates or durations, and how they are written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np

from fastelm._inputs.tables import amounts, clocks, dates
from fastelm._inputs.tables.categories import Cells
from fastelm._inputs.tables.cells import Stored, is_placeholder, number_in
from fastelm._inputs.tables.readers import DateReader, DurationReader, MeasureReader, NumberReader
from fastelm._runtime.arrays import Array

FEWEST_MEASURES = 6  # with fewer, 0, 1, 2 and "3+" do better as a category

_PROBED = 40
_MOSTLY = 0.8  # of the rows or of the distinct cells; the rest of such a column is taken as blank


def probed(n_cells: int, most: int = _PROBED) -> slice:
    return slice(None, None, -(-n_cells // most))


def _fitting(reader: MeasureReader, cells: Sequence[Stored]) -> tuple[Sequence[str], Array]:
    """Return the notations that fit every readable cell, or if none does all; and those cells."""
    notations, is_mixed, is_read = reader.NOTATIONS, False, []
    for cell in cells:
        if not isinstance(cell, str):
            is_read.append(reader.kind == "number")
        elif is_placeholder(cell):
            is_read.append(False)
        elif fitting := [n for n in notations if reader.parse(cell, n) is not None]:
            notations = fitting
            is_read.append(True)
        else:
            is_read.append(bool(reader.meanings(cell, reader.NOTATIONS)))
            is_mixed |= is_read[-1]
    return reader.NOTATIONS if is_mixed else notations, np.array(is_read)


def _is_mostly(is_read: Array, is_asked: Array, counts: Array, share: float) -> bool:
    is_read, counts = is_read[is_asked], counts[is_asked]
    return bool(is_read.any() and max(is_read.mean(), np.average(is_read, weights=counts)) >= share)


def _first_in_doubt(reader: MeasureReader, texts: Sequence[str]) -> str | None:
    several = texts if len(reader.notations) > 1 else ()
    return next((t for t in several if len(reader.meanings(t, reader.notations)) > 1), None)


def _commonest_unit(cells: Cells) -> str:
    units: Counter[str] = Counter()
    for cell, count in zip(cells.distinct, cells.counts.tolist(), strict=True):
        if isinstance(cell, str) and number_in(cell) is None:
            found = (amounts.amount_in(cell, mark) for mark in amounts.MARKS)
            units[next((amount.unit for amount in found if amount), "")] += count
    return max((unit for unit in units if unit), key=units.__getitem__, default="")


def _for_numbers(reader: NumberReader, texts: Sequence[str]) -> NumberReader:
    if _first_in_doubt(reader, texts):
        return replace(reader, notations=amounts.usual_marks(texts))
    return reader


def _moments(reader: DateReader, texts: Sequence[str], order: str) -> list[datetime]:
    return [moment for text in texts if (moment := reader.parse(text, order))]


def _for_dates(reader: DateReader, texts: Sequence[str]) -> DateReader:
    def in_order(order: str) -> DateReader:
        return replace(reader, last_year=dates.last_year_of(texts, order))

    def span(order: str) -> timedelta:
        days = [moment.date() for moment in _moments(in_order(order), texts, order)]
        return max(days, default=datetime.max.date()) - min(days, default=datetime.min.date())

    # 23/06/22 could begin with its year. That is rare, and a wrong order scatters the dates.
    if "YMD" in reader.notations and _first_in_doubt(reader, texts):
        usual = [order for order in reader.notations if order != "YMD"]
        if span(usual[0]) <= span("YMD"):
            reader = replace(reader, notations=usual)
    reader = in_order(reader.notations[0])
    offsets = {moment.utcoffset() for moment in _moments(reader, texts, reader.notations[0])}
    if len(offsets) > 1:
        return replace(reader, zone=clocks.AS_WRITTEN)
    offset = next(iter(offsets), None)
    return replace(reader, zone=None if offset is None else clocks.zone_name(timezone(offset)))


def measure_reader(label: str, cells: Cells) -> MeasureReader | None:
    """Return a reader if the cells are mostly of one kind. It takes the others as blank."""
    distinct, counts, part = cells.distinct, cells.counts, probed(len(cells.distinct))
    is_asked = np.array([not is_placeholder(cell) for cell in distinct])
    for kind in (NumberReader, DateReader, DurationReader):
        reader: MeasureReader = kind(label=label, is_lenient=True)
        probe = replace(reader, unit="%") if isinstance(reader, NumberReader) else reader
        is_read = _fitting(reader, distinct[part])[1] | _fitting(probe, distinct[part])[1]
        if not _is_mostly(is_read, is_asked[part], counts[part], 0.1):
            continue
        if isinstance(reader, NumberReader):
            reader = replace(reader, unit=_commonest_unit(cells))
        notations, is_read = _fitting(reader, distinct)
        if not _is_mostly(is_read, is_asked, counts, _MOSTLY):
            continue
        if is_read.sum() < min(FEWEST_MEASURES, is_asked.sum()):
            return None
        texts = [
            c for c, read in zip(distinct, is_read, strict=True) if read and isinstance(c, str)
        ]
        reader = replace(
            reader, notations=notations, novelty=float(np.average(~is_read, weights=counts))
        )
        note = f"{reader.kind}, from text"
        if isinstance(reader, NumberReader):
            reader, note = (
                _for_numbers(reader, texts),
                note + f" in {reader.unit}" * bool(reader.unit),
            )
        elif isinstance(reader, DateReader):
            reader = _for_dates(reader, texts)
        if text := _first_in_doubt(reader, texts):
            either = " or ".join(sorted(map(str, reader.meanings(text, reader.notations))))
            raise ValueError(
                f"{label} is ambiguous: {text!r} may be {either}, and its other rows do not settle "
                f"that; {reader.REMEDY}, or name the column in categorical="
            )
        return replace(reader, note=note)
    return None
