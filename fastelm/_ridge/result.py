"""A solved ridge regression, and what can be learnt from its factor."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._network.mapping import Mapper
from fastelm._operator.summary import RowSummary
from fastelm._ridge.path import RidgePath
from fastelm._runtime.arrays import Array
from fastelm._runtime.threads import by_parts


@dataclass(frozen=True)
class RidgeFit:
    output_weights: Array
    intercept: Array
    ridge: float
    objectives: Array  # ‖y - Hβ - c‖² + λ‖β‖² for each output
    summary: RowSummary
    whiten: Callable[[Array], Array]  # M -> A·M, where AᵀA = (HᵀH + λI)⁻¹; it may overwrite M
    nudged_weights: Array  # the same but for a trace of ridge, so that no row is fitted exactly
    rank: int | None = None
    path: RidgePath | None = None

    @property
    def estimated_error(self) -> float:
        return float(self.path.criterion.min()) if self.path else math.inf

    def usefulness(self) -> Array:
        """How much the objective would rise without each node."""
        freedom = np.square(self.whiten(np.eye(len(self.output_weights)))).sum(axis=0)
        return np.asarray(np.square(self.output_weights).sum(axis=1) / (freedom + 1e-300))

    def left_out(self, mapper: Mapper, data: Dataset, intercept: bool) -> Array:
        """Return the outputs that some of the training rows would get if each were left out."""
        mean = self.summary.mean * intercept
        h_mean, y_mean = mean[: mapper.n_hidden, None], mean[mapper.n_hidden :]
        outputs, roots = np.empty(data.Y.shape), data.weight_roots()

        def work(part: slice) -> None:
            tile = mapper.tile(data.X[part]) - h_mean
            residuals = data.Y[part] - y_mean - tile.T @ self.nudged_weights
            leverage = np.square(self.whiten(tile)).sum(axis=0) + intercept / self.summary.weight
            free = np.maximum(1 - roots[part] ** 2 * leverage, 1e-14)
            outputs[part] = data.Y[part] - residuals / free[:, None]

        by_parts(work, len(outputs), mapper.n_hidden**2, data.n_threads)
        return outputs


def intercept_for(summary: RowSummary, output_weights: Array, intercept: bool) -> Array:
    n_hidden, n_outputs = output_weights.shape
    if not intercept:
        return np.zeros(n_outputs)
    return np.asarray(summary.mean[n_hidden:] - summary.mean[:n_hidden] @ output_weights)
