"""Class probabilities: a softmax of the scores, with one fitted sharpness."""

import numpy as np

from fastelm._core.arrays import Array


def scores_per_class(scores: Array) -> Array:
    """Two classes share one score column, positive for the second; spell both out."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def softmax(scores: Array, sharpness: float) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit_sharpness(scores: Array, codes: Array, weights: Array | None) -> float:
    """Minimise the log loss of softmax(sharpness · scores), which is convex in the sharpness.

    Labels are softened by one row's worth, so that separable classes get a finite answer.
    """
    n_rows = len(scores)
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    scores = np.ascontiguousarray(scores.T)  # sums over classes are then sums of long rows
    scores = scores - scores.max(axis=0)
    doubt = 1 / (n_rows + 1)
    wanted = shares @ ((1 - doubt) * scores[codes, np.arange(n_rows)] + doubt * scores.mean(axis=0))
    sharpness, low, high = 2.0, 1e-3, 1e3
    for _ in range(40):
        odds = np.exp(np.maximum(sharpness * scores, -500))
        totals, moments = odds.sum(axis=0), odds * scores
        means = moments.sum(axis=0) / totals
        slope = shares @ means - wanted
        curvature = shares @ ((moments * scores).sum(axis=0) / totals - means**2)
        low, high = (sharpness, high) if slope < 0 else (low, sharpness)
        newton = sharpness - slope / max(curvature, 1e-100)
        previous, sharpness = sharpness, newton if low <= newton <= high else (low * high) ** 0.5
        if abs(sharpness - previous) < 1e-5 * previous:
            break
    return float(sharpness)
