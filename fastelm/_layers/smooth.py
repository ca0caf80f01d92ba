"""Many gentle sigmoids, for targets without noise."""

from dataclasses import replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.held_rows import validation_of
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
from fastelm._runtime.records import altered


class SmoothSource(NodeSource):
    """Small exact fits choose the shape. `guide` is a model of the same targets, of unit size."""

    def __init__(
        self, data: Dataset, guide: tuple[Layer, Array], size: int, rng: np.random.Generator
    ) -> None:
        self._output, self._rng, self.best_size, self._n_drawn = guide[0], rng, size, 0
        rows = data.sample(size, rng).dense_rows()
        center, self._spread = robust_center_and_spread(rows, center_and_spread(rows, None)[1])
        scale = np.where(self._spread > 0, self._spread, 1.0)
        self._blank = Layer(np.zeros((len(scale), 1)), [0], guide[0].activation, center, scale)
        self._rows = Mapper(self._blank).scaled(rows)
        sample = data.sample(tuned.SHAPE_ROWS, rng)
        self._sample = replace(sample, X=sample.dense_rows())
        self._judged, self._seed = validation_of(self._sample), int(rng.integers(2**63))
        self.best = self._attempt(Shape(tuned.FIRST_STEEPNESS, self._shares(guide, 0.7)))

    def _shares(self, model: tuple[Layer, Array], power: float) -> Array:
        return shares_from(*model, self._sample.X, self._spread, power)

    def _attempt(self, shape: Shape) -> Trial:
        # With the same random numbers, trials differ by their shapes and not by luck.
        layer = self._layer(
            shape, min(self.best_size, tuned.SHAPE_NODES), np.random.default_rng(self._seed)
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
        weights *= shape.steepness / norms * np.exp(tuned.UNEVEN * rng.standard_normal(count))
        places = tuned.REACH * self._rows[rng.integers(len(self._rows), size=count)]
        return with_nodes(
            self._blank,
            weights,
            tuned.STRAY * rng.standard_normal(count) - np.einsum("ij,ji->i", places, weights),
        )

    def draw(self, count: int) -> Layer:
        self._n_drawn = count
        layer = self._layer(self.best.shape, count, self._rng)
        return altered(in_scaling_of(self._output, layer), n_direct=0)

    def summary(self) -> str:
        return f"{self._n_drawn} smooth"

    def relevance(self) -> Array:
        return np.asarray(self.best.shape.shares / self.best.shape.shares.sum())
