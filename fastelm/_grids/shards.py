"""Binned rows and their scores in four lanes: three each leave out a fold, and one has all."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._grids.bins import Binning
from fastelm._grids.objective import Objective
from fastelm._kernels.arrays import Array, frozen, frozen_copy, read_only
from fastelm._kernels.lanes import LANES, add_and_sum, tile_for
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix

_HEAVIEST = 1e12  # in usual rows; the squares of sums must fit in float32

LossKey = tuple[int, float]
NO_CUTS = frozen(np.empty((0, 2), np.intp))
_NO_SUMS = np.empty((0, 0, 2, LANES), np.float32)


class Grid(NamedTuple):
    cuts: Array  # (depth, 2): a row is above a cut if its bin in that column is above that bin
    values: Array  # (n_cells, n_outputs, 4)

    def emptied(self) -> "Grid":
        return self._replace(cuts=NO_CUTS)


class Shard(NamedTuple):
    """Only the scores change."""

    bins: Array
    targets: Array
    weights: Array  # (n_rows, 4), and 0 in the lanes that leave the row out
    smooth: Array  # the scores of the smooth fit alone, to all rows
    scores: Array

    def add(
        self, grid: Grid, loss: LossKey = (0, 0.0), cuts: Array = NO_CUTS, sums: Array = _NO_SUMS
    ) -> None:
        """Add a grid to the scores; then the loss's terms to the `sums` of any further `cuts`."""
        # A worker may get these writable, and would then compile the kernel again.
        bins, targets, weights, last, values, cuts = map(read_only, (*self[:3], *grid, cuts))
        tile = tile_for(targets.shape[1])
        add_and_sum(loss, bins, targets, weights, last, values, cuts, self.scores, sums, *tile)


class Start(NamedTuple):
    """All that a worker needs to make a shard of some rows."""

    binning: Binning
    objective: Objective
    mapper: Mapper
    weights: Array  # the smooth readouts of the lanes, side by side
    intercept: Array
    trains: Array  # (n_folds, 4)
    smooth_share: float
    signs: Array | None  # by binned column, for a monotone fit

    def smooth_scores(self, data: Dataset) -> Array:
        """Return them as (n_rows, 4, n_outputs)."""
        outputs = HiddenMatrix(self.mapper, data).times(self.weights, self.intercept)
        outputs += data.known_scores()
        return self.objective.scores(outputs.reshape(data.n_rows, LANES, -1))

    def null_scores(self, data: Dataset) -> Array:
        """Return those of a model that knows no feature, (n_rows, n_outputs)."""
        return np.broadcast_to(self.objective.null + data.known_scores(), data.Y.shape)

    def shard(self, data: Dataset, smooth: Array | None = None) -> Shard:
        objective, smooth = self.objective, self.smooth_scores(data) if smooth is None else smooth
        weights = np.minimum(data.all_weights() / objective.usual_weight, _HEAVIEST)
        weights = weights[:, None] * self.trains[data.folds()]
        targets = data.Y > 0 if objective.has_classes else objective.targets(data.Y)
        null = self.null_scores(data)[:, None]
        first = null + self.smooth_share * (smooth - null)
        return Shard(
            frozen(self.binning.bins(data.X, data.n_threads)),
            frozen_copy(targets, np.float32),
            frozen_copy(weights, np.float32),
            frozen_copy(smooth[:, -1], np.float32),
            np.ascontiguousarray(first.transpose(0, 2, 1), np.float32),
        )


def next_sums(loss: LossKey, last: Grid, cuts: Array, shards: Iterable[Shard]) -> Array:
    """Add the last grid to the scores, and return the sums of the loss's terms in the next one."""
    sums = np.zeros((1 << len(cuts), last.values.shape[1], 2, LANES), np.float32)
    for shard in shards:
        shard.add(last, loss, cuts, sums)
    return sums


def level_sums(loss: LossKey, last: Grid, weights: Array, shards: Iterable[Shard]) -> Array:
    """Under a log link, return two sums whose ratio is the best factor on the blended means."""
    sums = np.zeros((2, len(weights)))
    for shard in shards:
        shard.add(last)
        means = np.exp(shard.smooth + weights * (shard.scores[:, :, -1] - shard.smooth))
        gains = shard.weights[:, -1:] * means.astype(np.float64) ** (1 - loss[1])
        sums += [(gains * shard.targets).sum(axis=0), (gains * means).sum(axis=0)]
    return sums
