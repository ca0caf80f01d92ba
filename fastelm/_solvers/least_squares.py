"""The classic ELM: fixed hidden nodes and a ridge readout."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._core.arrays import Array
from fastelm._core.checks import check_ridge
from fastelm._core.hidden import HiddenLayer
from fastelm._core.mapping import Mapper
from fastelm._core.nodes import default_size
from fastelm._core.report import Report
from fastelm._core.ridge import RidgeFit, solve_factor, solve_gram
from fastelm._core.summary import RowSummary, require_summary_memory, summarize
from fastelm._solvers.protocol import Problem, Solution, Solver
from fastelm._solvers.units import UnitTargets


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastSquaresReport(Report):
    """The report of `LeastSquares`. Its objective is ‖Y - Hβ - c‖² + λ‖β‖².

    Attributes
    ----------
    ridge : float
        The λ used.
    method : {"cholesky", "svd"}
    rank : int or None
        The numerical rank of H (centred, with an intercept), where the SVD was taken.
    ridges, ridge_errors : ndarray or None
        With ``ridge="auto"``, the candidates and their estimated held-out mean squared errors,
        summed over outputs that are scaled to unit variance.
    """

    solver: ClassVar[str] = "least_squares"

    ridge: float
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

    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_ridge(self.ridge)

    def _solve(self, problem: Problem) -> Solution:
        n_samples = len(problem.X)
        if size := problem.n_hidden:
            require_summary_memory(n_samples, size + problem.Y.shape[1], size > n_samples, 1)
        layer = problem.layer(default_size(n_samples))
        targets = UnitTargets.of(problem)
        fit = fit_readout(problem, layer, targets.Y, None if self.ridge == "auto" else self.ridge)
        root = targets.norm(np.sqrt(fit.objectives))
        report = LeastSquaresReport(
            stop_reason="solved",
            objective=root * root,
            history=np.array([root * root]),
            ridge=float(fit.ridge),
            method="cholesky" if fit.rank is None else "svd",
            rank=fit.rank,
            ridges=fit.path.ridges if fit.path else None,
            ridge_errors=fit.path.errors if fit.path else None,
        )
        problem.monitor.should_stop(1, report.objective)
        return Solution(layer, *targets.restore(fit.output_weights, fit.intercept), report)


def fit_readout(problem: Problem, layer: HiddenLayer, Y: Array, ridge: float | None) -> RidgeFit:
    """Try the Gram matrix, and go through the rows again for a factor if that was not safe."""
    mapper = Mapper(layer, problem.dtype)

    def summary(factored: bool) -> RowSummary:
        problem.monitor.begin(len(problem.X), "row")
        return summarize(
            mapper,
            problem.X,
            Y,
            problem.weights,
            factored=factored,
            n_threads=problem.n_threads,
            on_rows=problem.monitor.advance,
        )

    settings = (layer.n_hidden, ridge, problem.intercept, problem.dtype)
    # With far fewer rows than nodes, the factor is the smaller of the two.
    gram_may_do = ridge != 0 and layer.n_hidden <= 4 * len(problem.X)
    if gram_may_do and (fit := solve_gram(summary(False), *settings)):
        return fit
    return solve_factor(summary(True), *settings)
