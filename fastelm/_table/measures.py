"""What numbers, dates and durations share: their cells vote on how they are written."""

import functools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table.cells import (
    Cell,
    Cells,
    Stored,
    is_placeholder,
)
from fastelm._table.readers import HELD, Reader
from fastelm._table.table import Storage

MOSTLY = 0.8
FEWEST_MEASURES = 6  # with fewer, 0, 1, 2 and "3+" do better as a category


@dataclass(frozen=True, kw_only=True)
class MeasureReader(Reader):
    """For numbers, dates and durations. Text must mean one thing in all of the `notations`."""

    notations: Sequence[str]  # those that fit the training rows

    NOTATIONS: ClassVar[Sequence[str]] = ("",)
    TYPES: ClassVar[tuple[type, ...]]
    REMEDY: ClassVar[str] = ""
    LOOKALIKE: ClassVar[re.Pattern[str]]  # what it reads that could as well be a code

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, Any]:
        """Return what the text means in each of these notations that it fits."""
        raise NotImplementedError

    def shape_of(self, text: str) -> str:
        """Return a text that fits the same notations, and that many others share."""
        return text

    def doubt(self, text: str) -> str:
        """Return the text's meanings in words, if it has several."""
        meanings = set(self.parse(text, self.notations).values())
        return " or ".join(sorted(map(str, meanings))) if len(meanings) > 1 else ""

    def suited_to(self, cells: Cells) -> Self:
        """Return the reader with what it needs to know of a column, before the cells vote."""
        return self

    def usual(self, votes: "Votes") -> Sequence[str]:
        """Narrow the notations down, where some cells mean different things in them."""
        return votes.notations

    def are_lookalikes(self, votes: "Votes") -> bool:
        """Whether the cells that it can read are, taken together, plainly something else."""
        return False

    def settled_on(self, texts: Collection[str]) -> Self:
        """Return the reader with whatever else the texts that it reads have shown."""
        return self

    def _value(self, measure: Any) -> float:
        raise NotImplementedError

    def _of_text(self, text: str) -> Any:
        """Return the text's one meaning, or else the text."""
        meanings = set(self.parse(text, self.notations).values())
        return meanings.pop() if len(meanings) == 1 else text

    def _read(self, cell: Cell) -> float:
        if cell is None:
            return math.nan
        if isinstance(
            measure := self._of_text(cell) if isinstance(cell, str) else cell, self.TYPES
        ):
            return self._value(measure)
        if self.is_lenient or is_placeholder(cell):
            return math.nan
        if isinstance(cell, str) and self.parse(cell, self.NOTATIONS):
            doubt = self.doubt(cell)
            why = f"may be {doubt}" if doubt else "is not written as those were"
            raise self.changed(f"{cell!r}, which {why}", self.REMEDY)
        raise self.changed(repr(cell))

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return list(map(self._read, cells))

    def values_of(self, values: Array, form: Storage) -> Array:
        if form.has_levels or np.isnan(values).all():
            return super().values_of(values, form)
        if form.kind != self.kind:
            raise self.changed(HELD[form.kind])
        return self._of_measures(values, form.zone)

    def _of_measures(self, values: Array, zone: str | None) -> Array:
        """`_value`, for a whole column of its own type."""
        return values


class Votes(NamedTuple):
    """Which of the notations each distinct cell fits."""

    notations: Sequence[str]
    cells: Sequence[Stored]
    counts: Array
    fits: Array  # (n_cells, n_notations)
    is_in_doubt: Array  # whether it means different things in them

    @classmethod
    def of(cls, reader: MeasureReader, cells: Sequence[Stored], counts: Array) -> "Votes":
        notations, ballots = reader.notations, dict[tuple[tuple[str, ...], bool], int]()
        of_number = dict.fromkeys(notations if reader.kind == "number" else ())

        @functools.cache
        def ballot(shape: str | None) -> int:
            meanings = of_number if shape is None else reader.parse(shape, notations)
            key = tuple(meanings), len(set(meanings.values())) > 1
            return ballots.setdefault(key, len(ballots))

        places = [ballot(reader.shape_of(c) if isinstance(c, str) else None) for c in cells]
        table = np.array([[*(n in fit for n in notations), doubt] for fit, doubt in ballots])
        return cls(notations, cells, counts, table[places, :-1], table[places, -1])

    @property
    def is_read(self) -> Array:
        return np.asarray(self.fits.any(axis=1))

    def texts(self, is_wanted: Array) -> dict[str, int]:
        """Return these cells with their rows, but for those that are numbers already."""
        cells = ((self.cells[place], place) for place in np.flatnonzero(is_wanted).tolist())
        return {cell: int(self.counts[place]) for cell, place in cells if isinstance(cell, str)}

    def among(self, reader: MeasureReader) -> "Votes":
        """Return the votes on the reader's notations, which are some of these."""
        fits = self.fits[:, [self.notations.index(notation) for notation in reader.notations]]
        is_in_doubt = self.is_in_doubt & (fits.sum(axis=1) > 1)
        for place in np.flatnonzero(is_in_doubt).tolist():
            is_in_doubt[place] = bool(reader.doubt(str(self.cells[place])))
        return Votes(reader.notations, self.cells, self.counts, fits, is_in_doubt)

    def leading(self, margin: float = 0) -> list[str]:
        """Return the notations that no other outvotes, in the rows that fit just one of the two."""
        wins = (self.fits.T * self.counts) @ ~self.fits
        is_outvoted = (wins > MOSTLY * (wins + wins.T) + margin).any(axis=0)
        return [n for n, is_out in zip(self.notations, is_outvoted, strict=True) if not is_out]


def few_beside(n_rows: float) -> float:
    """So many odd cells say nothing of how these rows are meant."""
    return math.sqrt(n_rows) / 4
