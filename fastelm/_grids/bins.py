"""The columns that grids cut, each coded as one byte a row."""

import itertools
from typing import NamedTuple, Self

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.cells import bin_rows, room_for
from fastelm._kernels.ranks import fill_edges
from fastelm._linalg.scaling import sorted_columns
from fastelm._runtime.threads import by_parts

_MOST_EDGES, _FEWEST_PAIRED_EDGES = 255, 8
_EDGE_ROWS = 5000  # twenty rows for each bin of a byte
_BIN_OPERATIONS = 200  # what a value costs, counted in BLAS operations


def _edges(columns: Array, n_threads: int) -> Array:
    edges = np.full((columns.shape[1], _MOST_EDGES), np.inf)

    def work(part: slice) -> None:
        fill_edges(sorted_columns(columns[:, part]), np.empty(len(columns), np.intp), edges[part])

    if len(edges):
        by_parts(work, len(edges), 2 * _BIN_OPERATIONS * len(columns), n_threads)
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
        own = _edges(X := X[spread_rows(len(X), _EDGE_ROWS)], n_threads)
        ranked = np.argsort(-strengths, kind="stable")
        may_pair = (own[:, _FEWEST_PAIRED_EDGES] < np.inf) & (strengths >= 0)
        numbers = ranked[may_pair[ranked]][:n_paired]
        pairs = np.array(2 * list(itertools.combinations(numbers, 2)), np.int32).reshape(-1, 2)
        with np.errstate(all="ignore"):
            factors = np.divide(*scale[pairs.T]) * np.repeat([1, -1], len(pairs) // 2)
            pairs, factors = pairs[np.isfinite(factors)], factors[np.isfinite(factors)]
            edges = np.vstack(
                [own, _edges((X.T[pairs[:, 0]] + factors[:, None] * X.T[pairs[:, 1]]).T, n_threads)]
            )
        pairs = np.vstack([np.arange(len(own), dtype=np.int32).repeat(2).reshape(-1, 2), pairs])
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
        X, pairs, factors, edges, counts = map(
            read_only, (X, *self[:4])
        )  # a worker may get either kind

        def work(rows: slice) -> None:
            bin_rows(
                X, pairs, factors, edges, counts, rows.start, rows.stop, bins, *room_for(len(bins))
            )

        by_parts(work, len(X), _BIN_OPERATIONS * len(bins), n_threads)
        return bins
