"""The classic ELM: fixed hidden nodes and a ridge readout."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from fastelm._core.arrays import Array
from fastelm._core.checks import check_ridge
from fastelm._core.mapping import Mapper
from fastelm._core.nodes import default_size
from fastelm._core.probabilities import scores_per_class
from fastelm._core.report import Report
from fastelm._core.ridge import fit_ridge
from fastelm._core.summary import require_summary_memory
from fastelm._solvers.protocol import Problem, Solution, Solver
from fastelm._solvers.units import UnitTargets


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastSquaresReport(Report):
    """The report of `LeastSquares`. Its objective is ‖Y - Hβ - c‖² + λ‖β‖².

    Attributes
    ----------
    n_hidden : int
    nodes : str
        How many nodes of each kind were drawn, or "given".
    feature_relevance : ndarray or None
        With ``hidden="auto"``, each feature's chance of entering a new node.
    ridge : float
        The λ used.
    held_out_error : float or None
        For classes, the leave-one-out error rate on up to 1,500 rows. For regression with
        ``ridge="auto"``, the RMSE by generalised cross-validation.
    method : {"cholesky", "svd"}
    rank : int or None
        The numerical rank of H (centred, with an intercept), where the SVD was taken.
    ridges, ridge_errors : ndarray or None
        With ``ridge="auto"``, the candidates and the criterion that chose among them.
    """

    solver: ClassVar[str] = "least_squares"

    n_hidden: int
    nodes: str
    feature_relevance: Array | None = None
    ridge: float
    held_out_error: float | None = None
    method: str
    rank: int | None = None
    ridges: Array | None = None
    ridge_errors: Array | None = None


@dataclass(frozen=True)
class LeastSquares(Solver):
    """Minimise ‖Y - Hβ - c‖² + λ‖β‖² over the output weights β and the intercept c.

    Parameters
    ----------
    ridge : "auto" or float
        λ. 0 gives the minimum-norm solution; "auto" chooses by generalised cross-validation.
    """

    _reads_in_parts: ClassVar[bool] = True

    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_ridge(self.ridge)

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _solve(self, problem: Problem) -> Solution:
        n_samples = problem.all_rows.n_rows if problem.all_rows else len(problem.X)
        if size := problem.n_hidden:
            require_summary_memory(n_samples, size + problem.Y.shape[1], size > n_samples, 1)
        targets = UnitTargets.of(problem)
        problem = replace(problem, Y=targets.Y)
        n_columns = 1 if problem.codes is None else problem.Y.shape[1]
        layer, source = problem.layer_and_source(default_size(n_samples, n_columns))
        mapper = Mapper(layer, problem.dtype)
        ridge = None if self.ridge == "auto" else float(self.ridge)
        if problem.all_rows:
            fit = problem.all_rows.fit(
                mapper, targets.center, targets.scale, ridge, problem.intercept
            )
        else:
            fit = fit_ridge(mapper, problem, ridge, problem.intercept)

        left_out = held_out_error = None
        if problem.codes is not None:
            sample = problem.take(problem.calibration_rows())
            left_out = fit.left_out(mapper, sample, problem.intercept)
            wrong = scores_per_class(left_out).argmax(axis=1) != sample.codes
            held_out_error = float(np.average(wrong, weights=sample.weights))
        elif fit.path:
            shares = fit.objectives / (fit.objectives.sum() + 1e-300)
            held_out_error = targets.rmse(shares * min(fit.path.errors()[fit.path.best], 1e300))
        root = targets.norm(np.sqrt(fit.objectives))
        report = LeastSquaresReport(
            stop_reason="solved",
            objective=root * root,
            history=np.array([root * root]),
            n_hidden=layer.n_hidden,
            nodes=source.summary() if source else "given",
            feature_relevance=source.relevance() if source else None,
            ridge=float(fit.ridge),
            held_out_error=held_out_error,
            method="cholesky" if fit.rank is None else "svd",
            rank=fit.rank,
            ridges=fit.path.ridges if fit.path else None,
            ridge_errors=fit.path.criterion if fit.path else None,
        )
        problem.monitor.should_stop(1, report.objective)
        readout = targets.restore(fit.output_weights, fit.intercept)
        n_parameters = layer.n_features * problem.draws_from_targets  # the features' relevance
        return Solution(layer, *readout, report, left_out, n_parameters, fit.summary)
