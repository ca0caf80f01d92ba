"""Decide whether a model's predictions are better held within the training range of y."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._network.ranges import FEW_ROWS
from fastelm._training.problem import Problem, Solution
from fastelm._validation.metrics import judged, rmse

_EXACT = 2e-3  # of half the range of y


def gains_by_clipping(problem: Problem, solution: Solution, target_range: Array) -> bool:
    """A trend leads out of the range, and a fit without noise is right where it does so."""
    if problem.n_rows < FEW_ROWS:
        return False
    error = getattr(solution.report, "estimated_error", None)
    is_exact = (
        error is not None and error < _EXACT * (target_range[1] / 2 - target_range[0] / 2).min()
    )
    return not (is_exact or solution.hidden._extrapolates or _outgrows_range(problem, solution))


def _outgrows_range(problem: Problem, solution: Solution) -> bool:
    """Whether forecasts of the later rows were right to leave the range of the earlier ones."""
    held, folding = solution.held_out, problem.folding
    if not (held and folding and folding.is_ordered):
        return False
    earlier = problem.Y[problem.folds() < folding.held[0]]
    predicted, Y, shares = judged(held.predicted, held.Y, held.shares)
    clipped = np.clip(predicted, earlier.min(axis=0), earlier.max(axis=0))
    return rmse(predicted, Y, shares) < rmse(clipped, Y, shares)
