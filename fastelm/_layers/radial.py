"""Radial nodes, centred on training rows or near them."""

import math
from dataclasses import replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._holdout.holdout import PILOT_VALIDATION_ROWS, holdout_of
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._layers.shapes import Shape, Trial, best_of, shares_from, with_best_steepness
from fastelm._layers.source import NodeSource, require_layer_memory
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._network.layer import Layer, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._readout.ridge.routes import fit_pilot
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

_PILOT_ROWS, _PILOT_NODES, _MOST_PILOT_VALUES = 2000, 250, 20_000_000
_MOST_ROUNDS = 5
_LEAST_ERROR = 0.01  # of y's spread: under it, sigmoids do as well
# Over this error, noise is the likelier cause. It grows on fewer rows, by the root of the ratio.
_MOST_ERROR, _AT_ROWS, _MOST_ERROR_EVER = 0.25, 4000, 0.7
_MOST_ROWS = 20_000  # with more, grids come as close in a fraction of the time
_ROWS_A_FEATURE = 10  # with fewer, the search for their widths wins by luck
_TRIAL_NODES, _NODES = 800, 2000  # a bump is local, so it takes many
_TRIAL_LEEWAY = 1.3  # all the nodes, on all the rows, err that much less than a trial
_UNEVEN = 0.2  # the widths' spread in logs, which also tells apart nodes that share a centre
_BLUR, _PROBES = 0.7, 30  # of the distance between neighbours, as so many rows show it
_IGNORED = 1e100  # as a scale: nothing was learnt of a constant feature, so it must not matter


