"""How far a row's y may lie from its prediction, on either side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._linalg.sparse import SparseRows, dense_columns
from fastelm._network.grids import Grids
from fastelm._runtime.checks import check_parameter

_TILE_ROWS = 4096


def gaps_to(points: Array, anchors: Array) -> Array:
    """Return the squared distances, (n_points, n_anchors), less each point's squared norm."""
    gaps = points @ (-2 * anchors.T)
    gaps += np.einsum("ij,ij->i", anchors, anchors)
    return np.asarray(gaps)


def distances_to(points: Array, anchors: Array) -> Array:
    tiles = np.split(points, range(_TILE_ROWS, len(points), _TILE_ROWS))
    least = np.concatenate([gaps_to(tile, anchors).min(axis=1) for tile in tiles])
    return np.asarray(np.sqrt(np.maximum(least + np.einsum("ij,ij->i", points, points), 0)))


def _checked(record: Any, **shapes: tuple[int, ...]) -> None:
    own = vars(record)
    own.update({name: check_parameter(name, own[name], shape) for name, shape in shapes.items()})
    own["columns"] = frozen_copy(record.columns, np.intp)


@dataclass(frozen=True, eq=False)
class Support:
    """Where the training rows lie. Distances are in spreads of y, by each feature's effect."""

    columns: Array
    center: Array
    gains: Array
    anchors: Array  # (n, n_columns): each is the mean of several rows
    reach: float  # within which nearly all rows have an anchor
    units: Array  # the spread of each output

    def __post_init__(self) -> None:
        size = (len(self.columns),)
        _checked(
            self,
            center=size,
            gains=size,
            anchors=(len(self.anchors), *size),
            units=(len(self.units),),
        )

    def doubts(self, X: Array | SparseRows) -> Array:
        """Return the deviation that is added for lying away from the rows, (n_rows, n_outputs)."""
        points = np.clip((dense_columns(X, self.columns) - self.center) * self.gains, -1e6, 1e6)
        excess = np.maximum(distances_to(points, self.anchors) - self.reach, 0)
        return np.asarray(np.log1p(excess)[:, None] * self.units)


@dataclass(frozen=True, eq=False)
class Spread:
    """A tail's size is max(prediction, least)^power, times the exponential of the grids' sums.

    Grids read the features in `columns`, then the predictions, and then any offset.
    """

    columns: Array
    least: Array
    powers: Array
    sizes: Grids | None = None  # a sum for each output
    tails: Grids | None = None  # for each output's lower tail, and then for each upper one
    exposures: Array | None = None  # under a log link, the range of the offsets in training
    lasting: Array | None = None  # (4, n_outputs): see `stretch`

    def __post_init__(self) -> None:
        _checked(self, least=(len(self.powers),), powers=(len(self.powers),))
        width = len(self.columns) + len(self.powers) + (self.exposures is not None)
        for grids, count in ((self.sizes, 1), (self.tails, 2)):
            if grids and (
                grids.pairs.max() >= width or grids.n_outputs != count * len(self.powers)
            ):
                raise ValueError("the grids of the intervals do not match their columns")

    def inputs(self, X: Array | SparseRows, predicted: Array, offsets: Array | None) -> Array:
        more = [] if self.exposures is None or offsets is None else [offsets]
        return read_only(np.hstack([dense_columns(X, self.columns), predicted, *more]).copy())

    def logs(self, X: Array | SparseRows, predicted: Array, offsets: Array | None) -> Array:
        """Return those of the lower and the upper size, (2, n_rows, n_outputs)."""
        logs = self.powers * np.log(np.maximum(predicted, self.least) / self.least)
        if self.sizes or self.tails:
            inputs = self.inputs(X, predicted, offsets)
        logs = np.array([logs + self.sizes.sums(inputs, 1) if self.sizes else logs] * 2)
        if self.tails:
            logs += self.tails.sums(inputs, 1).reshape(len(predicted), 2, -1).swapaxes(0, 1)
        return logs

    def stretch(self, predicted: Array, offsets: Array, factors: Array) -> tuple[Array, Array]:
        """Return the deviation, and how it grows with exposures that are so many times as long.

        Chance averages out, but what sets a row apart lasts. The variance of chance is lasting[2]
        times the exposure times the rate to the power lasting[3]. The first two lines give the
        ratio of the lasting variance to that, in the same way.
        """
        assert self.lasting is not None
        exposures = np.exp(offsets)
        ratios, chance = (
            gain * exposures * (predicted / exposures) ** power
            for gain, power in (self.lasting[:2], self.lasting[2:])
        )
        growth = factors * (1 + factors * ratios) / (1 + ratios)
        return np.sqrt(chance * (1 + ratios)), np.sqrt(growth)
