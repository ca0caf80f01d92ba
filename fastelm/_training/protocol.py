"""All that `fit` knows of a solver."""

from abc import ABC, abstractmethod
from typing import ClassVar

from fastelm._runtime.blas_threads import serial_blas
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
