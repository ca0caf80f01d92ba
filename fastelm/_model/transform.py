"""Read X for a hidden layer, and return H or its derivatives by the user's own columns."""

from functools import partial
from typing import Any

import numpy as np

from fastelm._data.storage import is_chunked, map_chunks
from fastelm._inputs.features import check_features
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.rows import all_finite
from fastelm._network.derivatives import Direction, node_derivatives
from fastelm._network.grids import Grids
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._runtime.checks import place_of
from fastelm._runtime.messages import row_name
from fastelm._runtime.threads import resolve_threads


def without_overflow(values: Array) -> Array:
    if not all_finite(read_only(values.reshape(len(values), -1))):
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise ValueError(
            f"X at {row_name(row)} is so far outside the training range that the model "
            "overflows; check its units"
        )
    return values


def read_along(
    layer: Layer, X: Any, name: str, columns: Any, n_threads: int
) -> tuple[Any, list[Direction]]:
    """Return the features of X, and how they move with each of the columns."""
    if isinstance(columns, str) or not np.iterable(columns):
        raise TypeError(f"{name} must be a sequence of names or positions, such as ({columns!r},)")
    if encoder := layer.encoder:
        places, values = (
            [place_of(name, c, encoder.names, layer.n_inputs) for c in columns],
            encoder._read(X),
        )
        features = encoder._features(values, None, n_threads)
        found = [[encoder._direction(c, values), *encoder._sloped_by(c, values)] for c in places]
    else:
        features, names = check_features(X, layer, n_threads)
        places = [place_of(name, c, layer.feature_names or names, layer.n_inputs) for c in columns]
        found = [[(place, np.ones(1), np.zeros(1))] for place in places]
    scaled = (
        [Direction(f, slope / layer.scale[f], bend / layer.scale[f]) for f, slope, bend in parts]
        for parts in found
    )
    return features, [first._replace(others=tuple(others)) for first, *others in scaled]


def transform(
    layer: Layer,
    X: Any,
    *,
    derivative: Any = None,
    dtype: str = "float64",
    n_threads: int | None = None,
    grids: Grids | None = None,
) -> Array:
    if is_chunked(X):
        return map_chunks(
            partial(transform, layer, derivative=derivative, dtype=dtype, grids=grids),
            X,
            layer,
            n_threads,
        )
    mapper, n_threads = Mapper(layer, dtype), resolve_threads(n_threads)
    features, directions = read_along(
        layer, X, "derivative", () if derivative is None else derivative, n_threads
    )
    if len(directions) > 2:
        raise ValueError(f"derivative goes up to the second order, got {derivative!r}")
    if directions:
        return without_overflow(node_derivatives(mapper, features, directions, n_threads))
    H = mapper.transform(features, n_threads, n_more=grids.n_outputs if grids else 0)
    if grids:
        H[:, layer.n_hidden :] = grids.sums(features, n_threads)
    return without_overflow(H)
