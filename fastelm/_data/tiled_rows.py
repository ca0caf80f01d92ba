"""Many rows in memory: a sample makes the choices, and each pass goes through them tile by tile."""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastelm._data.dataset import Dataset, Result
from fastelm._data.folding import Folding
from fastelm._data.kept import Kept, KeptHere, Part
from fastelm._kernels.arrays import Array, read_only
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.records import altered
from fastelm._runtime.threads import share_out, split_rows

_TILE_VALUES, _MOST_TILE_ROWS = 1_250_000, 1 << 16
_MOST_NODES_SIDE_BY_SIDE = 1000  # with more, each thread's own summaries would fill the memory


@dataclass(frozen=True)
class TiledRows:
    """The X of `whole` need only give the features of the rows that are asked for."""

    whole: Dataset
    totals: Array  # the weight of each class, or of all the rows
    n_hidden: int  # about the size of the layer that will be mapped
    folding: Folding | None = None
    change: Callable[[Dataset], Dataset] | None = None  # applied to each tile

    @classmethod
    def of(cls, whole: Dataset, n_hidden: int) -> Self:
        codes = np.zeros(whole.n_rows, np.intp) if whole.codes is None else whole.codes
        return cls(whole, np.bincount(codes, whole.weights).astype(float), n_hidden, whole.folding)

    @property
    def n_rows(self) -> int:
        return self.whole.n_rows

    @property
    def n_threads(self) -> int:
        return self.whole.n_threads

    @property
    def classifies(self) -> bool:
        return self.whole.classifies

    @property
    def at_once(self) -> None:
        """Only a tile at a time has its features."""

    @property
    def for_passes(self) -> Self:
        return self

    def changed(self, change: Callable[[Dataset], Dataset]) -> Self:
        return replace(self, change=change)

    def in_units(self, center: Array, scale: Array) -> Self:
        if self.classifies:
            return self
        return replace(
            self, whole=altered(self.whole, Y=read_only((self.whole.Y - center) / scale))
        )

    def reduce(
        self, work: Callable[[Dataset], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        n_runs = self.n_threads if self.n_hidden <= _MOST_NODES_SIDE_BY_SIDE else 1
        whole = altered(self.whole, folding=self.folding, n_threads=self.n_threads // n_runs)
        size = min(max(_TILE_VALUES // whole.X.shape[1], 4 * self.n_hidden), _MOST_TILE_ROWS)

        def of_tile(rows: slice) -> Result:
            tile = whole.take(rows)
            result = work(self.change(tile) if self.change else tile)
            whole.monitor.advance(tile.n_rows)
            return result

        def run(tiles: Iterator[slice]) -> Result:
            return functools.reduce(combine, map(of_tile, tiles))

        whole.monitor.begin(self.n_rows, "row")
        tiles = split_rows(self.n_rows, size * whole.n_threads, n_runs)
        with serial_blas:
            return functools.reduce(combine, share_out(run, tiles, n_runs))

    def keep(self, make: Callable[[Dataset], Part]) -> Kept[Part]:
        return KeptHere(self.reduce(lambda tile: [make(tile)], operator.add), self.n_threads)
