"""Calibrate class probabilities."""

import math

from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import decay64
from fastelm._kernels.jit import kernel


@kernel
def best_sharpness(scores: Array, codes: Array, weights: Array, gaps: Array, odds: Array) -> float:
    """Minimise the log loss of softmax(sharpness · scores), which is convex, by Newton steps.

    Empty `weights` are equal. Labels are softened by one row's worth, so that separable classes
    get a finite answer. `gaps` and `odds` are flat scratch arrays of the size of `scores`.
    """
    n_rows, n_classes = scores.shape
    doubt, wanted = 1 / (n_rows + 1), 0.0
    for row in range(n_rows):
        top, weight = scores[row, 0], weights[row] if weights.shape[0] else 1.0
        for column in range(n_classes):
            top = scores[row, column] if scores[row, column] > top else top
        for column in range(n_classes):
            gaps[row * n_classes + column] = gap = scores[row, column] - top
            wanted += weight * gap * (doubt / n_classes + (1 - doubt) * (column == codes[row]))
    sharpness, low, high = 2.0, 1e-3, 1e3
    for _ in range(40):
        for index in range(scores.size):
            odds[index] = decay64(sharpness * gaps[index])
        slope, curvature = -wanted, 0.0
        for row in range(n_rows):
            total = first = second = 0.0
            for index in range(row * n_classes, (row + 1) * n_classes):
                moment = odds[index] * gaps[index]
                total, first = total + odds[index], first + moment
                second += moment * gaps[index]
            weight, mean = weights[row] if weights.shape[0] else 1.0, first / total
            slope += weight * mean
            curvature += weight * (second / total - mean * mean)
        low, high = (sharpness, high) if slope < 0 else (low, sharpness)
        previous, sharpness = sharpness, sharpness - slope / (curvature + 1e-300)
        if not low <= sharpness <= high:
            sharpness = math.sqrt(low * high)
        elif abs(sharpness - previous) < 1e-3 * previous:  # the next would be about its square
            break
    return sharpness
