"""Class probabilities: a softmax of the scores, and its calibration."""

import numpy as np

from fastelm._kernels.arrays import UNWEIGHTED, Array, read_only
from fastelm._kernels.sharpness import best_sharpness


def scores_per_class(scores: Array) -> Array:
    """Two classes share one score column, positive for the second; spell both out."""
    return np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores


def normalise(gaps: Array) -> tuple[Array, Array]:
    """The softmax over axis 1 of scores whose largest is 0, and the total that it divides by."""
    odds = np.exp(gaps)
    totals = odds.sum(axis=1, keepdims=True)
    odds /= totals
    return odds, totals[:, 0]


def softmax(scores: Array, sharpness: float | Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return normalise(sharpness * (scores - scores.max(axis=1, keepdims=True)))[0]


def fit_sharpness(scores: Array, codes: Array, weights: Array | None) -> float:
    """Return the sharpness whose probabilities have the least log loss."""
    weights = UNWEIGHTED if weights is None else read_only(weights)
    gaps, odds = np.empty(scores.size), np.empty(scores.size)
    return best_sharpness(np.ascontiguousarray(scores), read_only(codes), weights, gaps, odds)


def label_probabilities(scores: Array, sharpness: float | Array) -> Array:
    """Each label is two classes, which share a score. None is certain, so that logs are finite."""
    each = np.broadcast_to(sharpness, scores.shape).reshape(-1, 1)
    pairs = softmax(scores_per_class(scores.reshape(-1, 1)), each)
    return np.clip(pairs[:, 1].reshape(scores.shape), np.finfo(np.float64).tiny, 1 - 2.0**-53)


def probability_slopes(
    scores: Array, slopes: Array, sharpness: float | Array, is_multilabel: bool
) -> Array:
    """Given the slopes of the scores, (n_rows, n_scores, n), return those of the probabilities."""
    if is_multilabel or scores.shape[1] == 1:
        chances = label_probabilities(scores, sharpness)[:, :, None]
        return np.asarray(2 * np.reshape(sharpness, (-1, 1)) * chances * (1 - chances) * slopes)
    chances = softmax(scores, sharpness)[:, :, None]
    return np.asarray(
        sharpness * chances * (slopes - (chances * slopes).sum(axis=1, keepdims=True))
    )
