"""All that `fit` and a solver know of each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._linalg.damping import Point
from fastelm._network.hidden import HiddenLayer, require_size
from fastelm._network.mapping import Mapper
from fastelm._nodes.blind import BLIND_SCHEMES
from fastelm._nodes.schemes import NodeSource, RandomNodes, node_source
from fastelm._operator.summary import RowSummary, require_finite_nodes
from fastelm._ridge.result import RidgeFit
from fastelm._runtime.arrays import Array
from fastelm._runtime.checks import Randomness
from fastelm._runtime.monitor import Monitor
from fastelm._solvers.report import Report

CALIBRATION_ROWS = 1500


class AllRows(Protocol):
    """Data that is not in memory, of which a problem holds only a sample."""

    @property
    def n_rows(self) -> int: ...

    def fit(
        self, mapper: Mapper, center: Array, scale: Array, ridge: float | None, intercept: bool
    ) -> RidgeFit:
        """Solve ridge regression for the targets (Y - center) / scale."""


@dataclass(frozen=True)
class Problem(Dataset):
    """Checked data and the settings that all solvers share."""

    classes: Array | None
    flat: bool  # whether the model's output is 1-D
    hidden: RandomNodes | HiddenLayer
    n_hidden: int | None
    intercept: bool
    dtype: np.dtype[Any]
    randomness: Randomness
    class_order: tuple[Any, ...] | None = None  # declared by an ordered categorical y
    all_rows: AllRows | None = None

    @property
    def rng(self) -> np.random.Generator:
        return self.randomness.generator

    @property
    def draws_from_targets(self) -> bool:
        return isinstance(self.hidden, RandomNodes) and self.hidden.scheme in ("auto", "pairs")

    @property
    def blind_size(self) -> int | None:
        """The number of nodes, if neither it nor the nodes depend on single rows."""
        if isinstance(self.hidden, HiddenLayer):
            return self.hidden.n_hidden
        return self.n_hidden if self.hidden.scheme in BLIND_SCHEMES else None

    @property
    def small_network_size(self) -> int:
        """The default size for solvers that tune their nodes."""
        return max(10, 2 * self.Y.shape[1])

    def require_float64(self, solver: str) -> None:
        if self.dtype != np.float64:
            raise ValueError(f"the {solver} solver works in float64 only; leave dtype out")

    def weighted_columns(self, layer: HiddenLayer) -> Array:
        """Return Hᵀ, whole, with each sample scaled by the root of its weight."""
        columns = Mapper(layer, self.dtype).transform(self.X, self.n_threads, transposed=True)
        with np.errstate(over="ignore"):
            if self.weights is not None:
                columns = columns * self.weight_roots()
            require_finite_nodes(np.asarray(np.vdot(columns, columns)))
        return columns

    def node_source(self, size: int) -> NodeSource:
        """Return a source of new nodes; they can join the given layer, if there is one."""
        return node_source(self.hidden, self, size, self.rng)

    def layer_and_source(self, default_size: int) -> tuple[HiddenLayer, NodeSource | None]:
        if isinstance(self.hidden, RandomNodes):
            source = self.node_source(self.n_hidden or default_size)
            return source.draw(self.n_hidden or source.best_size), source
        require_size(self.hidden, self.n_hidden)
        return self.hidden, None

    def layer(self, default_size: int) -> HiddenLayer:
        """Return the given layer, or draw one. Y must be of unit size."""
        return self.layer_and_source(default_size)[0]

    def calibration_rows(self) -> Array:
        """Rows from across the data, on which probabilities are calibrated."""
        count = min(len(self.X), CALIBRATION_ROWS)
        # Steps of the golden ratio follow no period that the rows might have.
        spots = np.arange(count) * 0.6180339887498949 % 1 * len(self.X)
        return np.arange(count) if count == len(self.X) else np.unique(spots.astype(np.intp))

    def calibration_sample(self) -> Self:
        return self if len(self.X) <= CALIBRATION_ROWS else self.take(self.calibration_rows())


class Solution(NamedTuple):
    hidden: HiddenLayer
    output_weights: Array  # (n_hidden, n_outputs)
    intercept: Array  # (n_outputs,)
    report: Report
    left_out: Array | None = None  # leave-one-out scores of the calibration rows, for classes
    n_parameters: int = 0  # fitted for each output, and not allowed for by those scores
    summary: RowSummary | None = None  # of [H | unit targets], from which a stream can go on
    is_frozen: bool = False  # whether its arrays are finite and read-only already


class Solver(ABC):
    """The base of the frozen settings classes that `fit` takes as `solver`.

    It is public for annotations and `isinstance`; its methods may change between releases.
    """

    _reads_in_parts: ClassVar[bool] = False  # whether it honours `Problem.all_rows`
    _takes_sparse: ClassVar[bool] = True

    def _cross_validates(self) -> bool:
        """Whether a choice depends on how many independent rows there are."""
        return True

    def _solve_small(self, problem: Problem) -> Solution | None:
        """Fit without BLAS having been held, if the problem is so small that this matters."""
        return None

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
