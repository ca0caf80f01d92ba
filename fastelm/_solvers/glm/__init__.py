"""Readouts by penalised likelihood."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._network.links import linked
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._readout.likelihood.search import exactly, search_ridge, search_steps
from fastelm._runtime import tuned
from fastelm._runtime.checks import (
    check_choice,
    check_flag,
    check_number,
    check_parameter,
    check_ridge,
)
from fastelm._runtime.messages import ConvergenceWarning, warn
from fastelm._runtime.records import public
from fastelm._solvers import FAMILIES
from fastelm._solvers.glm.family import Family
from fastelm._solvers.glm.likelihood import Likelihood
from fastelm._solvers.glm.log_link import LogLink
from fastelm._solvers.glm.logistic import Logistic
from fastelm._solvers.glm.multilabel import Multilabel
from fastelm._solvers.glm.offset_logistic import OffsetLogistic
from fastelm._training.problem import HeldOut, Lanes, Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.ridge_report import RidgeReport

_MOST_COLUMNS = 16  # of all the folds' readouts together; more would slow each pass


def _is_plenty(problem: Problem) -> bool:
    """Least squares misjudges the ridge where the rows, or the rarer outcomes, are few."""
    n_positive = np.count_nonzero(problem.Y > 0, axis=0)
    if problem.is_regression:
        n_events = n_positive.min()
    else:
        n_events = np.minimum(n_positive, problem.n_rows - n_positive).max()
    return bool(problem.n_rows >= tuned.STEPPED_ROWS and n_events >= tuned.STEPPED_EVENTS)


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

    def _family_for(self, problem: Problem) -> Family:
        if self._log_power:
            return LogLink(problem, self.family, self._log_power)
        if problem.classifies and problem.offsets is not None:
            return OffsetLogistic(problem)
        return Multilabel(problem) if problem.is_multilabel else Logistic(problem)

    def _solve(self, problem: Problem) -> Solution:
        family = self._family_for(problem)
        n_outputs, chooses = problem.Y.shape[1], self._cross_validates()
        if chooses and problem.n_rows < 2:
            raise ValueError(
                "ridge='auto' cannot be chosen on 1 sample, or its copies; give a ridge"
            )
        if size := problem.n_hidden:
            require_least_squares_memory(size + n_outputs, 4 * size)
        layer, source, _ = drawn = family.for_nodes().drawn(problem.usual_size)
        if chooses:
            problem = problem.folded(max(1, _MOST_COLUMNS // n_outputs))
        fit = Likelihood(family, problem, layer, None if chooses else float(self.ridge))
        problem.monitor.begin(None, "step")
        passes, found = fit.passes, None
        if problem.folding:
            starts = passes, fit.fold_starts(), fit.ridge, fit.held_out_loss, problem.monitor
            if n_outputs > tuned.FEW_OUTPUTS or not chooses:
                # Grids finish what a step would; without them, it need only do no harm.
                found = search_steps(*starts, tuned.STEP_SLACK * (1 if problem.gets_grids else -1))
            elif problem.gets_grids and _is_plenty(problem):
                found = search_steps(*starts, tuned.STEP_GAIN)
            else:
                found = search_ridge(*starts)
        ridge = found.ridge if found else fit.ridge
        if found and chooses:
            steps = found.on_all_rows(passes, fit.start())
        else:
            steps = exactly(passes, fit.start(), ridge)
        history, stop_reason = [], "early_stopping" if chooses else "converged"
        for progress in steps:
            history.append(2 * progress.value)
            problem.monitor.advance()
            if problem.monitor.should_stop(len(history), history[-1]):
                stop_reason = "callback"
                break
        if stop_reason == "converged" and progress.gain > 1e-6 * passes.unit:
            stop_reason = "not_converged"
            warn(
                f"the {self.family} fit did not converge; try a larger ridge",
                ConvergenceWarning,
            )
        readout, error, held_out, lanes = progress.readouts[0], None, None, None
        if found:
            readout, by_fold = fit.on_all_rows(readout, found)
            readout, by_fold, scores = fit.calibrated(readout, by_fold, rescales=chooses)
            if problem.gets_grids and not drawn.is_fitted:
                lanes = Lanes(
                    problem, family.loss, list(map(passes.unpacked, by_fold)), family.null
                )
            error = family.error(scores, fit.judged)
            if family.link == "log":
                rows, shares = fit.judged
                held_out = HeldOut.of(rows, linked(scores, family.link), shares)
        weights, intercept = passes.unpacked(readout)
        report = GLMReport(
            stop_reason=stop_reason,
            objective=history[-1],
            history=np.array(history),
            family=self.family,
            power=self._log_power if self.family == "tweedie" else None,
            nodes=source.summary() if source else "given",
            feature_relevance=source.relevance() if source else None,
            ridge=ridge,
            estimated_error=error,
            method="lbfgs",
            ridges=found.ridges if found and chooses else None,
            ridge_criterion=found.losses if found and chooses else None,
            precision="fast" if chooses and fit.is_fast else "exact",
        )
        return Solution(
            layer,
            check_parameter("output_weights", weights),
            check_parameter("intercept", intercept),
            report,
            n_parameters=problem.n_rows * drawn.is_fitted,
            summary=fit.summary if problem.classifies else None,
            sharpness=family.sharpness,
            link=family.link,
            held_out=held_out,
            lanes=lanes,
            loss=family.loss,
        )
