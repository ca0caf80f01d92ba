"""The share of the variance that predictions explain, in any units."""

import numpy as np

from fastelm._kernels.jit import Array


def r_squared(Y: Array, predicted: Array, weights: Array | None) -> float:
    deviations = Y - Y[0]
    deviations -= np.average(deviations, axis=0, weights=weights)
    unit = np.abs(deviations).max(axis=0)  # squares of raw values could overflow
    unit[unit == 0] = 1
    total = np.average((deviations / unit) ** 2, axis=0, weights=weights)
    left = np.average(((Y - predicted) / unit) ** 2, axis=0, weights=weights)
    # As in scikit-learn, a constant target scores 1 if it is met and 0 otherwise.
    unexplained = np.divide(left, total, out=(left > 0).astype(float), where=total > 0)
    return float(np.mean(1 - unexplained))
