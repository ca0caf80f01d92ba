"""A solved ridge regression, and what can be learnt from its factor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.holdout import Holdout
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array
from fastelm._linalg.lapack import solve_transposed
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge.path import Request, RidgePath
from fastelm._runtime.threads import by_parts


class Primal(NamedTuple):
    """The factor of a solve in terms of the nodes."""

    mean: Array  # of [H | Y]; 0 without an intercept
    mean_leverage: float  # of a row of weight 1, through the intercept
    whiten: Callable[[Array], Array]  # M -> A·M, where AᵀA = (HᵀH + λI)⁻¹; it may overwrite M
    weights: Array  # with at least a trace of ridge, so that no row is fitted exactly

    def residuals(self, mapper: Mapper, sample: Holdout) -> tuple[Array, Array]:
        """Return the sample's residuals, and 1 less each row's leverage, as a column."""
        data = sample.data
        h_mean, y_mean = self.mean[: mapper.n_hidden, None], self.mean[mapper.n_hidden :]
        residuals, leverages = np.empty(data.Y.shape), np.empty(data.n_rows)

        def work(part: slice) -> None:
            tile = mapper.tile(data.X[part]) - h_mean
            residuals[part] = data.Y[part] - y_mean - tile.T @ self.weights
            leverages[part] = np.square(self.whiten(tile)).sum(axis=0) + self.mean_leverage

        by_parts(work, data.n_rows, mapper.n_hidden**2, data.n_threads)
        return residuals, np.maximum(1 - sample.together * leverages, 1e-14)[:, None]


class Dual(NamedTuple):
    """The factor U of a solve in terms of the rows, UᵀU = HHᵀ + λI, and its solution α."""

    upper: Array
    alpha: Array
    ridge: float
    excess: Array  # of the diagonal of (UᵀU)⁻¹, through the direction that centring removes

    def residuals(self, mapper: Mapper, sample: Holdout) -> tuple[Array, Array]:
        rows = sample.rows
        units = np.zeros((len(self.upper), len(rows)))
        units[rows, np.arange(len(rows))] = 1
        by_parts(
            lambda part: solve_transposed(self.upper, units[:, part]),
            len(rows),
            self.upper.size,
            sample.data.n_threads,
        )
        free = self.ridge * (np.square(units).sum(axis=0) - self.excess[rows])
        residuals = self.ridge * self.alpha[rows] / sample.data.weight_roots()[:, None]
        return residuals, with_copies(free, sample)[:, None]


def with_copies(free: Array, sample: Holdout) -> Array:
    """Given 1 less each row's own leverage, return 1 less that of the row and its copies."""
    others = sample.together / sample.data.all_weights() - 1
    return np.asarray(np.maximum(free - others * (1 - free), 1e-150))


@dataclass(frozen=True)
class RidgeFit:
    output_weights: Array
    intercept: Array
    ridge: float | Array  # an array where several outputs have each their own
    objectives: Array  # ‖y - Hβ - c‖² + λ‖β‖² for each output
    factor: Primal | Dual  # for the first output's ridge
    summary: RowSummary | None = None
    rank: int | None = None
    path: RidgePath | None = None
    rounding_ridge: float | None = None
    errors: Array | None = None  # each output's mean squared error on new rows; one for classes
    fold_fits: tuple[tuple[Array, Array], ...] = ()  # without each held fold
    held_out: tuple[Holdout, Array] | None = None  # what `left_out` has given already
    by_ridge: tuple[
        tuple[Array, "RidgeFit"], ...
    ] = ()  # with several ridges: each one's outputs and fit

    @property
    def error(self) -> float:
        """One figure to compare fits by, in which every output counts by its own gain."""
        return math.inf if self.errors is None else float(joint_error(self.errors))

    def left_out(self, mapper: Mapper, sample: Holdout) -> Array:
        """Return the outputs that the rows get from fits that have not seen them; else NaN."""
        data = sample.data
        if self.by_ridge:
            outputs, fits = zip(*self.by_ridge, strict=True)
            return np.asarray(np.select(outputs, [fit.left_out(mapper, sample) for fit in fits]))
        if self.held_out and self.held_out[0] is sample:
            return self.held_out[1]
        if data.folding is None:
            residuals, free = self.factor.residuals(mapper, sample)
            return np.asarray(data.Y - residuals / free)
        return held_out_outputs(mapper, data, self.fold_fits)


def held_out_outputs(
    mapper: Mapper, data: Dataset, readouts: Sequence[tuple[Array, Array]]
) -> Array:
    """Give each held fold the outputs of its own readout. Other rows get NaN."""
    assert data.folding is not None
    outputs, folds = np.full((data.n_rows, len(readouts[0][1])), np.nan), data.folds()
    for fold, readout in zip(data.folding.held, readouts, strict=True):
        if len(rows := np.flatnonzero(folds == fold)):
            outputs[rows] = HiddenMatrix(mapper, data.take(rows)).times(*readout)
    return outputs


def at_best_ridges(
    path: RidgePath, request: Request, solve: Callable[[float], RidgeFit | None]
) -> RidgeFit | None:
    """Solve once for each ridge that some output prefers, and give each output its own."""
    places = path.best(request.shared)
    fits = []
    for place in dict.fromkeys(places.tolist()):
        if (fit := solve(float(path.ridges[place]))) is None:
            return None
        fits.append(
            (
                places == place,
                replace(fit, errors=path.errors[place]) if fit.errors is None else fit,
            )
        )
    joined = replace(
        fits[0][1], path=path, ridge=path.ridges[places] if len(places) > 1 else fits[0][1].ridge
    )
    if len(fits) == 1:
        return joined
    names, outputs = (
        ("output_weights", "intercept", "objectives", "errors"),
        [own for own, _ in fits],
    )
    parts: dict[str, Any] = {
        n: np.select(outputs, [getattr(fit, n) for _, fit in fits]) for n in names
    }
    return replace(joined, by_ridge=tuple(fits), **parts)


def intercept_for(mean: Array, output_weights: Array, intercept: bool) -> Array:
    """`mean` is that of [H | Y]."""
    n_hidden, n_outputs = output_weights.shape
    if not intercept:
        return np.zeros(n_outputs)
    return np.asarray(mean[n_hidden:] - mean[:n_hidden] @ output_weights)
