"""Many gentle sigmoids, for targets without noise."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.holdout import holdout_of
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array
from fastelm._layers.kinds import choose
from fastelm._layers.shapes import Shape, Trial, best_of, shares_from, with_best_steepness
from fastelm._layers.source import NodeSource
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._network.layer import Layer, in_scaling_of, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime import tuned

# Errors are held-out ones, as shares of y's spread.
_FAINT = 0.025  # an error that noise seldom leaves
_NEARLY_CLEAN = 0.1  # an error that may be all the layer's own; measured tables seldom get so low
_DOUBTFUL = 0.5  # up to this error, on few rows, a trial decides
_UNSEARCHED = 1.1  # how much more that trial may err, before its shape has been searched
_NODES, _NODES_A_ROW = (1000, 1200), 5  # gentle nodes are nearly dependent, so many
_STEEPER = 1.7  # more rows resolve finer nodes than the search could
_SHAPE_ROWS, _SHAPE_NODES = 300, 700  # of the exact fits that choose the nodes' shape
_FIRST_STEEPNESS = 0.7  # most functions are within two steps of this
_UNEVEN, _REACH, _STRAY = 0.3, 1.2, 0.7  # of the steepness in logs, and the places: for a full rank
_THIN = 0.01  # of a feature's variance


def _thin_directions(Z: Array) -> tuple[Array, Array]:
    """Return those in which the rows hardly vary, and how much of a node's slope to take off each.

    Under a ridge near 0, a fit would magnify their noise, and go far wrong off the rows.
    """
    Z = Z - Z.mean(axis=0)
    variances, directions = np.linalg.eigh(Z.T @ Z / len(Z))
    return directions[:, variances < _THIN], 1 - variances[variances < _THIN] / _THIN


class GentleSource(NodeSource):
    """Small exact fits choose the shape. `guide` is a model of the same targets, of unit size."""

    is_gentle = True

    def __init__(
        self, data: Dataset, guide: tuple[Layer, Array], size: int, rng: np.random.Generator
    ) -> None:
        self._output, self._rng, self.best_size, self._n_drawn = guide[0], rng, size, 0
        rows = data.sample(size, rng).dense_rows()
        center, self._spread = robust_center_and_spread(rows, center_and_spread(rows, None)[1])
        scale = np.where(self._spread > 0, self._spread, 1.0)
        self._blank = Layer(np.zeros((len(scale), 1)), [0], guide[0].activation, center, scale)
        self._rows = Mapper(self._blank).scaled(rows)
        self._thin, self._thinness = _thin_directions(self._rows[:, self._spread > 0])
        sample = data.sample(_SHAPE_ROWS, rng)
        self._sample = replace(sample, X=sample.dense_rows())
        self._judged, self._seed = holdout_of(self._sample), int(rng.integers(2**63))
        self.best = self._attempt(Shape(_FIRST_STEEPNESS, self._shares(guide, 0.7)))

    def _shares(self, model: tuple[Layer, Array], power: float) -> Array:
        return shares_from(*model, self._sample.X, self._spread, power)

    def _attempt(self, shape: Shape) -> Trial:
        # With the same random numbers, trials differ by their shapes and not by luck.
        layer = self._layer(
            shape, min(self.best_size, _SHAPE_NODES), np.random.default_rng(self._seed)
        )
        fit = fit_ridge(HiddenMatrix(Mapper(layer), self._sample), None, True, self._judged)
        return Trial(fit.error, shape, layer, fit.output_weights)

    def search(self) -> None:
        best = best_of(self.best, self._attempt(self.best.shape._replace(is_sparse=True)))
        best = with_best_steepness(self._attempt, best)
        shapes = [
            best.shape._replace(shares=self._shares(best[2:], power)) for power in (0.3, 0.6, 1)
        ]
        best = best_of(best, *map(self._attempt, shapes))
        self.best = best_of(
            best, self._attempt(best.shape._replace(is_sparse=not best.shape.is_sparse))
        )

    def steepen(self, factor: float) -> None:
        shape = self.best.shape
        self.best = self.best._replace(shape=shape._replace(steepness=factor * shape.steepness))

    def _layer(self, shape: Shape, count: int, rng: np.random.Generator) -> Layer:
        shares, features = shape.shares[:, None], np.arange(len(shape.shares))[:, None]
        weights = shares * rng.standard_normal((len(shares), count))
        is_used = (rng.random(weights.shape) < rng.random(count)) | (
            features == choose(rng, shape.shares, count)
        )
        weights *= is_used | (not shape.is_sparse)
        # A node on minor features alone stays gentler than the others.
        norms = np.linalg.norm(weights, axis=0) / np.sqrt((shares * (weights != 0)).max(axis=0))
        weights *= shape.steepness / norms * np.exp(_UNEVEN * rng.standard_normal(count))
        varying = weights[self._spread > 0]
        weights[self._spread > 0] = varying - self._thin * self._thinness @ (self._thin.T @ varying)
        places = _REACH * self._rows[rng.integers(len(self._rows), size=count)]
        return with_nodes(
            self._blank,
            weights,
            _STRAY * rng.standard_normal(count) - np.einsum("ij,ji->i", places, weights),
        )

    def draw(self, count: int) -> Layer:
        self._n_drawn = count
        layer = self._layer(self.best.shape, count, self._rng)
        return in_scaling_of(self._output, layer)

    def summary(self) -> str:
        return f"{self._n_drawn} smooth"

    def relevance(self) -> Array:
        return np.asarray(self.best.shape.shares / self.best.shape.shares.sum())


def gentle_sources(
    data: Dataset,
    n_samples: int,
    guide: tuple[Layer, Array],
    errors: Array,
    is_short_of_nodes: Callable[[], bool],
    rng: np.random.Generator,
) -> Iterator[NodeSource]:
    """Yield nodes that may err less than the guide's `errors`, the steepest last."""
    has_many_rows = n_samples > tuned.MANY_ROWS  # a trial on a few could not tell
    is_clean = errors.min() < _FAINT or (
        has_many_rows and errors.min() < _NEARLY_CLEAN and is_short_of_nodes()
    )
    may_be_clean = errors.min() < _DOUBTFUL or n_samples < tuned.FEWEST_GRID_ROWS
    if not (is_clean or (may_be_clean and not has_many_rows)):
        return
    source = GentleSource(data, guide, int(np.clip(_NODES_A_ROW * n_samples, *_NODES)), rng)
    if is_clean or source.best.error < (_UNSEARCHED * joint_error(errors)) ** 2:
        source.search()
        yield source
        if has_many_rows:
            source.steepen(_STEEPER)
            yield source
