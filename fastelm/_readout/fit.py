"""A fit: readouts on some nodes, and the scores that they give the held-out rows.

A readout is (n_outputs, n_nodes + 1), its constant last. Readouts come in lanes: one that leaves
out each held fold, and last one of all the rows.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper


class Nodes(ABC):
    """What a readout weighs."""

    size: int
    is_delicate = False  # whether float32 would blur them
    is_straight = False  # whether each stands for one feature
    is_wide = False  # whether a Gram matrix of them would cost too much
    summary = ""  # for the report

    @abstractmethod
    def values(self, X: Any, dtype: Any) -> Any:
        """Return a new (size, n_rows) matrix, which may be sparse if they are wide."""

    def as_layer(self, readout: Array) -> tuple[Layer | None, Array]:
        """Return any smooth nodes that stand for these in a model, and the readout on those."""
        return None, readout


class Constant(Nodes):
    size = 0

    def values(self, X: Any, dtype: Any) -> Array:
        return np.empty((0, len(X)), dtype)


class LayerNodes(Nodes):
    def __init__(self, layer: Layer, summary: str = "") -> None:
        self.layer, self.size, self.summary = layer, layer.n_hidden, summary

    def values(self, X: Any, dtype: Any) -> Array:
        return Mapper(self.layer, dtype).tile(X)

    def as_layer(self, readout: Array) -> tuple[Layer, Array]:
        return self.layer, readout


class RidgeWalk(NamedTuple):
    """A readout's ridge, for each output or all, and the held-out loss of those that were tried."""

    ridge: Array
    ridges: Array | None = None
    losses: Array | None = None


class Part(NamedTuple):
    nodes: Nodes
    readouts: Array  # (n_lanes, n_outputs, size + 1)
    walk: RidgeWalk | None = None


def applied(readouts: Array, values: Any) -> Array:
    """Return the scores, (n_lanes, n_outputs, n_rows)."""
    flat = readouts.reshape(-1, readouts.shape[-1]).astype(values.dtype)
    scores = flat[:, :-1] @ values
    scores += flat[:, -1:]
    return np.asarray(scores).reshape(*readouts.shape[:2], -1)


def lane_scores(parts: tuple[Part, ...], data: Dataset, dtype: Any) -> Any:
    """Return what the parts and any offsets add up to on these rows, in each lane."""
    scores = np.transpose(data.known_scores()).astype(dtype)
    for nodes, readouts, _ in parts:
        scores = scores + applied(readouts, nodes.values(data.X, dtype))
    return scores


class Fit(NamedTuple):
    """Fits add and scale as their scores do, so a blend of them is one too."""

    parts: tuple[Part, ...]
    scores: Array  # (n_outputs, n_held_rows), each from the lane that leaves it out

    def times(self, factors: Array | float) -> "Fit":
        """There is one factor, or one for each output."""
        column = np.reshape(factors, (-1, 1))
        parts = (part._replace(readouts=part.readouts * column) for part in self.parts)
        return Fit(tuple(parts) if column.any() else (), self.scores * column)

    def plus(self, other: "Fit") -> "Fit":
        parts = {part.nodes: part for part in self.parts}
        for part in other.parts:
            if same := parts.get(part.nodes):
                part = part._replace(readouts=part.readouts + same.readouts)
            parts[part.nodes] = part
        return Fit(tuple(parts.values()), self.scores + other.scores)

    def shifted(self, constants: Array) -> "Fit":
        readouts = np.repeat(constants[None, :, None], len(self.parts[0].readouts), axis=0)
        return Fit((*self.parts, Part(Constant(), readouts)), self.scores + constants[:, None])

    def towards(self, other: "Fit", weights: Array | float) -> "Fit":
        return self.times(1 - weights).plus(other.times(weights))
