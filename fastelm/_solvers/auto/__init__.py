"""The default solver, which picks the readout and the precision."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.result import RidgeFit
from fastelm._readout.ridge.tally import TalliedMatrix
from fastelm._solvers.auto.surrogate import smoothed
from fastelm._solvers.least_squares import LeastSquares
from fastelm._training.calibration import calibrated
from fastelm._training.problem import Drawn, Problem, Solution
from fastelm._validation.held_rows import Validation

_MOST_LOGISTIC_NODES = 2000  # unless there are more rows; least squares then has its dual form
_CLEAR_OF_ROUNDING = 30.0  # with this much more ridge than rounding adds, the fits are alike
_NOISY, _CLEAR_WITH_NOISE = 0.01, 2.0  # with this share of the variance left, less will do


@dataclass(frozen=True)
class Auto(LeastSquares):
    """Logistic for classes, unless it would cost many times as much, and else least squares."""

    def _fit(self, problem: Problem) -> Solution:
        size = problem.blind_size or problem.n_hidden or 0
        is_affordable = problem.Y.shape[1] <= MANY_CLASSES and size <= max(
            _MOST_LOGISTIC_NODES, problem.n_samples
        )
        if problem.is_multilabel or (problem.classifies and is_affordable):
            from fastelm._solvers.glm import GLM  # regression starts without it

            return GLM("logistic")._fit(problem)
        return super()._fit(problem)

    def _best_solution(self, problem: Problem, drawn: Drawn | None) -> Solution:
        solution = super()._best_solution(problem, drawn)
        return smoothed(problem, solution, partial(LeastSquares()._best_solution, problem))

    def _calibrated(self, solution: Solution, problem: Problem) -> Solution:
        return calibrated(solution, problem, self._solve, base_rates=True)

    def _fit_ridge(
        self,
        H: HiddenMatrix | TalliedMatrix,
        problem: Problem,
        sample: Validation | None,
        fast: bool,
    ) -> RidgeFit:
        if policy.repays_rounding(problem.n_samples, H.mapper.n_hidden, problem.Y.shape[1]):
            fit = super()._fit_ridge(H, problem, sample, True)
            is_noisy = fit.errors is not None and fit.errors.min() > _NOISY
            margin = _CLEAR_WITH_NOISE if is_noisy else _CLEAR_OF_ROUNDING
            if np.min(fit.ridge) >= margin * (fit.rounding_ridge or 0):
                return fit
        return super()._fit_ridge(H, problem, sample, False)
