"""The optimally pruned ELM (Miche et al. 2010): rank the nodes, and keep the best of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal

import numpy as np

from fastelm._holdout.holdout import PILOT_VALIDATION_ROWS
from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import default_size
from fastelm._linalg.growing_fit import BLOCK
from fastelm._linalg.selection import ranked_columns
from fastelm._network.layer import Layer, some_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime.checks import check_ridge
from fastelm._runtime.records import public
from fastelm._training.growth import Growth, Node
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.report import Report
from fastelm._training.units import UnitTargets

_DEFAULT_SIZE, _MOST_DEFAULT_VALUES = 500, 250_000_000
_PATIENCE = 50
_ROWS_A_NODE = 3  # with fewer, ranking finds nodes that fit the noise even when it is left out
_SLACK = 0.002  # of the squared error; a smaller layer is worth this much


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PruneReport(Report):
    """The report of `Prune`. ``history[k]`` is ‖Y - Hβ - c‖² + λ‖β‖² with the k + 1 best nodes.

    Attributes
    ----------
    ridge : float
    ranking : ndarray
        The positions in the wide layer of the nodes that were tried, best first. The model has the
        first `n_hidden` of them, in the wide layer's order.
    validation_rmse : ndarray
        The leave-one-out error at each size. The ranking has seen all the rows, so new rows
        will do somewhat worse.
    """

    solver: ClassVar[str] = "prune"

    ridge: float
    ranking: Array
    validation_rmse: Array


@public
@dataclass(frozen=True)
class Prune(Solver):
    """Rank the nodes of a wide or given layer, and keep those with the least leave-one-out error.

    `n_hidden` is the size before pruning, by default 500. At most one node is kept for three rows.
    A larger size is taken only if it lowers the squared error by 0.2%, and ranking stops once 50
    nodes, or half as many again, have not.

    Parameters
    ----------
    ridge : "auto" or float
        λ. "auto" takes it from a least-squares fit of the wide layer.

    References
    ----------
    Miche et al. (2010). OP-ELM: optimally pruned extreme learning machine.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Prune(), n_hidden=50, rng=0).score(X, y) > 0.9
    True
    """

    ridge: Literal["auto"] | float = "auto"

    def __post_init__(self) -> None:
        check_ridge(self.ridge)

    def _solve(self, problem: Problem) -> Solution:
        targets = UnitTargets.of(problem)
        problem = targets.applied_to(problem)
        size = min(
            _DEFAULT_SIZE,
            default_size(problem.n_rows),
            max(1, _MOST_DEFAULT_VALUES // problem.n_rows),
        )
        wide = problem.layer(size)
        H, summary = HiddenMatrix(Mapper(wide, problem.dtype), problem), None
        if self.ridge == "auto":
            fit = fit_ridge(
                H,
                None,
                problem.intercept,
                problem.validation(PILOT_VALIDATION_ROWS, copies=True),
                rough=True,
                are_nodes_alike=False,
            )
            ridge, summary = float(fit.ridge), fit.summary
        else:
            ridge = float(self.ridge)
        summary = summary if summary and not summary.factored else H.summary("gram")
        order = ranked_columns(
            summary.spread if problem.intercept else summary.about_origin(), wide.n_hidden, ridge
        )
        growth = Growth(problem, targets.Y, ridge, wide.n_hidden, hold_out=False)
        ranking, nodes, history, stop_reason = [], [], [], "solved"
        problem.monitor.begin(wide.n_hidden, "node")
        count, least = 1, np.inf
        most = max(1, problem.n_rows // _ROWS_A_NODE)
        for place, node in _added(growth, problem, wide, islice(order, most)):
            ranking.append(place)
            nodes.append(node)
            history.append((root := targets.norm(node.progress.norms)) * root)
            if (error := node.validation_squares.sum()) < (1 - _SLACK) * least:
                count, least = len(nodes), error
            problem.monitor.advance()
            if problem.monitor.should_stop(len(nodes), history[-1]):
                stop_reason = "callback"
                break
            if len(nodes) - count >= max(_PATIENCE, count // 2):
                stop_reason = "early_stopping"
                break

        weights, intercept = growth.solve(nodes[:count])
        report = PruneReport(
            stop_reason=stop_reason,
            objective=history[count - 1],
            history=np.array(history),
            ridge=ridge,
            ranking=np.array(ranking),
            validation_rmse=np.array([targets.rmse(node.validation_squares) for node in nodes]),
        )
        return Solution(
            some_nodes(wide, np.sort(ranking[:count])),
            *targets.restore(weights[np.argsort(ranking[:count])], intercept),
            report,
            growth.left_out(sum(node.progress.independent for node in nodes[:count]))
            if problem.classifies
            else None,
            n_parameters=count,
        )


def _added(
    growth: Growth, problem: Problem, wide: Layer, order: Iterator[int]
) -> Iterator[tuple[int, Node]]:
    while block := list(islice(order, BLOCK)):
        layer = some_nodes(wide, np.sort(block))
        columns = problem.weighted_columns(layer)[np.argsort(np.argsort(block))]
        yield from zip(block, growth.add(layer, columns), strict=True)
