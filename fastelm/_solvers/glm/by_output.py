"""The base of the families in which each output has a loss of its own."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._readout.likelihood.blend import fit_blend
from fastelm._solvers.glm.family import Blend, Family, Judged


class ByOutput(Family):
    null: Array  # the scores of a model that knows no feature

    def _dispersion(self, scores: Array, Y: Array, shares: Array) -> float:
        """The loss that counts as one row's worth of evidence."""
        return 1.0

    def _about_null(self, gains: Array, scores: Array, judged: Judged) -> Blend:
        middle = np.average(scores, axis=0, weights=judged.shares) * self.problem.intercept
        return Blend(gains[None], self.null - gains * middle)

    def blend(self, scores: list[Array], judged: Judged, usual: Array, trust: float) -> Blend:
        level = np.full(scores[0].shape, float(self.problem.intercept))
        parts = np.array([*(part - self.null for part in scores), level]).transpose(2, 0, 1)
        weights, factors = judged.shares / judged.shares.mean(), []
        for own, y, null in zip(parts, judged.data.Y.T, self.null, strict=True):
            unit = self._dispersion(null + usual @ own[:-1], y, weights)
            factors.append(
                fit_blend(
                    self.loss,
                    own[:, None],
                    y[None],
                    weights / unit,
                    np.append(usual, 0),
                    trust,
                    null,
                )
            )
        found = np.transpose(factors)
        return Blend(found[:-1], found[-1] + self.null * (1 - found[:-1].sum(axis=0)))
