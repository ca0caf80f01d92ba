"""H on rows that are gone, and of which a stream has kept only summaries."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from fastelm._kernels.arrays import Array
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import Form
from fastelm._operator.summary import RowSummary


def merged(first: RowSummary | None, second: RowSummary | None) -> RowSummary | None:
    return first.merge(second) if first and second else first or second


def whole_factor(gram: RowSummary | None, factor: RowSummary | None) -> RowSummary:
    whole = merged(factor, gram.as_factor() if gram else None)
    assert whole is not None
    return whole


@dataclass(frozen=True)
class TalliedRows:
    """Some rows are in `gram`, the rest in `factor`. Targets are outputs @ matrix + offset."""

    gram: RowSummary | None
    factor: RowSummary | None
    matrix: Array
    offset: Array
    totals: Array
    classifies: bool
    n_threads: int
    folding: None = None
    at_once: None = None
    for_passes: None = None

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in (self.gram, self.factor) if part)

    def in_units(self, center: Array, scale: Array) -> Self:
        return replace(self, matrix=self.matrix / scale, offset=(self.offset - center) / scale)


class TalliedMatrix(NamedTuple):
    mapper: Mapper
    rows: TalliedRows

    @property
    def for_passes(self) -> None:
        """The rows are gone."""

    def gains_by_rounding(self, n_outputs: int) -> bool:
        """A stream that was asked to round has done so already."""
        return True

    def suits_gram(self, rounded: bool) -> bool:
        return self.rows.gram is not None and (rounded or self.rows.factor is None)

    def summary(self, form: Form) -> RowSummary:
        rows = self.rows
        gram, factor = (
            part.recoded(rows.matrix, rows.offset) if part else None
            for part in (rows.gram, rows.factor)
        )
        if form == "factor" or gram is None:
            return whole_factor(gram, factor)
        return gram.merge(factor.as_gram()) if factor else gram
