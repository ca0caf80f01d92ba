"""Grow a network one node at a time by QR update (Fu et al. 2014, sections 3 and 6)."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fastelm._holdout.holdout import holdout_of
from fastelm._kernels.arrays import Array
from fastelm._layers.source import NodeSource
from fastelm._network.layer import Layer, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime.checks import check_flag, check_integer, check_number, check_ridge
from fastelm._runtime.records import public
from fastelm._training.growth import Growth, Node
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.report import Report
from fastelm._training.units import UnitTargets

_DEFAULT_CAP, _DEFAULT_CAP_VALUES = 1000, 250_000_000  # Q stays within 2 GB
_PILOT_NODES, _PILOT_ROWS = 256, 10_000
_PATIENCE = 50


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IncrementalReport(Report):
    """The report of `Incremental`.

    ``history[k]`` is the residual norm with k + 1 nodes; with a ridge, it is the square root of
    ‖Y - Hβ - c‖² + λ‖β‖². All curves cover every node grown, which may be more than were kept.
    `stop_reason` is "tol", "n_hidden", "rank_exhausted", "early_stopping" or "callback".

    Attributes
    ----------
    rank : int
        How many of the kept nodes are independent.
    ridge : float
    training_rmse : ndarray
    validation : {"leave_one_out", "held_out"} or None
        None if candidates were selected on all rows, which leaves no honest estimate.
    validation_rmse : ndarray or None
    """

    solver: ClassVar[str] = "incremental"

    rank: int
    ridge: float
    training_rmse: Array
    validation: str | None = None
    validation_rmse: Array | None = None


@public
@dataclass(frozen=True)
class Incremental(Solver):
    """Add nodes one at a time, up to `n_hidden`, minimising ‖Y - Hβ - c‖² + λ‖β‖² at each size.

    The nodes of a given `HiddenLayer` are all kept, in order; a larger `n_hidden` grows on.

    Parameters
    ----------
    ridge : "auto" or float
        λ. "auto" takes it from a small least-squares fit made beforehand.
    tol : float, optional
        Stop once the training RMSE is at most this.
    early_stopping : bool
        Stop once the validation error has ceased to improve, and keep the best size.
    candidates : int
        Draw this many nodes at each step, and keep the one that lowers the objective most.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Incremental(tol=0.1), rng=0).score(X, y) > 0.9
    True
    """

    ridge: Literal["auto"] | float = "auto"
    tol: float | None = None
    early_stopping: bool = True
    candidates: int = 1

    def __post_init__(self) -> None:
        check_ridge(self.ridge)
        if self.tol is not None:
            check_number("tol", self.tol, 0)
        check_flag("early_stopping", self.early_stopping)
        check_integer("candidates", self.candidates, 1, 10_000)

    def _solve(self, problem: Problem) -> Solution:
        problem.require_plain_nodes("incremental", radial=True)
        given = problem.hidden if isinstance(problem.hidden, Layer) else None
        n_given = given.n_hidden if given else 0
        default_cap = max(1, min(_DEFAULT_CAP, _DEFAULT_CAP_VALUES // len(problem.X)))
        cap = problem.n_hidden or n_given or default_cap
        if cap < n_given or (cap == n_given and self.candidates > 1):
            raise ValueError(
                f"the given hidden layer has {n_given} nodes, which are all kept; "
                "pass a larger n_hidden to grow on"
            )
        targets = UnitTargets.of(problem)
        problem = targets.applied_to(problem)
        source = problem.node_source(min(cap, _DEFAULT_CAP)) if cap > n_given else None
        if self.ridge == "auto":
            ridge = _pilot_ridge(
                problem, source, min(cap, max(_PILOT_NODES, source.n_linear if source else 0))
            )
        else:
            ridge = float(self.ridge)
        hold_out = self.early_stopping and self.candidates > 1
        growth = Growth(problem, targets.Y, ridge, cap, hold_out)
        problem.monitor.begin(cap, "node")
        curves = _Curves(targets, growth.total_weight)
        stop_reason = self._grow(problem, self._nodes(growth, given, source, cap), curves, n_given)
        nodes = curves.nodes
        if stop_reason is None:
            stop_reason = "n_hidden" if len(nodes) == cap else "rank_exhausted"
        if self.early_stopping and stop_reason != "tol":
            nodes = nodes[: curves.best_size]
        layer = with_nodes(
            nodes[0].layer,
            np.column_stack([node.layer.weights[:, node.position] for node in nodes]),
            np.array([node.layer.bias[node.position] for node in nodes]),
        )
        validated = hold_out or self.candidates == 1
        report = IncrementalReport(
            stop_reason=stop_reason,
            objective=curves.history[len(nodes) - 1],
            history=np.array(curves.history),
            rank=sum(node.progress.independent for node in nodes),
            ridge=ridge,
            training_rmse=np.array(curves.training_rmse),
            validation=("held_out" if hold_out else "leave_one_out") if validated else None,
            validation_rmse=np.array(curves.validation_rmse) if validated else None,
        )
        left_out = None if problem.codes is None else growth.left_out(report.rank)
        return Solution(layer, *targets.restore(*growth.solve(nodes)), report, left_out)

    def _nodes(
        self, growth: Growth, given: Layer | None, source: NodeSource | None, cap: int
    ) -> Iterator[Node]:
        if given:
            yield from growth.given(given)
        if source is None:
            return
        nodes = growth.drawn(source, cap - (given.n_hidden if given else 0), self.candidates)
        if not given:  # a model needs one node, even where none adds anything to the intercept
            yield next(nodes, None) or next(growth.given(source.draw(1)))
        yield from nodes

    def _grow(
        self, problem: Problem, nodes: Iterator[Node], curves: "_Curves", n_given: int
    ) -> str | None:
        """Record nodes until a rule stops the growth, and return its name; None if they run out."""
        for size, node in enumerate(nodes, 1):
            curves.record(node, must_keep=size <= n_given)
            problem.monitor.advance()
            if problem.monitor.should_stop(size, curves.history[-1]):
                return "callback"
            if size >= n_given and self.tol is not None and curves.training_rmse[-1] <= self.tol:
                return "tol"
            patience = max(_PATIENCE, curves.best_size // 4)
            if self.early_stopping and size - curves.best_size >= patience:
                return "early_stopping"
        return None


class _Curves:
    """The errors after each node, in the caller's units, and the best size so far."""

    def __init__(self, targets: UnitTargets, total_weight: float) -> None:
        self._targets, self._total_weight = targets, total_weight
        self.nodes: list[Node] = []
        self.history: list[float] = []
        self.training_rmse: list[float] = []
        self.validation_rmse: list[float] = []
        self.best_size, self._best_error = 1, np.inf

    def record(self, node: Node, must_keep: bool) -> None:
        self.nodes.append(node)
        self.history.append(self._targets.norm(node.progress.norms))
        self.training_rmse.append(self._targets.rmse(node.progress.squares / self._total_weight))
        self.validation_rmse.append(self._targets.rmse(node.validation_squares))
        error = node.validation_squares.sum()  # in unit targets: each output counts alike
        if must_keep or error < self._best_error:
            self.best_size, self._best_error = len(self.nodes), error


def _pilot_ridge(problem: Problem, source: NodeSource | None, size: int) -> float:
    # Drawing from a copy leaves the source in its place.
    layer = copy.copy(source).draw(size) if source else problem.layer(size)
    if isinstance(problem.hidden, Layer) and problem.hidden._extrapolates:
        layer = problem.hidden  # the ridge that suits other nodes would flatten its gentle ones
    sample = problem.sample(_PILOT_ROWS, problem.rng)
    H = HiddenMatrix(Mapper(layer, problem.dtype), sample)
    fit = fit_ridge(H, None, problem.intercept, holdout_of(sample))
    return float(np.median(fit.ridge))  # the growth has one ridge for all outputs
