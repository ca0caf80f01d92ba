"""Check X and sample weights."""

from typing import Any

import numpy as np

from fastelm._core.arrays import Array, read_only
from fastelm._core.hidden import HiddenLayer
from fastelm._inputs import frames
from fastelm._inputs.numbers import as_array, finite_matrix, frame_to_array


def check_features(
    X: Any, layer: HiddenLayer | None = None
) -> tuple[Array, tuple[str, ...] | None]:
    """Return X as a finite matrix, with its column names if it has any.

    Given a layer, X must have that layer's features; a frame's columns are matched by name.
    """
    names = None
    if frames.is_frame(X):
        names = frames.column_names("X", X)
        order = None
        if layer is not None and layer.feature_names not in (None, names):
            order = frames.match_columns(names, layer.feature_names or ())
        X = frame_to_array("X", X, names)
        if order is not None:
            X, names = X[:, order], tuple(names[position] for position in order)
    X = as_array("X", X)
    if X.size == 0:
        raise ValueError(f"X is empty (shape {X.shape}); it needs at least one row and one column")
    if X.ndim != 2:
        remedy = (
            "use X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row"
            if X.ndim == 1
            else "flatten each sample with X.reshape(len(X), -1)"
        )
        raise ValueError(f"X must be 2-D (n_samples, n_features), got shape {X.shape}; {remedy}")
    if layer is not None and X.shape[1] != layer.n_features:
        raise ValueError(
            f"X has {X.shape[1]} columns, but the hidden layer takes {layer.n_features}; "
            "pass the columns that it was made for"
        )
    return finite_matrix("X", X, names), names


def as_clean_features(X: Any, layer: HiddenLayer) -> Array | None:
    """A short cut for low latency: X if only its finiteness is left to check, else None."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or not X.size:
        return None
    flags = X.flags
    clean = X.shape[1:] == layer.weights.shape[:1] and flags.c_contiguous and flags.aligned
    return read_only(X) if clean else None


def require_length(name: str, array: Array, n_samples: int) -> None:
    if len(array) != n_samples:
        raise ValueError(
            f"{name} has {len(array)} rows, but X has {n_samples}; give one for each row of X"
        )


def check_weights(sample_weight: Any, n_samples: int) -> Array | None:
    if sample_weight is None:
        return None
    array = as_array("sample_weight", sample_weight)
    if array.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, one weight a row, got shape {array.shape}")
    require_length("sample_weight", array, n_samples)
    weights = finite_matrix("sample_weight", array).reshape(-1)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(
            f"sample_weight is negative ({weights[row]:g}) at row {row}; use 0 to leave a row out"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; give some row a positive weight")
    if not 1e-100 <= weights.max() <= 1e100:
        raise ValueError(
            f"the largest sample_weight is {weights.max():g}; rescale the weights so that it lies "
            "between 1e-100 and 1e100"
        )
    return weights
