"""Say what held-out rows show in the user's terms: clipped as the model is, and with offsets."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._fit.calibration import outputs_of
from fastelm._fit.intervals import fit_intervals
from fastelm._fit.summary import with_errors
from fastelm._fit.support import support_of, surprises_of
from fastelm._holdout.metrics import judged, rmse
from fastelm._inputs.offsets import with_offsets
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._linalg.scaling import center_and_spread, extremes
from fastelm._model.model import Model
from fastelm._network.intervals import NEVER, Intervals
from fastelm._network.ranges import FEW_ROWS
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem, Solution
from fastelm._training.report import Report

_PILE, _FEWEST_PILED, _FEW_VALUES = 0.02, 5, 20
_CROWDED, _UNDERCUT = 0.9, 1e-3  # of a round end; and of the least amount
_TRUST_IN_LINES = 0.9  # a line that has won among the rows likely holds a while beyond them


def report_and_intervals(
    problem: Problem, solution: Solution, limits: Array | None
) -> tuple[Report, Intervals | None]:
    """The model holds its outputs within any `limits`, before offsets are added."""
    report: Any = solution.report
    if (held := solution.held_out) is None:
        return report, None
    X, offsets, link = held.X, held.offsets, solution.link

    def finished(outputs: Array, rows: Array | slice = slice(None)) -> Array:
        outputs = outputs if limits is None else np.clip(outputs, *limits)
        return with_offsets(outputs, None if offsets is None else offsets[rows], link)

    held = held._replace(Y=with_offsets(held.Y, offsets, link), predicted=finished(held.predicted))
    if offsets is not None and link == "log" and solution.loss:
        gains = np.exp((solution.loss.key[1] - 2) * offsets[:, 0])  # undo those of the weights
        held = held._replace(shares=held.shares * gains, weights=None)
        error = rmse(*judged(held.predicted, held.Y, held.shares))
        report = replace(report, estimated_error=error)
    mean = center_and_spread(problem.Y, problem.weights)[0]
    report = with_errors(report, held, with_offsets(mean, offsets, link))
    targets = with_offsets(problem.Y, problem.offsets, link)
    least = targets.min(axis=0)
    # A trend may lead below 0, unless y has been seen to stop there.
    may_cross = (least > 0) & (solution.hidden._extrapolates and link != "log")
    floored_from = np.where(least < 0, NEVER, np.where(may_cross, 0, -NEVER))
    intervals = fit_intervals(
        held,
        lambda rows: finished(outputs_of(problem, solution, X[rows]), rows),
        floored_from,
        problem.signs,
        solution.loss.key[1] if solution.loss and link == "log" else None,
    )
    if intervals and (offsets is None or link == "log"):
        intervals = altered(intervals, limits=_plain_limits(targets, solution, offsets is None))
    return report, intervals


def _plain_limits(Y: Array, solution: Solution, is_whole: bool) -> Array:
    """y stops where its rows pile up, or at a round end that they crowd against."""
    ends, limits = extremes(read_only(Y)), np.outer([-NEVER, NEVER], np.ones(Y.shape[1]))
    if solution.link == "log":  # amounts that are never 0 stay above it
        limits[0] = np.where(ends[0] > 0, ends[0] * _UNDERCUT, -NEVER)
    if is_whole and len(Y) >= FEW_ROWS:
        is_piled = (ends[:, None] == Y).sum(axis=1) >= max(_PILE * len(Y), _FEWEST_PILED)
        if solution.hidden._extrapolates:  # the lowest of a few counts is no wall to a trend
            is_piled &= len(np.unique(Y[:: len(Y) // 500 + 1])) > _FEW_VALUES
        else:
            for whole in (1, 100):
                limits[1, (ends[0] >= 0) & (_CROWDED * whole < ends[1]) & (ends[1] <= whole)] = (
                    whole
                )
        limits = np.where(is_piled & (ends[0] < ends[1]), ends, limits)
    return frozen(limits)


def with_doubts(model: Model, problem: Problem) -> Intervals | None:
    """Return the model's intervals, which now widen away from the rows."""
    intervals, effects, layer = model.intervals, model._effects, model.hidden
    if intervals is None or effects is None:
        return intervals
    middle, units = center_and_spread(problem.Y, problem.weights)
    effects = effects * middle if model.link == "log" else effects
    shares = (effects / np.where(units > 0, units, np.inf)).max(axis=1)
    is_line = layer._extrapolates and not model.grids and layer.n_hidden <= layer.n_features + 1
    support = support_of(problem, shares[layer._owners], units, _TRUST_IN_LINES * is_line)
    return altered(intervals, support=support, surprises=surprises_of(problem, effects))
