"""Minimise loss + ½λ‖β‖² by L-BFGS, which starts from about the inverse Hessian."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._linalg.cholesky import factor_in_place, solve_factored
from fastelm._linalg.lbfgs import Memory
from fastelm._readout.passes import Passes
from fastelm._runtime.balance import on_demand
from fastelm._runtime.threads import useful_threads

_MEMORY = 12
_MOST_HALVINGS = 25
_MOST_GAIN = 4.0  # of a rare class's step under a shared matrix; more would overshoot the ridge
_EXACT = 3e-9  # in rows' worth of loss; probabilities are then right to about 1e-6
_MOST_STEPS = 3000
_MOST_BLOCK_VALUES = 50_000_000


def factored(grams: Array, ridge: float, intercept: bool, n_threads: int) -> Array:
    """Return their Cholesky factors under a ridge. The constant is last, and has none."""
    least = 30 * float(np.finfo(grams.dtype).eps)
    while True:
        uppers = grams.reshape(-1, *grams.shape[-2:]).copy()
        diagonals = np.einsum("kii->ki", uppers)
        diagonals += least * diagonals + 1e-30
        diagonals[:, :-1] += min(ridge, 1e30)
        if not intercept:
            uppers[:, :, -1], diagonals[:, -1] = 0, 1e30
        n_runs = useful_threads(min(n_threads, len(uppers)), uppers.size * uppers.shape[1] / 3)
        factor = partial(factor_in_place, shift=0.0, n_threads=n_threads // n_runs)
        if all(on_demand(factor, list(uppers), n_runs)) or least > 1:
            return uppers
        least *= 10  # rounding has left a matrix a little short of positive


class Preconditioner:
    """A Gram matrix under the curvature, for each output or all; of wide nodes, its diagonal."""

    def __init__(self, passes: Passes, readout: Array, intercept: bool, apart: bool) -> None:
        self._passes, self._intercept, self._ridge = passes, intercept, -1.0
        diagonal = passes.diagonal(readout)
        self._diagonal = diagonal if apart else diagonal.mean(axis=0, keepdims=True)
        self._gains = np.minimum(self._diagonal[:, -1:] / diagonal[:, -1:], _MOST_GAIN)
        self._grams = (
            np.empty((0, 1, 1)) if passes.design.nodes.is_wide else passes.hessians(readout, apart)
        )
        if len(self._grams):  # a node of few rows may have none among those sampled
            own = np.einsum("lkii->lki", self._grams)
            own += np.maximum(self._diagonal - 2 * own[-1], 0)

    @property
    def node_curvature(self) -> float:
        """That of a usual node, over all the rows."""
        return float(self._diagonal[:, :-1].mean()) + 1e-200

    def for_ridge(self, ridge: float) -> "Preconditioner":
        if ridge != self._ridge:
            self._ridge, n_threads = ridge, self._passes.rows.n_threads
            self._uppers = factored(self._grams, ridge, self._intercept, n_threads)
        return self

    def __call__(self, gradient: Array) -> Array:
        if len(self._grams):
            unit, n_threads = np.abs(gradient).max() + 1e-300, self._passes.rows.n_threads
            sides = (gradient / unit).reshape(len(self._uppers), -1, gradient.shape[-1])
            n_runs = useful_threads(n_threads, 4.0 * gradient.size * gradient.shape[-1])
            solve = lambda place: solve_factored(self._uppers[place], sides[place].T, 1).T  # noqa: E731
            steps = on_demand(solve, range(len(sides)), n_runs)
            step = unit * np.array(steps, np.float64).reshape(gradient.shape)
        else:
            ridges = np.append(np.full(self._passes.size, self._ridge), 0)
            step = gradient / (self._diagonal + ridges + 1e-300)
        step *= self._gains
        step[..., -1] *= self._intercept
        if self._passes.loss.is_joint:
            step -= step.mean(axis=1, keepdims=True)
        return np.asarray(step)


class Progress(NamedTuple):
    readouts: Array
    value: float
    gain: float  # what the next step promises
    gradient: Array


def descend(
    passes: Passes, inverse: Preconditioner, readouts: Array, ridge: float
) -> Iterator[Progress]:
    """Yield the start and each step, until rounding hides any further gain."""
    penalty = np.append(np.full(readouts.shape[-1] - 1, ridge), 0)

    def evaluate(readouts: Array) -> tuple[float, Array]:
        value, gradient = passes.evaluate(readouts)
        pull = penalty * readouts
        return value + float(np.vdot(pull, readouts)) / 2, gradient + pull

    value, gradient = evaluate(readouts)
    bent, memory = inverse.for_ridge(ridge)(gradient), Memory(_MEMORY)
    while True:
        direction = memory.direction(gradient, bent)
        slope, length = float(np.vdot(direction, gradient)), 1.0
        yield Progress(readouts, value, slope / 2, gradient)
        for _ in range(_MOST_HALVINGS if slope > 0 else 0):
            new_value, new_gradient = evaluate(readouts - length * direction)
            # The loss is convex, so a slope that is still downhill proves a gain too small to see.
            if new_value < value or np.inf > np.vdot(direction, new_gradient) > 0:
                break
            rise = new_value - value + length * slope
            length *= min(0.5, max(0.05, length * slope / (2 * rise))) if rise < np.inf else 0.05
        else:
            return
        step, change, new_bent = -length * direction, new_gradient - gradient, inverse(new_gradient)
        memory.remember(step, change, new_bent - bent)
        readouts, value = readouts + step, min(value, new_value)
        gradient, bent = new_gradient, new_bent


def exactly(passes: Passes, readouts: Array, ridge: float, intercept: bool) -> Iterator[Progress]:
    """Descend to the optimum, with a new preconditioner whenever the curvature has changed."""
    count, due = 0, 2
    fits_apart = readouts.size * readouts.shape[-1] <= _MOST_BLOCK_VALUES
    while count < _MOST_STEPS:
        inverse = Preconditioner(passes, readouts[-1], intercept, fits_apart and count > 0)
        for done, progress in enumerate(descend(passes, inverse, readouts, ridge)):
            if done or not count:
                yield progress
            if progress.gain < _EXACT or count + done >= _MOST_STEPS:
                return
            if done >= due and (progress.gain > 0.1 or not count):
                break
        else:
            return
        readouts, count, due = progress.readouts, count + done, 2 * due
