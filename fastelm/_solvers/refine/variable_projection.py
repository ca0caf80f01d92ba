"""The loss of a network as a function of its hidden weights alone, the readout being solved for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.curvature import fill_derivatives
from fastelm._linalg.svd import thin_svd
from fastelm._linalg.tiled_gram import tiled_gram
from fastelm._network.derivatives import SLOPES
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._runtime.records import cached
from fastelm._runtime.threads import by_parts
from fastelm._training.problem import Problem


class Point(NamedTuple):
    nodes: Array  # (n_hidden, n_features + 1), with the bias last
    decay: float
    hidden: Array  # [H | 1] transposed, unweighted; the last row is absent without an intercept
    gram: Array  # of its weighted rows, the decay included
    readout: Array
    residuals: Array  # weighted, (n_outputs, n_samples)
    squares: float
    size: float  # ‖W‖² + ‖V‖²

    @property
    def loss(self) -> float:
        return self.squares + self.decay * self.size


class VariableProjection:
    """‖Y - HV - c‖² + decay·(‖W‖² + ‖V‖²), minimised over V and c."""

    def __init__(self, problem: Problem, layer: Layer, Y: Array) -> None:
        self._problem, self._activation = problem, layer.activation
        self._inputs = np.ones((layer.n_features + 1, len(Y)))
        self._inputs[:-1] = Mapper(layer).scaled(problem.X).T
        self._roots = None if problem.weights is None else problem.weight_roots()
        self._Y = self._weighted(np.ascontiguousarray(Y.T))
        self._no_bias = read_only(np.zeros(layer.n_hidden))
        self.n_values = Y.size

    @cached
    def input_spectrum(self) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of the inputs' second moments."""
        roots = self._problem.weight_roots()
        axes, values, _ = thin_svd(self._inputs * (roots / np.linalg.norm(roots)))
        return values**2, axes

    def _weighted(self, rows: Array) -> Array:
        return rows if self._roots is None else np.asarray(rows * self._roots)

    def _sum(self, work: Callable[[slice], Array], operations_each: float) -> Array:
        parts = by_parts(work, self._Y.shape[1], operations_each, self._problem.n_threads)
        return np.asarray(sum(parts))

    def measure(self, nodes: Array, decay: float) -> Point:
        n_hidden = len(nodes)
        hidden = np.empty((n_hidden + self._problem.intercept, self._Y.shape[1]))
        hidden[n_hidden:] = 1
        by_parts(
            lambda part: np.matmul(nodes, self._inputs[:, part], out=hidden[:n_hidden, part]),
            hidden.shape[1],
            2 * nodes.size,
            self._problem.n_threads,
        )
        ACTIVATE[self._activation][8](hidden[:n_hidden], self._no_bias)
        rows = self._weighted(hidden)
        gram = self._sum(lambda part: rows[:, part] @ rows[:, part].T, len(rows) ** 2)
        gram[range(n_hidden), range(n_hidden)] += decay
        readout = np.linalg.solve(gram, rows @ self._Y.T)
        residuals = self._Y - readout.T @ rows
        size = np.vdot(nodes, nodes) + np.vdot(readout[:n_hidden], readout[:n_hidden])
        squares = float(np.vdot(residuals, residuals))
        return Point(nodes, decay, hidden, gram, readout, residuals, squares, float(size))

    def slopes(self, point: Point) -> Array:
        hidden = point.hidden[: len(point.nodes)]
        return self._weighted(SLOPES[self._activation](hidden, lambda: point.nodes @ self._inputs))

    def descent(self, point: Point, slopes: Array) -> Array:
        """Return minus half of the gradient. V's own change adds nothing, as V is optimal."""
        pull = np.dot(point.readout[: len(slopes)], point.residuals)
        pull *= slopes
        total = self._sum(
            lambda part: pull[:, part] @ self._inputs[:, part].T, 2 * point.nodes.size
        )
        return np.asarray(total - point.decay * point.nodes)

    def curvature(self, point: Point, slopes: Array) -> Array:
        """Return the Gauss-Newton matrix of the squares, with V eliminated (Kaufman's form).

        Only its upper triangle is filled.
        """
        count, rows = point.nodes.size, self._weighted(point.hidden)
        size = count + len(rows)

        def fill(samples: slice, tile: Array) -> None:
            width = samples.stop - samples.start
            fill_derivatives(slopes, self._inputs, samples.start, width, tile)
            tile[count:size, :width] = rows[:, samples]

        gram = tiled_gram(fill, size, rows.shape[1], self._problem.n_threads)
        cross = gram[:count, count:size]
        projected = gram[:count, :count] - cross @ np.linalg.solve(point.gram, cross.T)
        n_hidden, n_inputs = point.nodes.shape
        coupling = point.readout[:n_hidden] @ point.readout[:n_hidden].T
        by_node = projected.reshape(n_hidden, n_inputs, n_hidden, n_inputs)
        by_node *= coupling[:, None, :, None]
        return np.asarray(projected)


class KroneckerCurvature:
    """The Gauss-Newton matrix, approximated as a matrix over nodes ⊗ a matrix over inputs."""

    def __init__(self, objective: VariableProjection, point: Point, slopes: Array) -> None:
        readout = point.readout[: len(slopes)]
        by_node, self._node_axes = np.linalg.eigh((slopes @ slopes.T) * (readout @ readout.T))
        by_input, self._input_axes = objective.input_spectrum
        self.values = np.outer(np.maximum(by_node, 0), by_input)

    def solve(self, direction: Array, decay: float) -> Array:
        rotated = self._node_axes.T @ direction
        along = rotated @ self._input_axes
        # With more inputs than rows, the directions that the axes leave out feel only the decay.
        outside = rotated - along @ self._input_axes.T if along.shape != rotated.shape else 0.0
        inside = along / (self.values + decay) @ self._input_axes.T
        return np.asarray(self._node_axes @ (inside + outside / decay))
