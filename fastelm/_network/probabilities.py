"""Class probabilities: a softmax of the scores, and its calibration."""

import numpy as np

from fastelm._kernels.sharpness import best_sharpness
from fastelm._runtime.arrays import UNWEIGHTED, Array, read_only


def scores_per_class(scores: Array) -> Array:
    """Two classes share one score column, positive for the second; spell both out."""
    return np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores


def softmax(scores: Array, sharpness: float) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def log_loss(scores: Array, codes: Array, weights: Array | None) -> float:
    gaps = scores - scores.max(axis=1, keepdims=True)
    losses = np.log(np.exp(np.maximum(gaps, -60)).sum(axis=1)) - gaps[np.arange(len(codes)), codes]
    return float(np.average(losses, weights=weights))


def fit_sharpness(scores: Array, codes: Array, weights: Array | None) -> float:
    """Return the sharpness whose probabilities have the least log loss."""
    weights = UNWEIGHTED if weights is None else read_only(weights)
    gaps, odds = np.empty(scores.size), np.empty(scores.size)
    return best_sharpness(np.ascontiguousarray(scores), read_only(codes), weights, gaps, odds)


def fit_blend(parts: Array, codes: Array, shares: Array, usual: Array, trust: float) -> Array:
    """Return the factors for which softmax(Σ factor · part) has the least log loss.

    `parts` is (n_parts, n_rows, n_classes), and the last is the log base rates; no other gets a
    negative factor. The factors are drawn towards `usual`, as if by `trust` rows.
    """
    weights, own = shares * len(codes) / shares.sum(), parts[:, np.arange(len(codes)), codes]

    def measure(factors: Array) -> tuple[float, Array]:
        scores = np.tensordot(factors, parts, 1)
        scores -= (top := scores.max(axis=1, keepdims=True))
        totals = (odds := np.exp(np.maximum(scores, -60))).sum(axis=1)
        loss = weights @ (np.log(totals) + top[:, 0] - factors @ own)
        return float(loss + trust * np.square(factors - usual).sum() / 2), odds / totals[:, None]

    factors, (loss, probabilities) = usual, measure(usual)
    floor = np.append(np.zeros(len(parts) - 1), -np.inf)
    for _ in range(30):
        means = np.einsum("jik,ik->ji", parts, probabilities)
        slopes = (means - own) @ weights + trust * (factors - usual)
        flat = parts.reshape(len(parts), -1)
        curvature = (
            flat * (probabilities * weights[:, None]).ravel() @ flat.T - means * weights @ means.T
        )
        free, step = (factors > floor) | (slopes < 0), np.zeros(len(parts))
        step[free] = np.linalg.solve(
            (curvature + trust * np.eye(len(parts)))[free][:, free], slopes[free]
        )
        if step @ slopes < 1e-3:
            break
        for length in 0.5 ** np.arange(12):
            if (trial := measure(moved := np.maximum(factors - length * step, floor)))[0] < loss:
                factors, (loss, probabilities) = moved, trial
                break
    return factors
