"""Draw hidden nodes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastelm._core.arrays import Array
from fastelm._core.checks import check_choice, check_flag
from fastelm._core.dataset import Dataset
from fastelm._core.hidden import HiddenLayer, in_scaling_of, with_nodes
from fastelm._core.mapping import Mapper
from fastelm._core.memory import require_memory
from fastelm._core.node_kinds import FAMILIES, KINDS, Placer
from fastelm._core.node_search import Mixture, Search
from fastelm._core.scaling import center_and_spread, robust_center_and_spread
from fastelm._core.sparse import SparseRows
from fastelm._kernels.activations import ACTIVATE

_BLIND_SCHEMES = ("uniform", "normal")
_PILOT_ROWS = 3000
_USUAL_SIZE = 900
# Where each activation is straightest.
_STRAIGHT_AT = {"sigmoid": 0.0, "tanh": 0.0, "sine": 0.0, "gaussian": -0.7, "relu": 1.0}


@dataclass(frozen=True)
class RandomNodes:
    """How to draw hidden nodes.

    Parameters
    ----------
    scheme : str
        - "auto": a mixture of the last five, adapted to the data by small pilot fits.
        - "uniform": weights and biases from U(-1, 1), as in the papers.
        - "normal": weights from N(0, 4 / n_features), biases from N(0, 1).
        - "dense": random directions through training rows, at several steepnesses.
        - "sparse": the same, in one, two or four features.
        - "ramps": steep steps in one feature, placed by rank.
        - "pairs": steps between two rows whose targets differ.
        - "linear": one nearly straight node for each feature; any further nodes are "dense".
    activation : {"sigmoid", "tanh", "relu", "sine", "gaussian"}
    standardize : bool
        Centre and scale each feature first, and store that in the layer. "uniform" and "normal"
        use the mean and standard deviation; the others use quantiles, and suit the data either way.
    """

    scheme: str = "auto"
    activation: str = "sigmoid"
    standardize: bool = True

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, ("auto", *_BLIND_SCHEMES, *FAMILIES, "linear"))
        check_choice("activation", self.activation, ACTIVATE)
        check_flag("standardize", self.standardize)

    @property
    def uses_targets(self) -> bool:
        return self.scheme in ("auto", "pairs")


def default_size(n_samples: int, n_outputs: int = 1) -> int:
    """Nodes for a least-squares fit. It levels off, so the cost stays linear in the rows."""
    size = max(_USUAL_SIZE, min(700 * math.sqrt(n_outputs), n_samples / 3, 4000))
    return int(min(size, max(100, 2 * n_samples)))


class NodeSource:
    """Draws nodes for one data set, whose targets are of unit size. Its layers share one scaling.

    `size` is how many nodes the caller has in mind; `best_size` may come out smaller. Given a
    layer, it draws nodes that can join that layer.
    """

    def __init__(
        self, hidden: RandomNodes | HiddenLayer, data: Dataset, size: int, rng: np.random.Generator
    ) -> None:
        given = hidden if isinstance(hidden, HiddenLayer) else None
        settings = (
            hidden if isinstance(hidden, RandomNodes) else RandomNodes("auto", hidden.activation)
        )
        if given:  # the seed that drew the given layer must not draw the same nodes again
            rng = np.random.default_rng([int(rng.integers(2**63)), given.n_hidden])
        n_features = data.X.shape[1]
        self._scheme, self._rng, self.best_size = settings.scheme, rng, size
        self._mixture: Mixture | None = None
        self._drawn = dict.fromkeys((*FAMILIES, "linear", *_BLIND_SCHEMES), 0)
        self._require_room(size, n_features)

        center, spread = np.zeros(n_features), np.ones(n_features)
        if settings.standardize or self._scheme not in _BLIND_SCHEMES:
            center, spread = center_and_spread(data.X, data.weights)
        self._varying = spread > 0
        shape = (np.zeros((n_features, 1)), [0], settings.activation)
        raw = HiddenLayer(*shape, feature_names=data.feature_names)
        self._output = given or (None if settings.standardize else raw)
        self._columns = np.arange(n_features)  # the features that nodes may use
        if self._scheme not in _BLIND_SCHEMES:
            data = data.sample(_PILOT_ROWS, rng)
            if isinstance(data.X, SparseRows):
                self._columns, dense = data.X.busiest_columns()
                data = replace(data, X=dense)
            used = self._columns
            center[used], spread[used] = robust_center_and_spread(data.X, spread[used])
        scale = np.where(self._varying, spread, 1.0)
        self._whole = HiddenLayer(*shape, center, scale, feature_names=data.feature_names)
        self._varying, used = self._varying[self._columns], self._columns
        self._own = HiddenLayer(shape[0][used], *shape[1:], center[used], scale[used])
        self._first_nodes = np.empty((0, len(used) + 1))
        if self._scheme not in _BLIND_SCHEMES and self._varying.any():
            self._place(data, size, may_be_linear=given is None)

    @staticmethod
    def _require_room(count: int, n_features: int) -> None:
        require_memory(
            48.0 * count * (n_features + 40),
            f"a layer of {count:,} nodes on {n_features:,} features",
            "use a smaller n_hidden",
        )

    def _place(self, sample: Dataset, size: int, may_be_linear: bool) -> None:
        shares = np.ones(len(sample.X)) if sample.weights is None else sample.weights
        Z = Mapper(self._own).scaled(sample.X)
        placer = Placer(Z, sample.Y, self._varying, shares / shares.sum(), self._rng)
        families = {"auto": FAMILIES, "linear": ("dense",)}.get(self._scheme, (self._scheme,))
        self._mixture = mixture = Mixture(placer, families)
        if self._scheme == "linear":
            self._first_nodes = placer.linear(size)
            self.best_size = len(self._first_nodes)
        if self._scheme != "auto":
            return
        search = Search(mixture, sample, self._layer)
        pilot_error = search.adapt(size)
        if may_be_linear:
            self._first_nodes, self.best_size = search.weigh_linear(size, pilot_error)

    @property
    def n_linear(self) -> int:
        """How many of the next nodes are the linear ones."""
        return len(self._first_nodes)

    def _layer(self, placed: Array, linear: Array | None = None) -> HiddenLayer:
        """Adapt nodes that were placed as sigmoids to the layer's activation."""
        activation = self._own.activation
        if activation == "relu":  # its steepness is only its height
            placed = placed / (np.linalg.norm(placed[:, :-1], axis=1, keepdims=True) + 1e-9)
        elif activation != "sigmoid":
            placed = placed / 2
        if linear is not None:
            linear = np.column_stack(
                [linear[:, :-1], np.full(len(linear), _STRAIGHT_AT[activation])]
            )
            placed = np.vstack([linear, placed])
        return with_nodes(self._own, placed[:, :-1].T, placed[:, -1])

    def _blind(self, count: int) -> HiddenLayer:
        shape = (count, len(self._varying) + 1)
        if self._scheme == "uniform":
            nodes = self._rng.uniform(-1, 1, shape)
        else:
            nodes = self._rng.standard_normal(shape)
            nodes[:, :-1] *= 2 / np.sqrt(max(self._varying.sum(), 1))
        self._drawn["uniform" if self._scheme == "uniform" else "normal"] += count
        # Nothing was learnt about a constant column, so its later values must not matter.
        return with_nodes(self._own, (nodes[:, :-1] * self._varying).T, nodes[:, -1])

    def draw(self, count: int) -> HiddenLayer:
        self._require_room(count, self._whole.n_features)
        if self._mixture is None:
            layer = self._blind(count)
        else:
            linear, self._first_nodes = np.split(self._first_nodes, [count])
            nodes, kinds = self._mixture.draw(count - len(linear))
            self._drawn["linear"] += len(linear)
            for kind, total in zip(KINDS, np.bincount(kinds, minlength=len(KINDS)), strict=True):
                self._drawn[kind.family] += int(total)
            layer = self._layer(nodes, linear)
        layer = with_nodes(self._whole, self._spread_out(layer.weights), layer.bias)
        return layer if self._output is None else in_scaling_of(self._output, layer)

    def summary(self) -> str:
        """The nodes drawn so far, by family."""
        counts = sorted(self._drawn.items(), key=lambda item: -item[1])
        return ", ".join(f"{count} {family}" for family, count in counts if count)

    def relevance(self) -> Array | None:
        if self._mixture is None or self._scheme != "auto":
            return None
        return self._spread_out(self._mixture.placer.relevance)

    def _spread_out(self, by_column: Array) -> Array:
        by_feature = np.zeros((self._whole.n_features, *by_column.shape[1:]))
        by_feature[self._columns] = by_column
        return by_feature
