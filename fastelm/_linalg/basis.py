"""An orthonormal basis that grows, with its triangular factor.

Blocks of 64 columns go through block Gram-Schmidt and Cholesky QR, twice. A block that fails a
check is split, down to single columns, which get classical Gram-Schmidt twice. A column is
dependent if its column of R⁻¹ shows a condition number above 1e13; the diagonal of R alone would
miss that. A ridge is one extra row for each node.
"""

import math

import numpy as np
from scipy.linalg import lapack as scipy_lapack

from fastelm._kernels.arrays import Array
from fastelm._kernels.orthogonalize import sweep
from fastelm._linalg import lapack
from fastelm._runtime.memory import require_memory
from fastelm._runtime.threads import by_parts

_NOTHING = np.empty(0)
_SMALLEST_BLOCK = 3


class Basis:
    """The QR factors of the independent columns seen so far, stored as rows: Aᵀ = lower · vectors.

    With `penalized`, each accepted column has one more entry, in a row of its own, which is how a
    ridge enters a least-squares problem. Callers hold BLAS at one thread.
    """

    def __init__(
        self, n_rows: int, capacity: int, penalized: bool, tolerance: float, n_threads: int
    ) -> None:
        self.n_rows, self.penalized, self.rank = n_rows, penalized, 0
        self._tolerance, self.n_threads = tolerance, n_threads
        self._largest_norm = 0.0
        self.vectors, self.lower = np.zeros((0, n_rows)), np.zeros((0, 0))
        self._reserve(capacity)

    @property
    def length(self) -> int:
        return self.n_rows + self.penalized * self.rank

    def _reserve(self, capacity: int) -> None:
        if capacity <= len(self.vectors):
            return
        capacity = max(capacity, 2 * len(self.vectors))  # doubling: O(N) copying a column
        # An odd multiple of 8 keeps the vectors out of each other's cache sets.
        stride = 8 * (math.ceil((self.n_rows + self.penalized * capacity) / 8) | 1)
        require_memory(
            8.0 * capacity * (stride + capacity),
            f"a QR factorisation of {self.n_rows:,} rows and {capacity:,} columns",
            "use a smaller n_hidden, or solver='least_squares', which does not keep the rows",
        )
        vectors, lower = np.zeros((capacity, stride)), np.zeros((capacity, capacity))
        vectors[: self.rank, : self.length] = self.vectors[: self.rank, : self.length]
        lower[: self.rank, : self.rank] = self.lower[: self.rank, : self.rank]
        self.vectors, self.lower = vectors, lower

    def resume(self, vectors: Array, lower: Array) -> None:
        """Take over the factors of an earlier basis."""
        self._reserve(rank := len(vectors))
        self.vectors[:rank, : vectors.shape[1]], self.lower[:rank, :rank] = vectors, lower
        self.rank, self._largest_norm = rank, float(row_norms(lower).max(initial=0))

    def extend(self, columns: Array, penalties: Array) -> list[bool]:
        """Take in each row of `columns` in turn, and return which were independent."""
        count, rank = len(columns), self.rank
        if not self.penalized and rank == self.n_rows:
            return [False] * count
        if count == 1 or count >= _SMALLEST_BLOCK:
            self._reserve(rank + count)
            block = self.vectors[rank : rank + count, : self.length + self.penalized * count]
            block[:, : self.n_rows] = columns
            if self.penalized:
                self.vectors[rank : rank + count, self.n_rows :] = 0
                block[:, self.length :] = np.diag(penalties)
            rows = self._orthogonalize(block[0]) if count == 1 else self._orthogonalize_block(block)
            if rows is not None and self._accept(rows):
                return [True] * count
            if count == 1:
                return [False]
        # Smaller blocks are better conditioned, and single columns need no Cholesky at all.
        step = max(1, count // 4)
        parts = (slice(start, start + step) for start in range(0, count, step))
        return [kept for part in parts for kept in self.extend(columns[part], penalties[part])]

    def _accept(self, rows: Array) -> bool:
        """Append rows to `lower`, unless that makes it numerically singular.

        A small diagonal entry is not the only sign: once earlier columns are nearly dependent, a
        dependent column leaves a large remainder. The new rows of the inverse show both cases.
        """
        count, size = rows.shape
        self.lower[self.rank : size, :size] = rows
        inverse = np.eye(count, size, self.rank)
        lapack.divide_by_lower(inverse, self.lower[:size, :size])
        norms = np.maximum.accumulate(np.maximum(row_norms(rows), self._largest_norm))
        with np.errstate(all="ignore"):
            if not (self._tolerance * norms * row_norms(inverse) < 1).all():
                return False
        self.rank, self._largest_norm = size, norms[-1]
        return True

    def _sweep(self, vector: Array, remove: Array, n_dots: int) -> Array:
        def work(part: slice) -> Array:
            dots = np.zeros(n_dots)
            sweep(self.vectors, vector, part.start, part.stop, remove, dots)
            return dots

        # Reading the basis from memory costs about as much as 16 operations an entry.
        return np.asarray(sum(by_parts(work, len(vector), 16 * self.rank, self.n_threads)))

    def _orthogonalize(self, vector: Array) -> Array | None:
        """Gram-Schmidt twice, in three passes over the basis. Returns the new row of `lower`."""
        first = self._sweep(vector, _NOTHING, self.rank)
        second = self._sweep(vector, first, self.rank)
        self._sweep(vector, second, 0)
        norm = math.sqrt(vector @ vector)
        # Twice is enough unless the first pass left nothing but rounding error.
        if norm <= math.sqrt(second @ second):
            return None
        vector /= norm
        return np.append(first + second, norm)[None]

    def project_out(self, block: Array) -> tuple[Array, Array]:
        """Remove the basis from the rows of `block`; return the coefficients and the new Gram."""
        count, length = block.shape
        basis = self.vectors[: self.rank, :length]
        split = (length, count * (2 * self.rank + count), self.n_threads)
        dots = np.asarray(sum(by_parts(lambda p: block[:, p] @ basis[:, p].T, *split)))

        def remove(part: slice) -> Array:
            lapack.subtract_product(dots, basis[:, part], block[:, part])
            return np.asarray(block[:, part] @ block[:, part].T)

        return dots, np.asarray(sum(by_parts(remove, *split)))

    def _orthonormalize_once(
        self, block: Array, smallest_pivot: float
    ) -> tuple[Array, Array] | None:
        dots, gram = self.project_out(block)
        lower, failed = scipy_lapack.dpotrf(gram, lower=1)
        if failed or not lower.diagonal().min() > smallest_pivot:
            return None
        lower = np.ascontiguousarray(lower)
        split = (block.shape[1], 2 * len(block) ** 2, self.n_threads)
        by_parts(lambda part: lapack.solve_lower(lower, block[:, part]), *split)
        return dots, lower

    def _orthogonalize_block(self, block: Array) -> Array | None:
        """Block Gram-Schmidt and Cholesky QR, twice. Returns the new rows of `lower`."""
        if (first := self._orthonormalize_once(block, 0.0)) is None:
            return None
        if (second := self._orthonormalize_once(block, 0.5)) is None:
            return None
        # The second round is exact only if the first left the block nearly orthonormal.
        if np.linalg.norm(second[1] - np.eye(len(block))) > 0.5:
            return None
        return np.hstack([first[0] + first[1] @ second[0], first[1] @ second[1]])


def row_norms(matrix: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)))
