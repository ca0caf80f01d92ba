"""The columns that grids cut, each coded as one byte a row."""

import itertools
from typing import NamedTuple, Self

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.cells import bin_rows, room_for, search_trees
from fastelm._kernels.ranks import fill_edges
from fastelm._linalg.scaling import by_column
from fastelm._runtime.threads import by_parts

_MOST_EDGES, _FEWEST_PAIRED_EDGES = 255, 8
_EDGE_ROWS = 5000  # twenty rows for each bin of a byte
_BIN_OPERATIONS = 100  # what a value costs, counted in BLAS operations


def _edges(X: Array, pairs: Array, factors: Array, n_threads: int) -> Array:
    """X is by feature, and the columns are as `Grids` has them."""
    edges = np.full((len(pairs), _MOST_EDGES), np.inf)

    def work(part: slice) -> None:
        columns = X[pairs[part, 0]]
        if factors.any():
            with np.errstate(all="ignore"):
                columns += factors[part, None] * X[pairs[part, 1]]
        columns.sort(axis=1)
        fill_edges(columns, np.empty(X.shape[1], np.intp), edges[part])

    if len(edges):
        by_parts(work, len(edges), 4 * _BIN_OPERATIONS * X.shape[1], n_threads)
    return edges


class Binning(NamedTuple):
    """Columns as `Grids` has them, and the edges of each."""

    pairs: Array
    factors: Array
    edges: Array  # (n_columns, 255), padded with infinity
    counts: Array
    blocks: Array | None = None  # (n_blocks, n_columns): a grid may cut the columns of only one

    @classmethod
    def of(
        cls, X: Array, strengths: Array, scale: Array, n_paired: int, n_threads: int = 1
    ) -> Self:
        """Every feature that varies in a sample, and sums and differences of the strongest.

        A feature of negative strength is in none of those.
        """
        X = by_column(X.take(spread_rows(len(X), _EDGE_ROWS), axis=0))
        singles = np.arange(len(X), dtype=np.int32).repeat(2).reshape(-1, 2)
        own = _edges(X, singles, np.zeros(len(X)), n_threads)
        ranked = np.argsort(-strengths, kind="stable")
        may_pair = (own[:, _FEWEST_PAIRED_EDGES] < np.inf) & (strengths >= 0)
        numbers = ranked[may_pair[ranked]][:n_paired]
        pairs = np.array(2 * list(itertools.combinations(numbers, 2)), np.int32).reshape(-1, 2)
        with np.errstate(all="ignore"):
            factors = np.divide(*scale[pairs.T]) * np.repeat([1, -1], len(pairs) // 2)
        pairs, factors = pairs[np.isfinite(factors)], factors[np.isfinite(factors)]
        edges = np.vstack([own, _edges(X, pairs, factors, n_threads)])
        pairs = np.vstack([singles, pairs])
        factors, counts = np.append(np.zeros(len(own)), factors), np.isfinite(edges).sum(axis=1)
        return cls(*(part[counts > 0] for part in (pairs, factors, edges, counts)))

    def within(self, blocks: Array | None) -> Self:
        """`blocks` are by feature."""
        if blocks is None:
            return self
        blocks = np.asarray(blocks[:, self.pairs].all(axis=2))
        kept = blocks.any(axis=0)
        return type(self)(*(part[kept] for part in self[:4]), blocks[blocks.any(axis=1)][:, kept])  # type: ignore[call-arg]

    def bins(self, X: Array, n_threads: int = 1) -> Array:
        bins = np.empty((len(self.pairs), len(X)), np.uint8)
        given = X, self.pairs, self.factors, search_trees(self.edges), self.counts
        X, pairs, factors, trees, counts = map(read_only, given)  # a worker may get either kind

        def work(rows: slice) -> None:
            tile = room_for(len(bins))
            bin_rows(X, pairs, factors, trees, counts, rows.start, rows.stop, bins, tile)

        by_parts(work, len(X), _BIN_OPERATIONS * len(bins), n_threads)
        return bins
