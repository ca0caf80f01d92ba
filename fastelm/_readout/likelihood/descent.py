"""Minimise loss + ½λ‖β‖² by L-BFGS, which starts from the inverse of a row summary."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._linalg.cholesky import factor_in_place, solve_factored
from fastelm._linalg.lbfgs import Memory
from fastelm._operator.summary import RowSummary
from fastelm._readout.likelihood.passes import Passes

_MEMORY = 12
_MOST_HALVINGS = 25
_MOST_GAIN = 4.0  # of a rare class's step under a shared matrix; more would overshoot the ridge


class _Block:
    """The inverse Hessian of one output's weights and constant."""

    def __init__(self, passes: Passes, summary: RowSummary) -> None:
        self._weight, self._n_threads = summary.weight, passes.n_threads
        self._offset = (summary.mean - passes.origin) * passes.intercept
        gram = summary.spread if passes.intercept else summary.about_origin(in_place=True)
        # It need be no finer than the passes. In float32, its size must be near 1.
        self._unit = float(gram.diagonal().mean()) + 1e-200
        self._gram = self._upper = (gram / self._unit).astype(passes.mapper.dtype, copy=False)

    def factor(self, ridge: float) -> None:
        shift = float(np.clip(ridge / self._unit, 300 * np.finfo(self._gram.dtype).eps, 1e30))
        while not factor_in_place(upper := self._gram.copy(), shift, self._n_threads):
            shift *= 10  # rounding has left the matrix a little short of positive
        self._upper = upper

    def solve(self, gradient: Array) -> Array:
        rows = gradient.reshape(-1, gradient.shape[-1])
        pulls = (rows[:, :-1] - rows[:, -1:] * self._offset) / self._unit
        steps = solve_factored(self._upper, pulls.T, self._n_threads).T
        return np.column_stack([steps, rows[:, -1] / self._weight - steps @ self._offset]).reshape(
            gradient.shape
        )


class Preconditioner:
    """About the inverse Hessian: a weighted Gram matrix of H for each output, or one for all."""

    def __init__(self, passes: Passes, readout: Array, *, apart: bool) -> None:
        summaries, totals = passes.curvature(readout, apart)
        self._blocks = [_Block(passes, summary) for summary in summaries]
        self._gains = np.minimum(totals.mean() / totals, _MOST_GAIN)[:, None]
        self._is_shift_free, self._ridge = passes.loss.is_shift_free, -1.0

    def for_ridge(self, ridge: float) -> "Preconditioner":
        if ridge != self._ridge:
            self._ridge = ridge
            for block in self._blocks:
                block.factor(ridge)
        return self

    def __call__(self, gradient: Array) -> Array:
        if len(self._blocks) == 1:
            step = self._blocks[0].solve(gradient) * self._gains
        else:
            step = np.stack([b.solve(gradient[:, i]) for i, b in enumerate(self._blocks)], axis=1)
        if self._is_shift_free:
            step -= step.mean(axis=1, keepdims=True)
        return np.asarray(step)


class Progress(NamedTuple):
    readouts: Array
    value: float
    gain: float  # what the next step promises


def descend(
    passes: Passes,
    inverse: Preconditioner,
    readouts: Array,
    ridge: float,
    *,
    by_folds: bool = False,
) -> Iterator[Progress]:
    """Yield the start and each step, until rounding hides any further gain."""
    penalty = np.append(np.full(readouts.shape[-1] - 1, ridge), 0)

    def evaluate(readouts: Array) -> tuple[float, Array]:
        value, gradient = passes.evaluate(readouts, by_folds)
        pull = penalty * readouts
        return value + float(np.vdot(pull, readouts)) / 2, gradient + pull

    value, gradient = evaluate(readouts)
    bent, memory = inverse.for_ridge(ridge)(gradient), Memory(_MEMORY)
    while True:
        direction = memory.direction(gradient, bent)
        slope, length = float(np.vdot(direction, gradient)), 1.0
        yield Progress(readouts, value, slope / 2)
        for _ in range(_MOST_HALVINGS if slope > 0 else 0):
            new_value, new_gradient = evaluate(readouts - length * direction)
            # The loss is convex, so a slope that is still downhill proves a gain too small to see.
            if new_value < value or np.vdot(direction, new_gradient) > 0:
                break
            rise = new_value - value + length * slope
            length *= min(0.5, max(0.05, length * slope / (2 * rise))) if rise < np.inf else 0.05
        else:
            return
        step, change, new_bent = -length * direction, new_gradient - gradient, inverse(new_gradient)
        memory.remember(step, change, new_bent - bent)
        readouts, value, gradient, bent = (
            readouts + step,
            min(value, new_value),
            new_gradient,
            new_bent,
        )
