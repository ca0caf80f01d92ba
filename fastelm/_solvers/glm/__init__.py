"""Readouts by penalised likelihood."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from fastelm._contest import contest
from fastelm._network.links import linked as linked
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._readout.losses import Binomial, Loss, Multinomial, Tweedie
from fastelm._runtime import tuned as tuned
from fastelm._runtime.checks import (
    check_choice,
    check_flag,
    check_number,
    check_ridge,
)
from fastelm._runtime.checks import check_parameter as check_parameter
from fastelm._runtime.messages import ConvergenceWarning as ConvergenceWarning
from fastelm._runtime.messages import warn as warn
from fastelm._runtime.records import public
from fastelm._solvers import FAMILIES
from fastelm._solvers.glm.exact import solve_exactly
from fastelm._solvers.glm.targets import require_positive
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.ridge_report import RidgeReport


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GLMReport(RidgeReport):
    """The report of `GLM`. Its objective is the deviance plus λ‖β‖², before any calibration.

    `stop_reason` is "early_stopping" with ``ridge="auto"``, and else "converged", "not_converged"
    or "callback". `nodes`, `feature_relevance`, `ridge`, `estimated_error`, `ridges`,
    `ridge_criterion`, `precision`, `smooth_gain`, `grid_gain` and `held_out_losses` are as in
    `LeastSquaresReport`.

    Attributes
    ----------
    family : str
    power : float or None
        That of a Tweedie fit.
    method : {"lbfgs"}
    """

    solver: ClassVar[str] = "glm"
    family: str
    power: float | None = None


@public
@dataclass(frozen=True)
class GLM(Solver):
    """Minimise the deviance, -2·Σ log p(y), plus λ‖β‖².

    Parameters
    ----------
    family : {"logistic", "poisson", "gamma", "tweedie"}
        "logistic" is for classes, or several labels; its scores are log odds. "poisson" is for
        counts and rates, "gamma" for positive amounts, and "tweedie" for amounts that are often 0.
        Their scores are logs, and `predict` gives the mean.
    ridge : "auto" or float
        λ. In scikit-learn it is 1/C of `LogisticRegression`, or the total weight times the `alpha`
        of `TweedieRegressor` and its kin. "auto" chooses it by the loss on held-out rows,
        stops once further steps are lost in the noise, and calibrates the result.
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
    _validates_on_folds: ClassVar[bool] = True
    _fits_by_likelihood: ClassVar[bool] = True

    family: Literal["logistic", "poisson", "gamma", "tweedie"]
    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    grids: bool = True
    power: float = 1.5

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        check_ridge(self.ridge)
        check_flag("grids", self.grids)
        if not 1 < check_number("power", self.power, -np.inf) < 2:
            raise ValueError(
                f"power must lie between 1 and 2, got {self.power}; 1 is the family 'poisson', and "
                "2 is 'gamma'"
            )
        if self.power != GLM.power and self.family != "tweedie":
            raise ValueError(f"power is for 'tweedie', not {self.family!r}; leave it out")

    @property
    def _log_power(self) -> float | None:
        return {"poisson": 1.0, "gamma": 2.0, "tweedie": float(self.power)}.get(self.family)

    @property
    def _wants_grids(self) -> bool:
        return self.grids

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _task_for(self, task: str) -> str:
        if self.family == "logistic":
            return task
        if task not in ("auto", "regression"):
            raise ValueError(
                f"the {self.family} solver fits quantities, so task cannot be {task!r}"
            )
        return "regression"

    def _loss_for(self, problem: Problem) -> Loss:
        if self._log_power:
            require_positive(problem, self.family, self._log_power)
            return Tweedie(self._log_power)
        if problem.is_regression:
            raise ValueError(
                "the logistic solver needs classes, but y is taken as numbers; pass "
                "task='classification', or for 0-or-1 columns task='multilabel'"
            )
        return Multinomial() if problem.classifies and problem.Y.shape[1] > 1 else Binomial()

    def _solve(self, problem: Problem) -> Solution:
        loss, power = self._loss_for(problem), self._log_power if self.family == "tweedie" else None
        report = partial(GLMReport, family=self.family, power=power)
        if size := problem.n_hidden:
            require_least_squares_memory(size + problem.Y.shape[1], 4 * size)
        if self.ridge != "auto":
            return solve_exactly(problem, loss, float(self.ridge), report)
        if problem.n_rows < 2:
            raise ValueError(
                "ridge='auto' cannot be chosen on 1 sample, or its copies; give a ridge"
            )
        return contest(problem, loss, report)
