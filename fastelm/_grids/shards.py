"""Binned rows and their scores in four lanes: three each leave out a fold, and one has all."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._grids.bins import Binning
from fastelm._kernels.arrays import Array, frozen, frozen_copy, read_only
from fastelm._kernels.lanes import LANES, add_and_sum, tile_for
from fastelm._readout.fit import Part, lane_scores
from fastelm._readout.losses import Loss
from fastelm._runtime.balance import on_demand
from fastelm._runtime.threads import split_rows, useful_threads

_HEAVIEST = 1e12  # in usual rows; the squares of sums must fit in float32
_TILE_VALUES = 100_000

NO_CUTS = frozen(np.empty((0, 2), np.intp))
_NO_SUMS = np.empty((0, 0, 2, LANES), np.float32)


class Grid(NamedTuple):
    cuts: Array  # (depth, 2): a row is above a cut if its bin in that column is above that bin
    values: Array  # (n_cells, n_outputs, 4)


class Shard(NamedTuple):
    """Only the scores change."""

    bins: Array
    targets: Array
    weights: Array  # (n_rows, 4), and 0 in the lanes that leave the row out
    scores: Array

    def take(self, rows: Array) -> "Shard":
        fixed = self.bins.take(rows, axis=1), *(part.take(rows, axis=0) for part in self[1:3])
        return Shard(*map(frozen, fixed), self.scores.take(rows, axis=0))  # type: ignore[call-arg]

    def beside(self, judged: "Shard") -> "Shard":
        """Add rows that count in no lane."""
        others = zip(self[1:], judged._replace(weights=0 * judged.weights)[1:], strict=True)
        return Shard(np.hstack([self.bins, judged.bins]), *map(np.concatenate, others))

    def _cells(self, cuts: Array) -> Array:
        is_above = self.bins[cuts[:, 0]] > cuts[:, 1:]
        return np.asarray(2 ** np.arange(len(cuts), dtype=np.float32)[::-1] @ is_above, np.intp)

    def add(self, grid: Grid, loss: Loss, cuts: Array = NO_CUTS, sums: Array = _NO_SUMS) -> None:
        """Add a grid to the scores; then the loss's terms to the `sums` of any further `cuts`."""
        # A worker may get these writable, and would then compile the kernel again.
        bins, targets, weights, last, values, cuts = map(read_only, (*self[:3], *grid, cuts))
        tile = tile_for(targets.shape[1])
        if loss.code >= 0:
            add_and_sum(
                loss.key, bins, targets, weights, last, values, cuts, self.scores, sums, *tile
            )
            return
        if len(last):
            self.scores[...] += values[self._cells(last)]
        if len(cuts):
            cells = self._cells(cuts)
            _, *terms = loss.derivatives(self.scores.T, targets.T)
            weighted = np.array(terms) * weights.T[:, None]
            for term, lane, output in np.ndindex(weighted.shape[:3]):
                sums[:, output, term, lane] += np.bincount(
                    cells, weighted[term, lane, output], len(sums)
                )


class Binner(NamedTuple):
    """All that a worker needs to make a shard of some rows."""

    binning: Binning
    loss: Loss
    base: tuple[Part, ...]
    trains: Array  # (n_folds, n_lanes), of which the last is repeated up to four
    usual_weight: float

    def shard(self, data: Dataset) -> Shard:
        own = np.minimum(np.arange(LANES), self.trains.shape[1] - 1)
        weights = self.trains[:, own].astype(np.float32).take(data.folds(), axis=0)
        if data.weights is not None:
            weights *= np.minimum(data.weights / self.usual_weight, _HEAVIEST)[:, None]
        scores = np.empty((*data.Y.shape, LANES), np.float32)

        def fill(rows: slice) -> None:
            scores[rows] = lane_scores(self.base, data.take(rows), np.float32)[own].T

        tiles = split_rows(data.n_rows, _TILE_VALUES // data.X.shape[1] + 500, 1)
        on_demand(fill, tiles, useful_threads(data.n_threads, 50.0 * data.X.size))
        targets = data.Y > 0 if self.loss.has_classes else data.Y
        bins = frozen(self.binning.bins(data.X, data.n_threads))
        targets = frozen_copy(targets, np.float64 if self.loss.is_delicate else np.float32)
        return Shard(bins, targets, frozen(weights), scores)


def next_sums(loss: Loss, last: Grid, cuts: Array, shards: Iterable[Shard]) -> Array:
    """Add the last grid to the scores, and return the sums of the loss's terms in the next one."""
    sums = np.zeros((1 << len(cuts), last.values.shape[1], 2, LANES), np.float32)
    for shard in shards:
        shard.add(last, loss, cuts, sums)
    return sums
