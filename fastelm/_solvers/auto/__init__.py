"""The default solver, which picks the readout and the precision."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from fastelm._layers.schemes import is_adapted as is_adapted
from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._readout.losses import Squared
from fastelm._runtime.checks import check_flag, check_number, check_ridge
from fastelm._runtime.records import public
from fastelm._solvers.auto.own_layer import AdaptiveLeastSquares
from fastelm._solvers.least_squares import LeastSquares, LeastSquaresReport
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver

_MOST_LOGISTIC_NODES = 2000  # unless there are more rows; least squares then has its dual form


@public
@dataclass(frozen=True)
class Auto(Solver):
    """The default: logistic regression for classes, and least squares for numbers.

    Classes get least squares too where the logistic fit would cost many times as much: with over
    64 classes, or with over 2,000 nodes and fewer rows than that.

    Parameters
    ----------
    ridge : "auto" or float
        λ, as `LeastSquares` or `GLM` takes it. With "auto" the precision is chosen too, and targets
        without noise get smoother nodes.
    effort : float
        From 0.01 to 100: roughly a multiple of the usual time, spent on more nodes and grids.
    grids : bool
        Whether to add grids of threshold nodes where held-out rows bear them out. They come only
        with ``hidden="auto"``, no `n_hidden` and an automatic ridge.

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
    _validates_on_folds: ClassVar[bool] = True
    _fits_by_likelihood: ClassVar[bool] = True

    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    effort: float = 1.0
    grids: bool = True

    def __post_init__(self) -> None:
        check_ridge(self.ridge)
        check_number("effort", self.effort, 0.01, 100)
        check_flag("grids", self.grids)

    @property
    def _effort(self) -> float:
        return float(self.effort)

    @property
    def _wants_grids(self) -> bool:
        return self.grids

    def _cross_validates(self) -> bool:
        return self.ridge == "auto"

    def _for(self, problem: Problem) -> Solver:
        if self.effort != 1 and not (problem.is_open and self._cross_validates()):
            raise ValueError(
                "effort sets the size of the layer and its grids, so it needs hidden='auto', "
                "ridge='auto' and no n_hidden; leave those out, or effort"
            )
        size = problem.blind_size or problem.n_hidden or 0
        is_affordable = problem.Y.shape[1] <= MANY_CLASSES and size <= max(
            _MOST_LOGISTIC_NODES, problem.n_samples
        )
        is_affordable |= problem.offsets is not None
        if problem.is_multilabel or (problem.classifies and is_affordable):
            from fastelm._solvers.glm import GLM  # regression starts without it

            return GLM("logistic", self.ridge)
        if not self._cross_validates():
            return LeastSquares(self.ridge)
        is_contest = problem.is_open and problem.is_regression and problem.n_rows > 1
        return self if is_contest else AdaptiveLeastSquares()

    def _solve(self, problem: Problem) -> Solution:
        if (solver := self._for(problem)) is not self:
            return solver._solve(problem)
        from fastelm._contest import contest  # a fit of given size starts without it

        return contest(problem, Squared(), LeastSquaresReport)
