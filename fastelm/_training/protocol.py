"""All that `fit` knows of a solver.

`_solve` runs with BLAS held at one thread, and its classes are calibrated afterwards. It works in
`UnitTargets`, and reports progress to `problem.monitor`. One that reaches the rows only through
`problem.hidden_matrix` or `problem.rows` sets `_reads_in_parts`, and then runs on disk and on Dask.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from fastelm._readout.losses import Binomial, Loss, Multinomial, Squared
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.checks import check_flag, check_number, check_ridge
from fastelm._runtime.records import public
from fastelm._training.problem import Problem, Solution


@public
class Solver(ABC):
    """The base of the frozen settings classes that `fit` takes as `solver`.

    It is public for annotations and `isinstance`; its methods may change between releases.
    """

    _reads_in_parts: ClassVar[bool] = False  # whether it needs only `Problem.hidden_matrix`
    _looks_at_rows: ClassVar[bool] = False  # whether it needs a sample of X even to choose nothing
    _takes_sparse: ClassVar[bool] = True
    _validates_on_folds: ClassVar[bool] = False  # whether it honours `groups` and `ordered`
    _calibrates_rates: ClassVar[bool] = False  # whether calibration may move each class's constant
    _fits_by_likelihood: ClassVar[bool] = False  # so that the scores of classes are log odds

    @property
    def _log_power(self) -> float | None:
        """Under a log link, the power of the mean with which the variance goes."""
        return None

    @property
    def _effort(self) -> float:
        return 1.0

    @property
    def _wants_grids(self) -> bool:
        return False

    @property
    def _has_contest(self) -> bool:
        """Whether it runs one, if the nodes are left to it."""
        return False

    @property
    def _takes_offsets(self) -> bool:
        return True

    def _loss_for(self, problem: Problem) -> Loss:
        if problem.is_regression:
            return Squared()
        return Multinomial() if problem.classifies and problem.Y.shape[1] > 1 else Binomial()

    def _is_contest(self, problem: Problem) -> bool:
        is_contest = self._has_contest and problem.is_open
        if self._effort != 1 and not is_contest:
            raise ValueError(
                "effort sets the size of the layer and its grids, so it needs hidden='auto' and no "
                "n_hidden; leave those out, or effort"
            )
        return is_contest and problem.n_rows > 1

    def _takes_judges(self, problem: Problem) -> bool:
        """Whether the user's validation rows can steer this fit."""
        return problem.is_regression and self._is_contest(problem)

    def _cross_validates(self) -> bool:
        """Whether a choice depends on how many independent rows there are."""
        return True

    def _task_for(self, task: str) -> str:
        """Return the task, which a solver for one kind of y settles."""
        return task

    def _for(self, problem: Problem) -> "Solver":
        """Return the solver that is to fit this problem."""
        return self

    def _fit(self, problem: Problem) -> Solution:
        with serial_blas:
            return self._solve(problem)

    @abstractmethod
    def _solve(self, problem: Problem) -> Solution:
        """Fit, with BLAS held at one thread."""


class ContestSolver(Solver):
    """A solver that chooses its nodes by the contest, where they are left to it."""

    _validates_on_folds: ClassVar[bool] = True

    ridge: Literal["auto"] | float
    effort: float
    grids: bool

    def __post_init__(self) -> None:
        check_ridge(self.ridge)
        check_number("effort", self.effort, 0.01, 100)
        check_flag("grids", self.grids)

    @property
    def _effort(self) -> float:
        return float(self.effort)

    @property
    def _has_contest(self) -> bool:
        return self.grids or self._cross_validates()

    @property
    def _wants_grids(self) -> bool:
        return self.grids and self._has_contest

    @property
    def _given_ridge(self) -> float | None:
        return None if self.ridge == "auto" else float(self.ridge)

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"
