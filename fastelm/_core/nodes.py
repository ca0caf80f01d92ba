"""Draw hidden nodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastelm._core.arrays import Array
from fastelm._core.checks import check_choice, check_flag
from fastelm._core.hidden import HiddenLayer, in_scaling_of
from fastelm._core.memory import require_memory
from fastelm._core.scaling import center_and_spread
from fastelm._kernels.activations import ACTIVATE


def _uniform(rng: np.random.Generator, count: int, varying: Array) -> Array:
    return rng.uniform(-1, 1, (count, len(varying) + 1))


def _normal(rng: np.random.Generator, count: int, varying: Array) -> Array:
    nodes = rng.standard_normal((count, len(varying) + 1))
    nodes[:, :-1] *= 2 / np.sqrt(max(varying.sum(), 1))
    return nodes


# Each returns one row per node: its weights, then its bias.
_SCHEMES: dict[str, Callable[[np.random.Generator, int, Array], Array]] = {
    "auto": _normal,
    "uniform": _uniform,
    "normal": _normal,
}


@dataclass(frozen=True)
class RandomNodes:
    """How to draw hidden nodes.

    Parameters
    ----------
    scheme : {"auto", "uniform", "normal"}
        "uniform" draws weights and biases from U(-1, 1), as the papers do. "normal" draws weights
        from N(0, 4 / n_features) and biases from N(0, 1), so nodes do not saturate on wide data.
        "auto" is the library's choice, at present "normal".
    activation : {"sigmoid", "tanh", "relu", "sine", "gaussian"}
    standardize : bool
        Give each feature mean 0 and variance 1 first. The scaling is stored in the layer.
    """

    scheme: str = "auto"
    activation: str = "sigmoid"
    standardize: bool = True

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, _SCHEMES)
        check_choice("activation", self.activation, ACTIVATE)
        check_flag("standardize", self.standardize)


class NodeSource:
    """Draws nodes for one data set. All its layers share one scaling."""

    def __init__(
        self,
        hidden: RandomNodes | HiddenLayer,
        X: Array,
        weights: Array | None,
        feature_names: tuple[str, ...] | None,
        rng: np.random.Generator,
    ) -> None:
        self._given = hidden if isinstance(hidden, HiddenLayer) else None
        if isinstance(hidden, HiddenLayer):
            settings = RandomNodes(activation=hidden.activation)
            # The seed that drew the given layer must not draw the same nodes again.
            rng = np.random.default_rng([int(rng.integers(2**63)), hidden.n_hidden])
        else:
            settings = hidden
        self._settings, self._feature_names, self._rng = settings, feature_names, rng
        self._center: Array | None = None
        self._scale: Array | None = None
        self._varying = np.ones(X.shape[1], dtype=bool)
        if settings.standardize:
            self._center, spread = center_and_spread(X, weights)
            self._varying = spread > 0
            self._scale = np.where(self._varying, spread, 1.0)

    def draw(self, count: int) -> HiddenLayer:
        n_features = len(self._varying)
        require_memory(
            24.0 * count * (n_features + 1),
            f"a layer of {count:,} nodes on {n_features:,} features",
            "use a smaller n_hidden",
        )
        nodes = _SCHEMES[self._settings.scheme](self._rng, count, self._varying)
        # Nothing was learnt about a constant column, so its later values must not matter.
        nodes[:, :-1] *= self._varying
        layer = HiddenLayer(
            nodes[:, :-1].T,
            nodes[:, -1],
            self._settings.activation,
            self._center,
            self._scale,
            feature_names=self._feature_names,
        )
        return layer if self._given is None else in_scaling_of(self._given, layer)


def default_size(n_samples: int) -> int:
    return min(max(n_samples // 2, 50), 500)
