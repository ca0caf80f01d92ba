"""Decide whether a column of text holds numbers, dates or durations, and how they are written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import compress

import numpy as np

from fastelm._inputs.tables import amounts, clocks, dates
from fastelm._inputs.tables.categories import Cells
from fastelm._inputs.tables.cells import Stored, is_placeholder, number_in
from fastelm._inputs.tables.readers import DateReader, DurationReader, MeasureReader, NumberReader
from fastelm._kernels.arrays import Array

FEWEST_MEASURES = 6  # with fewer, 0, 1, 2 and "3+" do better as a category

_PROBED = 24
_MOSTLY = 0.8  # of the rows or of the distinct cells; the rest of such a column is taken as blank


def probed(n_cells: int, most: int = _PROBED) -> slice:
    return slice(None, None, -(-n_cells // most))


def _fitting(reader: MeasureReader, cells: Sequence[Stored]) -> tuple[Sequence[str], Array]:
    """Return the notations that fit every readable cell, or if none does all; and those cells."""
    notations, is_mixed, is_read = reader.NOTATIONS, False, []
    for cell in cells:
        if not isinstance(cell, str):
            is_read.append(reader.kind == "number")
        elif fitting := reader.parse(cell, notations):
            notations = list(fitting)
            is_read.append(True)
        else:
            is_read.append(
                notations != reader.NOTATIONS and bool(reader.parse(cell, reader.NOTATIONS))
            )
            is_mixed |= is_read[-1]
    return reader.NOTATIONS if is_mixed else notations, np.array(is_read)


def _is_mostly(is_read: Array, is_asked: Array, counts: Array, share: float) -> bool:
    is_read, counts = is_read[is_asked], counts[is_asked]
    return bool(is_read.any() and max(is_read.mean(), is_read @ counts / counts.sum()) >= share)


def _first_in_doubt(reader: MeasureReader, texts: Sequence[str]) -> str | None:
    return next(filter(reader.doubt, texts), None) if len(reader.notations) > 1 else None


def _commonest_unit(cells: Cells) -> str:
    units: Counter[str] = Counter()
    for cell, count in zip(cells.distinct, cells.counts.tolist(), strict=True):
        if isinstance(cell, str) and number_in(cell) is None:
            found = (amounts.amount_in(cell, mark) for mark in amounts.MARKS)
            units[next((amount.unit for amount in found if amount), "")] += count
    return max((unit for unit in units if unit), key=units.__getitem__, default="")


def _for_numbers(reader: NumberReader, texts: Sequence[str]) -> NumberReader:
    if _first_in_doubt(reader, [text for text in texts if not text.isdecimal()]):
        reader = replace(reader, notations=amounts.usual_marks(texts))
    return replace(reader, note=f"{reader.note} in {reader.unit}") if reader.unit else reader


def _moments(reader: DateReader, texts: Sequence[str], order: str) -> list[datetime]:
    return [moment for text in texts for moment in reader.parse(text, [order]).values()]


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


def _candidates(label: str, cells: Cells, is_asked: Array) -> Iterator[MeasureReader]:
    """Yield the readers that can make something of a few of the cells."""
    part = probed(len(cells.distinct))
    probe = [
        cell.replace("%", "") if isinstance(cell, str) else cell for cell in cells.distinct[part]
    ]
    for kind in (NumberReader, DateReader, DurationReader):
        reader = kind(label=label, is_lenient=True, note=f"{kind.kind}, from text")
        if _is_mostly(_fitting(reader, probe)[1], is_asked[part], cells.counts[part], 0.1):
            yield (
                replace(reader, unit=_commonest_unit(cells))
                if isinstance(reader, NumberReader)
                else reader
            )


def _settled(reader: MeasureReader, texts: Sequence[str]) -> MeasureReader:
    if isinstance(reader, NumberReader):
        reader = _for_numbers(reader, texts)
    elif isinstance(reader, DateReader):
        reader = _for_dates(reader, texts := dates.half_days(texts))
    if text := _first_in_doubt(reader, texts):
        raise ValueError(
            f"{reader.label} is ambiguous: {text!r} may be {reader.doubt(text)}, and its other "
            f"rows do not settle that; {reader.REMEDY}, or name the column in categorical="
        )
    return reader


def measure_reader(label: str, cells: Cells) -> MeasureReader | None:
    """Return a reader if the cells are mostly of one kind. It takes the others as blank."""
    is_asked = np.array([not is_placeholder(cell) for cell in cells.distinct])
    for reader in _candidates(label, cells, is_asked):
        notations, is_read = _fitting(reader, cells.distinct)
        is_read &= is_asked
        if _is_mostly(is_read, is_asked, cells.counts, _MOSTLY):
            if is_read.sum() < min(FEWEST_MEASURES, is_asked.sum()):
                return None
            texts = [cell for cell in compress(cells.distinct, is_read) if isinstance(cell, str)]
            novelty = float(np.average(~is_read, weights=cells.counts))
            return _settled(replace(reader, notations=notations, novelty=novelty), texts)
    return None
