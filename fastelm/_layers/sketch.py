"""A pilot fit that only has to show which nodes are useful: in float32, and without validation."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._readout.ridge.evidence import determined_weights, likeliest_ridge, noise_variance
from fastelm._runtime.threads import by_parts

_LEAST_RIDGE, _MOST_RIDGE = 1e-5, 1e3  # as shares of a node's mean sum of squares
_LARGEST_STEP = 10.0


class Sketched(NamedTuple):
    weights: Array
    usefulness: Array
    error: float  # by generalised cross-validation
    ridge: float  # as such a share, and as the next fit should have it


class Sketch:
    """The normal equations of a layer on some rows."""

    @np.errstate(all="ignore")
    def __init__(self, layer: Layer, data: Dataset) -> None:
        mapper, size, shares = (
            Mapper(layer, np.float32),
            layer.n_hidden,
            data.all_weights() / data.all_weights().sum(),
        )
        self._data, self._size, self._middle = data, size, shares @ data.Y
        origin = mapper.tile(data.X[spread_rows(data.n_rows, 32)]).mean(axis=1, keepdims=True)
        roots = np.sqrt(shares * data.n_rows).astype(np.float32)

        @np.errstate(all="ignore")  # each thread has its own
        def of_rows(rows: slice) -> tuple[Array, Array]:
            tile = np.empty((size + 1 + data.Y.shape[1], rows.stop - rows.start), np.float32)
            mapper.tile(data.X[rows], tile[:size])
            tile[:size] -= origin
            tile[size], tile[size + 1 :] = 1, (data.Y[rows] - self._middle).T
            weighted = tile if data.weights is None else tile * roots[rows]
            return tile[: size + 1], weighted @ weighted.T

        self._tiles, grams = zip(
            *by_parts(of_rows, data.n_rows, size * size, data.n_threads), strict=True
        )
        self._gram = gram = np.asarray(np.sum(grams, axis=0, dtype=np.float64))
        self._mean = gram[size] / gram[size, size]
        gram -= np.outer(self._mean, gram[size])
        self.unit = float(gram.diagonal()[:size].mean())  # a node's mean sum of squares

    def solve(self, ridge: float, n_updates: int = 1, size: int | None = None) -> Sketched | None:
        """Fit the first `size` nodes; None where float32 will not do. The ridge follows MacKay."""
        size, unit, n_rows = size or self._size, self.unit, self._data.n_rows
        if not (np.isfinite(self._gram).all() and unit > 1e-20):
            return None
        gram, cross = self._gram[:size, :size], self._gram[:size, self._size + 1 :]
        totals = self._gram.diagonal()[self._size + 1 :]
        for _ in range(n_updates):
            factor, failed = dpotrf(gram + ridge * unit * np.eye(size), lower=1, clean=1)
            if failed:
                return None
            root, _ = dtrtri(factor, lower=1, overwrite_c=1)
            weights, variances = root.T @ (root @ cross), np.einsum("ij,ij->j", root, root)
            freedom = max(determined_weights(variances, ridge * unit), 1e-3)
            norms = np.square(weights).sum(axis=0)
            left = totals - np.einsum("ij,ij->j", cross, weights) - ridge * unit * norms
            noise = noise_variance(np.maximum(left, 1e-6 * totals) + 1e-30, n_rows, freedom)
            gains = np.ones(len(noise)) if self._data.classifies else noise.min() / noise
            wanted = likeliest_ridge(freedom, gains @ noise, gains @ norms) / unit
            wanted = np.clip(wanted, ridge / _LARGEST_STEP, ridge * _LARGEST_STEP)
            ridge = float(np.clip(wanted, _LEAST_RIDGE, _MOST_RIDGE))
        spare = max(n_rows - freedom, 1)
        error = (noise.sum() if self._data.classifies else joint_error(noise)) * n_rows / spare
        return Sketched(weights, np.square(weights) @ gains / variances, float(error), ridge)

    def fitted(self, weights: Array) -> Array:
        readout = np.vstack([weights, -self._mean[: self._size] @ weights]).astype(np.float32)
        return np.asarray(np.vstack([tile.T @ readout for tile in self._tiles]) + self._middle)