class RadialSource(NodeSource):
    """Given a layer, it draws nodes that can join that layer. The targets are of unit size.

    A fitted `guide` shows which features count.
    """

    def __init__(
        self,
        standardize: bool,
        data: Dataset,
        size: int,
        rng: np.random.Generator,
        given: Layer | None = None,
        guide: tuple[Layer, Array] | None = None,
        hides_rows: bool = False,
    ) -> None:
        n_features = data.X.shape[1]
        require_layer_memory(size, n_features)
        self._data, self._rng, self.best_size, self._n_drawn = data, rng, size, 0
        self._order = rng.permutation(data.n_rows)
        sample = data.sample(min(_PILOT_ROWS, max(20, _MOST_PILOT_VALUES // n_features)), rng)
        sample = replace(sample, X=sample.dense_rows())
        center, spread = robust_center_and_spread(
            sample.X, center_and_spread(data.X, data.weights)[1]
        )
        scaling = (
            (center, np.where(spread > 0, spread, _IGNORED)) if standardize else (center, None)
        )
        self._blank = given or Layer(
            np.zeros((n_features, 1)), [1], "radial", *scaling, feature_names=data.feature_names
        )
        self._rows, self._sample, self._hides_rows = sample.X, sample, hides_rows
        self._holdout = holdout_of(sample, PILOT_VALIDATION_ROWS)
        centres = sample.X[rng.permutation(sample.n_rows)[: min(size, _PILOT_NODES)]]

        def attempt(shape: Shape) -> Trial:
            layer = self._layer(shape, centres, np.zeros(len(centres)))
            fit, _ = fit_pilot(layer, sample, self._holdout)
            return Trial(fit.error, shape, layer, fit.output_weights)

        def shares_in(layer: Layer, output_weights: Array) -> Array:
            shares = shares_from(layer, output_weights, sample.X, spread, 1)
            return np.where(shares > 0, shares, 1)

        may_stretch = standardize and not given and n_features > 1
        shares = shares_in(*guide) if guide and may_stretch else np.ones(n_features)
        best = trial = with_best_steepness(attempt, attempt(Shape(1.0, shares)))
        for _ in range(_MOST_ROUNDS * may_stretch):
            before, shares = trial.error, shares_in(trial.layer, trial.output_weights)
            trial = attempt(trial.shape._replace(shares=shares))
            if trial.error < tuned.CLEAR_GAIN * before:  # else the steepness still suits
                trial = with_best_steepness(attempt, trial)
            best = best_of(best, trial)
            if trial.error > 0.98 * before:
                break
        self._shape, self.pilot_error = best.shape, best.error

    def error_with(self, size: int) -> float:
        """Return the held-out error of a pilot with so many nodes."""
        centres = self._rows[self._rng.permutation(len(self._rows))[:size]]
        layer = self._layer(self._shape, centres, np.zeros(len(centres)))
        return fit_pilot(layer, self._sample, self._holdout)[0].error

    def _layer(self, shape: Shape, centres: Array, unevenness: Array) -> Layer:
        """At a steepness of 1, a node falls to 1/e at the usual distance between rows."""
        layer = altered(self._blank, scale=frozen(self._blank.scale / shape.shares))
        mapper, rows = Mapper(layer), self._rows[: 2 * _PILOT_NODES]
        Z = mapper.scaled(read_only(rows))
        squares = np.square(Z - np.roll(Z, len(Z) // 2, axis=0)).sum(axis=1)
        usual = np.median(squares[squares > 0]) if squares.any() else 1.0
        return with_nodes(
            layer,
            mapper.scaled(read_only(centres)).T,
            shape.steepness**2 / usual * np.exp(unevenness),
        )

    def _blur(self) -> Array:
        """Return the noise by feature that moves a centre about as far as the next row lies."""
        Z = Mapper(self._blank).scaled(read_only(self._rows))
        squares = np.square(Z[:_PROBES, None] - Z).mean(axis=2)
        nearest = np.median(np.where(squares > 0, squares, np.inf).min(axis=1))
        return np.asarray(_BLUR * min(nearest, 1) ** 0.5 * self._blank.scale)

    def draw(self, count: int) -> Layer:
        require_layer_memory(count, self._blank.n_features)
        rows = self._order.take(np.arange(self._n_drawn, self._n_drawn + count), mode="wrap")
        self._n_drawn += count
        centres = self._data.dense_rows(rows)
        if self._hides_rows:
            centres = centres + self._blur() * self._rng.standard_normal(centres.shape)
        return self._layer(self._shape, centres, 2 * _UNEVEN * self._rng.standard_normal(count))

    def summary(self) -> str:
        return f"{self._n_drawn} radial"


@np.errstate(all="ignore")
def _looks_designed(data: Dataset) -> bool:
    """A simulation's inputs are spread independently, as those of a measured table seldom are."""
    X = data.dense_rows(spread_rows(data.n_rows, 300))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
    correlations = np.triu(np.atleast_2d(np.corrcoef(X.T)), 1)
    return bool(n_values.min() > 3 and np.abs(correlations).max() < 4 / math.sqrt(len(X)))


def may_suit_bumps(data: Dataset, errors: Array) -> bool:
    """Whether these errors might be those of a function without noise."""
    error, has_rows = float(joint_error(errors)), _ROWS_A_FEATURE * data.X.shape[1] <= data.n_rows
    most = np.clip(_MOST_ERROR * (_AT_ROWS / data.n_rows) ** 0.5, _MOST_ERROR, _MOST_ERROR_EVER)
    is_hopeful = _LEAST_ERROR < error < most and has_rows and data.n_rows <= _MOST_ROWS
    return bool(is_hopeful) and _looks_designed(data)


def radial_source(
    data: Dataset,
    standardize: bool,
    guide: tuple[Layer, Array] | None,
    errors: Array,
    smooth_errors: Array,
    rng: np.random.Generator,
) -> RadialSource | None:
    """Return bumps, which suit peaks better than sigmoids do, if a pilot of them gains."""
    if not may_suit_bumps(data, errors):
        return None
    error, has_many_rows = float(joint_error(errors)), data.n_rows > tuned.MANY_ROWS
    rival = tuned.CLEAR_GAIN * joint_error(smooth_errors) ** 2 if has_many_rows else np.inf
    size = min(data.n_rows, _NODES)
    source = RadialSource(standardize, data, size, rng, None, guide, hides_rows=True)
    if (
        source.pilot_error > rival
        or source.error_with(_TRIAL_NODES) > (_TRIAL_LEEWAY**has_many_rows * error) ** 2
    ):
        return None
    return source
