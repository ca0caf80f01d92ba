"""Readouts by penalised likelihood."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from fastelm._contest import contest
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._readout.losses import Huber, Loss, Tweedie
from fastelm._readout.user_loss import LossFunction, UserLoss
from fastelm._runtime.checks import check_choice, check_number
from fastelm._runtime.records import public
from fastelm._solvers import FAMILIES
from fastelm._solvers.glm.exact import solve_exactly
from fastelm._solvers.glm.targets import require_positive
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import ContestSolver
from fastelm._training.ridge_report import RidgeReport


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GLMReport(RidgeReport):
    """The report of `GLM`.

    After an exact fit, the objective is the deviance plus λ‖β‖², and `stop_reason` is "converged",
    "not_converged" or "callback". Else those, and always `nodes`,
    `feature_relevance`, `ridge`, `estimated_error`, `ridges`, `ridge_criterion`, `precision`,
    `smooth_gain`, `grid_gain` and `held_out_losses`, are as in `LeastSquaresReport`.

    Attributes
    ----------
    family : str
        "custom" for a function.
    power : float or None
        That of a Tweedie fit.
    method : {"lbfgs"}
    """

    solver: ClassVar[str] = "glm"
    family: str
    power: float | None = None


@public
@dataclass(frozen=True)
class GLM(ContestSolver):
    """Minimise the deviance, -2·Σ log p(y), plus λ‖β‖².

    Parameters
    ----------
    family : {"logistic", "poisson", "gamma", "tweedie", "huber"} or callable
        "logistic" is for classes, or several labels; its scores are log odds. "poisson" is for
        counts and rates, "gamma" for positive amounts, and "tweedie" for amounts that are often 0.
        Their scores are logs, and `predict` gives the mean. "huber" is a mean that outliers cannot
        pull: errors count by their square up to twice the median one, and by their size beyond.
        A function ``family(y, score)`` gets two 1-D arrays, and returns each row's loss, slope and
        curvature by the score. The model predicts the score, and does not hold the function.
    ridge : "auto" or float
        λ. In scikit-learn it is 1/C of `LogisticRegression`, or the total weight times the `alpha`
        of `TweedieRegressor` and its kin. "auto" chooses it by the loss on held-out rows,
        stops once further steps are lost in the noise, and calibrates the result. A given ridge
        is fitted exactly with ``grids=False``, or on a layer that you sized or gave.
    effort : float
    grids : bool
        As in `Auto`.
    power : float
        For "tweedie": the variance goes with this power of the mean, between 1 and 2.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.maximum(X[:, 0], 0)
    >>> fastelm.fit(X, y, solver=fastelm.GLM("tweedie", power=1.3), rng=0).score(X, y) > 0.9
    True
    """

    _reads_in_parts: ClassVar[bool] = True
    _looks_at_rows: ClassVar[bool] = True
    _fits_by_likelihood: ClassVar[bool] = True

    family: Literal["logistic", "poisson", "gamma", "tweedie", "huber"] | LossFunction
    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    effort: float = 1.0
    grids: bool = True
    power: float = 1.5

    def __post_init__(self) -> None:
        if not callable(self.family):
            check_choice("family", self.family, FAMILIES)
        super().__post_init__()
        if not 1 < check_number("power", self.power, -np.inf) < 2:
            raise ValueError(
                f"power must lie between 1 and 2, got {self.power}; 1 is the family 'poisson', and "
                "2 is 'gamma'"
            )
        if self.power != GLM.power and self.family != "tweedie":
            raise ValueError(f"power is for 'tweedie', not {self.family!r}; leave it out")

    @property
    def _name(self) -> str:
        return "custom" if callable(self.family) else self.family

    @property
    def _log_power(self) -> float | None:
        return {"poisson": 1.0, "gamma": 2.0, "tweedie": float(self.power)}.get(self._name)

    @property
    def _takes_offsets(self) -> bool:
        return not callable(self.family)

    def _task_for(self, task: str) -> str:
        if self.family == "logistic":
            return task
        if task not in ("auto", "regression"):
            raise ValueError(f"the {self._name} solver fits quantities, so task cannot be {task!r}")
        return "regression"

    def _loss_for(self, problem: Problem) -> Loss:
        if callable(self.family):
            return UserLoss.for_targets(self.family, problem.Y, problem.all_weights())
        if self.family == "huber":
            return Huber(0.5)
        if self._log_power:
            require_positive(problem, self.family, self._log_power)
            return Tweedie(self._log_power)
        if problem.is_regression:
            raise ValueError(
                "the logistic solver needs classes, but y is taken as numbers; pass "
                "task='classification', or for 0-or-1 columns task='multilabel'"
            )
        return super()._loss_for(problem)

    def _takes_judges(self, problem: Problem) -> bool:
        return self._is_contest(problem) or self._cross_validates()

    def _solve(self, problem: Problem) -> Solution:
        loss, power = self._loss_for(problem), self._log_power if self.family == "tweedie" else None
        report = partial(GLMReport, family=self._name, power=power)
        if size := problem.n_hidden:
            require_least_squares_memory(size + problem.Y.shape[1], 4 * size)
        if not self._is_contest(problem) and self._given_ridge is not None:
            return solve_exactly(problem, loss.in_given_units(), self._given_ridge, report)
        if problem.n_rows < 2:
            raise ValueError(
                "ridge='auto' cannot be chosen on 1 sample, or its copies; give a ridge"
            )
        return contest(problem, loss, report, self._given_ridge)
