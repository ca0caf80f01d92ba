"""The classic ELM: fixed hidden nodes and a ridge readout."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._holdout.metrics import error_rate
from fastelm._kernels.arrays import frozen_copy
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._operator.protocol import Summable
from fastelm._readout.ridge.result import RidgeFit
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.checks import check_choice, check_ridge
from fastelm._runtime.records import altered, public, unchecked
from fastelm._solvers.least_squares.links import links_alone_if_enough
from fastelm._solvers.least_squares.report import LeastSquaresReport
from fastelm._solvers.least_squares.small import fit_small, is_small
from fastelm._training.problem import Drawn, HeldOut, Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.units import UnitTargets

__all__ = ["LeastSquares", "LeastSquaresReport"]

_CLEAR_OF_ROUNDING = 30.0  # with this much more ridge than rounding adds, the fits are alike
_NOISY, _CLEAR_WITH_NOISE = 0.01, 2.0  # with this share of the variance left, less will do


def _is_clear_of_rounding(fit: RidgeFit) -> bool:
    is_noisy = fit.errors is not None and fit.errors.min() > _NOISY
    margin = _CLEAR_WITH_NOISE if is_noisy else _CLEAR_OF_ROUNDING
    return bool(np.min(fit.ridge) >= margin * (fit.rounding_ridge or 0))


@public
@dataclass(frozen=True)
class LeastSquares(Solver):
    """Minimise ‖Y - Hβ - c‖² + λ‖β‖² over the output weights β and the intercept c.

    Parameters
    ----------
    ridge : "auto" or float
        λ. 0 gives the minimum-norm solution; "auto" chooses one for each output, by leave-one-out.
    precision : {"exact", "fast"}
        "fast" computes H in float32 and sums its products as 16-bit integers, up to three times as
        fast. That acts like a ridge of 4e-8 times a node's sum of squares about its mean, and a
        smaller λ is raised to that. It suits noisy targets, not those wanted to four digits.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.LeastSquares(1e-3), n_hidden=30, rng=0).score(X, y) > 0.9
    True
    """

    _reads_in_parts: ClassVar[bool] = True
    _validates_on_folds: ClassVar[bool] = True

    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    precision: Literal["exact", "fast"] = "exact"

    def __post_init__(self) -> None:
        check_ridge(self.ridge)
        if (
            check_choice("precision", self.precision, ("exact", "fast")) == "fast"
            and self.ridge == 0
        ):
            raise ValueError(
                "precision='fast' rounds H, which acts as a small ridge, so it cannot give "
                "ridge=0; use precision='exact', or a positive ridge"
            )

    @property
    def _is_fast(self) -> bool:
        return self.precision == "fast"

    @property
    def _fixed_ridge(self) -> float | None:
        return None if self.ridge == "auto" else float(self.ridge)

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _fit(self, problem: Problem) -> Solution:
        return self._solve_small(problem) or super()._fit(problem)

    def _roundings(self, problem: Problem, H: Summable, n_columns: int) -> tuple[bool, ...]:
        """Whether to round H; and whether to in a second fit, if the first shows its rounding."""
        return (self._is_fast and H.gains_by_rounding(n_columns),)

    def _solve_small(self, problem: Problem) -> Solution | None:
        """Fit in one kernel, without the cost of holding BLAS, if the problem allows it."""
        size, ridge = problem.blind_size, self._fixed_ridge
        if not (size and is_small(problem, size)) or problem.is_multilabel or problem.has_links:
            return None
        layer, source = drawn = problem.drawn(size)
        fit = fit_small(layer, problem, ridge)
        if fit is None:
            with serial_blas:  # to draw again would change the nodes
                return self._solve(problem, drawn)
        report = unchecked(
            LeastSquaresReport,
            stop_reason="solved",
            objective=fit.objective,
            history=frozen_copy([fit.objective]),
            nodes=source.summary() if source else "given",
            ridge=fit.ridge,
            estimated_error=fit.rmse
            if problem.codes is None
            else error_rate(np.asarray(fit.left_out), problem.codes, problem.weights),
            method="cholesky",
            rank=size if ridge == 0 else None,
        )
        if path := fit.path:
            report = altered(
                report, ridges=frozen_copy(path.ridges), ridge_criterion=frozen_copy(path.criterion)
            )
        problem.monitor.finish_at_once(len(problem.X), "row", fit.objective)
        solution = Solution(layer, fit.output_weights, fit.intercept, report)
        if problem.classifies:
            return solution._replace(left_out=fit.left_out)
        if fit.left_out is None:
            return solution
        return solution._replace(held_out=HeldOut.of(problem, fit.left_out, problem.all_weights()))

    def _solve(self, problem: Problem, drawn: Drawn | None = None) -> Solution:
        solution = self._best_solution(problem, drawn)
        problem.monitor.should_stop(1, solution.report.objective)
        return solution

    def _best_solution(self, problem: Problem, drawn: Drawn | None) -> Solution:
        n_samples, n_outputs = problem.n_samples, problem.Y.shape[1]
        if size := problem.n_hidden:  # refuse what no route can hold before drawing any node
            require_least_squares_memory(size + n_outputs, min(n_samples, size + n_outputs))
        targets = UnitTargets.of(problem)
        problem = targets.applied_to(problem)
        n_columns = 1 if problem.codes is None else n_outputs
        layer, source = drawn = drawn or problem.drawn(problem.usual_size)
        H, chooses = problem.hidden_matrix(layer), self._cross_validates()
        sample = problem.held_rows(copies=chooses) if problem.classifies or chooses else None
        for fast in self._roundings(problem, H, n_columns):
            fit = fit_ridge(
                H,
                self._fixed_ridge,
                problem.intercept,
                sample,
                fast=fast,
                with_fold_fits=sample is not None,
                is_clean=bool(source and source.is_gentle),
            )
            if _is_clear_of_rounding(fit):
                break
        if chooses and sample and 0 < layer.n_direct < layer.n_hidden and H.for_passes:
            fit = links_alone_if_enough(fit, H.for_passes, problem.intercept, sample)

        left_out = estimated_error = held_out = None
        if sample and problem.classifies:
            left_out = fit.left_out(H.mapper, sample)
            estimated_error = error_rate(left_out, sample.data.codes, sample.shares)
        elif fit.errors is not None:
            estimated_error = targets.rmse(fit.errors)
            if sample:
                Y, outputs = (
                    targets.center + targets.scale * v
                    for v in (sample.data.Y, fit.left_out(H.mapper, sample))
                )
                held_out = HeldOut.of(sample.data, outputs, sample.shares)._replace(Y=Y)
        path = fit.path if chooses else None
        root = targets.norm(np.sqrt(fit.objectives))
        report = LeastSquaresReport(
            stop_reason="solved",
            objective=root * root,
            history=np.array([root * root]),
            nodes=source.summary() if source else "given",
            feature_relevance=source.relevance() if source else None,
            ridge=fit.ridge,
            estimated_error=estimated_error,
            method="cholesky" if fit.rank is None else "svd",
            rank=fit.rank,
            ridges=path.ridges if path else None,
            ridge_criterion=path.criterion if path else None,
            precision="exact" if fit.rounding_ridge is None else "fast",
            rounding_ridge=fit.rounding_ridge,
        )
        readout = targets.restore(fit.output_weights, fit.intercept)
        return Solution(
            layer,
            *readout,
            report,
            left_out,
            problem.n_rows * drawn.is_fitted,
            fit.summary,
            held_out=held_out,
        )
