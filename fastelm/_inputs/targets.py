"""Check y."""

from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.features import require_length
from fastelm._inputs.numbers import (
    REAL_TYPES,
    as_array,
    finite_matrix,
    frame_to_array,
    is_missing,
    is_sparse,
    reject_missing,
)
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import row_name

TASKS = ("auto", "regression", "classification", "multilabel")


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


class Targets(NamedTuple):
    """Checked y. Its values are labels, integers or finite float64, and 1-D for one output."""

    values: Array
    flat: bool = True  # whether it came as 1-D
    categorical: bool = False
    class_order: tuple[Any, ...] | None = None  # declared by an ordered categorical


def _text_of(column: frames.Column) -> Array | None:
    """Convert each distinct label once, where that is quick and keeps them apart."""
    if not (found := column.factorized()) or not len(found[0]) or found[0].min() < 0:
        return None
    labels = np.array(found[1])
    return labels.take(found[0]) if labels.tolist() == found[1] else None


def _read(y: Any, n_samples: int) -> Targets:
    """Return y as an array, which may still hold anything."""
    if y is None:
        raise TypeError("y is None; pass the targets, one for each row of X")
    if frame := frames.as_frame("y", y):
        y = frame.column(0) if len(frame.names) == 1 else frame_to_array("y", frame)
    column = frames.as_column(y)
    values = _text_of(column) if column and column.first_text() is not None else None
    values = as_array("y", column or y) if values is None else values
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"y must have shape (n_samples,) or (n_samples, n_outputs), got {values.shape}"
        )
    require_length("y", values, n_samples)
    if isinstance(y, list | tuple) and values.dtype.kind == "f" and np.abs(values).max() >= 2**53:
        values = np.array(y, dtype=object)  # NumPy may have rounded integers
    flat = values.ndim == 1 and not frame
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if not (column and column.is_categorical):
        return Targets(values, flat)
    order = column.declared_order
    if values.dtype.kind in "OMm" and not isinstance(values[0], (str, bytes, *REAL_TYPES)):
        # Bins, dates and the like are named by their text.
        names = {value: str(value) for value in set(values)}
        order = order and tuple(map(str, np.array(order, values.dtype)))
        values = np.array([names[value] for value in values])
    return Targets(values, flat, True, order)


def _is_one_hot(values: Array) -> bool:
    return bool(((values == 1).sum(axis=1) == 1).all() and np.isin(values, (0, 1)).all())


def _signs_of_labels(y: Any, n_samples: int) -> Targets:
    """Return a 0-or-1 matrix as ±1 columns, which are fitted as two classes are."""
    values = _read(y.toarray() if is_sparse(y) else y, n_samples).values
    if values.ndim != 2:
        raise ValueError(
            "task='multilabel' needs a 0-or-1 column for each of two or more labels, but y has one "
            "column; use task='classification'"
        )
    values = finite_matrix("y", values)
    if len(odd := np.argwhere((values != 0) & (values != 1))):
        row, column = odd[0]
        raise ValueError(
            f"task='multilabel' needs 0 or 1, but y has {values[row, column]:g} at "
            f"{row_name(row)}, column {column}"
        )
    return Targets(2 * values - 1, flat=False)


def check_labels(values: Array) -> None:
    if values.ndim != 1:
        raise ValueError(
            f"y has {values.shape[1]} columns, but classification takes one label a row; "
            "use task='multilabel' for 0-or-1 columns, or task='regression' for numbers"
            + "; these are one-hot, so y.argmax(axis=1) gives each row's class"
            * _is_one_hot(values)
        )
    if values.dtype.kind == "f":
        finite_matrix("y", values)
    elif values.dtype.kind not in "biuUS":
        raise ValueError(
            f"y has labels like {values[0]!r}; labels must be text, booleans or real numbers, "
            "so convert them, for example with .astype(str)"
        )


def require_comparable(labels: Array, classes: Array) -> None:
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(labels) and len(kinds) > 1 and kinds & {"U", "S"}:
        raise ValueError(
            f"y has labels like {labels[0].item()!r}, but the model's are like "
            f"{classes[0].item()!r}; pass labels of the type used in training"
        )


def require_known(labels: Array, classes: Array) -> None:
    require_comparable(labels, classes)
    if (unknown := np.flatnonzero(~np.isin(labels, classes))).size:
        row = unknown[0]
        raise ValueError(f"y has the unknown class {labels[row].item()!r} at {row_name(row)}")


def holds_labels(values: Array, task: str, categorical: bool) -> bool:
    """Whether y is classes whatever its values are."""
    is_label_type = categorical or (values.ndim == 1 and values.dtype.kind in "bUS")
    return task == "classification" or (task == "auto" and is_label_type)


def check_targets(y: Any, n_samples: int, task: str) -> Targets:
    if task == "multilabel":
        return _signs_of_labels(y, n_samples)
    is_ready = type(y) is np.ndarray and y.shape == (n_samples,)
    given, flat, categorical, order = (y, True, False, None) if is_ready else _read(y, n_samples)
    values = (
        _plain_objects(given.astype(object))
        if given.ndim == 1 and given.dtype.kind in "OT"
        else given
    )
    if holds_labels(values, task, categorical):
        check_labels(values)
        if values is not given and len(set(given.tolist())) != len(set(values.tolist())):
            raise ValueError(
                f"y has labels that differ, but not as {values.dtype.name}; "
                "convert them to short text or to small integers"
            )
    elif values.dtype.kind in "US":
        raise ValueError(
            f"y has text ({values.flat[0].item()!r} at {row_name(0)}), but regression needs "
            "numbers; convert it, or pass one column of labels with task='classification'"
        )
    elif values.ndim == 2:
        values = finite_matrix("y", values)
    elif values.dtype.kind not in "biu":
        values = finite_matrix("y", values)[:, 0]
    return Targets(values, flat, categorical, order)


def check_classes(classes: Any, task: str) -> Array:
    """Return declared labels, sorted."""
    if task == "regression":
        raise ValueError("classes has no meaning with task='regression'; leave one out")
    labels = check_targets(classes, len(classes), "classification").values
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
