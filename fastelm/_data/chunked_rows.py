"""Rows on disk or in Dask, which each pass reads anew."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

from fastelm._data.chunks import Chunks, Work
from fastelm._data.dataset import Dataset, Result
from fastelm._data.folding import Folding, positions
from fastelm._data.kept import Kept, Part
from fastelm._inputs.batch import UNREAD, Batch, check_batch
from fastelm._inputs.coding import Coding
from fastelm._kernels.arrays import Array, read_only
from fastelm._network.layer import Layer
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.records import altered


def check_chunk(
    layer: Layer, task: str, encode: bool | str, position: int, *chunk: Any
) -> Batch | None:
    """Return a chunk's rows, with their positions where they have no groups; None if empty."""
    X, y, weights, groups, offset = chunk
    batch = check_batch(
        UNREAD if X is None else X,
        y,
        weights,
        layer,
        task,
        groups=groups,
        encode=encode,
        offset=offset,
    )
    if groups is None:
        batch = batch._replace(groups=positions(position, len(batch.y)))
    return batch if len(batch.y) else None


class _ChunkReader(NamedTuple):
    """All that a worker needs to turn a raw chunk into a `Dataset`."""

    layer: Layer
    task: str
    coding: Coding
    units: tuple[Array, Array] | None
    folding: Folding | None
    encode: Callable[[Batch], Batch] | None
    n_threads: int

    def apply(self, work: Callable[[Dataset], Any], position: int, *chunk: Any) -> Any:
        if (
            batch := check_chunk(self.layer, self.task, bool(self.encode), position, *chunk)
        ) is None:
            return None
        batch = self.coding.net(batch)
        batch = self.encode(batch) if self.encode else batch
        data = Dataset.of(batch, self.coding, self.n_threads, Monitor(), folding=self.folding)
        if self.units:
            data = altered(data, Y=read_only((data.Y - self.units[0]) / self.units[1]))
        with serial_blas:
            return work(data)


@dataclass(frozen=True)
class ChunkedRows:
    """Rows on disk or in Dask. Each pass checks and codes them as the sample was."""

    chunks: Chunks
    layer: Layer  # to which each chunk's columns are matched
    task: str
    coding: Coding
    n_rows: int
    totals: Array  # the weight of each class, or of all the rows
    n_threads: int
    encode: Callable[[Batch], Batch] | None = None
    units: tuple[Array, Array] | None = None
    folding: Folding | None = None
    change: Callable[[Dataset], Dataset] | None = None  # applied to each chunk

    @property
    def classifies(self) -> bool:
        return self.coding.classes is not None

    @property
    def at_once(self) -> None:
        """Only a chunk at a time is in memory."""

    @property
    def for_passes(self) -> Self:
        return self

    def changed(self, change: Callable[[Dataset], Dataset]) -> Self:
        return replace(self, change=change)

    def in_units(self, center: Array, scale: Array) -> Self:
        return self if self.classifies else replace(self, units=(center, scale))

    def _on_raw(self, work: Callable[[Dataset], Result]) -> Work[Result]:
        n_threads = self.chunks.threads_per_chunk
        reader = _ChunkReader(
            self.layer, self.task, self.coding, self.units, self.folding, self.encode, n_threads
        )
        work = partial(_on_changed, self.change, work) if self.change else work
        return partial(reader.apply, work)

    def reduce(
        self, work: Callable[[Dataset], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.chunks.reduce(self._on_raw(work), combine)

    def keep(self, make: Callable[[Dataset], Part]) -> Kept[Part]:
        return self.chunks.keep(self._on_raw(make))


def _on_changed(
    change: Callable[[Dataset], Dataset], work: Callable[[Dataset], Result], data: Dataset
) -> Result:
    return work(change(data))
