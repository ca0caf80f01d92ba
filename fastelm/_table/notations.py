"""Decide whether a column of text holds numbers, dates or durations, and how they are written."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timezone

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table import amounts, clocks, dates
from fastelm._table.categories import Cells
from fastelm._table.cells import is_placeholder, number_in
from fastelm._table.readers import DateReader, DurationReader, MeasureReader, NumberReader
from fastelm._table.votes import MOSTLY, Votes, usual_marks, usual_orders

FEWEST_MEASURES = 6  # with fewer, 0, 1, 2 and "3+" do better as a category

_PROBED, _POLLED, _CLEAR_LEAD, _MOST_FOR_UNIT = 24, 100, 8, 5000  # in distinct cells
_DIGIT = re.compile(r"\d")
_VERSION = re.compile(r"([1-9]\d?)(?:\.[1-9]?\d){2}")


class AmbiguousColumnError(ValueError):
    """More rows might have settled it."""


def probed(n_cells: int, most: int = _PROBED) -> slice:
    return slice(None, None, -(-n_cells // most))


def _is_mostly(is_read: Array, is_asked: Array, counts: Array, share: float = MOSTLY) -> bool:
    """By the rows, or by the distinct cells."""
    is_read, counts = is_read[is_asked], counts[is_asked]
    return bool(is_read.any() and max(is_read.mean(), is_read @ counts / counts.sum()) >= share)


def _commonest_unit(cells: Cells) -> str:
    units: Counter[str] = Counter()
    part = probed(len(cells.distinct), _MOST_FOR_UNIT)
    for cell, count in zip(cells.distinct[part], cells.counts[part].tolist(), strict=True):
        if isinstance(cell, str) and number_in(cell) is None:
            found = (amounts.amount_in(cell, mark) for mark in amounts.MARKS)
            units[next((amount.unit for amount in found if amount), "")] += count
    return max((unit for unit in units if unit), key=units.__getitem__, default="")


def _candidates(label: str, cells: Cells, is_asked: Array) -> Iterator[MeasureReader]:
    """Yield the readers that can make something of a few of the cells."""
    part = probed(len(cells.distinct))
    probe = [
        cell.replace("%", "") if isinstance(cell, str) else cell for cell in cells.distinct[part]
    ]
    if all(
        type(cell) is str and not (_DIGIT.search(cell) or number_in(cell) is not None)
        for cell in probe
    ):
        return
    for kind in (NumberReader, DateReader, DurationReader):
        reader = kind(label=label, is_lenient=True, note=f"{kind.kind}, from text")
        counts = cells.counts[part]
        if _is_mostly(Votes.of(reader, probe, counts).is_read, is_asked[part], counts, 0.1):
            if isinstance(reader, NumberReader) and (unit := _commonest_unit(cells)):
                reader = replace(reader, unit=unit, note=f"{reader.note} in {unit}")
            yield reader


def _polled(reader: MeasureReader, cells: Cells) -> MeasureReader:
    """Parsing is slow, so a notation that is far behind in some cells is not tried on them all."""
    if len(cells.distinct) <= _POLLED:
        return reader
    poll = cells.distinct[probed(len(cells.distinct), _POLLED)]
    return replace(
        reader, notations=Votes.of(reader, poll, np.ones(len(poll))).leading(_CLEAR_LEAD)
    )


def _are_versions(texts: Collection[str]) -> bool:
    """Unlike a day or a month, a major version has few values; and no part is padded."""
    found = [_VERSION.fullmatch(text.strip()) for text in texts]
    return all(found) and len({version[1] for version in found if version}) < FEWEST_MEASURES


def _on_their_clock(reader: DateReader, texts: Collection[str]) -> DateReader:
    order, texts = reader.notations[0], dates.half_days(texts)
    reader = replace(reader, last_year=dates.last_year_of(texts, order))
    offsets = {m.utcoffset() for text in texts for m in reader.parse(text, [order]).values()}
    if len(offsets) > 1:
        return replace(reader, zone=clocks.AS_WRITTEN)
    offset = next(iter(offsets), None)
    return replace(reader, zone=None if offset is None else clocks.zone_name(timezone(offset)))


def _settled(reader: MeasureReader, votes: Votes, is_asked: Array) -> MeasureReader:
    """The cells that are outvoted, or stay in doubt, are strays like any unreadable text."""
    if votes.is_in_doubt.any():
        usual = usual_marks if isinstance(reader, NumberReader) else usual_orders
        votes = votes.among(reader := replace(reader, notations=usual(votes)))
    if (leading := votes.leading()) != list(votes.notations):
        votes = votes.among(reader := replace(reader, notations=leading))
    is_read = votes.is_read & ~votes.is_in_doubt & is_asked
    if isinstance(reader, DateReader):
        reader = _on_their_clock(reader, votes.texts(votes.is_read))
    if doubtful := list(votes.texts(votes.is_in_doubt)):
        is_guessed = number_in(doubtful[0]) is not None  # 1.208 would not be left blank
        if is_guessed or not _is_mostly(is_read, votes.is_read, votes.counts):
            raise AmbiguousColumnError(
                f"{reader.label} is ambiguous: {doubtful[0]!r} may be {reader.doubt(doubtful[0])}, "
                f"and its other rows do not agree on one reading; {reader.REMEDY}, or name the "
                "column in categorical="
            )
    return replace(reader, novelty=float(np.average(~is_read, weights=votes.counts)))


def measure_reader(label: str, cells: Cells) -> MeasureReader | None:
    """Return a reader if the cells are mostly of one kind. It takes the others as blank."""
    is_asked = np.array([not is_placeholder(cell) for cell in cells.distinct])
    for candidate in _candidates(label, cells, is_asked):
        votes = Votes.of(reader := _polled(candidate, cells), cells.distinct, cells.counts)
        if _is_mostly(is_read := votes.is_read & is_asked, is_asked, cells.counts):
            if is_read.sum() < min(FEWEST_MEASURES, len(is_read)) or (
                reader.kind == "date" and _are_versions(votes.texts(is_read))
            ):
                return None
            return _settled(reader, votes, is_asked)
    return None
