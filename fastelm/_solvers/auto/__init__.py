"""The default solver, which picks the readout and the precision."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from fastelm._readout.losses import Squared
from fastelm._runtime.records import public
from fastelm._solvers.auto.own_layer import AdaptiveLeastSquares
from fastelm._solvers.least_squares import LeastSquares, LeastSquaresReport
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import ContestSolver, Solver

_MOST_LOGISTIC_NODES = 2000  # unless there are more rows; least squares then has its dual form


@public
@dataclass(frozen=True)
class Auto(ContestSolver):
    """The default: logistic regression for classes, and least squares for numbers.

    With ``hidden="auto"`` and no `n_hidden`, straight nodes, grids and bent nodes compete on
    held-out rows, and are blended into one layer. On over 2,000 given nodes and fewer rows than
    that, classes get least squares, since the logistic fit would cost many times as much.

    Parameters
    ----------
    ridge : "auto" or float
        λ of the smooth nodes, as `LeastSquares` or `GLM` takes it. With "auto", targets without
        noise get smoother nodes.
    effort : float
        From 0.01 to 100: roughly a multiple of the usual time. Above 1, it is spent on unlike
        runs of grids, which are averaged.
    grids : bool
        Whether to add grids of threshold nodes where held-out rows bear them out. They come only
        with ``hidden="auto"`` and no `n_hidden`. Without them, a given ridge is fitted exactly.

    References
    ----------
    Huang and Chen (2008). Enhanced random search based incremental extreme learning machine.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Auto(effort=0.5), rng=0).score(X, y) > 0.9
    True
    """

    _reads_in_parts: ClassVar[bool] = True
    _looks_at_rows: ClassVar[bool] = True
    _fits_by_likelihood: ClassVar[bool] = True

    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    effort: float = 1.0
    grids: bool = True

    def _for(self, problem: Problem) -> Solver:
        if self._is_contest(problem) or problem.judges:
            if problem.is_regression:
                return self
            is_affordable = True
        else:
            size = problem.blind_size or problem.n_hidden or 0
            is_small = size <= max(_MOST_LOGISTIC_NODES, problem.n_samples)
            is_affordable = is_small or problem.offsets is not None
        if problem.is_multilabel or (problem.classifies and is_affordable):
            from fastelm._solvers.glm import GLM  # regression starts without it

            return GLM("logistic", self.ridge, effort=self.effort, grids=self.grids)
        return AdaptiveLeastSquares() if self._cross_validates() else LeastSquares(self.ridge)

    def _takes_judges(self, problem: Problem) -> bool:
        return self._is_contest(problem) or self._cross_validates()

    def _solve(self, problem: Problem) -> Solution:
        if (solver := self._for(problem)) is not self:
            return solver._solve(problem)
        from fastelm._contest import contest  # a fit of given size starts without it

        return contest(problem, Squared(), LeastSquaresReport, self._given_ridge)
