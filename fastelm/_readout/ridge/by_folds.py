"""Fits that each leave out a fold, from the same pass as a fit that leaves out single rows."""

import functools

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._operator.matrix import Form, HiddenMatrix
from fastelm._operator.protocol import Summable
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge.assess import fit_without_folds
from fastelm._readout.ridge.judges import LeaveFoldsOut
from fastelm._readout.ridge.result import RidgeFit
from fastelm._readout.ridge.routes import request_for


class ByFolds:
    """Stands in for H. It sums `folded`, the same rows with folds, and keeps the folds' sums."""

    def __init__(self, H: Summable, folded: HiddenMatrix) -> None:
        self.mapper, self.rows, self.for_passes = H.mapper, H.rows, H.for_passes
        self.gains_by_rounding, self.suits_gram = H.gains_by_rounding, H.suits_gram
        self._folded, self._parts = folded, dict[int, RowSummary]()

    def summary(self, form: Form) -> RowSummary:
        self._parts = self._folded.fold_summaries(form)
        return functools.reduce(RowSummary.merge, self._parts.values())

    def readouts(self, fit: RidgeFit, intercept: bool) -> list[tuple[Array, Array]]:
        """Return the readout without each held fold, at the ridges of `fit`."""
        folding, parts = self._folded.rows.folding, self._parts
        assert folding is not None
        judge = LeaveFoldsOut.of(folding, parts or self._folded.fold_summaries("gram"))
        request = request_for(self.mapper, self.rows, None, intercept)
        ridges = np.unique(fit.ridge)
        fits = [fit_without_folds(judge, request, ridge) for ridge in ridges.tolist()]
        outputs = [np.equal(fit.ridge, ridge) for ridge in ridges]
        return [
            (np.select(outputs, [f[0] for f in own]), np.select(outputs, [f[1] for f in own]))
            for own in zip(*fits, strict=True)
        ]
