"""The columns that grids cut, each coded as one byte a row."""

import itertools
from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.cells import bin_rows
from fastelm._runtime import tuned
from fastelm._runtime.threads import by_parts

_MOST_EDGES = 255
_BIN_OPERATIONS = 200  # what a value costs, counted in BLAS operations
# Values that only rounding tells apart get no edge, and no round number lies on one.
_LEAST_GAP, _LEAST_RELATIVE_GAP, _PLACE_IN_GAP = 1e-6, 1e-13, 0.4871


def _edges(ordered: Array) -> Array:
    """Return edges between a column's distinct values; where those are many, at its quantiles."""
    gaps, middle = (
        ordered[1:] / 2 - ordered[:-1] / 2,
        ordered[len(ordered) // 4 :: len(ordered) // 2],
    )
    least = _LEAST_GAP * (middle[1] / 2 - middle[0] / 2) + _LEAST_RELATIVE_GAP * np.abs(ordered[1:])
    places = np.flatnonzero(gaps > least)
    if len(places) > _MOST_EDGES:
        wanted = np.linspace(places[0], places[-1], _MOST_EDGES + 2)[1:-1]
        places = np.unique(places[places.searchsorted(wanted)])
    return np.asarray(ordered[places] + 2 * _PLACE_IN_GAP * gaps[places])


class Binning(NamedTuple):
    """Columns as `Grids` has them, and the edges of each."""

    pairs: Array
    factors: Array
    edges: Array  # (n_columns, 255), padded with infinity
    counts: Array

    @classmethod
    def of(cls, X: Array, strengths: Array, scale: Array) -> Self:
        """Every feature that varies in a sample, and sums and differences of the strongest."""
        own = [_edges(column) for column in np.sort(X.T, axis=1)]
        found = [((c, c), 0.0, edges) for c, edges in enumerate(own)]
        numbers = [c for c in np.argsort(-strengths, kind="stable") if len(own[c]) > 8]
        for a, b in itertools.combinations(numbers[: tuned.PAIRED_FEATURES], 2):
            ratio = float(scale[a]) / float(scale[b])
            for factor in (ratio, -ratio) if abs(ratio) < np.inf else ():
                found.append(((a, b), factor, _edges(np.sort(X[:, a] + factor * X[:, b]))))
        found = [column for column in found if len(column[2])]
        edges = np.full((len(found), _MOST_EDGES), np.inf)
        for row, (*_, values) in zip(edges, found, strict=True):
            row[: len(values)] = values
        pairs = np.array([column[0] for column in found], np.int32).reshape(-1, 2)
        factors = np.array([column[1] for column in found])
        return cls(pairs, factors, edges, np.isfinite(edges).sum(axis=1))

    def bins(self, X: Array, n_threads: int = 1) -> Array:
        bins = np.empty((len(self.pairs), len(X)), np.uint8)
        X, pairs, factors, edges, counts = map(
            read_only, (X, *self)
        )  # a worker may get either kind

        def work(rows: slice) -> None:
            bin_rows(X, pairs, factors, edges, counts, rows.start, rows.stop, bins)

        by_parts(work, len(X), _BIN_OPERATIONS * len(bins), n_threads)
        return bins
