"""The loss of a readout in several lanes, its gradient and its curvature, each in one pass.

Here a readout weighs the nodes less an origin, which keeps their digits in float32.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array
from fastelm._linalg import lapack
from fastelm._network.mapping import require_finite_nodes
from fastelm._readout.fit import Nodes, Part, applied, lane_scores
from fastelm._readout.losses import Loss
from fastelm._runtime.balance import on_demand
from fastelm._runtime.memory import has_room
from fastelm._runtime.threads import share_out, split_rows, useful_threads

Result = TypeVar("Result")

_TILE_VALUES = 500_000
_MOST_HELD_BYTES = 1 << 30
_ORIGIN_ROWS = 32
_ROWS_A_NODE, _LEAST_CURVED_ROWS = 10, 2000  # whose curvature is near enough to that of all rows


class Tile(NamedTuple):
    values: Any  # of the nodes less their origin, (size, n_rows)
    Y: Array
    weights: Array  # (n_lanes, 1, n_rows), and 0 where a lane leaves a row out
    known: Any  # the scores of the base, and any offsets
    folds: Array

    def scores(self, readouts: Array) -> Array:
        scores = applied(readouts, self.values)
        if self.known.ndim:
            scores += self.known[-len(readouts) :] if self.known.ndim == 3 else self.known
        return scores

    def pulls(self, slopes: Array) -> Array:
        """Return the gradient of a total with these slopes by the scores."""
        flat = slopes.reshape(-1, slopes.shape[-1])
        sums = np.column_stack([(self.values @ flat.T).T, flat.sum(axis=1)])
        return sums.astype(np.float64).reshape(*slopes.shape[:2], -1)


class Design(NamedTuple):
    """All that a worker needs to make tiles of some rows."""

    nodes: Nodes
    origin: Array
    base: tuple[Part, ...]
    trains: Array | None
    usual_weight: float

    @classmethod
    def of(
        cls,
        nodes: Nodes,
        sample: Dataset,
        intercept: bool,
        base: tuple[Part, ...],
        trains: Array | None,
        usual_weight: float,
    ) -> "Design":
        with np.errstate(all="ignore"):
            values = nodes.values(sample.X[spread_rows(sample.n_rows, _ORIGIN_ROWS)], np.float64)
        if not isinstance(values, np.ndarray):  # an origin would make them dense
            return cls(nodes, np.zeros(nodes.size), base, trains, usual_weight)
        require_finite_nodes(values)
        origin, sizes = values.mean(axis=1), np.abs(values).max(axis=1, initial=0)
        is_coarse = np.ptp(values, axis=1).mean() > 1e-3 * sizes.mean() + 1e-6 and sizes.max() < 1e6
        dtype = np.float32 if is_coarse and not nodes.is_delicate else np.float64
        return cls(nodes, (origin * intercept).astype(dtype), base, trains, usual_weight)

    def values(self, X: Any) -> Any:
        values = self.nodes.values(X, self.origin.dtype)
        if isinstance(values, np.ndarray):
            values -= self.origin[:, None]
        return values

    @np.errstate(all="ignore")
    def tile(self, data: Dataset) -> Tile:
        dtype, weights = self.origin.dtype, data.all_weights()[None] / self.usual_weight
        folds = np.zeros(data.n_rows, np.intp) if self.trains is None else data.folds()
        weights = weights if self.trains is None else weights * self.trains.T.take(folds, axis=1)
        return Tile(
            self.values(data.X),
            np.ascontiguousarray(data.Y.T, dtype),
            weights[:, None].astype(dtype),
            lane_scores(self.base, data, dtype),
            folds,
        )

    def split(self, data: Dataset) -> tuple[list[slice], int]:
        """Return the rows of each tile, and the threads that they repay."""
        size = min(self.nodes.size, 100) if self.nodes.is_wide else self.nodes.size
        width = size + 4 * data.Y.shape[1]
        n_threads = useful_threads(data.n_threads, 10.0 * width * data.n_rows)
        largest = max(2 * size, _TILE_VALUES // width)
        return split_rows(data.n_rows, largest, n_threads), n_threads

    def total(self, work: Callable[[Tile], Array], data: Dataset) -> Array:
        rows, n_threads = self.split(data)
        return _total(lambda own: work(self.tile(data.take(own))), rows, n_threads)


@np.errstate(all="ignore")  # a step that overflows is shortened
def _sum(parts: Iterable[Array]) -> Array:
    return np.asarray(functools.reduce(operator.iadd, parts))


def _total(work: Callable[[Any], Array], items: list[Any], n_threads: int) -> Array:
    return np.asarray(_sum(share_out(lambda run: _sum(map(work, run)), items, n_threads)))


@np.errstate(all="ignore")  # a step that overflows is shortened
def _loss_and_gradient(loss: Loss, readouts: Array, tile: Tile) -> Array:
    losses, slopes = loss.terms(tile.scores(readouts), tile.Y)
    weights = tile.weights[-len(readouts) :]
    slopes *= weights
    return np.append(tile.pulls(slopes), (losses * weights).sum(dtype=np.float64))


def _add_gram(values: Array, rows: Array, weights: Array, gram: Array) -> None:
    """Add the weighted products of these rows' values and 1 to an upper triangle."""
    table = np.empty((len(gram), len(rows)), values.dtype)
    values.take(rows, axis=1, out=table[:-1], mode="clip")
    table[-1] = 1
    table *= np.sqrt(weights).astype(values.dtype, copy=False)
    lapack.add_gram(table, gram)


