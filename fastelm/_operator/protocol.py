"""What ridge regression asks of H: little enough for a stream, whose rows are gone, to answer."""

from typing import Protocol

from fastelm._data.rows import AllRows, CountedRows, Rows
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import Form, HiddenMatrix
from fastelm._operator.summary import RowSummary
from fastelm._operator.tallied import TalliedMatrix, TalliedRows


class Summable(Protocol):
    @property
    def mapper(self) -> Mapper: ...

    @property
    def rows(self) -> CountedRows: ...

    @property
    def for_passes(self) -> HiddenMatrix | None:
        """H with all its products, unless only its sums are left."""

    def gains_by_rounding(self, n_outputs: int) -> bool:
        """Whether the "rounded" form is the quicker one."""

    def suits_gram(self, rounded: bool) -> bool:
        """Whether a Gram matrix is worth trying before the factor."""

    def summary(self, form: Form) -> RowSummary:
        """Return the summary of [H | Y]."""


def summable(mapper: Mapper, all_rows: AllRows | None, rows: Rows) -> Summable:
    """Return H on `rows`, unless they only stand in for a stream's."""
    if isinstance(all_rows, TalliedRows):
        return TalliedMatrix(mapper, all_rows)
    return HiddenMatrix(mapper, rows)
