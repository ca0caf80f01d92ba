"""The loss of several readouts, its gradient and its curvature, each in one pass over the rows.

A readout is (n_outputs, n_hidden + 1): its weights on H less an origin, and then its constant.
Several are stacked, and share each pass: one for each fold that is held out.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import Form, summarizer
from fastelm._operator.summary import RowSummary
from fastelm._readout.losses import Loss
from fastelm._runtime.memory import has_room
from fastelm._runtime.threads import Result, share_out, split_rows, useful_threads

# With larger tiles, BLAS would copy each one before its product with a few readouts.
_TILE_BYTES, _LEAST_TILE_ROWS = 1 << 20, 400
_MOST_HELD_BYTES = 1 << 30
_ROWS_A_NODE = 6  # in a sample whose curvature is near enough to that of all the rows


class _Tiles(NamedTuple):
    """Tiles of [H - origin | 1]ᵀ. Those of rows in memory are kept, where there is room."""

    mapper: Mapper
    origin: Array
    intercept: bool
    kept: dict[int, tuple[Array, Array]] | None

    def _tile(self, data: Dataset, rows: slice) -> tuple[Array, Array]:
        if self.kept is not None and rows.start in self.kept:
            return self.kept[rows.start]
        tile = np.empty((self.mapper.n_hidden + 1, rows.stop - rows.start), self.mapper.dtype)
        self.mapper.tile(data.X[rows], tile[:-1])
        tile[:-1] -= self.origin.astype(tile.dtype)[:, None]
        tile[-1] = self.intercept
        pair = tile, np.ascontiguousarray(data.Y[rows].T, tile.dtype)
        if self.kept is not None:
            self.kept[rows.start] = pair
        return pair

    def reduce(
        self,
        work: Callable[[slice, Array, Array], Result],
        add: Callable[[Result, Result], Result],
        data: Dataset,
    ) -> Result:
        """Add up work(rows, tile, Yᵀ) over the tiles, in their order."""
        n_hidden = self.mapper.n_hidden
        n_threads = useful_threads(data.n_threads, 20.0 * n_hidden * data.n_rows)
        largest = max(_LEAST_TILE_ROWS, _TILE_BYTES // (n_hidden * self.mapper.dtype.itemsize))

        @np.errstate(all="ignore")  # a step that overflows is shortened
        def run(tiles: Iterator[slice]) -> Result:
            return functools.reduce(add, (work(rows, *self._tile(data, rows)) for rows in tiles))

        return functools.reduce(
            add, share_out(run, split_rows(data.n_rows, largest, n_threads), n_threads)
        )


def _outputs(readouts: Array, tile: Array) -> Array:
    return np.asarray((readouts.reshape(-1, len(tile)) @ tile).reshape(*readouts.shape[:2], -1))


def _scores(readouts: Array, tile: Array, data: Dataset, rows: slice) -> Array:
    scores = _outputs(readouts, tile)
    if data.offsets is not None:
        scores += np.transpose(data.known_scores(rows))
    return scores


def _add_pairs(first: tuple[Any, Array], second: tuple[Any, Array]) -> tuple[Any, Array]:
    return first[0] + second[0], np.add(first[1], second[1], out=first[1])


def _evaluate(
    tiles: _Tiles, loss: Loss, readouts: Array, unit: float, by_folds: bool, data: Dataset
) -> tuple[float, Array]:
    weights = data.all_weights()[None] / unit
    if by_folds and data.folding:
        weights = weights * data.folding.trains(len(readouts)).T[:, data.folds()]
    weights, readouts = weights.astype(tiles.mapper.dtype), readouts.astype(tiles.mapper.dtype)

    def work(rows: slice, tile: Array, Y: Array) -> tuple[float, Array]:
        losses, slopes = loss.terms(_scores(readouts, tile, data, rows), Y)
        slopes *= weights[:, None, rows]
        value = float((losses * weights[:, rows]).sum(dtype=np.float64))
        return value, slopes.reshape(-1, tile.shape[1]) @ tile.T

    value, gradient = tiles.reduce(work, _add_pairs, data)
    return unit * value, unit * gradient.astype(np.float64).reshape(readouts.shape)


def _thinned(data: Dataset, weights: Array, rate: float) -> Dataset:
    """Keep rows in proportion to their weight, so that the surely right ones cost nothing."""
    chances = np.minimum(weights / weights.mean() * max(rate, 1 / data.n_rows), 1)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.999), prepend=0))
    no_targets, weights = (
        read_only(np.empty((len(kept), 0))),
        read_only(weights[kept] / chances[kept]),
    )
    return replace(data.take(kept), Y=no_targets, codes=None, weights=weights)


def _curvature(
    tiles: _Tiles,
    loss: Loss,
    readout: Array,
    unit: float,
    rate: float,
    form: Form,
    apart: bool,
    data: Dataset,
) -> tuple[list[RowSummary], Array]:
    readouts, weights = readout[None].astype(tiles.mapper.dtype), data.all_weights()

    def work(rows: slice, tile: Array, Y: Array) -> tuple[list[Array], Array]:
        curvatures = loss.curvatures(_scores(readouts, tile, data, rows), Y)[0]
        curvatures = curvatures * weights[rows] + 1e-20 * unit
        return [curvatures if apart else curvatures.mean(axis=0)[None]], curvatures.sum(axis=1)

    by_tile, totals = tiles.reduce(work, _add_pairs, data)
    summarize = summarizer(tiles.mapper, form)
    return [summarize(_thinned(data, by_row, rate)) for by_row in np.hstack(by_tile)], totals


def _merge_curvatures(
    first: tuple[list[RowSummary], Array], second: tuple[list[RowSummary], Array]
) -> tuple[list[RowSummary], Array]:
    return list(map(RowSummary.merge, first[0], second[0])), first[1] + second[1]


class Passes:
    """A loss on some rows. `plain` is their summary of [H | Y], whose mean is the origin."""

    def __init__(
        self, mapper: Mapper, rows: Rows, loss: Loss, plain: RowSummary, intercept: bool, form: Form
    ) -> None:
        size = mapper.n_hidden
        plain = plain.as_gram() if plain.factored else plain
        self._plain = replace(plain, mean=plain.mean[:size], spread=plain.spread[:size, :size])
        self.loss, self.intercept, self.n_threads = loss, intercept, rows.n_threads
        self.origin = (self._plain.mean * intercept).astype(mapper.dtype).astype(np.float64)
        self.unit = plain.weight / plain.n_rows  # a row's usual weight, which float32 may not hold
        n_bytes = rows.n_rows * size * mapper.dtype.itemsize
        keeps = rows.at_once and n_bytes <= _MOST_HELD_BYTES and has_room(4 * n_bytes)
        self._tiles = _Tiles(mapper, self.origin, intercept, {} if keeps else None)
        self._rows, self._form, self.mapper = rows, form, mapper

    def evaluate(self, readouts: Array, by_folds: bool) -> tuple[float, Array]:
        """Return the total loss and its gradient. `by_folds`, each readout omits its held fold."""
        work = partial(_evaluate, self._tiles, self.loss, readouts, self.unit, by_folds)
        return self._rows.reduce(work, _add_pairs)

    def outputs(self, readouts: Array) -> Array:
        """Return them as (n_fits, n_outputs, n_rows), for rows in memory."""
        data, readouts = self._rows.at_once, readouts.astype(self.mapper.dtype)
        assert data is not None
        parts = self._tiles.reduce(
            lambda rows, tile, Y: [_outputs(readouts, tile)], operator.add, data
        )
        return np.concatenate(parts, axis=2, dtype=np.float64)

    def curvature(self, readout: Array, apart: bool) -> tuple[list[RowSummary], Array]:
        """Return about the summary of H under the loss's curvature, and each output's total of it.

        There is a summary for each output if they are taken `apart`, and else one for their mean.
        """
        rate = _ROWS_A_NODE * max(len(self.origin), 500) / self._rows.n_rows
        work = partial(
            _curvature, self._tiles, self.loss, readout, self.unit, rate, self._form, apart
        )
        summaries, totals = self._rows.reduce(work, _merge_curvatures)
        # A little of every row makes up for the directions that only rows not sampled have.
        share = 0.02 * min(1, rate**-2) / self._plain.weight
        return [
            s.merge(self._plain.faded(share * s.weight), in_place=True) for s in summaries
        ], totals

    def packed(self, weights: Array, intercept: Array) -> Array:
        return np.column_stack([weights.T, intercept + self.origin @ weights])

    def unpacked(self, readout: Array) -> tuple[Array, Array]:
        return np.ascontiguousarray(readout[:, :-1].T), readout[:, -1] - readout[
            :, :-1
        ] @ self.origin
