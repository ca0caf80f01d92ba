"""Warn where small integers were taken for classes, but behave like counts, marks or prices."""

import math
from typing import Any

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import warn

_MANY = 5  # values; fewer are too often classes for their gaps or their line alone to tell
_MOST_ROWS, _SIGNIFICANT = 5000, 4.0


def _has_a_curve(counts: Array) -> bool:
    """Whether the frequencies rise to one peak, and fall to a tail."""
    peak, noise = counts.argmax(), 2 * np.sqrt(counts[1:] + counts[:-1])
    against = np.diff(counts) * np.where(np.arange(len(noise)) < peak, -1, 1)
    has_tail = counts[-1] <= counts[peak] / 8 or counts.sum() < 2 * len(counts)
    return bool(has_tail and (against <= noise).all())


@np.errstate(all="ignore")
def _in_line(X: Array, codes: Array) -> tuple[bool, bool]:
    """Return whether the classes' mean rows move along their order, and whether only so."""
    rows = slice(None, None, -(-len(X) // _MOST_ROWS))
    X, (present, codes) = X[rows], np.unique(codes[rows], return_inverse=True)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    Z, steps = Z[:, np.isfinite(Z).all(axis=0)], present[codes] - present[codes].mean()
    sums = (codes == np.arange(len(present))[:, None]) @ Z
    # Each sum of squares is χ² where the class tells nothing, with these degrees of freedom.
    along, n_along = np.sum((steps @ Z) ** 2) / (steps @ steps), Z.shape[1]
    off, n_off = np.sum(sums.T**2 / np.bincount(codes)) - along, max(len(present) - 2, 0) * n_along
    moves = along > n_along + _SIGNIFICANT * (math.sqrt(2 * n_along) + 2)
    return moves, off <= n_off + _SIGNIFICANT * math.sqrt(2 * n_off) + (along - n_along) / 4 * moves


def _kind_of_amount(y: Array, labels: Array, X: Any, codes: Array) -> str | None:
    counts, n_values = np.bincount(labels.searchsorted(y), minlength=len(labels)), len(labels)
    may_count = labels[0] >= 0 and _has_a_curve(counts)
    if n_values >= _MANY:
        gaps = np.diff(labels.astype(np.float64))
        if np.median(gaps) > 2 and gaps.min() < gaps.max():
            return "prices or other amounts"
    if may_count and n_values >= 2 * _MANY:  # so long a range may bend the line
        return "counts"
    # Three or four classes are often in line, as the iris's are; but about equal, and from 0.
    is_from_0 = labels[0] == 0 and labels[-1] == n_values - 1
    may_count = may_count and (is_from_0 or n_values >= _MANY)
    is_uneven = labels[0] != 0 or counts.max() > 2 * counts.min()
    may_mark = n_values >= _MANY or (n_values > 3 and is_uneven)
    if not (may_count or may_mark):
        return None
    is_dense = isinstance(X, np.ndarray)
    moves, is_straight = _in_line(X, codes) if is_dense else (False, True)
    return "counts or marks" if is_straight and (may_count or moves) else None


def warn_if_amounts(batch: Batch, task: str, labels: Array, X: Any, codes: Array) -> None:
    """`X` and `codes` are the features and classes of some of the batch's rows, or of all."""
    is_guess = task == "auto" and labels.dtype.kind in "iu" and not batch.categorical
    if is_guess and len(labels) > 2 and (what := _kind_of_amount(batch.y, labels, X, codes)):
        warn(
            f"y holds integers that look like {what}, but its {len(labels)} distinct values are "
            "taken as classes; pass task='regression' or task='classification' to say which"
        )
