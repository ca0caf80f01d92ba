"""The running row summary of a stream, which cannot go through its rows a second time."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._operator.summary import RowSummary
from fastelm._operator.tallied import merged, whole_factor
from fastelm._readout.ridge import policy


@dataclass(frozen=True)
class Tally:
    """Rows go into the cheap Gram part while that is provably safe, and else into the factor.

    `least` is a lower bound on the least eigenvalue of H's scatter, measured at `measured_at` rows.
    """

    gram: RowSummary | None = None
    factor: RowSummary | None = None
    least: float = 0.0
    measured_at: int = 0

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in (self.gram, self.factor) if part)

    def whole_factor(self) -> RowSummary:
        return whole_factor(self.gram, self.factor)

    def add(self, mapper: Mapper, data: Dataset, ridge: float | None, fast: bool) -> "Tally":
        """Return the tally with these rows. A ridge of None will be chosen to suit the Gram."""
        tally, n_hidden, H = self, mapper.n_hidden, HiddenMatrix(mapper, data)
        if fast:  # its ridge is never so small that the Gram matrix is unsafe
            return replace(self, gram=merged(self.gram, H.summary("rounded")))
        expected = self._expected_trace(data, n_hidden)
        has_grown = self.n_rows >= 2 * max(self.measured_at, n_hidden)
        if has_grown and expected >= self._allowed_trace(ridge, n_hidden):
            values = scipy.linalg.svdvals(self.whole_factor().spread[:n_hidden])
            tally = replace(self, least=float(values[-1]) ** 2, measured_at=self.n_rows)
        if expected < (allowed := tally._allowed_trace(ridge, n_hidden)):
            added = H.summary("gram")
            gram = tally.gram.merge(added) if tally.gram else added
            if gram.spread.diagonal()[:n_hidden].sum() < allowed:
                return replace(tally, gram=gram)
        return replace(tally, factor=merged(tally.factor, H.summary("factor")))

    def _allowed_trace(self, ridge: float | None, n_hidden: int) -> float:
        if ridge is None:
            return math.inf
        return policy.safe_trace(ridge + self.least, n_hidden, 8, corrected=False)

    def _expected_trace(self, data: Dataset, n_hidden: int) -> float:
        """A guess that saves building a Gram matrix only to throw it away."""
        weight = len(data.X) if data.weights is None else float(data.weights.sum())
        if self.gram:
            return float(self.gram.spread.diagonal()[:n_hidden].sum()) * (
                1 + weight / self.gram.weight
            )
        if self.factor:
            return (
                float(np.square(self.factor.spread[:n_hidden]).sum()) * weight / self.factor.weight
            )
        return 0.0

    def merge(self, other: "Tally") -> "Tally":
        gram, factor = merged(self.gram, other.gram), merged(self.factor, other.factor)
        return Tally(gram, factor, self.least + other.least, self.measured_at)

    def faded(self, share: float) -> "Tally":
        """Return the tally with every row's weight multiplied by `share`."""
        if share < 1e-100:
            return Tally()
        gram, factor = (part.faded(share) if part else None for part in (self.gram, self.factor))
        # Rows that have faded beyond notice must not underflow.
        gram, factor = (part if part and part.weight > 1e-200 else None for part in (gram, factor))
        return Tally(gram, factor, self.least * share, int(self.measured_at * share))

    def recoded(self, matrix: Array, offset: Array) -> "Tally":
        """Return the tally for the outputs Y @ matrix + offset."""
        gram, factor = (p.recoded(matrix, offset) if p else None for p in (self.gram, self.factor))
        return replace(self, gram=gram, factor=factor)
