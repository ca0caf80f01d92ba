"""The default solver, which picks the readout and the precision."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._runtime.checks import check_ridge
from fastelm._runtime.records import public
from fastelm._solvers.auto.adaptive import AdaptiveLeastSquares
from fastelm._solvers.least_squares import LeastSquares
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver

_MOST_LOGISTIC_NODES = 2000  # unless there are more rows; least squares then has its dual form


@public
@dataclass(frozen=True)
class Auto(Solver):
    """The default: logistic regression for classes, and least squares for numbers.

    Classes get least squares too where the logistic fit would cost many times as much: with over
    64 classes, or with over 2,000 nodes and fewer rows than that.

    Parameters
    ----------
    ridge : "auto" or float
        λ, as `LeastSquares` or `GLM` takes it. With "auto" the precision is chosen too, and targets
        without noise get smoother nodes.
    """

    _reads_in_parts: ClassVar[bool] = True
    _looks_at_rows: ClassVar[bool] = True
    _validates_on_folds: ClassVar[bool] = True

    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_ridge(self.ridge)

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _for(self, problem: Problem) -> Solver:
        size = problem.blind_size or problem.n_hidden or 0
        is_affordable = problem.Y.shape[1] <= MANY_CLASSES and size <= max(
            _MOST_LOGISTIC_NODES, problem.n_samples
        )
        if problem.is_multilabel or (problem.classifies and is_affordable):
            from fastelm._solvers.glm import GLM  # regression starts without it

            return GLM("logistic", self.ridge)
        return AdaptiveLeastSquares() if self._cross_validates() else LeastSquares(self.ridge)

    def _solve(self, problem: Problem) -> Solution:
        return self._for(problem)._solve(problem)
