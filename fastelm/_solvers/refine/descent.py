"""The two searches of `Refine`. Each yields ever better points, lowering the decay to `least`."""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import lapack

from fastelm._kernels.arrays import Array
from fastelm._linalg.damping import Damping
from fastelm._linalg.lapack import shifted_factor
from fastelm._linalg.lbfgs import Memory
from fastelm._readout.ridge.evidence import determined_weights, likeliest_ridge, noise_variance
from fastelm._solvers.refine.variable_projection import (
    KroneckerCurvature,
    Point,
    VariableProjection,
)

_WINDOW = 5  # rounds over which progress is judged
_REMEMBERED_STEPS = 20


def until_slow(points: Iterator[Point], rtol: float) -> Iterator[Point]:
    recent: deque[float] = deque(maxlen=_WINDOW)
    for point in points:
        yield point
        if len(recent) == _WINDOW and point.loss >= recent[0] * (1 - _WINDOW * rtol):
            return
        recent.append(point.loss)


def _lower_decay(
    objective: VariableProjection, point: Point, determined: float, least: float, pace: float
) -> Point:
    """Move towards MacKay's λ. `determined` counts the nodes' well-determined weights."""
    determined += _determined_in_readout(point) * point.readout.shape[1]
    noise = noise_variance(point.squares, objective.n_values, determined)
    wanted = likeliest_ridge(determined, noise, point.size)
    decay = max(wanted, pace * point.decay, least)
    # The readout is left as it is, so the loss cannot rise; the next step refits it.
    return point._replace(decay=decay) if decay < point.decay else point


def _determined(factor: Array, decay: float) -> float:
    inverse, _ = lapack.dtrtri(factor, lower=1)
    return determined_weights(np.square(inverse).sum(axis=0), decay)


def _determined_in_readout(point: Point) -> float:
    return len(point.gram) - point.decay * float(
        np.linalg.inv(point.gram).diagonal()[: len(point.nodes)].sum()
    )


def levenberg_marquardt(
    objective: VariableProjection, point: Point, least: float, rtol: float
) -> Iterator[Point]:
    damping = Damping(1.0)

    def attempt(start: Point, curvature: Array, descent: Array, value: float) -> Point | None:
        factor = shifted_factor(curvature, start.decay + value * curvature.diagonal().mean())
        if factor is None:
            return None
        step, _ = lapack.dpotrs(factor, descent.ravel(), lower=1)
        return objective.measure(start.nodes + step.reshape(descent.shape), start.decay)

    while True:
        slopes = objective.slopes(point)
        curvature = objective.curvature(point, slopes)
        if point.decay > least and (factor := shifted_factor(curvature, point.decay)) is not None:
            determined = _determined(factor, point.decay)
            point = _lower_decay(objective, point, determined, least, 0.6)
        descent = objective.descent(point, slopes)
        point = damping.improve(point, partial(attempt, point, curvature, descent), rtol)
        yield point


def lbfgs(objective: VariableProjection, point: Point, least: float) -> Iterator[Point]:
    """L-BFGS with backtracking. SciPy's cannot keep its memory while the decay falls."""
    memory = Memory(_REMEMBERED_STEPS)
    slopes = objective.slopes(point)
    descent = objective.descent(point, slopes)
    while True:
        curvature = KroneckerCurvature(objective, point, slopes)
        if point.decay > least:
            determined = float(np.sum(curvature.values / (curvature.values + point.decay)))
            lowered = _lower_decay(objective, point, determined, least, 0.8)
            descent = descent + (point.decay - lowered.decay) * point.nodes
            point = lowered
        step = memory.direction(descent, partial(curvature.solve, decay=point.decay))
        for _ in range(20):
            trial = objective.measure(point.nodes + step, point.decay)
            if trial.loss < point.loss - 2e-4 * np.vdot(step, descent):
                point, slopes = trial, objective.slopes(trial)
                previous, descent = descent, objective.descent(point, slopes)
                memory.remember(step, previous - descent)
                break
            step = step / 3
        else:
            memory.forget()
        yield point
