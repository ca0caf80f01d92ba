"""Automatic nodes for a solver that takes one layer of one size, and has one ridge for it all.

There is no blend to fall back on, so the layer starts with straight nodes where those do as well.
"""

import math

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.clock import clocks_of
from fastelm._holdout.holdout import PILOT_VALIDATION_ROWS, folded_freely, holdout_of
from fastelm._kernels.arrays import Array
from fastelm._layers.adapted import AdaptedSource
from fastelm._layers.search import Search, pilot_size
from fastelm._layers.straight import GENTLE, LEVELLING, WIDE, wide_nodes
from fastelm._readout.losses import Squared
from fastelm._readout.objective import Objective
from fastelm._readout.pipeline import Readout
from fastelm._readout.ridge.routes import fit_pilot
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

_FEWEST_ROWS_TO_JUDGE = 10
_ROWS_A_FEATURE = 2  # with fewer, to rank the features is to fit their noise
_TREND_NODES = 36  # as many nodes a sixth as steep are as free under a ridge as one, and straighter
_FORECAST_LEEWAY = 1.2  # how much more a linear forecast may err and still win; it ages better
_ROWS_AN_EVENT, _UNSEEN_SHARE = 8, 4  # how far a rare class excuses a linear fit's squared error


def _luck(n_rows: int) -> float:
    """Return the factor by which a search lowers the error on noise."""
    return 1.005 + 10 / n_rows + (40 / n_rows) ** 2


def _leeway(sample: Dataset, linear_error: float) -> float:
    """Return the factor by which a linear fit may err more than a pilot, and still be best."""
    if sample.codes is None:
        is_ordered = sample.folding and sample.folding.is_ordered
        return max(_luck(sample.n_rows), _FORECAST_LEEWAY if is_ordered else 1)
    # A rare class leaves few rows to go by. But least squares sees only part of a linear log
    # odds, so that excuses a few times what the linear fit explains, and no more.
    n_events = max(sample.n_rows - int(np.bincount(sample.codes).max()), 1)
    shares = sample.all_weights() / sample.all_weights().sum()
    variance = (shares @ np.square(sample.Y - shares @ sample.Y)).sum()
    excused = 1 + _UNSEEN_SHARE * (1 - linear_error / max(variance, 1e-300))
    return float(max(_luck(sample.n_rows), min(_luck(_ROWS_AN_EVENT * n_events), excused)))


class _Pilots:
    def __init__(self, source: AdaptedSource) -> None:
        self._source, self.least_error = source, math.inf
        self._holdout = holdout_of(source.sample, PILOT_VALIDATION_ROWS)

    def error(self, n_bent: int, linear: Array | None = None) -> float:
        """Return the held-out error of fresh bent nodes, after any straight ones."""
        source, mixture = self._source, self._source.mixture
        assert mixture is not None
        bent = mixture.draw(n_bent)[0] if n_bent else source.first_nodes[:0]
        error = fit_pilot(source.pilot_layer(bent, linear), source.sample, self._holdout)[0].error
        self.least_error = min(self.least_error, error)
        return error


def _start_straight(source: AdaptedSource, pilots: _Pilots, size: int, is_tuned: bool) -> None:
    """Only where the ridge will be tuned to the layer can nodes be so gentle as to extrapolate."""
    assert source.mixture is not None
    linear, pilot_error = source.mixture.placer.linear(size), pilots.error(pilot_size(source, size))
    alone = GENTLE * linear if is_tuned else linear
    errors = {0: pilots.error(0, alone)}
    room = min(size - len(linear), source.sample.n_rows // 2, tuned.NODES)
    if errors[0] > (chance := _leeway(source.sample, errors[0])) * pilot_error:
        return
    errors |= {extra: pilots.error(extra, linear) for extra in sorted({room // 8, room} - {0})}
    if errors[0] <= chance * min(errors.values()):
        source.first_nodes = np.resize(alone, (size if is_tuned else len(alone), alone.shape[1]))
        source.best_size, source.starts_with_trend = len(alone), is_tuned
    elif errors[0] <= pilot_error:
        extra = min(errors, key=errors.__getitem__)
        source.first_nodes, source.best_size = (
            linear,
            size if extra == room else len(linear) + extra,
        )


def _add_trend(source: AdaptedSource, pilots: _Pilots, clocks: Array, size: int) -> None:
    """Add a trend in time, if later rows bear it out."""
    first, count = source.first_nodes[: source.best_size], max(min(_TREND_NODES, size // 4), 1)
    n_bent = min(pilot_size(source, size), source.best_size - len(first))
    trend = np.zeros((count, first.shape[1]))
    steepness = LEVELLING * (1 if n_bent else GENTLE) / math.sqrt(count)
    trend[np.arange(count), np.resize(clocks, count)] = steepness
    more = np.vstack([first, trend])
    if pilots.error(n_bent, more) < tuned.CLEAR_GAIN * pilots.error(n_bent, first):
        source.first_nodes, source.starts_with_trend = more, True
        source.best_size = min(size, source.best_size + count)


def _start_wide(source: AdaptedSource, data: Dataset, pilot_error: float) -> None:
    """Start with one node for each output of a linear fit to all features, if that does better."""
    if not data.folding:
        groups, folding = folded_freely(data, data.n_rows, 1, 1)
        data = altered(data, groups=groups, folding=folding)
    objective = Objective(Squared(), data, holdout_of(data, held_only=True))
    nodes = wide_nodes(source.ground, np.flatnonzero(source.ground.varying))
    fit = Readout(nodes, objective, objective.null).fitted()
    errors = 2 * objective.mean_losses(fit.scores)
    if (errors.sum() if data.classifies else 2 * objective.error(fit.scores)) < pilot_error:
        layer, _ = nodes.as_layer(fit.parts[-1].readouts[-1])
        assert layer is not None
        weights = layer.weights
        source.first_nodes = np.pad(weights.T * (LEVELLING / GENTLE), ((0, 0), (0, 1)))
        source.best_size, source.has_fitted_nodes = weights.shape[1], True
        source.starts_with_trend = False


def search_for_size(
    source: AdaptedSource, data: Dataset, may_be_straight: bool, is_tuned: bool
) -> None:
    """`is_tuned` says that a ridge will be chosen to suit the layer."""
    if source.mixture is None:
        return
    size, n_varying = source.best_size, int(source.ground.varying.sum())
    clocks = clocks_of(source.sample) if may_be_straight and is_tuned else np.empty(0, np.intp)
    source.mixture.leave_out(clocks)
    Search(source, size).finish()
    source.has_fitted_nodes = data.n_rows < _ROWS_A_FEATURE * n_varying
    if not may_be_straight or source.sample.n_rows < _FEWEST_ROWS_TO_JUDGE:
        return
    _start_straight(source, pilots := _Pilots(source), size, is_tuned)
    if len(clocks):
        _add_trend(source, pilots, clocks, size)
    if is_tuned and min(n_varying, data.n_rows) > max(size, WIDE):
        _start_wide(source, data, pilots.least_error)
