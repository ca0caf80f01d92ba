"""The base of the sources of raw chunks: on disk, or in Dask."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from fastelm._data.dataset import Result
from fastelm._data.kept import Kept, Part
from fastelm._inputs.features import no_rows_error

# work(position, *INPUTS) on one chunk; None where the chunk has nothing to add
Work = Callable[..., Result | None]


INPUTS = ("X", "y", "sample_weight", "groups", "offset")


def named(*inputs: Any) -> dict[str, Any]:
    """Return X, y, and those of the later inputs that are given."""
    pairs = enumerate(zip(INPUTS, inputs, strict=False))
    return {name: data for place, (name, data) in pairs if place < 2 or data is not None}


class Chunks(ABC):
    n_features: int
    threads_per_chunk: int
    feature_names: tuple[str, ...] | None = None

    def reduce(
        self,
        work: Work[Result],
        combine: Callable[[Result, Result], Result],
        *,
        with_X: bool = True,
    ) -> Result:
        """Combine the results of `work` on all chunks, in their order. X may be left unread."""
        if (total := self._reduce(work, combine, with_X)) is None:
            raise no_rows_error()
        return total

    @abstractmethod
    def _reduce(
        self, work: Work[Result], combine: Callable[[Result, Result], Result], with_X: bool
    ) -> Result | None: ...

    @abstractmethod
    def keep(self, make: Work[Part]) -> Kept[Part]:
        """Keep what `make` gives for each chunk, outside this process's own memory."""

    @abstractmethod
    def load(self, solver: str) -> tuple[Any, ...]:
        """Return all the inputs whole, for a solver that needs them so, or raise."""


def combine_present(
    combine: Callable[[Result, Result], Result], *parts: Result | None
) -> Result | None:
    total = None
    for part in parts:
        total = part if total is None else total if part is None else combine(total, part)
    return total


def slice_rows(data: Any, rows: slice) -> Any:
    """Slice by position, keeping the type: a categorical must stay one."""
    return None if data is None else getattr(data, "iloc", data)[rows]
