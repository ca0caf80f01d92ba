"""What the absolute-error solvers share: keeping outliers in y out of every automatic choice."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastelm._holdout.holdout import PILOT_VALIDATION_ROWS, holdout_of
from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.schemes import RandomNodes
from fastelm._network.layer import with_nodes
from fastelm._readout.ridge.routes import fit_pilot
from fastelm._training.problem import Problem
from fastelm._training.units import UnitTargets

_PILOT_ROWS, _PILOT_NODES, _PILOT_ROUNDS = 10_000, 100, 4
_OUTLYING = 7.0  # times the median absolute residual: 4.7 standard deviations of normal noise
_WIDEST_RANGE = 1e30  # of y over its unit; more would overflow float32 and squared terms


def weighted_quantile(values: Array, weights: Array, quantile: float) -> Array:
    return np.asarray(np.quantile(values, quantile, axis=0, weights=weights, method="inverted_cdf"))


def _median(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return np.asarray(
            np.partition(values, (len(values) - 1) // 2, axis=0)[(len(values) - 1) // 2]
        )
    return weighted_quantile(values, weights, 0.5)


def typical_size(values: Array, weights: Array | None) -> Array:
    """Each column's median absolute value; its mean where most values are 0."""
    sizes = np.abs(values)
    median = _median(sizes, weights)
    return np.where(median > 0, median, np.average(sizes, axis=0, weights=weights))


class RobustTargets(UnitTargets):
    """Targets centred on their median, in units of their median absolute deviation."""

    @staticmethod
    def _center_and_scale(problem: Problem) -> tuple[Array, Array]:
        weights = problem.tamed_weights()
        center = _median(problem.Y, weights) * problem.intercept
        deviations = problem.Y - center
        floor = np.abs(deviations).max(axis=0) / _WIDEST_RANGE
        return center, np.maximum(typical_size(deviations, weights), floor)


def loss_weights(problem: Problem, output: int) -> Array:
    """Return each row's weight in one output's absolute error.

    A class faces all the others together, and the median of its column would often be -1
    everywhere. Its own rows therefore count for all the others.
    """
    weights = np.ones(len(problem.X)) if problem.weights is None else problem.weights
    if problem.codes is None or problem.Y.shape[1] == 1:
        return weights
    return weights * np.where(problem.codes == output, problem.Y.shape[1] - 1.0, 1.0)


class Guide(NamedTuple):
    """A sample in unit targets, a pilot's fit to it, and its targets without their outliers."""

    sample: Problem
    fitted: Array
    cleaned: Array


def guide_for(problem: Problem, targets: RobustTargets) -> Guide:
    sample = replace(problem, Y=targets.Y, weights=problem.tamed_weights()).sample(
        _PILOT_ROWS, problem.rng
    )
    if problem.codes is not None:
        return Guide(sample, sample.Y, sample.Y)
    pilot = replace(sample, hidden=RandomNodes("normal"), n_hidden=None, intercept=True)
    layer = pilot.layer(min(_PILOT_NODES, max(1, len(sample.X) // 4)))
    # Nearly straight nodes keep the ends of a trend from looking like outliers.
    layer = with_nodes(layer, layer.weights * np.resize([0.05, 1, 1], layer.n_hidden), layer.bias)
    fitted = np.broadcast_to(_median(sample.Y, sample.weights), sample.Y.shape)
    cleaned = _replace_outliers(sample, fitted)
    judged = holdout_of(replace(sample, Y=cleaned), PILOT_VALIDATION_ROWS)
    for _ in range(_PILOT_ROUNDS):
        _, fitted = fit_pilot(layer, replace(sample, Y=cleaned), judged)
        cleaned = _replace_outliers(sample, fitted)
    return Guide(sample, fitted, cleaned)


def without_outliers(problem: Problem, targets: RobustTargets) -> Problem:
    """Return a sample of the problem in unit targets, with outliers replaced by fitted values."""
    guide = guide_for(problem, targets)
    return replace(guide.sample, Y=guide.cleaned)


def _replace_outliers(sample: Problem, fitted: Array) -> Array:
    residuals = sample.Y - fitted
    limit = _OUTLYING * typical_size(residuals, sample.weights)
    # Full weight up to the limit and none from twice that, so sharp features can still be learnt.
    kept = np.clip(np.minimum(np.abs(residuals), 2 * limit - np.abs(residuals)), 0, None)
    return read_only(fitted + np.copysign(kept, residuals))
