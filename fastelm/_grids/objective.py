"""A loss in units that suit float32, and the one ridge and step that all losses share."""

from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels import lanes
from fastelm._kernels.arrays import Array
from fastelm._readout.losses import Loss
from fastelm._runtime import tuned


class Objective(NamedTuple):
    """The loop's scores are (the model's - origin) / unit."""

    loss: Loss
    origin: Array
    unit: Array
    null: Array  # the loop's scores for a model that knows no feature
    usual_weight: float

    @classmethod
    def of(cls, loss: Loss, null: Array, errors: Array, usual_weight: float) -> Self:
        """`errors` is the size of each output's residuals, which only squared error needs."""
        origin = 0 * null if loss.code in (lanes.BINOMIAL, lanes.MULTINOMIAL) else null
        unit = errors if loss.code == lanes.SQUARED else np.ones(len(null))
        return cls(loss, origin, unit, null - origin, usual_weight)

    @property
    def has_classes(self) -> bool:
        return self.loss.code in (lanes.BINOMIAL, lanes.MULTINOMIAL)

    @property
    def curvature(self) -> float:
        """That of a usual row. Ridges are counted in rows."""
        return tuned.CLASS_CURVATURE if self.has_classes else 1.0

    def scores(self, outputs: Array) -> Array:
        return np.asarray((outputs - self.origin) / self.unit)

    def targets(self, Y: Array) -> Array:
        """Return them as `loss` takes them beside the loop's scores."""
        if self.loss.code == lanes.SQUARED:
            return self.scores(Y)
        targets = Y / np.exp(self.origin)  # float32 must not take a positive amount for 0
        return np.asarray(np.maximum(targets, 1e-30) if self.loss.power == 2 else targets)

    def losses(self, scores: Array, targets: Array) -> Array:
        """Return each row's loss. Both arrays are (n_rows, n_outputs)."""
        with np.errstate(over="ignore"):
            return np.asarray(self.loss.terms(scores.T[None].copy(), targets.T)[0][0])
