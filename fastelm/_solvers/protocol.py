"""All that `fit` and a solver know of each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastelm._core.arrays import Array, read_only
from fastelm._core.damping import Point
from fastelm._core.hidden import HiddenLayer
from fastelm._core.mapping import Mapper
from fastelm._core.monitor import Monitor
from fastelm._core.nodes import NodeSource, RandomNodes
from fastelm._core.report import Report
from fastelm._core.summary import require_finite_nodes


@dataclass(frozen=True)
class Problem:
    """Checked data and the settings that all solvers share. Every weight is positive."""

    X: Array
    Y: Array
    weights: Array | None
    codes: Array | None  # each row's class, from 0; None for regression
    classes: Array | None
    class_order: tuple[Any, ...] | None  # declared by an ordered categorical y
    feature_names: tuple[str, ...] | None
    hidden: RandomNodes | HiddenLayer
    n_hidden: int | None
    intercept: bool
    dtype: np.dtype[Any]
    rng: np.random.Generator
    n_threads: int
    monitor: Monitor

    @property
    def draws_from_targets(self) -> bool:
        return isinstance(self.hidden, RandomNodes) and self.hidden.scheme == "auto"

    @property
    def small_network_size(self) -> int:
        """The default size for solvers that tune their nodes."""
        return max(10, 2 * self.Y.shape[1])

    def require_float64(self, solver: str) -> None:
        if self.dtype != np.float64:
            raise ValueError(f"the {solver} solver works in float64 only; leave dtype out")

    def weight_roots(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else np.sqrt(self.weights)

    def weighted_columns(self, layer: HiddenLayer) -> Array:
        """Return Hᵀ, whole, with each sample scaled by the root of its weight."""
        columns = Mapper(layer, self.dtype).transform(self.X, self.n_threads, transposed=True)
        with np.errstate(over="ignore"):
            if self.weights is not None:
                columns = columns * self.weight_roots()
            require_finite_nodes(np.asarray(np.vdot(columns, columns)))
        return columns

    def node_source(self) -> NodeSource:
        """Return a source of new nodes; they can join the given layer, if there is one."""
        return NodeSource(self.hidden, self.X, self.weights, self.feature_names, self.rng)

    def sample(self, most_rows: int) -> "Problem":
        """Return a silent problem on a random subset of the rows, for a pilot fit."""
        if len(self.X) <= most_rows:
            return replace(self, monitor=Monitor())
        return self.take(np.sort(self.rng.choice(len(self.X), most_rows, replace=False)))

    def take(self, rows: Array) -> "Problem":
        by_row = {name: getattr(self, name) for name in ("X", "Y", "weights", "codes")}
        parts: dict[str, Any] = {n: read_only(a[rows]) for n, a in by_row.items() if a is not None}
        return replace(self, monitor=Monitor(), **parts)

    def layer(self, default_size: int) -> HiddenLayer:
        """Return the given layer, or draw one."""
        if isinstance(self.hidden, RandomNodes):
            return self.node_source().draw(self.n_hidden or default_size)
        if self.n_hidden not in (None, self.hidden.n_hidden):
            raise ValueError(
                f"n_hidden={self.n_hidden}, but the given hidden layer has "
                f"{self.hidden.n_hidden} nodes; leave n_hidden out"
            )
        return self.hidden


@dataclass(frozen=True)
class Solution:
    hidden: HiddenLayer
    output_weights: Array  # (n_hidden, n_outputs)
    intercept: Array  # (n_outputs,)
    report: Report


class Solver(ABC):
    """The base of the frozen settings classes that `fit` takes as `solver`."""

    @abstractmethod
    def _solve(self, problem: Problem) -> Solution:
        """Fit, with BLAS held at one thread."""


def follow(points: Iterator[Point], max_rounds: int, monitor: Monitor) -> tuple[Point, Array, str]:
    """Run a search that yields a point each round. Return the last, the history and the reason."""
    history, stop_reason = [], "converged"
    monitor.begin(max_rounds, "round")
    for point in points:
        history.append(point.loss)
        monitor.advance()
        if monitor.should_stop(len(history), point.loss):
            stop_reason = "callback"
            break
        if len(history) == max_rounds:
            stop_reason = "max_rounds"
            break
    return point, np.array(history), stop_reason
