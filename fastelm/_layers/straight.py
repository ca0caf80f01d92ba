"""Straight nodes: one for each feature, on which a readout is a linear model."""

import copy
import math
from typing import Any, Self

import numpy as np

from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._kernels.rows import scaled_columns
from fastelm._layers.ground import Ground
from fastelm._network.layer import Layer, joined, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._readout.fit import Nodes
from fastelm._runtime.records import altered

# Where each activation is straightest, and its value and slope there.
STRAIGHT_AT = {
    "sigmoid": (0.0, 0.5, 0.25),
    "tanh": (0.0, 0.0, 1.0),
    "sine": (0.0, 0.0, 1.0),
    "gaussian": (-math.sqrt(0.5), math.exp(-0.5), math.sqrt(2 / math.e)),
    "relu": (1.0, 1.0, 1.0),
}
LEVELLING = 0.25  # a node this steep levels off at about 8 spreads
GENTLE = 1 / 64  # one whose input stays within this bends by 1% only 20 times as far out
_LOG_STEP, _MOST_LOG_NODES = math.log(3), 24  # the sum ripples by a millionth
_LOG_MARGINS = np.array([[0.1], [3000]])  # of the ends: beyond the sum levels off, or bends
WIDE = 300  # a layer with a node for each of more features would take megabytes


class Straight(Nodes):
    is_straight = True

    def __init__(self, blank: Layer, levelled: Array, exact: Array) -> None:
        self._blank, self.levelled, self.exact = blank, levelled, exact
        self.features = np.append(levelled, exact)
        self.size, self.summary = len(self.features), f"{len(self.features)} linear"

    def straightened(self, gentler: float) -> Self:
        """Return nodes with the same values, whose exact ones bend less in a model."""
        return self


class _NodeEach(Straight):
    """The nodes of the `levelled` features level off in their tails, and those of `exact` never do.

    The readout sees each in the units of its scaled feature, however gentle the node is.
    """

    def __init__(self, blank: Layer, levelled: Array, exact: Array, reach: Array) -> None:
        """`reach` is each feature's largest scaled value."""
        super().__init__(blank, levelled, exact)
        gentle = GENTLE / np.maximum(reach[exact], 1)
        self._steepness = np.append(np.full(len(levelled), LEVELLING), gentle)
        self._gains = np.where(np.arange(self.size) < len(levelled), LEVELLING, 1.0)
        self._gains /= blank.scale[self.features]

    def straightened(self, gentler: float) -> Self:
        nodes = copy.copy(self)
        nodes._steepness = np.where(
            np.arange(self.size) < len(self.levelled), self._steepness, self._steepness / gentler
        )
        return nodes

    def values(self, X: Any, dtype: Any) -> Array:
        X = X if isinstance(X, np.ndarray) else read_only(X.matrix.toarray(order="C"))
        values = np.empty((self.size, len(X)), dtype)
        scaled_columns(read_only(X), self.features, self._blank.center, self._gains, values)
        bias, middle, slope = STRAIGHT_AT[self._blank.activation]
        levelled, activate = values[: len(self.levelled)], ACTIVATE[self._blank.activation]
        activate[values.itemsize](levelled, read_only(np.full(len(levelled), bias, dtype)))
        levelled -= middle
        levelled *= 1 / (LEVELLING * slope)
        return values

    def as_layer(self, readout: Array) -> tuple[Layer, Array]:
        weights = np.zeros((self._blank.n_features, self.size))
        weights[self.features, np.arange(self.size)] = self._steepness
        slopes = readout[:, :-1] / self._steepness
        return _straight_layer(self._blank, weights, slopes, readout[:, -1], len(self.exact) > 0)


