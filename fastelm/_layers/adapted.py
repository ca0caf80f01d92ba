"""Nodes placed among the rows of a data set."""

import math
from dataclasses import replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._layers.kinds import FAMILIES, KINDS, Placer
from fastelm._layers.mixture import Mixture
from fastelm._layers.search import Search, pilot_rows
from fastelm._layers.source import NodeSource, require_layer_memory
from fastelm._layers.wide import fit_wide
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._network.layer import Layer, in_scaling_of, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._readout.ridge.path import joint_error
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

# Where each activation is straightest.
_STRAIGHT_AT = {"sigmoid": 0.0, "tanh": 0.0, "sine": 0.0, "gaussian": -0.7, "relu": 1.0}


class AdaptedSource(NodeSource):
    """Draws nodes for one data set, whose targets are of unit size.

    `size` is how many nodes the caller has in mind; `best_size` may come out smaller. Given a
    layer, it draws nodes that can join that layer. `tuned_on` holds all the rows, where a ridge
    will be chosen to suit the layer.
    """

    def __init__(
        self,
        scheme: str,
        activation: str,
        standardize: bool,
        data: Dataset,
        size: int,
        rng: np.random.Generator,
        given: Layer | None = None,
        tuned_on: Rows | None = None,
    ) -> None:
        n_features = data.X.shape[1]
        self._scheme, self._rng, self.best_size = scheme, rng, size
        self._mixture: Mixture | None = None
        self._relevance: Array | None = None
        self._drawn = dict.fromkeys((*FAMILIES, "linear", "normal"), 0)
        require_layer_memory(size, n_features)

        center, spread = center_and_spread(data.X, data.weights, data.n_threads)
        varying = spread > 0
        whole_sample = data.sample(pilot_rows(size), rng)
        self._columns, data = whole_sample.busiest_columns()  # the features that nodes may use
        used = self._columns
        center[used], spread[used] = robust_center_and_spread(data.X, spread[used])
        scale = np.where(varying, spread, 1.0)

        shape = (np.zeros((n_features, 1)), [0], activation)
        raw = Layer(*shape, feature_names=data.feature_names)
        self._output = given or (None if standardize else raw)
        self._whole = Layer(*shape, center, scale, feature_names=data.feature_names)
        self._own = Layer(shape[0][used], *shape[1:], center[used], scale[used])
        self._varying = varying[used]
        self._first_nodes, self.has_fitted_nodes = np.empty((0, len(used) + 1)), False
        self._starts_with_trend = False
        if self._varying.any():
            is_wide = tuned_on and min(int(varying.sum()), tuned_on.n_rows) > max(size, tuned.WIDE)
            if is_wide:  # the pilots are to be compared with a least-squares fit
                data = replace(data, curvature_power=None)
            error = self._place(data, size, given is None, tuned_on is not None)
            n_rows = (tuned_on or data).n_rows
            self.has_fitted_nodes = bool(error) and n_rows < tuned.ROWS_A_FEATURE * int(
                varying.sum()
            )
            if tuned_on and is_wide and error:
                self._weigh_wide(tuned_on, whole_sample, varying, error)

    def _place(
        self, sample: Dataset, size: int, may_be_linear: bool, is_tuned: bool
    ) -> float | None:
        """Learn the mixture. Return the least error of any pilots."""
        if (n_outputs := sample.Y.shape[1]) > MANY_CLASSES:
            # A few random mixtures of the outputs keep their distances, and teach as much.
            mixtures = self._rng.standard_normal((n_outputs, MANY_CLASSES)) / math.sqrt(
                MANY_CLASSES
            )
            sample = replace(sample, Y=read_only(sample.Y @ mixtures), curvature_power=None)
        shares = np.ones(len(sample.X)) if sample.weights is None else sample.weights
        Z = Mapper(self._own).scaled(sample.X)
        placer = Placer(Z, sample.Y, self._varying, shares / shares.sum(), self._rng)
        families = {"auto": FAMILIES, "linear": ("dense",)}.get(self._scheme, (self._scheme,))
        self._mixture = mixture = Mixture(placer, families)
        if self._scheme == "linear":
            self._first_nodes = placer.linear(size)
            self.best_size = len(self._first_nodes)
        if self._scheme != "auto":
            return None
        search = Search(mixture, sample, self._layer)
        clocks = search.set_clocks_aside() if may_be_linear and is_tuned else np.empty(0)
        pilot_error, self._relevance = search.adapt(size), search.mixture.placer.relevance
        if may_be_linear:
            straight = search.weigh_linear(size, pilot_error, is_tuned)
            if len(clocks):
                straight = search.weigh_clocks(clocks, straight, size)
            self._first_nodes, self.best_size, self._starts_with_trend = straight
            self._mixture = search.mixture
        return search.least_error

    def _weigh_wide(self, rows: Rows, sample: Dataset, varying: Array, pilot_error: float) -> None:
        """Start with one node for each output of a linear fit, if that beats the pilots."""
        layer = self._whole
        sizes = sample.entry_sizes(layer.scale)
        sizes = np.where(sizes > 1e-299, sizes, np.median(sizes[sizes > 1e-299]))
        mean, _ = center_and_spread(sample.X, sample.weights)
        slopes, errors = fit_wide(rows, mean, varying / sizes, sample.Y.shape[1])
        error = errors.sum() if sample.classifies else joint_error(errors)
        if error < pilot_error and slopes.any():
            slopes = 0.05 * slopes.T
            self._first_nodes = np.column_stack(
                [slopes * layer.scale, slopes @ (layer.center - mean)]
            )
            self.best_size, self.has_fitted_nodes = len(slopes), True
            self._starts_with_trend = False

    @property
    def n_linear(self) -> int:
        return len(self._first_nodes)

    def _activated(self, placed: Array) -> Array:
        """Adapt nodes that were placed as sigmoids to the layer's activation."""
        if self._own.activation == "relu":  # its steepness is only its height
            return np.asarray(
                placed / (np.linalg.norm(placed[:, :-1], axis=1, keepdims=True) + 1e-9)
            )
        return placed if self._own.activation == "sigmoid" else placed / 2

    def _layer(self, placed: Array, linear: Array | None = None) -> Layer:
        nodes = self._activated(placed)
        if linear is not None:
            nodes = np.vstack([linear, nodes])
            nodes[: len(linear), -1] += _STRAIGHT_AT[self._own.activation]
        return with_nodes(self._own, nodes[:, :-1].T, nodes[:, -1])

    def draw(self, count: int) -> Layer:
        require_layer_memory(count, self._whole.n_features)
        shape = self._whole.n_features, count
        has_trend = self._starts_with_trend and self.n_linear > 0
        if self._mixture is None:  # every feature is constant
            weights = np.zeros(shape)
            bias = self._rng.standard_normal(count)
            self._drawn["normal"] += count
        else:
            linear, self._first_nodes = np.split(self._first_nodes, [count])
            nodes, kinds = self._mixture.draw(count - len(linear))
            self._drawn["linear"] += len(linear)
            for kind, total in zip(KINDS, np.bincount(kinds, minlength=len(KINDS)), strict=True):
                self._drawn[kind.family] += int(total)
            placed, weights = self._activated(nodes), np.zeros(shape)
            columns = slice(None) if linear.shape[1] > len(weights) else self._columns
            weights[columns, : len(linear)] = linear[:, :-1].T
            weights[self._columns, len(linear) :] = placed[:, :-1].T
            bias = np.append(linear[:, -1] + _STRAIGHT_AT[self._own.activation], placed[:, -1])
        layer = altered(
            self._whole, weights=frozen(weights), bias=frozen(bias), follows_trend=has_trend
        )
        return layer if self._output is None else in_scaling_of(self._output, layer)

    def summary(self) -> str:
        counts = sorted(self._drawn.items(), key=lambda item: -item[1])
        return ", ".join(f"{count} {family}" for family, count in counts if count)

    def relevance(self) -> Array | None:
        return None if self._relevance is None else self._spread_out(self._relevance)

    def _spread_out(self, by_column: Array) -> Array:
        by_feature = np.zeros((self._whole.n_features, *by_column.shape[1:]))
        by_feature[self._columns] = by_column
        return by_feature
