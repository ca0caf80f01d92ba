"""One form for repeated rows, whether they come as rows or as weights, before anything is learnt.

Copies, as of a file appended twice, become one heavier row, or validation would believe that noise
can be predicted. Repeats that are real observations stay apart, and a tally of them is written out:
left out whole, its successes would be judged by its failures. A setting is a distinct row of X.

Near-copies, and copies in streams and chunks, are not merged: a row is left out with them.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._inputs.batch import Batch
from fastelm._inputs.identifiers import FEWEST_ROWS
from fastelm._kernels.arrays import Array
from fastelm._linalg.hashes import repeats_in
from fastelm._linalg.sparse import SparseRows

Data = TypeVar("Data", bound=Dataset)

MOST_SORTED_ROWS = 100
_CONTINUOUS_VALUES = 40
_CHANCE = 0.01  # that a row's setting comes again, if the columns are independent
_MANY_REPEATS = 10  # more than a file is appended, or a class oversampled
_MOST_WRITTEN_ROWS = 50_000
_EXAMINED_ROWS = 2000


def _all_differ(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())


def is_continuous(X: Array) -> bool:
    """Whether these distinct rows take so many values that a repeat cannot be chance."""
    sample = X[:: -(-len(X) // 500)]
    counts = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0)
    return bool(counts[counts >= max(4, len(sample) / 2)].sum() >= _CONTINUOUS_VALUES)


def _look_natural(counts: Array, outcomes: Array) -> bool:
    """Given how often each distinct row comes: many come once, and every outcome has repeats.

    An appended file has no single rows, and oversampling leaves one class alone.
    """
    sizes, n_repeated = np.bincount(outcomes), np.bincount(outcomes, counts > 1)
    share, is_common = np.mean(counts > 1), sizes > 0.1 * len(counts)
    return bool(share < 0.8 and (n_repeated >= share / 4 * sizes)[is_common].all() and share > 0)


def _may_recur(some: Array, n_settings: int) -> bool:
    """Whether rows would meet at so many settings by chance, given some, (n_columns, n)."""
    chance = float(n_settings)
    for column in some:
        chance *= np.square(np.unique(column, return_counts=True)[1] / len(column)).sum()
        if chance <= _CHANCE:
            return False
    return True


def _written_out(batch: Batch, is_tally: Array) -> Batch:
    """Each of these rows becomes as many as it counts for, in no order. Shares count for many."""
    weights = batch.all_weights
    unit = max(weights[is_tally].sum() / _MOST_WRITTEN_ROWS, (weights % 1 == 0).all())
    counts = np.where(is_tally, np.maximum(np.rint(weights / unit), 1), 1).astype(np.intp)
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return batch._replace(weights=weights / counts).take(rows)


def in_one_form(
    batch: Batch, y: Array, declared: Collection[int], ignored: Collection[int], writes_out: bool
) -> Batch:
    """`y` is classes or numbers, (n_rows, n). `declared` are the columns named as categories."""
    X, n_rows = batch.X, len(y)
    if isinstance(X, SparseRows):
        X = X.busiest_columns()[1] if n_rows <= _EXAMINED_ROWS else np.empty((n_rows, 0))
    if not X.shape[1]:
        return batch
    columns = X.values if batch.is_raw else X.T
    is_level = np.array([f.has_levels for f in X.forms] if batch.is_raw else [False] * len(columns))
    is_level[list(declared)] = True
    if batch.offsets is not None:  # they are part of a row's setting
        columns = [*columns, *batch.offsets.T]
        is_level = np.pad(is_level, (0, batch.offsets.shape[1]))
    used = [column for column in range(len(columns)) if column not in ignored]
    if (
        not declared
        and _all_differ(columns[used[0]][:_EXAMINED_ROWS])
        and _all_differ(columns[used[0]])
    ):
        return batch  # no row repeats, which is quick to see
    settings = repeats_in(map(columns.__getitem__, used), n_rows)
    if not (declared or settings.n_earlier.any()):
        return batch
    pairs, firsts = repeats_in(y.T, n_rows, settings), settings.distinct
    if len(originals := pairs.distinct) == n_rows and batch.weights is None:
        return batch
    examined = firsts[spread_rows(len(firsts), _EXAMINED_ROWS)]
    some = np.array([columns[column][examined] for column in used])
    is_mixed = np.bincount(settings.firsts[originals])[settings.firsts] > 1
    outcomes = repeats_in(y[originals].T, len(originals))
    is_discrete = len(outcomes.distinct) - 1 < max(len(originals) / 2, 2)
    may_recur, enough = _may_recur(some, len(firsts)), _MANY_REPEATS * len(originals)
    counts = np.bincount(pairs.firsts)[originals]
    is_natural = _look_natural(counts, outcomes.firsts) and not is_continuous(some.T)
    is_observed = ((is_mixed | may_recur | is_natural) & is_discrete) | (
        may_recur and n_rows >= enough
    )
    for key in np.array(used)[is_level[used]]:  # each row may sum up many of its level
        count = batch.all_weights.sum() if key in declared else n_rows
        is_observed |= count >= enough and len(np.unique(columns[key][firsts])) == len(firsts)
    if len(originals) == n_rows:
        is_tally = writes_out and is_observed.mean() > 0.5
        return _written_out(batch, is_observed) if is_tally else batch
    targets = np.where(is_observed, np.arange(n_rows), pairs.firsts)
    weights = np.bincount(targets, batch.all_weights, n_rows)
    if len(originals) < FEWEST_ROWS:  # or every level of a small table might seem to have one row
        batch = batch._replace(copies=np.bincount(targets, minlength=n_rows))
    return batch if weights.all() else batch._replace(weights=weights).take(np.flatnonzero(weights))


def in_one_order(data: Data) -> Data:
    """Few rows are sorted, so that their order cannot matter."""
    if len(data.X) > MOST_SORTED_ROWS:
        return data
    if isinstance(data.X, SparseRows):
        columns, dense = data.X.busiest_columns()
        if len(columns) < data.X.shape[1]:
            return data
        data = replace(data, X=dense)
    return replace(data.take(np.lexsort(data.X.T[::-1])), monitor=data.monitor)
