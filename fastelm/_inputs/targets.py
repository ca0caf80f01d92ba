"""Check y."""

from typing import Any

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.features import require_length
from fastelm._inputs.numbers import (
    REAL_TYPES,
    as_array,
    finite_matrix,
    frame_to_array,
    is_missing,
    reject_missing,
)
from fastelm._runtime.arrays import Array
from fastelm._runtime.messages import row_name

TASKS = ("auto", "regression", "classification")


def _plain_objects(values: Array) -> Array:
    """Give a 1-D object array the NumPy type of its content, where there is one."""
    kinds = set(map(type, values))
    for base in (str, bytes):
        if all(issubclass(kind, base) for kind in kinds):
            return np.array(values.tolist())
    reject_missing("y", np.array([is_missing(value) for value in values]))
    if all(issubclass(kind, REAL_TYPES) for kind in kinds):
        plain = np.array(values.tolist())
        return finite_matrix("y", plain)[:, 0] if plain.dtype == object else plain
    if any(issubclass(kind, str | bytes) for kind in kinds):
        row = next(i for i, value in enumerate(values) if type(value) is not type(values[0]))
        raise ValueError(
            f"y mixes types: {values[0]!r} at {row_name(0)} and {values[row]!r} at "
            f"{row_name(row)}; make all of it text or all of it numbers"
        )
    return values


def read_targets(y: Any, n_samples: int) -> tuple[Array, bool, bool]:
    """Return y as a 1-D or 2-D array, whether it came as 1-D, and whether it is categorical."""
    if type(y) is np.ndarray and y.shape == (n_samples,) and y.dtype.kind not in "OT":
        return y, True, False
    if y is None:
        raise TypeError("y is None; pass the targets, one for each row of X")
    came_as_column = False
    if frames.is_frame(y):
        names = frames.column_names("y", y)
        came_as_column = len(names) == 1
        y = frames.column(y, 0) if came_as_column else frame_to_array("y", y, names)
    categorical = frames.is_series(y) and frames.is_categorical(y)
    values = as_array("y", y)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"y must have shape (n_samples,) or (n_samples, n_outputs), got {values.shape}"
        )
    require_length("y", values, n_samples)
    flat = values.ndim == 1 and not came_as_column
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim == 1 and values.dtype.kind in "OT":
        values = _plain_objects(values.astype(object))
    return values, flat, categorical


def check_labels(values: Array) -> None:
    if values.ndim != 1:
        raise ValueError(
            f"y has {values.shape[1]} columns, but classification takes one label a row; "
            "for one-hot columns pass y.argmax(axis=1), or use task='regression'"
        )
    if values.dtype.kind == "f":
        finite_matrix("y", values)
    elif values.dtype.kind not in "biuUS":
        raise ValueError(
            f"y has labels like {values[0]!r}; labels must be text, booleans or real numbers, "
            "so convert them, for example with .astype(str)"
        )


def read_labels(y: Any, n_samples: int, classes: Array) -> Array:
    """Return labels that can be compared with a model's classes."""
    labels, _, _ = check_targets(y, n_samples, "classification")
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(kinds) > 1 and kinds & {"U", "S"}:
        raise ValueError(
            f"y has labels like {labels[0].item()!r}, but the model's are like "
            f"{classes[0].item()!r}; pass labels of the type used in training"
        )
    return labels


def holds_labels(values: Array, task: str, categorical: bool) -> bool:
    """Whether y is classes whatever its values are."""
    is_label_type = categorical or (values.ndim == 1 and values.dtype.kind in "bUS")
    return task == "classification" or (task == "auto" and is_label_type)


def check_targets(y: Any, n_samples: int, task: str) -> tuple[Array, bool, bool]:
    """As `read_targets`, but the values are labels, integers or finite float64."""
    values, flat, categorical = read_targets(y, n_samples)
    if holds_labels(values, task, categorical):
        check_labels(values)
    elif values.dtype.kind in "US":
        raise ValueError(
            f"y has text ({values.flat[0].item()!r} at {row_name(0)}), but regression needs "
            "numbers; convert it, or pass one column of labels with task='classification'"
        )
    elif values.ndim == 2:
        values = finite_matrix("y", values)
    elif values.dtype.kind not in "biu":
        values = finite_matrix("y", values)[:, 0]
    return values, flat, categorical


def check_classes(classes: Any, task: str) -> Array:
    """Return declared labels, sorted."""
    if task == "regression":
        raise ValueError("classes has no meaning with task='regression'; leave one out")
    labels, _, _ = check_targets(classes, len(classes), "classification")
    if len(distinct := np.unique(labels)) < 2:
        raise ValueError(f"classes must name at least two labels, got {distinct.tolist()}")
    return distinct


def require_alike(values: Array, earlier: Array) -> None:
    """Check a later batch of y against an earlier one."""
    kinds = {values.dtype.kind, earlier.dtype.kind}
    if values.shape[1:] != earlier.shape[1:] or (len(kinds) > 1 and kinds & {"U", "S"}):
        raise ValueError(
            f"y has dtype {values.dtype} and rows of shape {values.shape[1:]}, but earlier batches "
            f"had {earlier.dtype} and {earlier.shape[1:]}; keep them alike"
        )


def read_known_labels(y: Any, n_samples: int, classes: Array) -> Array:
    labels = read_labels(y, n_samples, classes)
    if (unknown := np.flatnonzero(~np.isin(labels, classes))).size:
        row = unknown[0]
        raise ValueError(f"y has the unknown class {labels[row].item()!r} at {row_name(row)}")
    return labels
