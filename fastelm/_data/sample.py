"""Uniform samples of rows that are never all seen at once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._kernels.arrays import Array

_RARE_ROWS = 10
_MOST_RARE_ROWS = 1000
_TILE_VALUES = 1_000_000
_FIRST_ROWS = 1000  # they show most columns to vary


def spread_rows(n_rows: int, count: int) -> Array:
    """Return `count` rows from across the data, or all. They follow no period of the rows."""
    if n_rows <= count:
        return np.arange(n_rows)
    edges = np.arange(count + 1) * n_rows // count
    turns = np.arange(count) * 0.6180339887498949
    return np.asarray(edges[:-1] + (turns - np.floor(turns)) * (edges[1:] - edges[:-1]), np.intp)


def rows_per_label(size: int, n_labels: int) -> int:
    """The least rows of each class in a sample of about `size`."""
    return max(_RARE_ROWS, min(size // 10, size // (2 * n_labels)))


def distinct_rows(rows: Array) -> Array:
    """`np.unique`, which for integers is several times slower than a sort."""
    rows = np.sort(rows)
    return np.asarray(rows[np.append(True, rows[1:] != rows[:-1])])


def _reader(X: Any, columns: Array) -> Callable[[Array | slice], Array]:
    """Rows that are not yet encoded make only these features."""
    return (lambda rows: X[rows][:, columns]) if isinstance(X, np.ndarray) else X.reader(columns)


def _unusual_rows(
    X: Any, read: Callable[[slice], Array], usual: Array, lacking: Array
) -> Iterator[Array]:
    """Yield as many as each column is `lacking`, reading only as many rows as that takes."""
    step = _TILE_VALUES // (X.shape[1] + 1) + 1
    for start in range(0, len(X), step):
        if not lacking.any():
            return
        is_unusual = read(slice(start, start + step)) != usual
        for place in np.flatnonzero(is_unusual.any(axis=0) * lacking):
            yield (rows := start + np.flatnonzero(is_unusual[:, place])[: lacking[place]])
            lacking[place] -= len(rows)


def rare_rows(X: Any, kept: Array) -> Array:
    """Return rows in which columns vary that are nearly constant in the rows `kept`."""
    found = [kept[:0]]
    if isinstance(sample := X[kept[:_FIRST_ROWS]], np.ndarray):
        usual = np.sort(sample[: 2 * _RARE_ROWS + 1], axis=0)[min(len(sample) // 2, _RARE_ROWS)]
        counts = np.count_nonzero(sample != usual, axis=0)
        if len(columns := np.flatnonzero(counts < _RARE_ROWS)):
            read, usual = _reader(X, columns), usual[columns]
            counts = counts[columns] + (read(kept[_FIRST_ROWS:]) != usual).sum(axis=0)
            found += _unusual_rows(X, read, usual, _RARE_ROWS * (counts < _RARE_ROWS))
    else:
        counts = np.bincount(X[kept].matrix.indices, minlength=X.shape[1])
        rare = X.matrix[:, np.flatnonzero(counts < _RARE_ROWS)].tocsc()
        places = np.arange(rare.nnz) - np.repeat(rare.indptr[:-1], np.diff(rare.indptr))
        found.append(rare.indices[places < _RARE_ROWS])
    return np.concatenate(found)[:_MOST_RARE_ROWS]


class Sample(NamedTuple):
    """Rows with random keys. The lowest keys are a uniform sample, however samples are merged."""

    rows: Batch
    keys: Array

    def merge(self, other: "Sample") -> "Sample":
        return Sample(Batch.join([self.rows, other.rows]), np.concatenate([self.keys, other.keys]))

    def trim(self, size: int, most_labels: int = 0, *, with_rare: bool = False) -> "Sample":
        """Keep `size` rows, and some for each of the first `most_labels` distinct labels."""
        if len(self.keys) <= size:
            return self
        kept = np.zeros(len(self.keys), dtype=bool)
        kept[np.argpartition(self.keys, size)[:size]] = True
        if most_labels:
            labels, counts = np.unique(self.rows.y[kept], return_counts=True)
            least = rows_per_label(size, len(labels))
            rare = np.flatnonzero(~np.isin(self.rows.y, labels[counts >= least]))
            rare = rare[np.lexsort((self.keys[rare], self.rows.y[rare]))]
            _, starts, groups = np.unique(self.rows.y[rare], return_index=True, return_inverse=True)
            places = np.arange(len(rare)) - starts[groups]
            kept[rare[(places < least) & (groups < most_labels)]] = True
        if self.rows.y.dtype.kind in "iuf":  # so that the sample has the whole range of y
            kept[self.rows.y.argmin(axis=0)] = kept[self.rows.y.argmax(axis=0)] = True
        if with_rare:
            kept[rare_rows(self.rows.X, np.flatnonzero(kept))] = True
        return Sample(self.rows.take(kept), self.keys[kept])
