"""Calibrate prediction intervals on the errors of rows that a fit has not seen."""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from scipy.linalg import norm

from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array
from fastelm._linalg.sparse import SparseRows
from fastelm._network.intervals import LEVELS, Intervals, ramps
from fastelm._training.problem import HeldOut

_MOST_ROWS, _KNOT_ROWS, _ROWS_A_RAMP = 2000, 200, 25
_MOST_FEATURES, _MOST_RAMPS = 40, 30
_FEATURE_KNOTS, _OUTPUT_KNOTS = (
    (0.01, 0.2, 0.5, 0.8, 0.99),
    (0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 1),
)
_SIGNIFICANT = 2.5  # standard errors
_CLEAR = 10.0
_RIDGES = (1.0, 5.0, 25.0, 125.0)
_TIED, _ROUNDING = 0.05, 1e-6  # the share of the commonest y; a share of the usual error
_CHOICES = 2
_LARGEST_STEP = 8.0  # an error counts for at most this many times its expected size


def _candidates(
    values: Array, knots: tuple[float, ...], least: Array | float = 0.0
) -> tuple[Array, Array]:
    """Return the columns and ends of ramps between quantiles, which outliers cannot stretch."""
    sample = np.sort(values[spread_rows(len(values), _KNOT_ROWS)], axis=0)
    edges = sample[np.rint(np.multiply(knots, len(sample) - 1)).astype(np.intp)].T
    columns, places = np.nonzero(edges[:, 1:] / 2 - edges[:, :-1] / 2 > np.reshape(least, (-1, 1)))
    return columns, np.array([edges[columns, places], edges[columns, places + 1]])


def _strengths(design: Array, sizes: Array, shares: Array) -> Array:
    """Return, in standard errors, how far each column goes with the errors of any output."""
    design, sizes = design - shares @ design, sizes - shares @ sizes
    norms = np.sqrt(np.outer(shares @ design**2, shares @ sizes**2) * (shares @ shares))
    return np.asarray(
        (np.abs(design.T @ (shares[:, None] * sizes)) / (norms + 1e-300)).max(axis=1, initial=0)
    )


def _likely_features(X: Array | SparseRows, sizes: Array, shares: Array) -> tuple[Array, Array]:
    """Return the features whose value, or distance from the middle, tells most; and their
    values."""
    columns, values = (
        (np.arange(X.shape[1]), X) if isinstance(X, np.ndarray) else X.busiest_columns()
    )
    if len(columns) > _MOST_FEATURES:
        sample = values[spread_rows(len(values), _KNOT_ROWS)]
        low, high = sample.min(axis=0), sample.max(axis=0)
        places = ramps(values, np.array([low, np.where(high > low, high, np.inf)]))
        by_value, by_distance = (
            _strengths(v, sizes, shares) for v in (places, np.abs(places - shares @ places))
        )
        kept = np.sort(
            np.argsort(-np.maximum(by_value, by_distance), kind="stable")[:_MOST_FEATURES]
        )
        columns, values = columns[kept], values[:, kept]
    return columns, values


