"""Decide the task, and turn checked targets into the columns Y that solvers fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._inputs.identifiers import Evidence
from fastelm._inputs.offsets import require_suitable, with_offsets
from fastelm._inputs.targets import check_targets, holds_labels, require_known
from fastelm._kernels.arrays import Array, read_only
from fastelm._runtime.checks import check_choice, check_number
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import warn

MOST_CLASSES = 20  # integers with more distinct values than this are quantities
SURELY_QUANTITIES = 100
_FIRST_ROWS = 500
_CLASS_ROWS = 2 * np.eye(MOST_CLASSES) - 1


class Coding(NamedTuple):
    """Numbers stay as they are. Classes become ±1 columns, and two classes share one."""

    classes: Array | None = None
    class_factors: Array | None = None  # by which each class's weights are multiplied
    log_power: float | None = None  # under a log link, that of the mean in the variance

    @property
    def is_log(self) -> bool:
        return bool(self.log_power)

    def net(self, batch: Batch) -> Batch:
        """Take any offsets out of numbers. The loss on the rows that result is the same."""
        if (offsets := batch.offsets) is None:
            return batch
        n_outputs = 1 if self.classes is not None else batch.y[0].size
        require_suitable(offsets, n_outputs, self.is_log)
        if self.classes is not None:
            return batch
        Y, weights = batch.y.reshape(len(offsets), -1), batch.weights
        if self.log_power:
            weights = read_only(batch.all_weights * np.exp((2 - self.log_power) * offsets[:, 0]))
        Y = with_offsets(Y, -offsets, "log" if self.log_power else "identity")
        return batch._replace(y=Y.reshape(batch.y.shape), weights=weights)

    def code(self, y: Array, weights: Array | None) -> tuple[Array, Array | None, Array | None]:
        """Return Y, each row's class from 0, and the row weights; None where all are 1."""
        if self.classes is None:
            Y, codes = np.ascontiguousarray(y[:, None] if y.ndim == 1 else y[:], np.float64), None
        else:
            codes = self.classes.searchsorted(y)
            Y = _class_columns(codes, len(self.classes))
            if self.class_factors is not None:
                weights = self.class_factors[codes] * (1 if weights is None else weights)
        Y.setflags(write=False)
        return Y, codes, None if weights is None or (weights == 1).all() else read_only(weights)

    def evidence(self, batch: Batch, n_rows: int, is_ordered: bool = False) -> Evidence:
        return Evidence(self.code(batch.y, None)[0], n_rows, is_ordered, batch.copies)


def _class_columns(codes: Array, n_classes: int) -> Array:
    require_memory(
        8.0 * len(codes) * n_classes,
        "coding {:,} classes for {:,} rows",
        "if y is a quantity, pass task='regression'",
        n_classes,
        len(codes),
    )
    if n_classes <= 2:
        return 2.0 * codes[:, None] - 1
    if n_classes <= MOST_CLASSES:
        return _CLASS_ROWS[:n_classes, :n_classes].take(codes, axis=0)
    return np.where(codes[:, None] == np.arange(n_classes), 1.0, -1.0)


def _distinct(values: Array) -> Array:
    """`np.unique`, without its overhead on few values."""
    if len(values) > _FIRST_ROWS:
        return np.unique(values)
    return np.array(sorted(set(values.tolist())), values.dtype)


def classes_of(batch: Batch, task: str) -> Array | None:
    """Return the sorted labels, or None if y is to be fitted as numbers."""
    values, kind = batch.y, batch.y.dtype.kind
    if holds_labels(values, task, batch.categorical):
        labels = _distinct(values)
        if len(labels) > max(MOST_CLASSES, len(values) / 2):
            warn(
                f"y has {len(labels):,} classes in {len(values):,} rows, so it looks like an "
                "identifier or a quantity; check the column, or pass numbers with task='regression'"
            )
        return labels
    if task == "regression" or values.ndim == 2 or (kind == "f" and not values[0].is_integer()):
        return None
    # The first rows settle most cases without a sort of them all.
    for part in (values[:_FIRST_ROWS], values)[len(values) <= _FIRST_ROWS :]:
        if kind == "f" and not (part == np.rint(part)).all():
            return None
        count = len(labels := _distinct(part))
        if count > SURELY_QUANTITIES:
            return None
    if kind != "f" and count <= MOST_CLASSES:
        return labels
    if kind != "f" or 1 < count <= MOST_CLASSES:
        what = "whole-number floats" if kind == "f" else "integers"
        warn(
            f"y holds {what} with {count} distinct values and is fitted as regression; "
            "pass task='regression' or task='classification' to say which it is"
        )
    return None


def require_still_classes(values: Array, classes: Array) -> None:
    """Check that numbers which were guessed to be classes still look like them."""
    if values.dtype.kind in "iuf":
        labels = np.union1d(classes, values)
        if len(labels) > MOST_CLASSES or (labels % 1).any():
            raise ValueError(
                f"y was taken for classes from the first rows, but now has fractions or over "
                f"{MOST_CLASSES} values; start again with task='regression' or 'classification'"
            )


def decide_coding(
    batch: Batch, task: str, class_weight: Any, totals: Array | None = None
) -> Coding:
    """Return the coding for a fit. If `batch` is a sample, `totals` are the classes' weights."""
    classes = classes_of(batch, task)
    if classes is not None and len(classes) < 2:
        rows = "every row" if batch.weights is None else "every row with a positive weight"
        raise ValueError(
            f"y has a single class: {rows} is {classes[0].item()!r}; classification needs "
            "more than one class (for a constant quantity, pass task='regression')"
        )
    if class_weight is None:
        return Coding(classes)
    if classes is None:
        remedy = (
            "weigh the rows with sample_weight"
            if task == "multilabel"
            else "pass task='classification'"
        )
        raise ValueError(f"class_weight needs classes, one a row; {remedy}, or leave it out")
    if isinstance(class_weight, Mapping):
        return Coding(classes, _stated_factors(class_weight, classes.tolist()))
    check_choice("class_weight", class_weight, ("balanced",))
    if totals is None:
        totals = np.bincount(classes.searchsorted(batch.y), batch.weights)
    return Coding(classes, totals.mean() / totals)


def _stated_factors(class_weight: Mapping[Any, float], labels: list[Any]) -> Array:
    if unknown := [label for label in class_weight if label not in labels]:
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}")
    factors = {f"class_weight[{label!r}]": class_weight.get(label, 1) for label in labels}
    return np.array([check_number(name, value, 1e-30, 1e30) for name, value in factors.items()])


def code_like(y: Any, n_samples: int, task: str, classes: Array | None) -> Array:
    """Check y, and return Y for a model with this task and these classes."""
    values = check_targets(y, n_samples, task).values
    if classes is not None:
        require_known(values, classes)
    return Coding(classes).code(values, None)[0]
