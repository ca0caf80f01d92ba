"""Prediction intervals: a model of the errors' local size, and the quantiles of errors over it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._linalg.sparse import SparseRows, dense_columns
from fastelm._runtime.checks import check_number, check_parameter
from fastelm._runtime.messages import warn

# The levels at which quantiles are kept; they are densest in the tails.
LEVELS = np.sin(np.linspace(0, np.pi / 2, 131)[1:-1]) ** 2
NEVER = np.finfo(np.float64).max


@np.errstate(all="ignore")
def ramps(values: Array, ends: Array) -> Array:
    """Return, for each column, how far its values are from its lower end to its upper."""
    return np.asarray(np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1))


@dataclass(frozen=True, eq=False)
class Intervals:
    """A bound is the prediction plus exp(ramps @ weights) times a quantile.

    Ramp i runs between the `ends` in features[columns[i]]; the predictions follow the features.
    """

    columns: Array  # ascending
    ends: Array  # (2, n_ramps)
    weights: Array  # (n_ramps, n_outputs)
    quantiles: Array  # (len(LEVELS), n_outputs)
    n_rows: float  # as many of equal weight as the quantiles are worth
    floored_from: Array | None = None  # for each output, the prediction from which bounds stop at 0
    zero_below: Array | None = None  # a mean under this makes 0 the median (Markov's inequality)

    def __post_init__(self) -> None:
        size, n_outputs = len(self.columns), np.shape(self.quantiles)[-1]
        shapes = {
            "ends": (2, size),
            "weights": (size, n_outputs),
            "quantiles": (len(LEVELS), n_outputs),
        }
        vars(self).update(
            {n: check_parameter(n, getattr(self, n), shape) for n, shape in shapes.items()}
        )
        vars(self)["columns"] = frozen_copy(self.columns, np.intp)
        limits = np.full(n_outputs, NEVER) if self.floored_from is None else self.floored_from
        vars(self)["floored_from"] = check_parameter("floored_from", limits, (n_outputs,))
        gaps = np.zeros(n_outputs) if self.zero_below is None else self.zero_below
        vars(self)["zero_below"] = check_parameter("zero_below", gaps, (n_outputs,))
        rising = np.append(0, self.columns), self.quantiles
        if (
            any((part[1:] < part[:-1]).any() for part in rising)
            or not (self.ends[0] < self.ends[1]).all()
        ):
            raise ValueError("the intervals' columns, ends and quantiles must each ascend")

    def suits(self, n_features: int, n_outputs: int) -> bool:
        return self.quantiles.shape[1] == n_outputs and bool(
            (self.columns < n_features + n_outputs).all()
        )

    def _warn_of_tail(self, tail: float, wanted: str) -> None:
        if tail * (self.n_rows + 1) < 1 - 1e-9:
            warn(
                f"{wanted} needs {math.ceil(1 / tail - 1 - 1e-9):,} rows to calibrate on, but the "
                f"model had {self.n_rows:,.0f}; the bounds assume normal tails, and may be too "
                "narrow"
            )

    def ends_of(self, coverage: float) -> Array:
        """Return the two levels between which so much lies."""
        tail = (1 - check_number("coverage", coverage, 0, 1 - 2 * LEVELS[0], strict=True)) / 2
        self._warn_of_tail(tail, f"a coverage of {coverage:g}")
        return np.array([tail, 1 - tail])

    def checked_levels(self, levels: Any) -> Array:
        if np.ndim(levels) != 1 or not len(levels):
            raise ValueError(f"levels must be a sequence such as [0.1, 0.5, 0.9], got {levels!r}")
        found = np.array([check_number("levels", q, LEVELS[0], LEVELS[-1]) for q in levels])
        tails = np.minimum(found, 1 - found)
        self._warn_of_tail(tails.min(), f"a level of {found[tails.argmin()]:g}")
        return found

    def at(self, X: Array | SparseRows, predicted: Array, levels: Array) -> Array:
        """Return the quantiles of y, (n_levels, n_rows, n_outputs)."""
        own, of_outputs = np.split(self.columns, [self.columns.searchsorted(X.shape[1])])
        values = np.hstack([dense_columns(X, own), predicted[:, of_outputs - X.shape[1]]])
        sizes = np.exp(ramps(values, self.ends) @ self.weights)
        ends = np.transpose([np.interp(levels, LEVELS, q) for q in self.quantiles.T])
        bounds = predicted + sizes * ends[:, None]
        is_zero = (bounds < 0) | ((levels <= 0.5)[:, None, None] & (predicted < self.zero_below))
        return np.where(is_zero & (predicted >= self.floored_from), 0.0, bounds)
