"""The base of the families in which each output has a loss of its own."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._readout.likelihood.scaling import fit_scaling
from fastelm._solvers.glm.family import Family, Judged, Scaling


class ByOutput(Family):
    def _dispersion(self, scores: Array, Y: Array, shares: Array) -> float:
        """The loss that counts as one row's worth of evidence."""
        return 1.0

    def _about_null(self, gains: Array, scores: Array, judged: Judged) -> Scaling:
        middle = np.average(scores, axis=0, weights=judged.shares) * self.problem.intercept
        return Scaling(gains, self.null - gains * middle)

    def best_scaling(self, scores: Array, judged: Judged, trust: float) -> Scaling:
        level = np.full((1, len(scores)), float(self.problem.intercept))
        weights, found = judged.shares / judged.shares.mean(), []
        for own, y, null in zip(scores.T, judged.data.Y.T, self.null, strict=True):
            evidence = weights / self._dispersion(own, y, weights)
            parts = np.array([own[None] - null, level])
            known = null + np.ravel(judged.data.known_scores())
            found.append(fit_scaling(self.loss, parts, y[None], evidence, trust, known))
        gains, shifts = np.transpose(found)
        return Scaling(gains, shifts + self.null * (1 - gains))
