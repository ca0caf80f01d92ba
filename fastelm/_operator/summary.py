"""The row summary: all that least squares needs to know of [H | Y], in a form that merges."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._linalg import lapack


@dataclass(frozen=True)
class RowSummary:
    """The weighted mean of some rows, and their scatter S about it.

    `spread` is the upper triangle of S or, if `factored`, a matrix F with F·Fᵀ = S. The factor
    costs about three times as much to build, and does not square the condition number.
    """

    n_rows: int
    weight: float
    mean: Array
    spread: Array
    factored: bool

    def merge(self, other: "RowSummary", *, in_place: bool = False) -> "RowSummary":
        """Return the summary of both. `in_place` allows this one's `spread` to be overwritten."""
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        between = math.sqrt(self.weight * (other.weight / weight)) * gap
        if self.factored:
            spread = widened(self.spread, np.column_stack([other.spread, between]))
        else:
            spread = np.add(self.spread, other.spread, out=self.spread if in_place else None)
            lapack.add_gram(between[:, None], spread)
        mean = self.mean + gap * (other.weight / weight)
        return RowSummary(self.n_rows + other.n_rows, weight, mean, spread, self.factored)

    def faded(self, share: float) -> "RowSummary":
        """Return the summary with every row's weight multiplied by `share`."""
        gain = math.sqrt(share) if self.factored else share
        return replace(self, weight=self.weight * share, spread=self.spread * gain)

    def recoded(self, matrix: Array, offset: Array) -> "RowSummary":
        """Return the summary with its last columns Y replaced by Y @ matrix + offset."""
        kept = len(self.mean) - len(matrix)
        mean = np.concatenate([self.mean[:kept], self.mean[kept:] @ matrix + offset])
        if self.factored:
            spread = _compress(np.vstack([self.spread[:kept], matrix.T @ self.spread[kept:]]))
        else:
            corner = np.triu(self.spread[kept:, kept:])
            corner = matrix.T @ (corner + np.triu(corner, 1).T) @ matrix
            top = [self.spread[:kept, :kept], self.spread[:kept, kept:] @ matrix]
            spread = np.block([top, [np.zeros((len(corner), kept)), np.triu(corner)]])
        return replace(self, mean=mean, spread=spread)

    def thinned(self, n_hidden: int, step: int) -> "RowSummary":
        """Keep every `step`-th node of a Gram summary, made √step times as large."""
        if step == 1:
            return self
        kept = np.r_[:n_hidden:step, n_hidden : len(self.mean)]
        gains = np.where(kept < n_hidden, math.sqrt(step), 1.0)
        spread = self.spread[kept][:, kept] * gains * gains[:, None]
        return replace(self, mean=self.mean[kept] * gains, spread=spread)

    def with_constant_nodes(self, n_hidden: int, values: Array) -> "RowSummary":
        """Return the summary with its first `n_hidden` columns replaced by constant ones."""
        mean, kept = np.append(values, self.mean[n_hidden:]), self.spread[n_hidden:]
        if self.factored:
            return replace(
                self, mean=mean, spread=_compress(np.pad(kept, ((len(values), 0), (0, 0))))
            )
        return replace(self, mean=mean, spread=np.pad(kept[:, n_hidden:], (len(values), 0)))

    def sums_of_squares(self, centred: bool) -> Array:
        spread = self.spread
        squares = np.einsum("ij,ij->i", spread, spread) if self.factored else spread.diagonal()
        return np.asarray(squares if centred else squares + self.weight * self.mean**2)

    def squared_errors(self, weights: Array, intercepts: Array, outputs: Array) -> Array:
        """Return Σ w·(y - H·β - c)² for each column β of `weights` and its y in `outputs`."""
        size, spread = len(weights), self.spread
        gaps = self.mean[size + outputs] - self.mean[:size] @ weights - intercepts
        if self.factored:
            errors = np.square(spread[size + outputs] - weights.T @ spread[:size]).sum(axis=1)
        else:
            squares, totals = (
                spread.diagonal()[:size] @ weights**2,
                spread.diagonal()[size + outputs],
            )
            pulls = np.triu(spread[:size, :size]) @ weights - spread[:size, size + outputs]
            errors = totals + 2 * np.einsum("ij,ij->j", weights, pulls) - squares
            errors = np.abs(errors) + np.finfo(np.float64).eps * (squares + totals)  # its rounding
        return np.asarray(errors + self.weight * gaps**2)

    def as_factor(self) -> "RowSummary":
        """Factor a Gram summary. What its rounding has lost stays lost."""
        norms = np.sqrt(self.spread.diagonal()) + 1e-300
        values, axes = np.linalg.eigh(self.spread / norms / norms[:, None], UPLO="U")
        factor = np.ascontiguousarray(norms[:, None] * axes * np.sqrt(np.maximum(values, 0)))
        return replace(self, spread=_compress(factor), factored=True)

    def as_gram(self) -> "RowSummary":
        return replace(self, spread=np.triu(self.spread @ self.spread.T), factored=False)

    def about_origin(self, *, in_place: bool = False) -> Array:
        """Return `spread` for the rows as they are, not centred: a fit with no intercept."""
        offset = math.sqrt(self.weight) * self.mean
        if self.factored:
            return np.column_stack([self.spread, offset])
        spread = self.spread if in_place else self.spread.copy()
        lapack.add_gram(offset[:, None], spread)
        return spread


def _compress(factor: Array) -> Array:
    """Return a factor of the same scatter that is taller than wide, or lower triangular."""
    size, width = factor.shape
    if width < size:
        return factor
    lower = np.zeros((size, size))
    lapack.add_to_factor(np.ascontiguousarray(factor), lower)
    return lower


def widened(factor: Array, columns: Array) -> Array:
    """Return a factor that takes in further columns, destroying them, at O(size²) each."""
    if factor.shape[1] < len(factor):  # with fewer rows than columns, they are their own factor
        return _compress(np.hstack([factor, columns]))
    lower = np.array(factor, order="C")
    lapack.add_to_factor(np.ascontiguousarray(columns), lower)
    return lower
