"""Calibrate prediction intervals on the errors of rows that a fit has not seen.

Errors within a group count as fewer rows, as far as their signs agree. A bound is the outermost of
up to three. One is for all the rows by weight. With weights, another is for the lighter half by
row. Where one value of y is common or the fit is exact, the third is from the model's own training
errors, since the least shift between it and the held-out fits could then miss every row.
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from scipy.linalg import norm

from fastelm._data.sample import spread_rows
from fastelm._fit.spread import fit_spread
from fastelm._kernels.arrays import Array, frozen
from fastelm._network.intervals import LEVELS, Intervals, normal_scores
from fastelm._training.problem import HeldOut

_MOST_ROWS, _TIED_ROWS = 5000, 1000
_TIED, _ROUNDING = 0.05, 1e-6  # the share of the commonest y; a share of a number's size
_CHOICES = 2


def _quantiles(scores: Array, shares: Array, n_rows: float) -> Array:
    """A new score falls below the i-th of n with a chance of i / (n + 1)."""
    order = np.argsort(scores, kind="stable")
    scores, shares = scores[order], shares[order]
    levels = ((np.cumsum(shares) - shares / 2) * n_rows + 0.5) / (n_rows + 1)
    # Beyond the outermost scores, the tails are taken to be normal.
    spread = norm(np.sqrt(shares) * scores)  # whose squares may overflow
    low, high = map(NormalDist().inv_cdf, levels[[0, -1]])
    beyond = normal_scores() - np.clip(normal_scores(), low, high)
    return np.asarray(np.maximum.accumulate(np.interp(LEVELS, levels, scores) + spread * beyond))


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
    held: HeldOut,
    predict: Callable[[Array], Array],
    floored_from: Array,
    signs: Array | None,
    log_power: float | None,
) -> Intervals | None:
    """predict(rows) gives what the model itself makes of some of the held rows."""
    rows = np.flatnonzero(np.isfinite(held.predicted).all(axis=1))
    if len(rows := rows[spread_rows(len(rows), _MOST_ROWS)]) < 2:
        return None
    if len(rows) < len(held.Y):
        held = HeldOut(*(part if part is None else part[rows] for part in held))  # type: ignore[arg-type]
    X, Y, predicted, shares = (held := held._replace(shares=held.shares / held.shares.sum()))[:4]
    errors = Y - predicted
    unit, n_rows = (
        shares @ np.abs(errors) + 1e-300,
        _rows_worth(np.sign(errors), shares, held.groups),
    )
    spread, logs = fit_spread(held, np.abs(errors) / unit, signs, log_power)
    samples = [(errors * np.exp(-np.where(errors < 0, logs[0], logs[1])), shares)]
    if (own := held.weights) is not None:  # short exposures err most, and new rows have no weights
        is_light = own <= np.median(own)
        samples.append((samples[0][0][is_light], (shares / own)[is_light]))
    is_exact = (unit < _ROUNDING * np.abs(Y).max(axis=0)).any()
    if is_exact or np.unique(Y, return_counts=True)[1].max() > max(_TIED * len(Y), 1):
        some = spread_rows(len(Y), _TIED_ROWS)
        fitted, slack = predict(rows[some]), _ROUNDING * unit
        logs = spread.logs(X[some], fitted, None if held.offsets is None else held.offsets[some])
        scores = (Y[some] - fitted) * np.exp(-np.where(Y[some] < fitted, logs[0], logs[1]))
        samples += [(scores - slack, shares[some]), (scores + slack, shares[some])]
    quantiles = [
        np.transpose([_quantiles(own, by / by.sum(), n_rows) for own in (scores / unit).T])
        for scores, by in samples
    ]
    # The few groups that were held out also chose the nodes and the ridge.
    unit = unit * (1 + _CHOICES * (1 / n_rows - shares @ shares))
    has_gap = (Y == 0).any(axis=0) & Y.any(axis=0) & (Y >= 0).all(axis=0)
    gaps = np.where(has_gap, np.where(Y > 0, Y, np.inf).min(axis=0) / 2, 0)
    table = unit * _outermost(quantiles)
    no_ramps = np.empty(0), np.empty((2, 0)), np.empty((0, len(unit)))
    return Intervals(*no_ramps, table, n_rows, floored_from, gaps, spread)


def set_masses(held: HeldOut | None) -> Array | None:
    """Return quantiles of the chance that held-out rows give to classes likelier than theirs."""
    if held is None:
        return None
    chances = held.predicted
    own = np.take_along_axis(chances, held.Y[:, None], axis=1)
    order = np.argsort(masses := (chances * (chances > own)).sum(axis=1))
    shares = np.cumsum(held.shares[order]) / held.shares.sum() * len(order) / (len(order) + 1)
    return frozen(np.append(masses[order], 1)[shares.searchsorted(LEVELS)])
