"""Calibrate probabilities, and estimate errors, on outputs that are out of sample."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._holdout.holdout import VALIDATION_ROWS
from fastelm._holdout.metrics import judged, label_error_rate
from fastelm._kernels.arrays import Array, frozen, frozen_copy, read_only
from fastelm._layers.schemes import RandomNodes
from fastelm._network.links import linked
from fastelm._network.mapping import Mapper, Network
from fastelm._network.probabilities import fit_sharpness, scores_per_class, softmax
from fastelm._readout.losses import Multinomial
from fastelm._runtime.blas_threads import serial_blas
from fastelm._training.class_scores import log_base_rates, weigh_rates
from fastelm._training.problem import HeldOut, Problem, Solution
from fastelm._training.protocol import Solver

_FOLDS = 3
_LEAST_GAIN = 0.02  # in log loss; for less, least squares keeps its own constants
_ROWS_PER_PARAMETER = 10  # with this many, training scores are as good as held-out ones
_ROWS_PER_PARAMETER_OF_MANY = 2  # where the rows are many, fitting again is dearer


def _must_refit(solution: Solution, problem: Problem) -> bool:
    """Whether the rows are so few that choices made on all of them have fitted their noise."""
    needed = (
        _ROWS_PER_PARAMETER if problem.n_rows <= VALIDATION_ROWS else _ROWS_PER_PARAMETER_OF_MANY
    )
    is_whole = problem.all_rows is None and problem.folding is None
    return is_whole and _FOLDS <= problem.n_rows < needed * solution.n_parameters


def calibrated(solution: Solution, problem: Problem, solver: Solver, base_rates: bool) -> Solution:
    """Return the solution with its sharpness. Where rows are few, `solver` refits on folds.

    With `base_rates`, each class's constant is calibrated too, if that helps.
    """
    if problem.is_multilabel:
        return _calibrated_labels(solution, problem)
    is_estimated = getattr(solution.report, "estimated_error", None) is not None
    if problem.codes is None and not is_estimated:
        return solution
    refits = _must_refit(solution, problem)
    if not (refits or (problem.classifies and solution.sharpness is None)):
        return solution
    sample, shares, scores = problem, problem.weights, solution.left_out
    if refits:
        scores = _cross_fit(solver, problem)
        if np.isnan(scores).all():
            scores = outputs_on(problem, solution)
        elif is_estimated:
            report: Any = solution.report
            if (
                error := problem.error_of(scores, problem, problem.weights)
            ) > report.estimated_error:
                held = solution.held_out and HeldOut.of(problem, scores, problem.all_weights())
                solution = solution._replace(
                    report=replace(report, estimated_error=error), held_out=held
                )
    elif problem.all_rows or problem.n_rows > VALIDATION_ROWS:
        picked = problem.validation()
        sample, shares = problem.take(picked.rows), picked.shares
    if not problem.classifies or problem.offsets is not None:  # a sharpness would scale those
        return solution
    is_held = scores is not None and problem.tunes_ridge
    scores, codes, shares = judged(
        outputs_on(sample, solution) if scores is None else scores, sample.codes, shares
    )
    sharpness = fit_sharpness(scores_per_class(scores), codes, shares)
    if is_held:
        chances = softmax(scores_per_class(scores), sharpness)
        weights = np.ones(len(codes)) if shares is None else shares
        solution = solution._replace(held_classes=HeldOut(None, codes, chances, weights))
    if not (base_rates and problem.intercept):
        return solution._replace(sharpness=sharpness)
    rates = log_base_rates(problem)
    with serial_blas:
        own, prior = weigh_rates(sharpness * scores, rates, codes, shares, 0.1)
    is_own = codes[:, None] == np.arange(max(scores.shape[1], 2))
    before, after = (
        np.average(Multinomial().losses(scores_per_class(s).T, is_own.T)[0], weights=shares)
        for s in (sharpness * scores, own * sharpness * scores + prior * rates)
    )
    if after > (1 - _LEAST_GAIN - 2 / len(codes)) * before:
        return solution._replace(sharpness=sharpness)
    sharpness *= own
    return solution._replace(
        sharpness=sharpness, intercept=frozen(solution.intercept + prior / sharpness * rates)
    )


def _calibrated_labels(solution: Solution, problem: Problem) -> Solution:
    """Each label is two classes, with a sharpness of its own."""
    if solution.sharpness is not None:
        return solution
    if (held := solution.held_out) is None:
        sample = problem.validation()
        held = HeldOut(
            None, sample.data.Y, outputs_on(problem.take(sample.rows), solution), sample.shares
        )
    scores, Y, shares = judged(held.predicted, held.Y, held.shares)
    report: Any = solution.report
    if getattr(report, "estimated_error", None) is not None:
        report = replace(report, estimated_error=label_error_rate(scores, Y, shares))
    labels = zip(scores.T[:, :, None], (Y.T > 0).astype(np.intp, order="C"), strict=True)
    sharpness = [fit_sharpness(scores_per_class(own), codes, shares) for own, codes in labels]
    return solution._replace(report=report, sharpness=frozen_copy(sharpness), held_out=None)


def outputs_of(problem: Problem, solution: Solution, X: Any) -> Array:
    readout = solution.output_weights, solution.intercept
    network = Network(Mapper(solution.hidden, problem.dtype), *readout, grids=solution.grids)
    X = read_only(X) if isinstance(X, np.ndarray) else X
    return linked(network.outputs(X, problem.n_threads), solution.link)


def outputs_on(rows: Problem, solution: Solution) -> Array:
    return outputs_of(rows, solution, rows.X) + rows.known_scores()


def _cross_fit(solver: Solver, problem: Problem) -> Array:
    """Return the scores that rows get from whole fits that have not seen them; else NaN."""
    codes = np.zeros(problem.n_rows, np.intp) if problem.codes is None else problem.codes
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    folds = np.argsort(np.argsort(first_rows[codes], kind="stable")) % _FOLDS  # stratified
    folds[counts[codes] == 1] = -1  # every fit needs every class
    scores = np.full(problem.Y.shape, np.nan)
    if isinstance(problem.hidden, RandomNodes):
        problem = problem.without_unstored_columns()  # for a smaller layer
    for fold in np.unique(folds[folds >= 0])[
        : math.ceil(_FOLDS * VALIDATION_ROWS / problem.n_rows / 1.5)
    ]:
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if problem.Y[seen].any(axis=0).all():  # counts that are all 0 have no log
            with serial_blas:
                scores[unseen] = outputs_on(problem.take(unseen), solver._solve(problem.take(seen)))
    return scores
