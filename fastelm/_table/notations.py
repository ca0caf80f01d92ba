"""Decide whether a column of text holds numbers, dates or durations, and how they are written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table.cells import Cells, Stored, is_placeholder, number_in, probed
from fastelm._table.dates import DateReader
from fastelm._table.durations import DurationReader
from fastelm._table.measures import FEWEST_MEASURES, MOSTLY, MeasureReader, Votes
from fastelm._table.numbers import NumberReader

_PROBED, _POLLED, _CLEAR_LEAD = 24, 100, 8  # in distinct cells
_DIGIT = re.compile(r"\d")


class AmbiguousColumnError(ValueError):
    """More rows might have settled it."""


def _is_mostly(is_read: Array, is_asked: Array, counts: Array, share: float = MOSTLY) -> bool:
    """By the rows, or by the distinct cells."""
    is_read, counts = is_read[is_asked], counts[is_asked]
    return bool(is_read.any() and max(is_read.mean(), is_read @ counts / counts.sum()) >= share)


def _are_asked(cells: Sequence[Stored]) -> Array:
    return np.array([not is_placeholder(cell) for cell in cells])


def _candidates(label: str, cells: Cells) -> Iterator[MeasureReader]:
    """Yield the readers that can make something of a few of the cells."""
    part = probed(len(cells.distinct), _PROBED)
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
        if _is_mostly(Votes.of(reader, probe, counts).is_read, _are_asked(probe), counts, 0.1):
            yield reader.suited_to(cells)


def _polled(reader: MeasureReader, cells: Cells) -> MeasureReader:
    """Parsing is slow, so a notation that is far behind in some cells is not tried on them all."""
    if len(cells.distinct) <= _POLLED:
        return reader
    poll = cells.distinct[probed(len(cells.distinct), _POLLED)]
    return replace(
        reader, notations=Votes.of(reader, poll, np.ones(len(poll))).leading(_CLEAR_LEAD)
    )


def _settled(reader: MeasureReader, votes: Votes, is_asked: Array) -> MeasureReader:
    """The cells that are outvoted, or stay in doubt, are strays like any unreadable text."""
    if votes.is_in_doubt.any():
        votes = votes.among(reader := replace(reader, notations=reader.usual(votes)))
    if (leading := votes.leading()) != list(votes.notations):
        votes = votes.among(reader := replace(reader, notations=leading))
    is_read = votes.is_read & ~votes.is_in_doubt & is_asked
    reader = reader.settled_on(votes.texts(votes.is_read))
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
    for candidate in _candidates(label, cells):
        is_asked = _are_asked(cells.distinct)
        votes = Votes.of(reader := _polled(candidate, cells), cells.distinct, cells.counts)
        if _is_mostly(is_read := votes.is_read & is_asked, is_asked, cells.counts):
            is_few = is_read.sum() < min(FEWEST_MEASURES, len(is_read))
            if is_few or reader.are_lookalikes(votes):
                return None
            return _settled(reader, votes, is_asked)
    return None
