"""Readouts by penalised likelihood."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._network.links import linked
from fastelm._nodes.schemes import default_size
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._readout.likelihood.descent import descend
from fastelm._readout.likelihood.search import exactly, roughly, search_ridge
from fastelm._runtime.checks import check_choice, check_parameter, check_ridge
from fastelm._runtime.messages import ConvergenceWarning, warn
from fastelm._runtime.records import public
from fastelm._solvers import FAMILIES
from fastelm._solvers.glm.family import Family
from fastelm._solvers.glm.likelihood import Likelihood
from fastelm._solvers.glm.log_link import LogLink
from fastelm._solvers.glm.logistic import Logistic
from fastelm._solvers.glm.multilabel import Multilabel
from fastelm._training.problem import HeldOut, Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.ridge_report import RidgeReport
from fastelm._training.sizing import sized_layer

_MOST_COLUMNS = 16  # of all the folds' readouts together; more would slow each pass
# With more outputs, passes are dear. The first guess at the ridge then stands, and stopping early
# and calibrating make up for its error.
_FEW_OUTPUTS, _MOST_STEPS = 4, 8


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GLMReport(RidgeReport):
    """The report of `GLM`. Its objective is the deviance plus λ‖β‖², before any calibration.

    `stop_reason` is "early_stopping" with ``ridge="auto"``, and else "converged", "not_converged"
    or "callback". `nodes`, `feature_relevance`, `ridge`, `estimated_error`, `ridges`,
    `ridge_criterion` and `precision` are as in `LeastSquaresReport`.

    Attributes
    ----------
    family : str
    method : {"lbfgs"}
    """

    solver: ClassVar[str] = "glm"
    family: str


@public
@dataclass(frozen=True)
class GLM(Solver):
    """Minimise the deviance, -2·Σ log p(y), plus λ‖β‖².

    Parameters
    ----------
    family : {"logistic", "poisson", "gamma"}
        "logistic" is for classes, or several labels; its scores are log odds. "poisson" is for
        counts and rates, and "gamma" for positive amounts. Their scores are logs, and `predict`
        gives the mean.
    ridge : "auto" or float
        λ. In scikit-learn it is 1/C of `LogisticRegression`, or the total weight times the `alpha`
        of `PoissonRegressor` and `GammaRegressor`. "auto" chooses it by the loss on held-out rows,
        stops once further steps are lost in the noise, and calibrates the result.
    """

    _reads_in_parts: ClassVar[bool] = True
    _looks_at_rows: ClassVar[bool] = True
    _validates_on_folds: ClassVar[bool] = True

    family: Literal["logistic", "poisson", "gamma"]
    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        check_ridge(self.ridge)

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
        if self.family != "logistic":
            return LogLink(problem, self.family)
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
        size = default_size(problem.n_samples, n_outputs if problem.classifies else 1)
        most_held = max(1, _MOST_COLUMNS // n_outputs)
        drawn = sized_layer(family.for_nodes(), size, most_held)
        layer, source = drawn.layer, drawn.source
        if drawn.held_apart:
            problem = problem.with_folds(*drawn.held_apart)
        elif chooses:
            problem = problem.folded(most_held)
        fit = Likelihood(family, problem, drawn, None if chooses else float(self.ridge))
        problem.monitor.begin(None, "step")
        passes, found, readouts, ridge = fit.passes, None, fit.start(), fit.ridge
        is_cheap = n_outputs <= _FEW_OUTPUTS
        most_steps = _MOST_STEPS if is_cheap else _MOST_STEPS // 2
        if problem.folding:
            starts = fit.fold_starts()
            found = search_ridge(
                passes,
                starts,
                ridge,
                fit.held_out_loss,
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
        readout, error, held_out = progress.readouts[0], None, None
        if found:
            readout, scores = fit.calibrated(readout, found.readouts, blends=chooses)
            error = family.error(scores, fit.judged)
            if family.link == "log":
                rows, shares = fit.judged
                held_out = HeldOut(rows.X, rows.Y, linked(scores, family.link), shares, rows.groups)
        weights, intercept = passes.unpacked(readout)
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
            precision="fast" if chooses and fit.is_fast else "exact",
        )
        return Solution(
            layer,
            check_parameter("output_weights", weights),
            check_parameter("intercept", intercept),
            report,
            n_parameters=problem.n_choices(source) * chooses,
            summary=fit.summary if problem.classifies else None,
            sharpness=family.sharpness,
            link=family.link,
            held_out=held_out,
        )
