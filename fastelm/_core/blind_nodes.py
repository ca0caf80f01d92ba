"""Nodes drawn without a look at the rows, beyond their means and standard deviations."""

import math

import numpy as np

from fastelm._core.arrays import Array
from fastelm._core.dataset import Dataset
from fastelm._core.hidden import HiddenLayer, trusted_layer
from fastelm._core.memory import require_memory
from fastelm._core.scaling import center_and_spread

BLIND_SCHEMES = ("uniform", "normal")


def require_layer_memory(n_hidden: int, n_features: int) -> None:
    require_memory(
        48.0 * n_hidden * (n_features + 40),
        f"a layer of {n_hidden:,} nodes on {n_features:,} features",
        "use a smaller n_hidden",
    )


def blind_nodes(scheme: str, count: int, varying: Array, rng: np.random.Generator) -> Array:
    """Return one node a row, with its bias last."""
    shape = (count, len(varying) + 1)
    nodes = rng.uniform(-1, 1, shape) if scheme == "uniform" else rng.standard_normal(shape)
    if scheme == "normal":
        nodes[:, :-1] *= 2 / math.sqrt(np.count_nonzero(varying) or 1)
    nodes[:, :-1] *= varying  # nothing was learnt of a constant column, so it must not matter later
    return nodes


class BlindSource:
    """A source of nodes for the blind schemes, with the methods of `AdaptedSource`."""

    n_linear = 0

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
        if standardize:
            center, spread = center_and_spread(data.X, data.weights)
        else:
            center, spread = np.zeros(data.X.shape[1]), np.ones(data.X.shape[1])
        self._varying = spread > 0
        self._rest = activation, center, np.where(self._varying, spread, 1.0), data.feature_names

    def draw(self, count: int) -> HiddenLayer:
        require_layer_memory(count, len(self._varying))
        self._n_drawn += count
        return trusted_layer(
            blind_nodes(self._scheme, count, self._varying, self._rng), *self._rest
        )

    def summary(self) -> str:
        return f"{self._n_drawn} {self._scheme}"

    def relevance(self) -> Array | None:
        return None
