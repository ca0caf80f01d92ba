"""Readouts by penalised likelihood."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._likelihood.descent import descend
from fastelm._likelihood.search import exactly, roughly, search_ridge
from fastelm._network.hidden import check_parameter
from fastelm._nodes.schemes import default_size
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._runtime.checks import check_choice, check_ridge
from fastelm._runtime.messages import ConvergenceWarning, warn
from fastelm._runtime.records import public
from fastelm._solvers import FAMILIES
from fastelm._solvers.glm.logistic import Logistic
from fastelm._solvers.problem import Problem, Solution
from fastelm._solvers.protocol import Solver
from fastelm._solvers.ridge_report import LeastSquaresReport

_MOST_COLUMNS = 16  # of all the folds' readouts together; more would slow each pass
# With more outputs, passes are dear. The first guess at the ridge then stands, and stopping early
# and calibrating make up for its error.
_FEW_OUTPUTS, _MOST_STEPS = 4, 8


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GLMReport(LeastSquaresReport):
    """The report of `GLM`. Its objective is the deviance plus λ‖β‖², before any calibration.

    `stop_reason` is "early_stopping" with ``ridge="auto"``, and else "converged", "not_converged"
    or "callback". `method` is "lbfgs".

    Attributes
    ----------
    family : str
    """

    solver: ClassVar[str] = "glm"
    family: str


@public
@dataclass(frozen=True)
class GLM(Solver):
    """Minimise the deviance, -2·Σ log p(y), plus λ‖β‖².

    Parameters
    ----------
    family : {"logistic"}
        "logistic" is for two or more classes; its scores are log odds.
    ridge : "auto" or float
        λ, which is 1/C in scikit-learn's `LogisticRegression`. "auto" chooses it by the loss on
        held-out rows, stops once further steps are lost in the noise, and calibrates the result.
    """

    _reads_in_parts: ClassVar[bool] = True
    _validates_on_folds: ClassVar[bool] = True

    family: Literal["logistic"]
    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        check_ridge(self.ridge)

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _solve(self, problem: Problem) -> Solution:
        if not problem.classifies:
            raise ValueError(
                "the logistic solver needs classes, but y is taken as numbers; pass "
                "task='classification'"
            )
        n_outputs, chooses = problem.Y.shape[1], self._cross_validates()
        if size := problem.n_hidden:
            require_least_squares_memory(size + n_outputs, 4 * size)
        layer, source = problem.layer_and_source(default_size(problem.n_samples, n_outputs))
        if chooses:
            problem = problem.folded(max(1, _MOST_COLUMNS // n_outputs))
        logistic = Logistic(problem, layer, None if chooses else float(self.ridge))
        problem.monitor.begin(None, "step")
        passes, found, readouts, ridge = logistic.passes, None, logistic.start(), logistic.ridge
        is_cheap = n_outputs <= _FEW_OUTPUTS
        most_steps = _MOST_STEPS if is_cheap else _MOST_STEPS // 2
        if problem.folding:
            starts = logistic.fold_starts()
            found = search_ridge(
                passes,
                starts,
                ridge,
                logistic.held_out_loss,
                problem.monitor,
                walks=chooses and is_cheap,
                most_steps=most_steps,
            )
        if found and chooses:
            ridge, readouts = found.ridge, found.readouts.mean(axis=0, keepdims=True)
            steps = roughly(descend(passes, found.inverse, readouts, ridge), most_steps // 2)
        else:
            steps = exactly(passes, readouts, ridge)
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
        readout, error = passes.unpacked(progress.readouts[0]), None
        if found:
            readout, error = logistic.calibrated(readout, found.readouts, blends=chooses)
        report = GLMReport(
            stop_reason=stop_reason,
            objective=history[-1],
            history=np.array(history),
            family=self.family,
            nodes=source.summary() if source else "given",
            feature_relevance=source.relevance() if source else None,
            ridge=ridge,
            estimated_error=error,
            method="lbfgs",
            ridges=found.ridges if found and chooses else None,
            ridge_criterion=found.losses if found and chooses else None,
            precision="fast" if chooses and logistic.is_fast else "exact",
        )
        return Solution(
            layer,
            check_parameter("output_weights", readout[0]),
            check_parameter("intercept", readout[1]),
            report,
            n_parameters=problem.n_choices(source) * chooses,
            summary=logistic.summary,
            sharpness=logistic.sharpness,
        )
