"""Least squares that also picks its precision, and smoother nodes where there is no noise."""

from typing import ClassVar

from fastelm._operator.protocol import Summable
from fastelm._solvers.auto import surrogate
from fastelm._solvers.least_squares import LeastSquares
from fastelm._training.problem import Drawn, Problem, Solution


class AdaptiveLeastSquares(LeastSquares):
    _calibrates_rates: ClassVar[bool] = True

    def _roundings(self, problem: Problem, H: Summable, n_columns: int) -> tuple[bool, ...]:
        repays = problem.repays_rounding(H.mapper.n_hidden)
        return (True, False) if repays else (False,)

    def _best_solution(self, problem: Problem, drawn: Drawn | None) -> Solution:
        solutions = [super()._best_solution(problem, drawn)]
        if problem.signs is not None:  # the constraint would undo what those nodes gain
            return solutions[0]
        for smoother in surrogate.smoother_layers(problem, solutions[0]):
            solutions.append(LeastSquares()._best_solution(problem, smoother))
            if surrogate.is_enough(solutions[-1]):
                break
        if radial := surrogate.radial_layer(problem, surrogate.best_of(solutions)):
            solutions.append(LeastSquares()._best_solution(problem, radial))
        best = surrogate.best_of(solutions)
        return surrogate.before_grids(problem, best, best is not solutions[0])
