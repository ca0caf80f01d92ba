"""Rules that put each row in a fold, and that work on one chunk at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.folding import Folding
from fastelm._kernels.arrays import Array

_GROUP_FOLDS = 5
_TIME_BLOCKS, _LATE_BLOCKS = 10, 3  # forecasts of earlier blocks would be unlike the final one
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _looked_up(labels: Array, folds: Array, X: Any, groups: Array) -> Array:
    """A label that the sample lacks goes with its neighbour."""
    return np.asarray(folds[np.minimum(labels.searchsorted(groups), len(labels) - 1)])


def fold_groups(groups: Array, ordered: bool) -> Folding:
    """Keep groups whole: dealt out by size, or if `ordered` in the order of their first rows."""
    labels, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    if len(labels) < 2:
        raise ValueError(
            "validation with groups or ordered=True needs at least two groups, or two rows"
        )
    folds = np.empty(len(labels), np.intp)
    if ordered:
        order = np.argsort(firsts)
        blocks = (np.cumsum(sizes[order]) - sizes[order] / 2) * _TIME_BLOCKS // len(groups)
        folds[order] = np.unique(blocks, return_inverse=True)[1]
    else:
        folds[np.argsort(-sizes, kind="stable")] = np.arange(len(labels)) % _GROUP_FOLDS
    n_folds = int(folds.max()) + 1
    held = range(max(1, n_folds - _LATE_BLOCKS) if ordered else 0, n_folds)
    return Folding(partial(_looked_up, labels, folds), n_folds, tuple(held), ordered)


def dealt(n_folds: int, X: Any, groups: Array) -> Array:
    """Steps of the golden ratio spread any run of rows evenly, and follow no period of theirs."""
    spots = groups.astype(np.uint64) * _GOLDEN >> np.uint64(32)
    return np.asarray(spots.astype(np.intp) * n_folds >> 32)


def sliced(direction: Array, n_folds: int, X: Any, groups: Array) -> Array:
    """Thin slices across the features, which keep the copies of a row together."""
    return np.asarray(np.floor(X @ direction) % n_folds, np.intp)


def _first_apart(rule: Callable[[Any, Array], Array], n_held: int, X: Any, groups: Array) -> Array:
    return np.asarray(np.minimum(rule(X, groups), n_held))


def fold_freely(rule: Callable[[Any, Array], Array], n_held: int, X: Any, groups: Array) -> Folding:
    """Hold out only the first folds of `rule`, and those only if the sample has rows in them."""
    rule = partial(_first_apart, rule, n_held)
    present = np.unique(rule(X, groups))
    return Folding(rule, n_held + 1, tuple(present[present < n_held].tolist()))


def _all_in(fold: int, X: Any, groups: Array) -> Array:
    return np.full(len(groups), fold)


def given_fold(fold: int) -> Folding:
    """With the user's validation rows, the training rows are fold 0, and those are fold 1."""
    return Folding(partial(_all_in, fold), 2, (1,))
