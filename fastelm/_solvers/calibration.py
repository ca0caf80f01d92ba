"""Fit the sharpness of a classifier's probabilities on scores that are out of sample."""

from collections.abc import Callable

import numpy as np

from fastelm._network.mapping import Mapper
from fastelm._network.probabilities import fit_sharpness, scores_per_class
from fastelm._operator.matrix import HiddenMatrix
from fastelm._runtime.arrays import Array
from fastelm._solvers.problem import Problem, Solution

Solve = Callable[[Problem], Solution]

_FOLDS = 3
_ROWS_PER_PARAMETER = 10  # with this many, training scores are as good as held-out ones


def calibrated(solution: Solution, problem: Problem, solve: Solve) -> Solution:
    """Return the solution with its sharpness. Where rows are few, `solve` refits on folds."""
    if problem.codes is None:
        return solution
    sample, scores = problem.calibration_sample(), solution.left_out
    scores = _scores(solution, sample) if scores is None else scores
    has_every_row = problem.all_rows is None and len(sample.X) == len(problem.X)
    if has_every_row and len(problem.X) < _ROWS_PER_PARAMETER * solution.n_parameters:
        _cross_fit(solve, sample, scores)
    sharpness = fit_sharpness(scores_per_class(scores), np.asarray(sample.codes), sample.weights)
    return solution._replace(sharpness=sharpness)


def _scores(solution: Solution, rows: Problem) -> Array:
    H = HiddenMatrix(Mapper(solution.hidden, rows.dtype), rows)
    return H.times(solution.output_weights, solution.intercept)


def _cross_fit(solve: Solve, problem: Problem, scores: Array) -> None:
    """Overwrite each row's scores with those of a fit that has not seen it."""
    codes = np.asarray(problem.codes)
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    folds = np.argsort(np.argsort(first_rows[codes], kind="stable")) % _FOLDS  # stratified
    folds[counts[codes] == 1] = -1  # every fit needs every class
    for fold in np.unique(folds[folds >= 0]):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scores[unseen] = _scores(solve(problem.take(seen)), problem.take(unseen))
