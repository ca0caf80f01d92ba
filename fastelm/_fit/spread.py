"""Model the size of held-out errors as the mean is modelled: a straight start, and then grids."""

import math
from contextlib import ExitStack
from functools import partial

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._grids.bins import Binning
from fastelm._grids.loop import Loop
from fastelm._grids.result import GridNodes
from fastelm._grids.style import Style
from fastelm._holdout.folds import dealt, fold_freely
from fastelm._holdout.holdout import Holdout
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._linalg.sparse import SparseRows
from fastelm._network.grids import Grids
from fastelm._network.spread import Spread
from fastelm._readout.losses import Loss, Pinball, Tweedie
from fastelm._readout.objective import Objective
from fastelm._runtime import tuned
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.records import altered
from fastelm._training.problem import HeldOut

_FEWEST_ROWS, _TAIL_ROWS, _MOST_OUTPUTS = 150, 1000, 8  # for grids at all, and for those of tails
_FEATURES, _SCREENED_ROWS = 12, 1500
_STYLE = Style(depth=4, cut_rows=2000, most_grids=24, patience=6, first_step=0.2, last_step=0.3)
_TAIL_STYLE = _STYLE._replace(most_grids=6, first_step=0.25, last_step=0.25)
_TAIL, _PLAIN = 0.95, 3.0
_LARGEST, _SMALLEST = 12.0, 0.05  # an error counts for between so many times its expected size
_LEAST_PREDICTION = 0.02  # of the mean; below it, errors shrink no further


def _strengths(values: Array, sizes: Array) -> Array:
    """How far each column's value, or distance from the middle, goes with the errors' size.

    They are in standard errors.
    """
    low, high = values.min(axis=0), values.max(axis=0)
    places = ((values - low) / (high - low + 1e-300)).astype(np.float32)
    places -= places.mean(axis=0)
    roots, strengths = np.sqrt(sizes).astype(np.float32), np.zeros(values.shape[1])
    roots = (roots - roots.mean(axis=0)) / (roots.std(axis=0) + 1e-30)
    for own in (places, np.abs(places)):
        norms = np.sqrt(np.einsum("ij,ij->j", own, own) - len(own) * own.mean(axis=0) ** 2 + 1e-3)
        strengths = np.maximum(strengths, np.abs(roots.T @ own).max(axis=0) / norms)
    return strengths


def _telling_features(X: Array | SparseRows, sizes: Array, is_free: Array) -> Array:
    rows = spread_rows(len(X), _SCREENED_ROWS)
    columns, values = (
        (np.arange(X.shape[1]), X[rows]) if isinstance(X, np.ndarray) else X[rows].busiest_columns()
    )
    if np.count_nonzero(is_free[columns]) <= _FEATURES:
        return np.asarray(columns[is_free[columns]])
    strengths = _strengths(values, sizes[rows]) * is_free[columns]
    return np.sort(columns[np.argsort(-strengths, kind="stable")[:_FEATURES]])


def _powers(logs: Array, sizes: Array, shares: Array) -> Array:
    """Return the slopes of the sizes' logs on these, by a gamma fit, as far as they are sure."""
    logs = logs - shares @ logs
    squares, slopes = shares @ logs**2 + 1e-300, np.zeros(logs.shape[1])
    for _ in range(4):
        ratios = sizes * np.exp(-slopes * logs)
        pulls = np.minimum(ratios / (shares @ ratios + 1e-300), _LARGEST) - 1
        slopes = np.clip(slopes + shares @ (pulls * logs) / squares, 0, 1)
    doubts = shares**2 @ (pulls * logs) ** 2 / squares / squares
    return np.asarray(slopes * np.maximum(1 - 2 * doubts / (slopes**2 + 1e-100), 0))


class _Booster:
    """Half of the rows choose the cuts, and the others judge."""

    def __init__(self, inputs: Array, held: HeldOut) -> None:
        groups = np.arange(len(inputs))
        if held.groups is not None:
            groups = np.unique(held.groups, return_inverse=True)[1]
        folding = fold_freely(partial(dealt, 6), 3, None, groups)
        weights = read_only(held.shares / held.shares.mean())
        self._rows = Dataset(
            inputs, held.Y, weights, None, None, 1, Monitor(), groups=groups, folding=folding
        )
        ones = np.ones(inputs.shape[1])
        self._binning, self._rng = Binning.of(inputs, ones, ones, 0), np.random.default_rng(0)

    def grids(self, loss: Loss, style: Style, Y: Array) -> tuple[Grids | None, Array]:
        """Also return their sums on the rows; on the judged ones, from lanes without them."""
        rows = self._rows.with_targets(frozen(np.ascontiguousarray(Y)))
        judged = np.flatnonzero(rows.is_held())
        if not (len(self._binning.counts) and 0 < len(judged) < len(Y)):
            return None, 0 * Y
        weights = (data := rows.take(judged)).all_weights()
        objective = Objective(
            loss, rows, Holdout(judged, data, weights / weights.sum(), weights, False)
        )
        null = objective.null
        loop = Loop(objective, null, self._binning, style, None, self._rng, None, ExitStack())
        while tasks := loop.tasks():
            for task in tasks:
                task()
        before, after = (objective.losses(own).sum(axis=0) for own in (null.scores, loop.scores()))
        if not objective.gain_in_errors(before, after) > tuned.SIGNIFICANT:
            return None, 0 * Y
        grids = GridNodes([loop], np.ones(rows.X.shape[1])).packed()
        sums = grids.sums(rows.X, 1)
        sums[objective.holdout.rows] = (loop.scores() - null.scores).T
        return grids, sums


