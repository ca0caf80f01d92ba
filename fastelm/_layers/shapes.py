"""Tune nodes that all have one shape: how steep they are, and how much each feature counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._network.derivatives import Gradient
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper

_STEP, _MOST_STEPS = 1.7, 5
_GRADIENT_ROWS, _LEAST_SHARE = 300, 0.01


class Shape(NamedTuple):
    steepness: float
    shares: Array  # by feature; the largest is 1
    is_sparse: bool = False  # whether each node takes only some of the features


class Trial(NamedTuple):
    error: float
    shape: Shape
    layer: Layer
    output_weights: Array


Attempt = Callable[[Shape], Trial]


def best_of(*trials: Trial) -> Trial:
    return min(trials, key=lambda trial: trial.error)


def with_best_steepness(attempt: Attempt, start: Trial) -> Trial:
    """Walk towards steeper nodes, or else gentler ones, while the error falls."""
    best = start
    for factor in (_STEP, 1 / _STEP):
        for _ in range(_MOST_STEPS):
            trial = attempt(best.shape._replace(steepness=best.shape.steepness * factor))
            if trial.error >= best.error:
                break
            best = trial
        if best is not start:
            break
    return best


def shares_from(
    layer: Layer, output_weights: Array, X: Array, spread: Array, power: float
) -> Array:
    """Return how much a fitted network depends on each feature, relatively, to some power."""
    slopes = (
        Gradient(Mapper(layer), output_weights)(
            read_only(X[spread_rows(len(X), _GRADIENT_ROWS)]), 1
        )
        * spread
    )
    squares = np.square(slopes).mean(axis=0)
    sizes = np.sqrt((squares / (squares.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0))
    return np.asarray(
        np.maximum((sizes / (sizes.max() + 1e-300)) ** power, _LEAST_SHARE) * (spread > 0)
    )