def _grams_by_fold(n_folds: int, tile: Tile, weights: Array) -> Array:
    grams = np.zeros((n_folds, len(tile.values) + 1, len(tile.values) + 1), tile.values.dtype)
    for fold, gram in enumerate(grams):
        if len(rows := np.flatnonzero((tile.folds == fold) & (weights > 0))):
            _add_gram(tile.values, rows, weights[rows], gram)
    return grams


def _normal_equations(n_folds: int, tile: Tile) -> Array:
    """The right sides are by lane, and follow the Gram matrices of the folds."""
    sides = tile.pulls((tile.Y - tile.known) * tile.weights)
    return np.append(_grams_by_fold(n_folds, tile, tile.weights[-1, 0]), sides)


def _bends(loss: Loss, readout: Array, tile: Tile) -> Array:
    curvatures = loss.curvatures(tile.scores(readout[None]), tile.Y)[0]
    return np.asarray(np.minimum(curvatures, 1e20) * tile.weights[-1] + 1e-20, tile.Y.dtype)


@np.errstate(all="ignore")
def _diagonal(loss: Loss, readout: Array, tile: Tile) -> Array:
    bends, values = _bends(loss, readout, tile), tile.values
    squares = (values * values if isinstance(values, np.ndarray) else values.power(2)) @ bends.T
    return np.vstack([squares, bends.sum(axis=1)]).T.astype(np.float64)


@np.errstate(all="ignore")
def _thinned_grams(
    loss: Loss, readout: Array, rate: float, apart: bool, n_folds: int, tile: Tile
) -> Array:
    """Rows are kept in proportion to their curvature, so the surely right ones cost nothing."""
    bends, grams = _bends(loss, readout, tile), []
    for own in bends if apart else bends.mean(axis=0)[None]:
        chances = np.minimum(own * (rate / own.mean()), 1, dtype=np.float64)
        is_kept = np.diff(np.floor(np.cumsum(chances) + 0.999), prepend=0) > 0
        grams.append(_grams_by_fold(n_folds, tile, np.where(is_kept, own / chances, 0)))
    return np.stack(grams, axis=1) if len(grams) > 1 else grams[0][:, None]


class Passes:
    """The tiles of rows in memory are kept, where there is room."""

    def __init__(self, design: Design, loss: Loss, rows: Rows) -> None:
        self.design, self.loss, self.rows, self._kept = design, loss, rows, None
        self._trains = np.ones((1, 1), bool) if design.trains is None else design.trains
        self._last: tuple[Array, Array] | None = None
        n_bytes = rows.n_rows * design.origin.nbytes
        if (data := rows.at_once) and n_bytes <= _MOST_HELD_BYTES and has_room(4 * n_bytes):
            parts, n_threads = design.split(data)
            tiles = on_demand(lambda own: design.tile(data.take(own)), parts, n_threads)
            self._kept = tiles, n_threads

    def use(self, loss: Loss) -> None:
        self.loss, self._last = loss, None

    def over(self, rows: Rows) -> "Passes":
        return Passes(self.design, self.loss, rows)

    def _total(self, work: Callable[[Tile], Array]) -> Array:
        if self._kept:
            return _total(work, *self._kept)
        return self.rows.reduce(partial(self.design.total, work), operator.add)

    def evaluate(self, readouts: Array) -> tuple[float, Array]:
        """Return the total loss of the last lanes, and its gradient."""
        if self._last is None or self._last[0] is not readouts:  # descents go on from each other
            self._last = readouts, self._total(partial(_loss_and_gradient, self.loss, readouts))
        found = self._last[1]
        return float(found[-1]), found[:-1].reshape(readouts.shape)

    def _by_lane(self, by_fold: Array) -> Array:
        return np.tensordot(self._trains.T.astype(by_fold.dtype), by_fold, 1)

    def normal_equations(self) -> tuple[Array, Array]:
        """Return those of least squares in each lane: the upper triangles, and the right sides."""
        (n_folds, n_lanes), size = self._trains.shape, self.size + 1
        found = self._total(partial(_normal_equations, n_folds))
        grams, sides = np.split(found, [n_folds * size * size])
        return self._by_lane(grams.reshape(-1, size, size)), sides.reshape(n_lanes, -1, size)

    @property
    def size(self) -> int:
        return self.design.nodes.size

    def diagonal(self, readout: Array) -> Array:
        """Return that of the Hessian, shaped like the readout."""
        return self._total(partial(_diagonal, self.loss, readout))

    def hessians(self, readout: Array, apart: bool) -> Array:
        """Return about their upper triangles, by lane: for each output if `apart`, else their mean.

        One that had a lane's held rows in it would hold that lane back just there, and flatter it.
        """
        rate = max(_ROWS_A_NODE * self.size, _LEAST_CURVED_ROWS) / self.rows.n_rows
        work = partial(_thinned_grams, self.loss, readout, rate, apart, len(self._trains))
        return self._by_lane(self._total(work))

    def uncentred(self, readouts: Array) -> Array:
        """Return readouts on the nodes themselves."""
        moved = readouts.copy()
        moved[..., -1] -= readouts[..., :-1] @ self.design.origin
        return moved

    def centred(self, readouts: Array) -> Array:
        return np.asarray(2 * readouts - self.uncentred(readouts))
