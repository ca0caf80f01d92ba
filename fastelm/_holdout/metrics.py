"""The errors that reports and scores give, in any units."""

import math
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._network.probabilities import scores_per_class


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


def judged(scores: Array, codes: Any, shares: Array | None) -> tuple[Array, Array, Array | None]:
    """Drop the rows whose scores are NaN, because they were never held out."""
    if (kept := scores[:, 0] == scores[:, 0]).all():
        return scores, codes, shares
    return scores[kept], codes[kept], None if shares is None else read_only(shares[kept])


def error_rate(scores: Array, codes: Any, shares: Array | None) -> float:
    scores, codes, shares = judged(scores, codes, shares)
    wrong = scores_per_class(scores).argmax(axis=1) != codes
    if shares is None or shares.min() == shares.max():
        return int(np.count_nonzero(wrong)) / len(wrong)
    return float(np.average(wrong, weights=shares))


def label_error_rate(scores: Array, Y: Array, shares: Array | None) -> float:
    return float(np.average((scores * Y <= 0).mean(axis=1), weights=shares))


def rmse(outputs: Array, Y: Array, shares: Array | None) -> float:
    unit = float(np.abs(outputs - Y).max()) or 1.0  # squares of raw values could overflow
    if math.isinf(unit):
        return unit
    return unit * math.sqrt(
        np.average(np.square((outputs - Y) / unit).mean(axis=1), weights=shares)
    )


def joint_error(errors: Array) -> Array:
    """One figure for the outputs on the last axis: a geometric mean, so no noisy one decides."""
    return np.asarray(np.exp(np.log(errors + 1e-300).mean(axis=-1)))


def log_loss(chances: Array, codes: Array, shares: Array | None) -> float:
    own = np.take_along_axis(chances, codes[:, None], axis=1)[:, 0]
    return float(np.average(-np.log(np.maximum(own, 1e-16)), weights=shares))


def area_under_curve(chances: Array, codes: Array, shares: Array) -> float:
    """Return the chance that a class's row outranks another; of several classes, the mean."""
    areas = []
    for code in range(chances.shape[1] == 2, chances.shape[1]):
        ranks = np.unique(chances[:, code], return_inverse=True)[1]
        own, others = (np.bincount(ranks, shares * ((codes == code) == side)) for side in (1, 0))
        if own.any() and others.any():
            areas.append(own @ (others.cumsum() - others / 2) / own.sum() / others.sum())
    return float(np.mean(areas or 0.5))
