"""Each of the user's columns' share in each row's output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastelm._kernels.arrays import Array
from fastelm._linalg.sparse import dense_columns
from fastelm._network.layer import Layer
from fastelm._network.mapping import Network
from fastelm._network.shares import Shares
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import public
from fastelm._runtime.threads import share_out, split_rows

_TILE_ROWS, _TILE_VALUES = 256, 2_000_000


@public
@dataclass(frozen=True, eq=False)
class Contributions:
    """The result of `Model.contributions`. ``shap.Explanation(**vars(result))`` takes it.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_columns) or (n_samples, n_columns, n_outputs)
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The baseline's mean output, plus any offset. With a row's values it makes up the row's
        `decision_function`.
    feature_names : list of str
        Those of the columns.

    References
    ----------
    Sundararajan, Taly and Yan (2017). Axiomatic attribution for deep networks.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> found = fastelm.fit(X, 3 * X[:, 1], rng=0).contributions([[1, 1]])
    >>> np.abs(found.values).round()
    array([[0., 3.]])
    """

    values: Array
    base_values: Array
    feature_names: list[str]


class ColumnShares:
    """Without a baseline, shares are measured from the layer's centre."""

    def __init__(
        self, layer: Layer, network: Network, intercept: Array, baseline: Array | None
    ) -> None:
        features = np.arange(layer.n_features)
        columns = layer.encoder._feature_columns if layer.encoder else np.array([features] * 2)
        baseline = layer.center[None] if baseline is None else baseline
        self._shares = Shares(network, intercept.reshape(-1), baseline, columns[0])
        self.base, shape = self._shares.base, (layer.n_inputs, layer.n_features)
        places = columns.ravel(), np.tile(features, 2)
        self._owners = csr_array((np.full(columns.size, 0.5), places), shape)
        self._dropped = list(layer._columns[1])

    def __call__(self, X: Any, outputs: Array, n_threads: int) -> Array:
        """Return (n_rows, n_columns, n_outputs), adding up to `outputs` less the base.

        Any part of them that is due to clipping or rounding is shared in proportion to size.
        """
        shape = len(outputs), self._owners.shape[0], len(self.base)
        require_memory(8.0 * np.prod(shape), "the contributions", "pass fewer rows at a time")
        values = np.empty(shape)

        def work(tiles: Iterator[slice]) -> None:
            for rows in tiles:
                shares = self._shares(np.ascontiguousarray(dense_columns(X[rows], slice(None))))
                by_column = self._owners @ shares.transpose(1, 0, 2).reshape(X.shape[1], -1)
                by_column[self._dropped] = 0
                own = by_column.reshape(shape[1], -1, shape[2]).transpose(1, 0, 2)
                sizes = np.abs(own) / (np.abs(own).sum(axis=1, keepdims=True) + 1e-300)
                values[rows] = own + sizes * (outputs[rows] - self.base - own.sum(axis=1))[:, None]

        size = min(_TILE_ROWS, _TILE_VALUES // (X.shape[1] * shape[2]) + 1)
        with serial_blas:
            share_out(work, split_rows(len(outputs), size, n_threads), n_threads)
        return values