def _choose_ramps(
    X: Array | SparseRows, predicted: Array, sizes: Array, unit: Array, shares: Array, worth: float
) -> tuple[Array, Array, Array]:
    """Return the columns, ends and values of the ramps that go with the errors' size.

    The rows are `worth` so many independent ones.
    """
    roots = np.sqrt(np.minimum(sizes, _LARGEST_STEP))
    features, values = _likely_features(X, roots, shares)
    outputs = predicted[:, :_MOST_FEATURES]
    own, own_ends = _candidates(values, _FEATURE_KNOTS)
    # Leaving a row out moves even a constant by its error over the rows, which no ramp may see.
    others, other_ends = _candidates(
        outputs, _OUTPUT_KNOTS, _CLEAR * unit[:_MOST_FEATURES] / len(sizes)
    )
    columns, ends = np.append(features[own], X.shape[1] + others), np.hstack([own_ends, other_ends])
    design = ramps(np.hstack([values[:, own], outputs[:, others]]), ends)
    strengths = _strengths(design, roots, shares) * np.where(columns < X.shape[1], 1, 2)
    strengths *= math.sqrt(worth * (shares @ shares))
    best = np.argsort(-strengths, kind="stable")[
        : min(_MOST_RAMPS, max(0, int(worth) // _ROWS_A_RAMP - 2))
    ]
    kept = np.sort(best[strengths[best] > _SIGNIFICANT])
    return columns[kept], ends[:, kept], design[:, kept]


def _fit_sizes(design: Array, sizes: Array, shares: Array) -> tuple[Array, Array]:
    """Fit exp(design @ weights) to `sizes`, up to a factor. Return the weights, and left-out logs.

    The loss is the gamma deviance, whose expected curvature is the same at every step.
    """
    weights, middle = shares / (shares @ shares), shares @ design
    centred, n_outputs = design - middle, sizes.shape[1]
    values, axes = np.linalg.eigh(centred.T * weights @ centred)
    # Each output is fitted under all the ridges, side by side.
    ridges, sizes = np.repeat(_RIDGES, n_outputs), np.tile(sizes, len(_RIDGES))
    rotated, gains = centred @ axes, 1 / (values[:, None] + ridges)
    slopes, level, weighted = np.zeros(gains.shape), np.zeros(len(ridges)), rotated.T * weights
    for _ in range(6):
        pulls = np.minimum(sizes * np.exp(-(rotated @ slopes + level)), _LARGEST_STEP) - 1
        level += shares @ pulls
        slopes += (weighted @ pulls - ridges * slopes) * gains
    leverage = weights[:, None] * (rotated**2 @ gains)
    logs = rotated @ slopes - pulls * leverage / (1 - leverage)
    losses = np.log(shares @ (sizes * np.exp(-logs)) + 1e-300) + shares @ logs
    best = n_outputs * losses.reshape(-1, n_outputs).argmin(axis=0) + np.arange(n_outputs)
    slopes = axes @ slopes[:, best]
    return slopes, logs[:, best] + middle @ slopes


def _quantiles(scores: Array, shares: Array, n_rows: float) -> Array:
    """A new score falls below the i-th of n with a chance of i / (n + 1)."""
    order = np.argsort(scores, kind="stable")
    scores, shares = scores[order], shares[order]
    levels = ((np.cumsum(shares) - shares / 2) * n_rows + 0.5) / (n_rows + 1)
    # Beyond the outermost scores, the tails are taken to be normal.
    spread = norm(np.sqrt(shares) * scores)  # whose squares may overflow
    low, high = map(NormalDist().inv_cdf, levels[[0, -1]])
    beyond = _normal_scores() - np.clip(_normal_scores(), low, high)
    return np.asarray(np.maximum.accumulate(np.interp(LEVELS, levels, scores) + spread * beyond))


@functools.cache
def _normal_scores() -> Array:
    return np.array(list(map(NormalDist().inv_cdf, LEVELS)))


def _rows_worth(signs: Array, shares: Array, groups: Array | None) -> float:
    """Return how many independent rows these are worth. Those of a group may err alike."""
    if groups is None:
        return 1 / float(shares @ shares)
    members = np.unique(groups, return_inverse=True)[1]
    together = max(
        np.square(np.bincount(members, shares * (own - shares @ own))).sum() for own in signs.T
    )
    return 1 / max(float(together), float(shares @ shares))


def _outermost(quantiles: list[Array]) -> Array:
    is_lower = (LEVELS < 0.5)[:, None]
    return np.asarray(np.where(is_lower, np.min(quantiles, axis=0), np.max(quantiles, axis=0)))


def fit_intervals(
    held: HeldOut, predict: Callable[[Array], Array], floored_from: Array
) -> Intervals | None:
    """predict(rows) gives what the model itself makes of some of the held rows."""
    rows = np.flatnonzero(np.isfinite(held.predicted).all(axis=1))
    if len(rows := rows[spread_rows(len(rows), _MOST_ROWS)]) < 2:
        return None
    X, Y, predicted, shares = (part[rows] for part in held[:4])
    errors, shares = Y - predicted, shares / shares.sum()
    unit = shares @ np.abs(errors) + 1e-300
    groups = None if held.groups is None else held.groups[rows]
    sizes, n_rows = np.abs(errors) / unit, _rows_worth(np.sign(errors), shares, groups)
    columns, ends, design = _choose_ramps(X, predicted, sizes, unit, shares, n_rows)
    weights, logs = np.zeros((0, len(unit))), 0 * errors
    if len(columns):
        weights, logs = _fit_sizes(design, sizes, shares)
    samples = [(errors * np.exp(-logs), shares)]
    if held.weights is not None:  # a short exposure errs most, and new rows come without weights
        is_light = (own := held.weights[rows]) <= np.median(own)
        samples.append((samples[0][0][is_light], (shares / own)[is_light]))
    if np.unique(Y, return_counts=True)[1].max() > max(_TIED * len(Y), 1):
        # Errors may tie, and then any shift between the held-out fits and the model loses them all.
        fitted = predict(rows)
        design[:, columns >= X.shape[1]] = ramps(
            fitted[:, columns[columns >= X.shape[1]] - X.shape[1]],
            ends[:, columns >= X.shape[1]],
        )
        scores, slack = (Y - fitted) * np.exp(-design @ weights), _ROUNDING * unit
        samples += [(scores - slack, shares), (scores + slack, shares)]
    quantiles = [
        np.transpose([_quantiles(own, by / by.sum(), n_rows) for own in (scores / unit).T])
        for scores, by in samples
    ]
    # The few groups that were held out also chose the nodes and the ridge.
    unit = unit * (1 + _CHOICES * (1 / n_rows - shares @ shares))
    has_gap = (Y == 0).any(axis=0) & Y.any(axis=0) & (Y >= 0).all(axis=0)
    gaps = np.where(has_gap, np.where(Y > 0, Y, np.inf).min(axis=0) / 2, 0)
    table = unit * _outermost(quantiles)
    return Intervals(columns, ends, weights, table, n_rows, floored_from, gaps)
