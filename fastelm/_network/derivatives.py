"""Exact derivatives of the nodes and the outputs, by the scaled features."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.sparse import dense_columns
from fastelm._network.mapping import Mapper, in_unit_size
from fastelm._runtime.memory import require_memory

_ONE_TILE_VALUES = 30_000  # up to here, holding BLAS and sharing out tiles cost more than the work

Rule = Callable[[Array, Callable[[], Array]], Array]

# Each takes the nodes' values h, and a function that gives their inputs where h is not enough.
SLOPES: dict[str, Rule] = {
    "sigmoid": lambda h, z: h * (1 - h),
    "tanh": lambda h, z: 1 - h * h,
    "relu": lambda h, z: np.sign(h),
    "sine": lambda h, z: np.cos(z()),
    "gaussian": lambda h, z: -2 * z() * h,
    "radial": lambda h, z: h,
}
_BENDS: dict[str, Rule] = {
    "sigmoid": lambda h, z: h * (1 - h) * (1 - 2 * h),
    "tanh": lambda h, z: 2 * h * (h * h - 1),
    "sine": lambda h, z: -h,
    "gaussian": lambda h, z: (4 * z() ** 2 - 2) * h,
    "radial": lambda h, z: h,
}


def _apply(rules: dict[str, Rule], mapper: Mapper, inputs: Array, of_links: float) -> Array:
    """Return a derivative of the activations, given `Mapper.node_inputs`, which it destroys."""
    activation = mapper.layer.activation
    if activation == "sine" and rules is SLOPES:  # NumPy's cosine is several times slower
        inputs += np.pi / 2
        found = mapper.activate(inputs)
    else:
        whole = inputs + mapper.bias[:, None] if activation == "gaussian" else inputs
        found = rules[activation](mapper.activate(inputs), lambda: whole)
    if mapper.layer.n_direct:
        found[mapper.n_activated :] = of_links
    return found


class Direction(NamedTuple):
    """A column of X: its feature, and that scaled feature's first and second derivatives by it."""

    feature: int
    slope: Array  # one for each row, or one for all
    bend: Array
    others: tuple[Any, ...] = ()  # the directions of further features that move with the column

    @property
    def parts(self) -> list["Direction"]:
        return [self, *self.others]


def node_derivatives(mapper: Mapper, X: Any, directions: list[Direction], n_threads: int) -> Array:
    """Return the derivative of H along one or two directions."""
    choices = itertools.product(*(direction.parts for direction in directions))
    terms = (_by_features(mapper, X, list(own), n_threads) for own in choices)
    return np.asarray(functools.reduce(operator.iadd, terms))


def _by_features(mapper: Mapper, X: Any, directions: list[Direction], n_threads: int) -> Array:
    if len(directions) == 2 and mapper.layer.activation not in _BENDS:
        raise ValueError(
            f"{mapper.layer.activation} nodes have no second derivative; use smooth ones"
        )
    layer, result = mapper.layer, mapper.empty_matrix(len(X))
    features = np.array([direction.feature for direction in directions])
    slopes, bends = (
        np.array([np.broadcast_to(d[part], len(X)) for d in directions]) for part in (1, 2)
    )

    def consume(rows: slice, inputs: Array) -> None:
        by_feature, narrowing = (
            mapper.weights.T[features, :, None],
            2 * mapper.weights[:, -1:] * mapper.is_radial,
        )
        if mapper.is_radial:
            Z = (dense_columns(X[rows], features) - layer.center[features]) / layer.scale[features]
            by_feature = by_feature + narrowing * Z.T[:, None]
        along = by_feature * slopes[:, None, rows]  # of the nodes' inputs
        if len(directions) == 1:
            result[rows] = (_apply(SLOPES, mapper, inputs, 1) * along[0]).T
            return
        total = _apply(_BENDS, mapper, inputs.copy(), 0) * along[0] * along[1]
        if features[0] == features[1]:
            own = by_feature[0] * bends[0, rows] + narrowing * slopes[0, rows] ** 2
            total += _apply(SLOPES, mapper, inputs, 1) * own
        result[rows] = total.T

    mapper.for_each_tile(X, consume, n_threads, activated=False)
    return result


class Gradient:
    """The derivatives of a network's outputs by its features, in their own units."""

    def __init__(self, mapper: Mapper, output_weights: Array) -> None:
        self._mapper, (readout, unit) = mapper, in_unit_size(output_weights)
        require_memory(
            8.0 * readout.size * mapper.weights.shape[1], "the gradient", "use fewer nodes"
        )
        products = readout[:, :, None] * mapper.weights[:, None]
        self._products = products.reshape(mapper.n_hidden, -1).astype(mapper.dtype)
        self._gains = unit[:, None] / mapper.layer.scale

    def _of_tile(self, X: Any, inputs: Array) -> Array:
        mapper = self._mapper
        sums = (_apply(SLOPES, mapper, inputs, 1).T @ self._products).reshape(
            len(X), len(self._gains), -1
        )
        if mapper.is_radial:
            Z = mapper.scaled(
                X if isinstance(X, np.ndarray) else read_only(X.matrix.toarray(order="C"))
            )
            sums = sums[:, :, :-1] + 2 * sums[:, :, -1:] * Z[:, None]
        return np.asarray(sums * self._gains)

    def __call__(self, X: Any, n_threads: int) -> Array:
        """Return (n_rows, n_outputs, n_features)."""
        if len(X) * self._mapper.n_hidden <= _ONE_TILE_VALUES:
            with np.errstate(all="ignore"):
                return self._of_tile(X, self._mapper.node_inputs(X))
        require_memory(8.0 * len(X) * self._gains.size, "the gradient", "pass fewer rows")
        result = np.empty((len(X), *self._gains.shape))
        self._mapper.for_each_tile(
            X,
            lambda rows, inputs: np.copyto(result[rows], self._of_tile(X[rows], inputs)),
            n_threads,
            activated=False,
        )
        return result
