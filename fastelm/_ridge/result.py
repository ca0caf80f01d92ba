"""A solved ridge regression, and what can be learnt from its factor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._linalg.lapack import solve_transposed
from fastelm._network.mapping import Mapper
from fastelm._operator.summary import RowSummary
from fastelm._ridge.path import RidgePath
from fastelm._runtime.arrays import Array
from fastelm._runtime.threads import by_parts


class Primal(NamedTuple):
    """The factor of a solve in terms of the nodes."""

    mean: Array  # of [H | Y]; 0 without an intercept
    mean_leverage: float  # of a row of weight 1, through the intercept
    whiten: Callable[[Array], Array]  # M -> A·M, where AᵀA = (HᵀH + λI)⁻¹; it may overwrite M
    weights: Array  # with at least a trace of ridge, so that no row is fitted exactly

    def left_out(self, mapper: Mapper, data: Dataset, rows: Array) -> Array:
        """Return the outputs that some training rows would get if each were left out."""
        data = data if len(rows) == data.n_rows else data.take(rows)
        h_mean, y_mean = self.mean[: mapper.n_hidden, None], self.mean[mapper.n_hidden :]
        outputs, roots = np.empty(data.Y.shape), data.weight_roots()

        def work(part: slice) -> None:
            tile = mapper.tile(data.X[part]) - h_mean
            residuals = data.Y[part] - y_mean - tile.T @ self.weights
            leverage = np.square(self.whiten(tile)).sum(axis=0) + self.mean_leverage
            free = np.maximum(1 - roots[part] ** 2 * leverage, 1e-14)
            outputs[part] = data.Y[part] - residuals / free[:, None]

        by_parts(work, len(outputs), mapper.n_hidden**2, data.n_threads)
        return outputs


class Dual(NamedTuple):
    """The factor U of a solve in terms of the rows, UᵀU = HHᵀ + λI, and its solution α."""

    upper: Array
    alpha: Array
    excess: Array  # of the diagonal of (UᵀU)⁻¹, through the direction that centring removes

    def left_out(self, mapper: Mapper, data: Dataset, rows: Array) -> Array:
        units = np.zeros((len(self.upper), len(rows)))
        units[rows, np.arange(len(rows))] = 1
        by_parts(
            lambda part: solve_transposed(self.upper, units[:, part]),
            len(rows),
            self.upper.size,
            data.n_threads,
        )
        free = np.maximum(np.square(units).sum(axis=0) - self.excess[rows], 1e-300)
        return np.asarray(
            data.Y[rows] - self.alpha[rows] / (free * data.weight_roots()[rows])[:, None]
        )


@dataclass(frozen=True)
class RidgeFit:
    output_weights: Array
    intercept: Array
    ridge: float
    objectives: Array  # ‖y - Hβ - c‖² + λ‖β‖² for each output
    factor: Primal | Dual
    summary: RowSummary | None = None
    rank: int | None = None
    path: RidgePath | None = None
    rounding_ridge: float | None = None

    @property
    def estimated_error(self) -> float:
        return float(self.path.criterion.min()) if self.path else math.inf

    def usefulness(self) -> Array:
        """How much the objective of a rough fit would rise without each node."""
        assert isinstance(self.factor, Primal)
        freedom = np.square(self.factor.whiten(np.eye(len(self.output_weights)))).sum(axis=0)
        return np.asarray(np.square(self.output_weights).sum(axis=1) / (freedom + 1e-300))


def intercept_for(mean: Array, output_weights: Array, intercept: bool) -> Array:
    """`mean` is that of [H | Y]."""
    n_hidden, n_outputs = output_weights.shape
    if not intercept:
        return np.zeros(n_outputs)
    return np.asarray(mean[n_hidden:] - mean[:n_hidden] @ output_weights)
