"""Calibrate class probabilities."""

import math

from fastelm._kernels.jit import Array, kernel


@kernel
def best_sharpness(scores: Array, codes: Array, weights: Array) -> float:
    """Minimise the log loss of softmax(sharpness · scores), which is convex, by Newton steps.

    Empty `weights` are equal. Labels are softened by one row's worth, so that separable classes
    get a finite answer.
    """
    n_rows, n_classes = scores.shape
    doubt = 1 / (n_rows + 1)
    sharpness, low, high = 2.0, 1e-3, 1e3
    for _ in range(40):
        slope = curvature = 0.0
        for row in range(n_rows):
            total = first = second = plain = 0.0
            top = scores[row, 0]
            for column in range(n_classes):
                top = scores[row, column] if scores[row, column] > top else top
            for column in range(n_classes):
                gap = scores[row, column] - top
                odds = 1.0 if gap == 0 else math.exp(sharpness * gap)
                total, first, second = total + odds, first + odds * gap, second + odds * gap * gap
                plain += gap
            wanted = (1 - doubt) * (scores[row, codes[row]] - top) + doubt * plain / n_classes
            weight, mean = weights[row] if weights.shape[0] else 1.0, first / total
            slope += weight * (mean - wanted)
            curvature += weight * (second / total - mean * mean)
        low, high = (sharpness, high) if slope < 0 else (low, sharpness)
        previous, sharpness = sharpness, sharpness - slope / (curvature + 1e-300)
        if not low <= sharpness <= high:
            sharpness = math.sqrt(low * high)
        elif abs(sharpness - previous) < 1e-3 * previous:  # the next would be about its square
            break
    return sharpness
