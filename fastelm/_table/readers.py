"""How the cells of one raw column become values: numbers, or seconds on a clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table.cells import Cell
from fastelm._table.table import Storage, as_levels, cell_of_rows, looked_up

HELD = {"number": "numbers", "date": "dates", "duration": "durations", "category": "categories"}


@dataclass(frozen=True, kw_only=True)
class Reader:
    """`read` alone says what a cell means. This class itself is for a column that is not used."""

    label: str
    kind: str  # one of HELD, or else "dropped" or "empty"
    note: str = ""
    is_lenient: bool = False  # whether a cell of the wrong kind is let pass, as blank or new
    rules: int = 4  # the file format by whose rules it reads
    blank_share: float = 0.0  # of the training rows
    novelty: float = 0.0  # the share of filled cells that are expected to be unreadable or new

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return [math.nan] * len(cells)

    def values_of(self, values: Array, form: Storage) -> Array:
        """Read a whole column: each distinct cell once."""
        if self.kind not in HELD:
            return np.full(len(values), np.nan)
        places, form = as_levels(values, form)
        *found, blank = self.read([*form.levels, None])
        return looked_up(places, found, blank)

    @property
    def n_more(self) -> int:
        """How many further values a cell gives."""
        return 0

    @property
    def has_words(self) -> bool:
        return False

    def more(self, cells: Sequence[Cell], values: Array) -> Array:
        """Return those, (n_more, n_cells), given what `read` makes of the cells."""
        return np.empty((0, len(cells)))

    def tells(self, more: Array) -> Array:
        """Which cells tell the model something by their further values."""
        return np.zeros(more.shape[1], bool)

    def more_of(self, raw: Array, form: Storage, values: Array) -> Array:
        """`more` for a whole column: each distinct cell once."""
        rows, cells = cell_of_rows(raw, form)
        by_cell = np.full(len(cells), -1.0)
        by_cell[rows] = values
        return np.asarray(self.more(cells, by_cell).take(rows, axis=1))

    def is_unknown(self, values: Array) -> Array:
        """Which values tell the model nothing."""
        return np.isnan(values)

    def changed(self, found: object, remedy: str = "give it the type that it had") -> ValueError:
        return ValueError(
            f"{self.label} held {HELD[self.kind]} in training, but now holds {found}; {remedy}"
        )
