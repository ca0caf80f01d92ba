"""Go on to smoother and more numerous nodes, where validation shows no noise."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.scaling import center_and_spread
from fastelm._nodes.schemes import RandomNodes
from fastelm._nodes.smooth import SmoothSource
from fastelm._readout.ridge.path import joint_error
from fastelm._training.problem import Drawn, Problem, Solution
from fastelm._training.units import UnitTargets
from fastelm._validation.metrics import judged

_FEWEST_ROWS, _MOST_FEATURES = 20, 40
# Held-out errors, as shares of y's spread: one that needs no bettering; one that may be all the
# layer's own; and one up to which, on few rows, a smooth trial decides by gaining a good deal.
_ENOUGH, _FAINT, _DOUBTFUL, _CLEAR_GAIN = 1e-9, 0.01, 0.3, 0.85
_INTERPOLATING = 0.3  # the training error over the held-out one, where no noise holds a fit back
_FEWEST_NODES, _MOST_NODES, _NODES_A_ROW = 1000, 1200, 5
_MANY_ROWS, _STEEPER = 600, 1.7  # more rows resolve finer nodes than the search could


@np.errstate(all="ignore")
def _errors(solution: Solution) -> Array:
    """Return each output's held-out RMSE, as a share of its spread."""
    assert solution.held_out is not None
    _, Y, predicted, shares, _ = solution.held_out
    predicted, Y, weights = judged(predicted, Y, shares)
    spread = center_and_spread(read_only(Y), weights)[1] + 1e-300
    return np.asarray(
        np.sqrt(np.average(np.square((predicted - Y) / spread), axis=0, weights=weights))
    )


def _may_change(problem: Problem, first: Solution) -> bool:
    """Whether the nodes were left to the default, and it has found more than a trend."""
    if problem.hidden != RandomNodes() or not (first.held_out and problem.is_regression):
        return False
    is_usual = problem.dtype == np.float64
    is_moderate = problem.n_rows >= _FEWEST_ROWS and problem.X.shape[1] <= _MOST_FEATURES
    return bool(
        is_usual and is_moderate and first.hidden.weights.any() and not first.hidden._extrapolates
    )


def is_enough(solution: Solution) -> bool:
    return not _errors(solution).max() > _ENOUGH


def best_of(solutions: list[Solution]) -> Solution:
    if len(solutions) == 1:
        return solutions[0]
    return min(solutions, key=lambda solution: float(joint_error(_errors(solution))))


def smoother_layers(problem: Problem, first: Solution) -> Iterator[Drawn]:
    """Yield layers that may validate better than that of `first`, the steepest last."""
    if source := _smooth_source(problem, first):
        yield Drawn(source.draw(source.best_size), source)
        if problem.n_samples > _MANY_ROWS:
            source.steepen(_STEEPER)
            yield Drawn(source.draw(source.best_size), source)


@np.errstate(all="ignore")
def _smooth_source(problem: Problem, first: Solution) -> SmoothSource | None:
    if not _may_change(problem, first) or is_enough(first):
        return None
    errors = _errors(first)
    report: Any = first.report
    training = math.sqrt(report.objective / problem.total_weight / len(errors))
    is_clean = errors.max() < _FAINT or 0 < training < _INTERPOLATING * report.estimated_error
    has_many_rows = problem.n_samples > _MANY_ROWS
    if not is_clean and (has_many_rows or errors.min() > _DOUBTFUL):
        return None
    units = UnitTargets.of(problem)
    size = problem.n_hidden or int(
        np.clip(_NODES_A_ROW * problem.n_samples, _FEWEST_NODES, _MOST_NODES)
    )
    source = SmoothSource(
        units.applied_to(problem),
        (first.hidden, first.output_weights / units.scale),
        size,
        problem.rng,
    )
    if not is_clean and math.sqrt(source.best.error) > _CLEAR_GAIN * joint_error(errors):
        return None
    source.search()
    return source
