"""Nodes placed among the rows of a data set."""

from collections import Counter

import numpy as np

from fastelm._kernels.arrays import Array, frozen
from fastelm._layers.ground import Ground
from fastelm._layers.kinds import FAMILIES, KINDS, Placer
from fastelm._layers.mixture import Mixture
from fastelm._layers.source import NodeSource, require_layer_memory
from fastelm._layers.straight import STRAIGHT_AT
from fastelm._network.layer import Layer, in_scaling_of, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._runtime.records import altered


class AdaptedSource(NodeSource):
    """Draws nodes for the sample of `ground`, whose targets are of unit size.

    `size` is how many nodes the caller has in mind. They get the scaling of any `output` layer.
    """

    def __init__(
        self,
        scheme: str,
        ground: Ground,
        size: int,
        rng: np.random.Generator,
        output: Layer | None = None,
    ) -> None:
        blank, used, sample = ground.blank, ground.columns, ground.dense_sample()
        require_layer_memory(size, blank.n_features)
        self.ground, self.best_size, self._rng, self._output = ground, size, rng, output
        self.is_searched, self._drawn = False, Counter[str]()
        scaling = blank.center[used], blank.scale[used]
        self._own = Layer(blank.weights[used], [0], blank.activation, *scaling)
        self.first_nodes, self.starts_with_trend = np.empty((0, len(used) + 1)), False
        if (n_outputs := sample.Y.shape[1]) > MANY_CLASSES:
            # A few random mixtures of the outputs keep their distances, and teach as much.
            mixtures = rng.standard_normal((n_outputs, MANY_CLASSES)) / MANY_CLASSES**0.5
            sample = altered(sample, Y=frozen(sample.Y @ mixtures))
        self.sample, self.mixture = sample, None
        if ground.varying[used].any():
            Z, shares = Mapper(self._own).scaled(sample.X), sample.all_weights()
            placer = Placer(Z, sample.Y, ground.varying[used], shares / shares.sum(), rng)
            families = {"auto": FAMILIES, "linear": ("dense",)}.get(scheme, (scheme,))
            self.mixture = Mixture(placer, families)
            if scheme == "linear":
                self.first_nodes = placer.linear(size)
                self.best_size = len(self.first_nodes)

    @property
    def n_linear(self) -> int:
        return len(self.first_nodes)

    def _activated(self, placed: Array) -> Array:
        """Adapt nodes that were placed as sigmoids to the layer's activation."""
        if self._own.activation == "relu":  # its steepness is only its height
            norms = np.linalg.norm(placed[:, :-1], axis=1, keepdims=True)
            return np.asarray(placed / (norms + 1e-9))
        return placed if self._own.activation == "sigmoid" else placed / 2

    def pilot_layer(self, placed: Array, linear: Array | None = None) -> Layer:
        """Return a layer for the columns of the sample."""
        nodes = self._activated(placed)
        if linear is not None:
            nodes = np.vstack([linear, nodes])
            nodes[: len(linear), -1] += STRAIGHT_AT[self._own.activation][0]
        return with_nodes(self._own, nodes[:, :-1].T, nodes[:, -1])

    def draw(self, count: int) -> Layer:
        blank, used = self.ground.blank, self.ground.columns
        require_layer_memory(count, blank.n_features)
        has_trend = self.starts_with_trend and self.n_linear > 0
        if self.mixture is None:  # every feature is constant
            weights, bias = np.zeros((blank.n_features, count)), self._rng.standard_normal(count)
            self._drawn = self._drawn + Counter(normal=count)
        else:
            linear, self.first_nodes = np.split(self.first_nodes, [count])
            nodes, kinds = self.mixture.draw(count - len(linear))
            families = Counter(KINDS[kind].family for kind in kinds.tolist())
            self._drawn = self._drawn + families + Counter(linear=len(linear))
            placed, weights = self._activated(nodes), np.zeros((blank.n_features, count))
            columns = slice(None) if linear.shape[1] > len(weights) else used
            weights[columns, : len(linear)] = linear[:, :-1].T
            weights[used, len(linear) :] = placed[:, :-1].T
            bias = np.append(linear[:, -1] + STRAIGHT_AT[blank.activation][0], placed[:, -1])
        layer = altered(blank, weights=frozen(weights), bias=frozen(bias), follows_trend=has_trend)
        return layer if self._output is None else in_scaling_of(self._output, layer)

    def summary(self) -> str:
        return ", ".join(f"{count} {family}" for family, count in self._drawn.most_common())

    def relevance(self) -> Array | None:
        if not (self.mixture and self.is_searched):
            return None
        by_feature = np.zeros(self.ground.blank.n_features)
        by_feature[self.ground.columns] = self.mixture.placer.relevance
        return by_feature
