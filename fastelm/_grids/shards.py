"""Binned rows and their scores in four lanes: three each leave out a fold, and one has all."""

from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._grids.bins import Binning
from fastelm._grids.objective import Objective
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.lanes import GAMMA, LANES, add_grid, sum_by_cell
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix

_HEAVIEST = 1e12  # in usual rows; the squares of sums must fit in float32
_SUMMED_ROWS = 1 << 17  # float32 would lose digits in a sum of many more


class Cuts(NamedTuple):
    columns: Array
    bins: Array  # a row is above the cut if its bin is above this


class Grid(NamedTuple):
    cuts: Cuts
    values: Array  # (n_cells, n_outputs, 4)


class Shard(NamedTuple):
    """Only the scores change."""

    bins: Array
    targets: Array
    weights: Array  # (n_rows, 4), and 0 in the lanes that leave the row out
    smooth: Array  # the scores of the smooth fit alone, to all rows
    scores: Array

    def add(self, grid: Grid) -> None:
        bins, columns, tops, values = map(read_only, (self.bins, *grid.cuts, grid.values))
        add_grid(bins, columns, tops, values, self.scores)


class Start(NamedTuple):
    """All that a worker needs to make a shard of some rows."""

    binning: Binning
    objective: Objective
    mapper: Mapper
    weights: Array  # the smooth readouts of the lanes, side by side
    intercept: Array
    trains: Array  # (n_folds, 4)
    smooth_share: float

    def smooth_scores(self, data: Dataset) -> Array:
        """Return them as (n_rows, 4, n_outputs)."""
        outputs = HiddenMatrix(self.mapper, data).times(self.weights, self.intercept)
        return self.objective.scores(outputs.reshape(data.n_rows, LANES, -1))

    def first_scores(self, smooth: Array) -> Array:
        null = self.objective.null
        return np.asarray(null + self.smooth_share * (smooth - null))

    def shard(self, data: Dataset, smooth: Array | None = None) -> Shard:
        objective, smooth = self.objective, self.smooth_scores(data) if smooth is None else smooth
        weights = np.minimum(data.all_weights() / objective.usual_weight, _HEAVIEST)
        weights = weights[:, None] * self.trains[data.folds()]
        targets = data.Y > 0 if objective.has_classes else objective.targets(data.Y)
        parts = targets, weights, smooth[:, -1], self.first_scores(smooth).transpose(0, 2, 1)
        return Shard(
            self.binning.bins(data.X), *(np.ascontiguousarray(part, np.float32) for part in parts)
        )


def next_sums(loss: int, last: Grid | None, cuts: Cuts, shard: Shard) -> Array:
    """Add the last grid to the scores, and return the sums of the loss's terms in the next one."""
    if last:
        shard.add(last)
    n_rows, n_outputs = shard.targets.shape
    bins, targets, weights, columns, tops = map(read_only, (*shard[:3], *cuts))
    parts = []
    for first in range(0, n_rows, _SUMMED_ROWS):
        parts.append(sums := np.zeros((1 << len(columns), n_outputs, 2, LANES), np.float32))
        end = min(first + _SUMMED_ROWS, n_rows)
        sum_by_cell(loss, bins, first, end, columns, tops, shard.scores, targets, weights, sums)
    return np.asarray(sum(parts[1:], parts[0]))


def level_sums(loss: int, last: Grid | None, weights: Array, shard: Shard) -> Array:
    """Under a log link, return two sums whose ratio is the best factor on the blended means."""
    if last:
        shard.add(last)
    means = np.exp(shard.smooth + weights * (shard.scores[:, :, -1] - shard.smooth))
    gains = shard.weights[:, -1:] / (means if loss == GAMMA else np.float64(1))
    return np.array([(gains * shard.targets).sum(axis=0), (gains * means).sum(axis=0)])
