"""Scale scores, and shift them, by their loss on held-out rows."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._readout.losses import Loss

_LEAST_GAIN = 1e-3  # too little to move a probability, but it keeps the order of the scores


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is shortened
def fit_scaling(
    loss: Loss, parts: Array, Y: Array, weights: Array, trust: float, offset: Array | float = 0.0
) -> Array:
    """Return the a > 0 and b for which offset + a · scores + b · shifts has the least loss.

    `parts` is those two, (2, n_outputs, n_rows). The factors are drawn towards 1 and 0, as if by
    `trust` rows of weight 1.
    """
    parts, Y, weights, offset = (np.asarray(own, np.float32) for own in (parts, Y, weights, offset))
    usual, floor = np.array([1.0, 0.0]), np.array([_LEAST_GAIN, -np.inf])
    flat = parts.reshape(len(parts), -1)

    def scores(factors: Array) -> Array:
        return np.asarray(offset + (factors.astype(np.float32) @ flat).reshape(parts.shape[1:]))

    def measure(factors: Array) -> tuple[float, Array]:
        losses, slopes = loss.terms(scores(factors), Y)
        pull = trust * (factors - usual)
        value = losses[0] @ weights + pull @ (factors - usual) / 2
        return float(value), flat @ (slopes * weights).ravel() + pull

    factors, (value, slopes) = usual, measure(usual)
    for _ in range(30):
        curvature = loss.curvature_along(parts, scores(factors), Y, weights) + trust * np.eye(2)
        if not np.isfinite(curvature).all():
            break
        free, step = (factors > floor) | (slopes < 0), np.zeros(2)
        step[free] = np.linalg.lstsq(curvature[free][:, free], slopes[free])[0]
        if step @ slopes < 1e-2:
            break
        for length in 0.5 ** np.arange(12):
            if (trial := measure(moved := np.maximum(factors - length * step, floor)))[0] < value:
                factors, (value, slopes) = moved, trial
                break
        else:
            break
    return factors
