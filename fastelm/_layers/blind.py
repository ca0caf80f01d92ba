"""Nodes drawn without a look at the rows, beyond their means and standard deviations."""

import functools
import math
from functools import partial

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._layers.source import NodeSource, require_layer_memory
from fastelm._linalg.scaling import center_and_spread
from fastelm._network.layer import Layer
from fastelm._runtime.records import unchecked

BLIND_SCHEMES = ("uniform", "normal")
_BLOCK_VALUES = 1_000_000


@functools.lru_cache(maxsize=8)
def _no_scaling(n_features: int) -> tuple[Array, Array]:
    return frozen_copy(np.zeros(n_features)), frozen_copy(np.ones(n_features))


class BlindSource(NodeSource):
    def __init__(
        self,
        scheme: str,
        activation: str,
        standardize: bool,
        data: Dataset,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self._scheme, self._rng, self._n_drawn, self.best_size = scheme, rng, 0, size
        self._activation, self._names = activation, data.feature_names
        self._constant: list[int] = []
        if standardize:
            center, spread = center_and_spread(data.X, data.weights)
            self._constant = np.flatnonzero(spread == 0).tolist()
            spread[self._constant] = 1
            self._center, self._scale = frozen_copy(center), frozen_copy(spread)
        else:
            self._center, self._scale = _no_scaling(data.X.shape[1])

    def draw(self, count: int) -> Layer:
        n_features = len(self._scale)
        require_layer_memory(count, n_features)
        self._n_drawn += count
        nodes, step = np.empty((n_features + 1, count)), 1 + _BLOCK_VALUES // n_features
        draw = (
            partial(self._rng.uniform, -1, 1)
            if self._scheme == "uniform"
            else self._rng.standard_normal
        )
        for start in range(0, count, step):  # node by node, each with its bias last
            block = nodes[:, start : start + step].T
            block[:] = draw(block.shape)
        if self._scheme == "normal":
            nodes[:-1] *= 2 / math.sqrt(n_features - len(self._constant) or 1)
        if self._constant:  # nothing was learnt of them, so their later values must not matter
            nodes[self._constant] = 0
        nodes.setflags(write=False)
        return unchecked(
            Layer,
            weights=nodes[:-1],
            bias=nodes[-1],
            activation=self._activation,
            center=self._center,
            scale=self._scale,
            feature_names=self._names,
        )

    def summary(self) -> str:
        return f"{self._n_drawn} {self._scheme}"
