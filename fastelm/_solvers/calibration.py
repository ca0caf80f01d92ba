"""Fit the sharpness of a classifier's probabilities on scores that are out of sample."""

import numpy as np

from fastelm._network.mapping import Mapper, Network
from fastelm._network.probabilities import fit_sharpness, scores_per_class
from fastelm._runtime.arrays import Array
from fastelm._solvers.protocol import Problem, Solution, Solver

_FOLDS = 3
_ROWS_PER_PARAMETER = 10  # with this many, training scores are as good as held-out ones


def sharpness_for(solver: Solver, problem: Problem, solution: Solution) -> float:
    if problem.codes is None:
        return 1.0
    sample, scores = problem.calibration_sample(), solution.left_out
    scores = _scores(solution, sample) if scores is None else scores
    has_every_row = problem.all_rows is None and len(sample.X) == len(problem.X)
    if has_every_row and len(problem.X) < _ROWS_PER_PARAMETER * solution.n_parameters:
        _cross_fit(solver, sample, scores)
    return fit_sharpness(scores_per_class(scores), np.asarray(sample.codes), sample.weights)


def _scores(solution: Solution, rows: Problem) -> Array:
    network = Network(
        Mapper(solution.hidden, rows.dtype), solution.output_weights, solution.intercept
    )
    return network.outputs(rows.X, rows.n_threads)


def _cross_fit(solver: Solver, problem: Problem, scores: Array) -> None:
    """Overwrite each row's scores with those of a fit that has not seen it."""
    codes = np.asarray(problem.codes)
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    folds = np.argsort(np.argsort(first_rows[codes], kind="stable")) % _FOLDS  # stratified
    folds[counts[codes] == 1] = -1  # every fit needs every class
    for fold in np.unique(folds[folds >= 0]):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scores[unseen] = _scores(solver._solve(problem.take(seen)), problem.take(unseen))
