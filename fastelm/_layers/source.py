"""What solvers ask of a source of nodes, and the options that apply to any."""

import copy
from abc import ABC, abstractmethod

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer, with_nodes
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import altered


class NodeSource(ABC):
    """Draws nodes for one data set. Its layers share one scaling."""

    best_size: int  # it may be less than the size that the caller had in mind
    has_fitted_nodes = False
    is_gentle = False  # whether the nodes are meant for targets without noise

    @property
    def n_linear(self) -> int:
        """How many of the next nodes are the linear ones."""
        return 0

    @abstractmethod
    def draw(self, count: int) -> Layer: ...

    @abstractmethod
    def summary(self) -> str:
        """The nodes drawn so far, by family."""

    def relevance(self) -> Array | None:
        return None


def require_layer_memory(n_hidden: int, n_features: int) -> None:
    require_memory(
        48.0 * n_hidden * (n_features + 40),
        "a layer of {:,} nodes on {:,} features",
        "use a smaller n_hidden",
        n_hidden,
        n_features,
    )


class Modified(NodeSource):
    """Another source's nodes, made steeper by `scale`, and followed by any direct links."""

    def __init__(self, source: NodeSource, scale: float, direct: bool) -> None:
        self._source, self._scale, self._direct, self._links = source, scale, direct, ""
        self.best_size, self.has_fitted_nodes = source.best_size, source.has_fitted_nodes
        self.is_gentle = source.is_gentle

    def __copy__(self) -> "Modified":
        return Modified(copy.copy(self._source), self._scale, self._direct)

    @property
    def n_linear(self) -> int:
        return self._source.n_linear

    def draw(self, count: int) -> Layer:
        layer = self._source.draw(count)
        gains = (1, self._scale**2) if layer.activation == "radial" else (self._scale, self._scale)
        weights, bias, n_direct = (
            gains[0] * layer.weights,
            gains[1] * layer.bias,
            layer.n_features * self._direct,
        )
        if n_direct:
            require_layer_memory(count + n_direct, n_direct)
            weights, bias = np.hstack([weights, np.eye(n_direct)]), np.pad(bias, (0, n_direct))
            self._links = f", {n_direct} direct"
        return altered(with_nodes(layer, weights, bias), n_direct=n_direct)

    def summary(self) -> str:
        return self._source.summary() + self._links

    def relevance(self) -> Array | None:
        return self._source.relevance()