class Logs(Straight):
    """The `plain` nodes, and the logs of some features, through which a lag acts under a log link.

    Sigmoids through a feature's zero, each three times as wide as the last, add up to its log.
    """

    def __init__(self, plain: Straight, logged: Array, zeros: Array, ends: Array) -> None:
        """`ends` are the least and the greatest distances from those zeros, (2, n)."""
        super().__init__(plain._blank, plain.levelled, np.append(plain.exact, logged))
        self._plain, blank = plain, plain._blank
        low, high = np.log(ends * _LOG_MARGINS)
        counts = np.minimum(np.ceil((high - low) / _LOG_STEP), _MOST_LOG_NODES).astype(np.intp)
        owners = np.repeat(np.arange(len(logged)), counts)
        steps = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        widths, features = np.exp(high[owners] - _LOG_STEP * steps), logged[owners]
        weights = np.zeros((blank.n_features, len(owners)))
        weights[features, np.arange(len(owners))] = blank.scale[features] / widths
        self._layer = with_nodes(blank, weights, (blank.center[features] - zeros[owners]) / widths)
        self._sums = 2 * _LOG_STEP * np.eye(len(logged))[:, owners]
        self._origin = self._sums @ Mapper(self._layer).tile(blank.center[None])
        self.summary = f"{plain.summary}, {len(logged)} logs"

    def values(self, X: Any, dtype: Any) -> Array:
        logs = self._sums @ Mapper(self._layer).tile(X) - self._origin
        return np.vstack([self._plain.values(X, dtype), logs], dtype=dtype)

    def as_layer(self, readout: Array) -> tuple[Layer, Array]:
        on_plain, on_logs = np.split(readout[:, :-1], [self._plain.size], axis=1)
        constants = readout[:, -1:] - on_logs @ self._origin
        layer, readout = self._plain.as_layer(np.hstack([on_plain, constants]))
        assert layer is not None
        layer = altered(joined([self._layer, layer]), follows_trend=True)
        return layer, np.hstack([on_logs @ self._sums, readout])


class _Wide(Straight):
    """So many features that a model gets one straight node for each output, which sums them."""

    is_wide = True

    def __init__(self, blank: Layer, features: Array, sizes: Array) -> None:
        """`sizes` are the units in which the ridge weighs each feature."""
        super().__init__(blank, features[:0], features)
        self._sizes, self.summary = sizes, "linear in all features"

    def values(self, X: Any, dtype: Any) -> Any:
        if not isinstance(X, np.ndarray):
            return X.divided(self._sizes)[:, self.features].T.astype(dtype)
        values = np.empty((self.size, len(X)), dtype)
        scaled_columns(
            read_only(X), self.features, self._blank.center, 1 / self._sizes[self.features], values
        )
        return values

    def as_layer(self, readout: Array) -> tuple[Layer, Array]:
        blank, slopes = self._blank, np.zeros((self._blank.n_features, len(readout)))
        slopes[self.features] = (readout[:, :-1] / self._sizes[self.features]).T
        constants = readout[:, -1] + self._origin_of(slopes)
        steepness = LEVELLING * GENTLE  # the scores are of unit size
        weights = steepness * slopes * blank.scale[:, None]
        return _straight_layer(blank, weights, np.eye(len(readout)) / steepness, constants, True)

    def _origin_of(self, slopes: Array) -> Array | float:
        return 0.0


class _SparseWide(_Wide):
    def _origin_of(self, slopes: Array) -> Array:
        """Sparse values are not centred, as the layer's features are."""
        return np.asarray(self._blank.center @ slopes)


class _Links(_NodeEach):
    """Exactly straight nodes, for a user who has asked for links."""

    def as_layer(self, readout: Array) -> tuple[Layer, Array]:
        n_features = self._blank.n_features
        on_links = np.zeros((len(readout), n_features + 1))
        on_links[:, np.append(self.features, -1)] = readout
        layer = with_nodes(self._blank, np.eye(n_features), np.zeros(n_features))
        return altered(layer, n_direct=n_features), on_links


def _straight_layer(
    blank: Layer, weights: Array, slopes: Array, constants: Array, follows_trend: bool
) -> tuple[Layer, Array]:
    """Return nodes with these weights, and a readout with these slopes by their inputs."""
    bias, middle, slope = STRAIGHT_AT[blank.activation]
    on_nodes = slopes / slope
    layer = altered(blank, weights=frozen(weights), bias=frozen(np.full(weights.shape[1], bias)))
    readout = np.column_stack([on_nodes, constants - middle * on_nodes.sum(axis=1)])
    return altered(layer, follows_trend=follows_trend), readout


def wide_nodes(ground: Ground, features: Array) -> Straight:
    blank, X = ground.blank, ground.sample.X
    if isinstance(X, np.ndarray):
        return _Wide(blank, features, blank.scale)
    sizes = X.sizes()  # by its spread, a feature of few entries would pass for the most important
    is_seen = sizes > 1e-299
    usual = np.median(sizes[is_seen]) if is_seen.any() else 1.0
    return _SparseWide(blank, features, np.where(is_seen, sizes, usual))


def straight_nodes(
    ground: Ground,
    levelled: Array,
    exact: Array,
    reach: Array,
    has_links: bool,
    may_sum: bool = True,
) -> Straight:
    """Links, and the nodes of wide rows, never level off."""
    features = np.append(levelled, exact)
    if has_links:
        return _Links(ground.blank, features[:0], features, reach)
    if len(features) > WIDE and may_sum:
        return wide_nodes(ground, features)
    return _NodeEach(ground.blank, levelled, exact, reach)
