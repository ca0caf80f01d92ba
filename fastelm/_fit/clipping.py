"""Decide whether a model's predictions are better held within the training range of y."""

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.metrics import judged, rmse
from fastelm._kernels.arrays import Array
from fastelm._network.ranges import FEW_ROWS
from fastelm._training.problem import Problem, Solution

_EXACT = 2e-3  # of half the range of y
_LOG_NODES = 10  # a feature with so many of its own enters by its log, or in steps
_TAIL_ROWS, _TAIL = 500, 1.8  # in widths of the middle 80%; normal rows reach 1.2


def gains_by_clipping(problem: Problem, solution: Solution, target_range: Array) -> bool:
    """A trend leads out of the range, and a fit without noise is right where it does so."""
    if problem.blocks is not None:  # a limit on their sum would make the columns act together
        return False
    is_log = solution.link == "log" and problem.tunes_ridge
    if not (is_log or (problem.encoder and problem.n_rows >= FEW_ROWS)):
        return False
    error = getattr(solution.report, "estimated_error", None)
    is_exact = (
        error is not None and error < _EXACT * (target_range[1] / 2 - target_range[0] / 2).min()
    )
    follows = solution.hidden._extrapolates and not (is_log and _has_tails(problem, solution))
    return not (is_exact or follows or _outgrows_range(problem, solution))


def _has_tails(problem: Problem, solution: Solution) -> bool:
    """Whether usual rows may lie so far out that the exponential of a straight line explodes."""
    layer, X = solution.hidden, problem.dense_rows(spread_rows(problem.n_rows, _TAIL_ROWS))
    low, middle, high = np.quantile(X, [0.1, 0.5, 0.9], axis=0)
    is_far = np.abs(X - middle).max(axis=0) > _TAIL * (high - low)
    n_nodes = np.count_nonzero(
        layer.weights[:, np.count_nonzero(layer.weights, axis=0) == 1], axis=1
    )
    is_straight = layer.weights.any(axis=1) & (n_nodes < _LOG_NODES)
    return bool((is_far & (low < middle) & (middle < high) & is_straight).any())


def _outgrows_range(problem: Problem, solution: Solution) -> bool:
    """Whether forecasts of the later rows were right to leave the range of the earlier ones."""
    held, folding = solution.held_out, problem.folding
    if not (held and folding and folding.is_ordered):
        return False
    earlier = problem.Y[problem.folds() < folding.held[0]]
    predicted, Y, shares = judged(held.predicted, held.Y, held.shares)
    clipped = np.clip(predicted, earlier.min(axis=0), earlier.max(axis=0))
    return rmse(predicted, Y, shares) < rmse(clipped, Y, shares)