def _lasting(held: HeldOut, power: float, follows_rate: bool) -> Array:
    """Part the variance into chance, e·rate^power, and what sets a row apart, (e·rate)²."""
    assert held.offsets is not None
    exposures, found = np.exp(held.offsets[:, 0]), []
    for y, mean in zip(held.Y.T, held.predicted.T, strict=True):
        rates = mean / exposures
        chance, lasting, squares = exposures * rates**power, mean**2, (y - mean) ** 2
        if power == 1 and np.allclose(y, y.round()):  # chance gives counts a variance of their mean
            parts = 1.0, 0.0
            for _ in range(2):  # each square counts by its precision
                gains = held.shares / (1 + max(parts[1], 0) * mean) ** 2
                parts = 1.0, gains @ (squares - y) / (gains @ lasting)
        else:
            design = np.array([chance / chance.mean(), lasting / lasting.mean()])
            gains = held.shares / design.sum(axis=0) ** 2
            solved = np.linalg.lstsq(design * gains @ design.T, design * gains @ squares)[0]
            parts = solved[0] / chance.mean(), solved[1] / lasting.mean()
        if power == 2 or parts[0] <= 0:
            whole = held.shares @ (squares / lasting)
            parts = 1e-9 * whole, whole
        usual = 1.0 if follows_rate else np.median(rates) ** (2 - power)
        ratio = max(parts[1], 0) / parts[0]
        found.append([ratio * usual, (2 - power) * follows_rate, parts[0], power])
    return np.transpose(found)


@np.errstate(all="ignore")
def fit_spread(
    held: HeldOut, sizes: Array, signs: Array | None, log_power: float | None
) -> tuple[Spread, Array]:
    """Return it, and its logs on these rows, whose errors have these `sizes`, of about 1.

    Beside constrained features, a size may only grow with the prediction, and ignores them. Bounds
    are then monotone as the predictions are.
    """
    predicted, shares, is_above = held.predicted, held.shares, held.predicted < held.Y
    is_amount = (held.Y.min(axis=0) >= 0) & (shares @ predicted > 0)
    least = np.where(is_amount, _LEAST_PREDICTION * (shares @ predicted), 1)
    logs = np.log(np.maximum(predicted, least) / least)
    spread = Spread(np.empty(0), least, np.nan_to_num(_powers(logs, sizes, shares)) * is_amount)
    if log_power and held.offsets is not None:
        exposures = frozen(np.array([held.offsets.min(), held.offsets.max()]))
        lasting = frozen(np.nan_to_num(_lasting(held, log_power, signs is None)))
        spread = altered(spread, exposures=exposures, lasting=lasting)
    logs *= spread.powers
    if len(sizes) < _FEWEST_ROWS or sizes.shape[1] > _MOST_OUTPUTS:
        return spread, np.array([logs, logs])

    def left() -> Array:
        ratios = sizes * np.exp(-logs)
        return np.asarray(np.clip(ratios / (shares @ ratios + 1e-300), _SMALLEST, _LARGEST))

    is_free = np.ones(held.X.shape[1], bool) if signs is None else signs == 0
    spread = altered(spread, columns=frozen(_telling_features(held.X, left(), is_free)))
    inputs = spread.inputs(held.X, predicted * (signs is None), held.offsets)
    # On few rows, grids find nothing that is not plain to see.
    if len(sizes) < _TAIL_ROWS and not _strengths(inputs, left()).max() > _PLAIN:
        return spread, np.array([logs, logs])
    booster = _Booster(inputs, held)
    grids, sums = booster.grids(Tweedie(2), _STYLE, left())
    spread, logs, sums = altered(spread, sizes=grids), logs + sums, np.zeros((len(logs), 2, 1))
    if len(sizes) >= _TAIL_ROWS:
        ends = [np.where(is_above == side, np.log(left()), -math.inf) for side in (False, True)]
        grids, sums = booster.grids(Pinball(_TAIL), _TAIL_STYLE, np.maximum(np.hstack(ends), -1))
        spread = altered(spread, tails=grids)
    return spread, logs + sums.reshape(len(logs), 2, -1).swapaxes(0, 1)
