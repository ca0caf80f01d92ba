"""Check y, decide the task, and code classes as numbers."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.features import require_length
from fastelm._inputs.numbers import (
    as_array,
    finite_matrix,
    frame_to_array,
    is_missing,
    reject_missing,
)
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.checks import check_choice, check_number
from fastelm._runtime.memory import require_memory

TASKS = ("auto", "regression", "classification")
MOST_CLASSES = 20  # integers with more distinct values than this are quantities
SURELY_QUANTITIES = 100
_FIRST_ROWS = 500
_CLASS_ROWS = 2 * np.eye(MOST_CLASSES) - 1


class Targets(NamedTuple):
    """Y is (n_samples, n_outputs). Classes are ±1 columns; two classes share one column."""

    Y: Array
    flat: bool  # whether the model's output is 1-D
    classes: Array | None = None
    codes: Array | None = None


def _plain_objects(values: Array) -> Array:
    """Give a 1-D object array the NumPy type of its content, where there is one."""
    kinds = set(map(type, values))
    for base in (str, bytes):
        if all(issubclass(kind, base) for kind in kinds):
            return np.array(values.tolist())
    reject_missing("y", np.array([is_missing(value) for value in values]))
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return np.array(values.tolist())
    if any(issubclass(kind, str | bytes) for kind in kinds):
        row = next(i for i, value in enumerate(values) if type(value) is not type(values[0]))
        raise ValueError(
            f"y mixes types: {values[0]!r} at row 0 and {values[row]!r} at row {row}; "
            "make all of it text or all of it numbers"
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


def _distinct(values: Array) -> Array:
    """`np.unique`, without its overhead on few values."""
    if len(values) > _FIRST_ROWS:
        return np.unique(values)
    return np.array(sorted(set(values.tolist())), values.dtype)


def classes_of(values: Array, task: str, categorical: bool) -> Array | None:
    """Return the sorted labels, or None if y is to be fitted as numbers."""
    kind = values.dtype.kind
    if task == "regression":
        return None
    if task == "classification" or categorical or (values.ndim == 1 and kind in "bUS"):
        check_labels(values)
        return _distinct(values)
    if values.ndim == 2 or kind not in "iuf" or (kind == "f" and not values[0].is_integer()):
        return None
    # The first rows settle most cases without a sort of them all.
    for part in (values[:_FIRST_ROWS], values)[len(values) <= _FIRST_ROWS :]:
        if kind == "f" and not (np.isfinite(part) & (part == np.rint(part))).all():
            return None
        count = len(labels := _distinct(part))
        if count > SURELY_QUANTITIES:
            return None
    if kind != "f" and count <= MOST_CLASSES:
        return labels
    if kind != "f" or 1 < count <= MOST_CLASSES:
        what = "whole-number floats" if kind == "f" else "integers"
        warnings.warn(
            f"y holds {what} with {count} distinct values and is fitted as regression; "
            "pass task='regression' or task='classification' to say which it is",
            stacklevel=5,
        )
    return None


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


def class_columns(codes: Array, n_classes: int) -> Array:
    require_memory(
        8.0 * len(codes) * n_classes,
        "coding {:,} classes for {:,} rows",
        "if y is a quantity, pass task='regression'",
        n_classes,
        len(codes),
    )
    if n_classes <= 2:
        return read_only(2.0 * codes[:, None] - 1)
    if n_classes <= MOST_CLASSES:
        return read_only(_CLASS_ROWS[:n_classes, :n_classes].take(codes, axis=0))
    return read_only(np.where(codes[:, None] == np.arange(n_classes), 1.0, -1.0))


def read_labels(y: Any, n_samples: int, classes: Array) -> Array:
    """Return labels that can be compared with a model's classes."""
    labels, _, _ = read_targets(y, n_samples)
    check_labels(labels)
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(kinds) > 1 and kinds & {"U", "S"}:
        raise ValueError(
            f"y has labels like {labels[0].item()!r}, but the model's are like "
            f"{classes[0].item()!r}; pass labels of the type used in training"
        )
    return labels


def code_like(y: Any, n_samples: int, classes: Array | None) -> Array:
    """Return the matrix Y for a model with these classes, or for a regression model."""
    if classes is None:
        return check_targets(y, n_samples, "regression").Y
    labels = read_labels(y, n_samples, classes)
    codes = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    if (unknown := np.flatnonzero(classes[codes] != labels)).size:
        row = unknown[0]
        raise ValueError(f"y has the unknown class {labels[row].item()!r} at row {row}")
    return class_columns(codes, len(classes))


def check_targets(y: Any, n_samples: int, task: str, used: Array | None = None) -> Targets:
    """Check all of y, and return the targets of the rows in `used`, or of all."""
    values, flat, categorical = read_targets(y, n_samples)
    kept = values if used is None else values[used]
    if (classes := classes_of(kept, task, categorical)) is not None:
        if used is not None:
            check_labels(values)
        if len(classes) < 2:
            rows = "every row" if used is None else "every row with a positive weight"
            raise ValueError(
                f"y has a single class: {rows} is {classes[0].item()!r}; classification needs "
                "more than one class (for a constant quantity, pass task='regression')"
            )
        codes = classes.searchsorted(kept)
        return Targets(class_columns(codes, len(classes)), len(classes) == 2, classes, codes)
    if values.dtype.kind in "US":
        raise ValueError(
            f"y has text ({values.flat[0].item()!r} at row 0), but regression needs numbers; "
            "convert it, or pass one column of labels with task='classification'"
        )
    Y = finite_matrix("y", values)
    return Targets(Y if used is None else read_only(Y[used]), flat)


def check_classes(classes: Any, task: str) -> Array:
    """Return declared labels, sorted."""
    if task == "regression":
        raise ValueError("classes has no meaning with task='regression'; leave one out")
    labels, _, _ = read_targets(classes, len(classes))
    check_labels(labels)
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


def require_still_classes(values: Array, classes: Array) -> None:
    """Check that numbers which were guessed to be classes still look like them."""
    if values.dtype.kind in "iuf":
        labels = np.union1d(classes, values)
        if len(labels) > MOST_CLASSES or (labels % 1).any():
            raise ValueError(
                f"y was taken for classes from the first rows, but now has fractions or over "
                f"{MOST_CLASSES} values; start again with task='regression' or 'classification'"
            )


def class_factors(class_weight: Any, targets: Targets, totals: Array) -> Array:
    """Return what `class_weight` multiplies each class by, given the classes' total weights."""
    if targets.classes is None:
        raise ValueError("class_weight needs classes; pass task='classification', or leave it out")
    labels = targets.classes.tolist()
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in labels]:
            raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}")
        factors = {f"class_weight[{label!r}]": class_weight.get(label, 1) for label in labels}
        return np.array([check_number(name, value, 1e-30, 1e30) for name, value in factors.items()])
    check_choice("class_weight", class_weight, ("balanced",))
    return np.asarray(totals.mean() / totals)
