"""Go on to smoother and more numerous nodes, where validation shows no noise."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.held_rows import PILOT_VALIDATION_ROWS, validation_of
from fastelm._holdout.metrics import judged
from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.radial import RadialSource
from fastelm._layers.schemes import RandomNodes, is_adapted, with_options
from fastelm._layers.smooth import SmoothSource
from fastelm._linalg.scaling import center_and_spread
from fastelm._network.layer import some_nodes
from fastelm._readout.ridge.path import joint_error
from fastelm._readout.ridge.routes import fit_pilot
from fastelm._runtime import tuned
from fastelm._training.problem import Drawn, Problem, Solution
from fastelm._training.units import UnitTargets


@np.errstate(all="ignore")
def _errors(solution: Solution) -> Array:
    """Return each output's held-out RMSE, as a share of its spread."""
    assert solution.held_out is not None
    held = solution.held_out
    _, Y, weights = judged(held.predicted, held.Y, held.shares)
    return np.asarray(held.errors() / (center_and_spread(read_only(Y), weights)[1] + 1e-300))


def _may_change(problem: Problem, first: Solution) -> bool:
    """Whether the kinds of node were left open, and the search has found more than a trend."""
    is_open = is_adapted(problem.hidden) and problem.is_regression and problem.dtype == np.float64
    is_moderate = problem.n_rows >= tuned.CLEAN_ROWS and problem.X.shape[1] <= tuned.CLEAN_FEATURES
    is_bent = first.hidden.weights.any() and not first.hidden.follows_trend
    return bool(first.held_out and is_open and is_moderate and is_bent)


def is_enough(solution: Solution) -> bool:
    return not _errors(solution).max() > tuned.ENOUGH


def best_of(solutions: list[Solution]) -> Solution:
    if len(solutions) == 1:
        return solutions[0]
    return min(solutions, key=lambda solution: float(joint_error(_errors(solution))))


def _interpolates(problem: Problem, solution: Solution) -> bool:
    report: Any = solution.report
    training = math.sqrt(report.objective / problem.total_weight / problem.Y.shape[1])
    return bool(0 < training < tuned.INTERPOLATING * report.estimated_error)


def _wants_nodes(problem: Problem, solution: Solution) -> bool:
    """Whether half of the nodes do clearly worse. If not, it is noise that limits the fit."""
    rows = UnitTargets.of(problem).applied_to(problem)
    rows = rows.take(spread_rows(rows.n_rows, max(tuned.PILOT_ROWS)))
    half = some_nodes(solution.hidden, np.arange(0, solution.hidden.n_hidden, 2))
    judged_rows = validation_of(rows, PILOT_VALIDATION_ROWS, copies=False)
    error = math.sqrt(fit_pilot(half, rows, judged_rows)[0].error)
    return bool(joint_error(_errors(solution)) < tuned.HALF_GAIN * error)


def before_grids(problem: Problem, solution: Solution, is_smoother: bool) -> Solution:
    """Steps would cost a fit without noise its exact derivatives, so there they must gain much."""
    if not (solution.lanes and solution.held_out):
        return solution._replace(lanes=None)
    is_faint = _errors(solution) < tuned.FAINT
    least_gain = (1 - tuned.CLEAR_GAIN**2) * (is_smoother or _interpolates(problem, solution))
    lanes = solution.lanes._replace(least_gains=np.where(is_faint, 1.0, least_gain))
    return solution._replace(lanes=None if is_faint.all() else lanes)


def smoother_layers(problem: Problem, first: Solution) -> Iterator[Drawn]:
    """Yield layers that may validate better than that of `first`, the steepest last."""
    if source := _smooth_source(problem, first):
        assert isinstance(problem.hidden, RandomNodes)
        for factor in (1, tuned.STEEPER)[: 1 + (problem.n_samples > tuned.MANY_ROWS)]:
            source.steepen(factor)
            modified = with_options(source, problem.hidden)
            yield Drawn(modified.draw(source.best_size), modified, is_clean=True)


@np.errstate(all="ignore")
def _smooth_source(problem: Problem, first: Solution) -> SmoothSource | None:
    if not _may_change(problem, first) or is_enough(first):
        return None
    errors = _errors(first)
    is_clean = errors.min() < tuned.FAINT or _interpolates(problem, first)
    if not is_clean and problem.n_samples > tuned.MANY_ROWS:  # a trial on a few could not tell
        is_clean = errors.min() < tuned.NEARLY_CLEAN and _wants_nodes(problem, first)
        if not is_clean:
            return None
    if not is_clean and errors.min() > tuned.DOUBTFUL:
        return None
    units = UnitTargets.of(problem)
    size = problem.n_hidden or int(
        np.clip(tuned.CLEAN_NODES_A_ROW * problem.n_samples, *tuned.CLEAN_NODES)
    )
    source = SmoothSource(
        units.applied_to(problem),
        (first.hidden, first.output_weights / units.scale),
        size,
        problem.rng,
    )
    if not is_clean and math.sqrt(source.best.error) > tuned.CLEAR_GAIN * joint_error(errors):
        return None
    source.search()
    return source


@np.errstate(all="ignore")
def _looks_designed(problem: Problem) -> bool:
    """A simulation's inputs are spread independently, as those of a measured table seldom are."""
    X = problem.dense_rows(spread_rows(problem.n_rows, tuned.SHAPE_ROWS))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
    correlations = np.triu(np.atleast_2d(np.corrcoef(X.T)), 1)
    return bool(n_values.min() > 3 and np.abs(correlations).max() < 4 / math.sqrt(len(X)))


@np.errstate(all="ignore")
def radial_layer(problem: Problem, best: Solution) -> Drawn | None:
    """Return bumps, which suit peaks better than sigmoids do, if a pilot of them gains clearly."""
    hidden = problem.hidden
    if not (isinstance(hidden, RandomNodes) and hidden.activation == "sigmoid"):
        return None
    if problem.n_hidden or problem.n_samples > tuned.RADIAL_ROWS or not _may_change(problem, best):
        return None
    error, (least, most) = float(joint_error(_errors(best))), tuned.RADIAL_ERRORS
    has_rows = problem.n_rows >= tuned.RADIAL_ROWS_A_FEATURE * problem.X.shape[1]
    if not (has_rows and least < error < most and _looks_designed(problem)):
        return None
    has_many_rows = problem.n_samples > tuned.MANY_ROWS
    size, units = min(problem.n_rows, tuned.RADIAL_NODES), UnitTargets.of(problem)
    rival = (tuned.RADIAL_HOPE * error) ** 2 if has_many_rows else np.inf
    guide = best.hidden, best.output_weights / units.scale
    source = RadialSource(
        hidden.standardize, units.applied_to(problem), size, problem.rng, guide=guide, rival=rival
    )
    gain = tuned.RADIAL_GAIN if has_many_rows else tuned.CLEAR_GAIN
    if source.is_beaten or math.sqrt(source.error_with(tuned.RADIAL_PILOT_NODES)) > gain * error:
        return None
    modified = with_options(source, hidden)
    return Drawn(modified.draw(size), modified)
