"""What a fit may know of its rows, wherever they live."""

from collections.abc import Callable
from typing import Protocol, Self

from fastelm._data.dataset import Dataset, Result
from fastelm._data.folding import Folding
from fastelm._data.kept import Kept, Part
from fastelm._kernels.arrays import Array


class CountedRows(Protocol):
    """What is known of rows without a pass over them."""

    @property
    def n_rows(self) -> int: ...

    @property
    def folding(self) -> Folding | None: ...

    @property
    def classifies(self) -> bool: ...

    @property
    def n_threads(self) -> int:
        """For the work between passes."""

    @property
    def at_once(self) -> Dataset | None:
        """All the rows as one chunk, if they can be had so."""


class Rows(CountedRows, Protocol):
    """Coded rows that can be gone through many times, one `Dataset` after another."""

    def reduce(
        self, work: Callable[[Dataset], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine the results of `work` on all chunks, in their order. Both must pickle."""

    def changed(self, change: Callable[[Dataset], Dataset]) -> "Rows":
        """Return the rows as `change`, which must pickle, makes each chunk."""


class ManyRows(Rows, Protocol):
    """Rows that come one part at a time."""

    def keep(self, make: Callable[[Dataset], Part]) -> Kept[Part]:
        """Keep what `make`, which must pickle, gives for each part."""


class AllRows(CountedRows, Protocol):
    """The rows of which a problem holds only a sample."""

    @property
    def totals(self) -> Array:
        """The weight of each class, or of all the rows."""

    @property
    def for_passes(self) -> ManyRows | None:
        """None where only their sums are left."""

    def in_units(self, center: Array, scale: Array) -> Self:
        """Return the rows with the targets (Y - center) / scale."""
