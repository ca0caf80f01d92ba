"""Check X, sample weights and groups."""

from collections.abc import Sized
from typing import Any

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.expected import Expected
from fastelm._inputs.numbers import (
    as_array,
    finite_matrix,
    frame_to_array,
    is_missing,
    is_sparse,
    reject_missing,
    require_finite,
    require_matrix,
    require_numbers,
)
from fastelm._inputs.records import as_named_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.sparse import SparseRows
from fastelm._runtime.messages import row_name


def check_features(
    X: Any, layer: Expected | None = None, n_threads: int = 1
) -> tuple[Any, tuple[str, ...] | None]:
    """Return X as a finite matrix or SparseRows, with its column names if it has any.

    Given a layer, X must have that layer's features; a frame's columns are matched by name.
    If the layer has an encoder, X is a raw table, and its features are returned.
    """
    if layer is not None and layer.encoder:
        return layer.encoder._features(layer.encoder._read(X), None, n_threads), layer.feature_names
    if layer is not None and (clean := as_clean_features(X, layer)) is not None:
        require_finite("X", clean, n_threads=n_threads)
        return clean, None
    names = None
    if (type(X) is not np.ndarray or X.ndim == 1) and (
        frame := as_named_rows(X, *(layer._columns if layer else ()))
    ):
        X, names = _matched(frame, layer)
    elif hasattr(X, "to_scipy_sparse") and X.ndim == 2:  # the sparse arrays that Dask favours
        X = X.to_scipy_sparse()
    sparse = is_sparse(X)
    X = X if sparse else as_array("X", X)
    require_matrix(X.shape)
    if layer is not None:
        require_columns(X.shape[1], layer)
    return _check_sparse(X) if sparse else finite_matrix("X", X, names), names


def _matched(frame: frames.Frame, layer: Expected | None) -> tuple[Array, tuple[str, ...]]:
    """Return the frame's numbers in the layer's order, with 0 in the columns that it drops."""
    names, dropped = layer._columns if layer else (None, ())
    if names is None or (names == frame.names and not dropped):
        return frame_to_array("X", frame), frame.names
    order = (
        list(range(len(names)))
        if names == frame.names
        else frames.match_columns(frame.names, names, dropped)
    )
    X = frame_to_array("X", frame, {order[column] for column in dropped})[:, order]
    X[:, list(dropped)] = 0
    return X, names


def check_dense_features(X: Any, layer: Expected) -> tuple[Array, tuple[str, ...] | None]:
    features, names = check_features(X, layer)
    if not isinstance(features, np.ndarray):
        raise TypeError("X is sparse; pass a sample of its rows with .toarray()")
    return features, names


def require_columns(n_columns: int, layer: Expected) -> None:
    if n_columns != layer.n_inputs:
        raise ValueError(
            f"X has {n_columns} columns, but the hidden layer takes {layer.n_inputs}; "
            "pass the columns that it was made for"
        )


def _check_sparse(X: Any) -> SparseRows:
    require_numbers("X", np.empty(0, X.dtype))
    matrix = X.tocsr().astype(np.float64, copy=False)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        entry = int(np.argmin(np.isfinite(matrix.data)))
        row = np.searchsorted(matrix.indptr, entry, side="right") - 1
        raise ValueError(
            f"X has NaN or infinity at {row_name(row)}, column {matrix.indices[entry]}; "
            "drop those rows or fill in the values"
        )
    return SparseRows(matrix)


def as_clean_features(X: Any, layer: Expected) -> Array | None:
    """A short cut for low latency: X if only its finiteness is left to check, else None."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or not X.size or layer.encoder:
        return None
    flags = X.flags
    clean = X.shape[1:] == (layer.n_features,) and flags.c_contiguous and flags.aligned
    return read_only(X) if clean else None


def require_given(name: str, array: Any) -> None:
    if getattr(array, "shape", None) == () or not (
        hasattr(array, "shape") or isinstance(array, Sized)
    ):
        raise TypeError(f"{name} is {array!r}; give one for each row of X")


def require_length(name: str, array: Any, n_samples: int) -> None:
    require_given(name, array)
    length = array.shape[0] if hasattr(array, "shape") else len(array)
    if length != n_samples:
        raise ValueError(
            f"{name} has {length} rows, but X has {n_samples}; give one for each row of X"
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
            f"sample_weight is negative ({weights[row]:g}) at {row_name(row)}; "
            "use 0 to leave a row out"
        )
    if weights.any() and not 1e-100 <= weights.max() <= 1e100:
        raise ValueError(
            f"the largest sample_weight is {weights.max():g}; rescale the weights so that it lies "
            "between 1e-100 and 1e100"
        )
    return weights


def check_groups(groups: Any, n_samples: int) -> Array:
    """Return one sortable label for each row."""
    labels = as_array("groups", groups)
    if labels.ndim != 1:
        raise ValueError(f"groups must be 1-D, one label a row, got shape {labels.shape}")
    require_length("groups", labels, n_samples)
    if labels.dtype.kind in "OT":
        reject_missing("groups", np.array([is_missing(label) for label in labels.tolist()]))
        return np.array(list(map(str, labels.tolist())))
    reject_missing("groups", labels != labels)
    return labels


def no_rows_error() -> ValueError:
    return ValueError(
        "X is empty, or sample_weight is zero for every row; give some row a positive weight"
    )
