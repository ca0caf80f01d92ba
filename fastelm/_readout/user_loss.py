"""A loss that the user has written, in units in which it is like squared error on unit targets."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._readout.losses import Loss

LossFunction = Callable[[Array, Array], Any]

_PARTS = "loss", "slope", "curvature"
_FLOOR_STEPS = 20


def _checked(function: LossFunction, y: Array, score: Array) -> list[Array]:
    """Infinity is let through, since a step that overflows is shortened."""
    with np.errstate(over="ignore"):
        found = function(read_only(y), read_only(score))
    if not (
        isinstance(found, tuple | list | np.ndarray) and np.ndim(found[:0]) and len(found) == 3
    ):
        raise ValueError("the loss must return three arrays: each row's loss, slope and curvature")
    parts = [np.asarray(part, np.float64) for part in found]
    for name, part in zip(_PARTS, parts, strict=True):
        if part.shape != y.shape:
            raise ValueError(
                f"the loss returned a {name} of shape {part.shape} for y of shape {y.shape}; "
                "return one value for each row"
            )
        is_bad = ~(part >= 0) if name == "curvature" else np.isnan(part)
        if is_bad.any() and (is_bad := is_bad & ~np.isinf(parts[0])).any():
            row = is_bad.argmax()
            raise ValueError(
                f"the loss returned {'NaN as the' if np.isnan(part[row]) else 'a negative'} {name} "
                f"at y={y[row]:g} and score={score[row]:g}; it must be convex, and defined for "
                "every score"
            )
    return parts


def _best_score(function: LossFunction, y: Array, shares: Array) -> float:
    def slope(score: float) -> float:
        return float(np.nan_to_num(_checked(function, y, np.full(len(y), score))[1] @ shares))

    near, far = 0.0, -np.sign(first := slope(0.0))
    while first * slope(far) > 0:
        near, far = far, 2 * far
        if abs(far) > 1e150:
            raise ValueError("the loss falls for ever as the score moves; check its slope's sign")
    from scipy.optimize import brentq  # a slow import, which other fits do without

    return float(brentq(slope, near, far, xtol=1e-200, disp=False)) if first else 0.0


class UserLoss(Loss):
    """The function's score is center + scale · η. The targets stay as the user gave them."""

    code, is_delicate, predicts_y, describes_y = -1, True, False, False

    def __init__(self, function: LossFunction, center: float, scale: float, bend: float) -> None:
        """`bend` is a usual row's curvature."""
        self._function, self.center, self.scale, self._bend = function, center, scale, bend

    @classmethod
    def for_targets(cls, function: LossFunction, Y: Array, weights: Array) -> Self:
        y, shares = Y.ravel(), np.repeat(weights / weights.sum() / Y.shape[1], Y.shape[1])
        center = _best_score(function, y, shares)
        _, slopes, curvatures = _checked(function, y, np.full(len(y), center))
        if not 0 < (bend := float(curvatures @ shares)) < np.inf:
            raise ValueError(
                f"the loss has a mean curvature of {bend:g}; it must be positive, so round any "
                "corner, or return that of a parabola which lies above the loss"
            )
        return cls(function, center, float(np.square(slopes / bend) @ shares) ** 0.5 or 1.0, bend)

    def derivatives(self, scores: Array, Y: Array) -> tuple[Array, Array, Array]:
        scores = self.center + self.scale * scores.astype(np.float64)
        Y = np.broadcast_to(Y, scores.shape)
        losses, slopes, curvatures = (
            part.reshape(scores.shape) / self._bend
            for part in _checked(self._function, Y.ravel(), scores.ravel())
        )
        return losses / self.scale**2, slopes / self.scale, curvatures

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        return self.derivatives(scores, Y)[:2]

    def curvatures(self, scores: Array, Y: Array) -> Array:
        return self.derivatives(scores, Y)[2]

    def constant(self, Y: Array, shares: Array) -> Array:
        best = np.array([_best_score(self._function, y, shares) for y in Y])
        return np.asarray((best - self.center) / self.scale)

    def floors(self, Y: Array) -> Array:
        """Newton's steps, which shorten where they overshoot, find about each row's least loss."""
        scores, reach = np.zeros(Y.shape), np.full(Y.shape, 2.0)
        least, slopes, curvatures = self.derivatives(scores, Y)
        for _ in range(_FLOOR_STEPS):
            step = np.clip(slopes / (curvatures + 1e-9), -reach, reach)
            tried = scores - step, *self.derivatives(scores - step, Y)
            gains = tried[1] <= least
            scores, least, slopes, curvatures = np.where(
                gains, tried, (scores, least, slopes, curvatures)
            )
            reach = np.where(gains, reach, np.abs(step) / 2)
        return least

    def ridge_unit(self, scale: float) -> float:
        return self._bend

    def in_given_units(self) -> "UserLoss":
        return UserLoss(self._function, 0.0, 1.0, 1.0)
