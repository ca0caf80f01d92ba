"""How hidden nodes are drawn, and how many."""

import math
from dataclasses import dataclass

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.activations import ACTIVATE
from fastelm._layers.adapted import AdaptedSource
from fastelm._layers.blind import BLIND_SCHEMES, BlindSource
from fastelm._layers.ground import Ground
from fastelm._layers.kinds import FAMILIES
from fastelm._layers.radial import RadialSource
from fastelm._layers.sized import search_for_size
from fastelm._layers.source import Modified, NodeSource, require_layer_memory
from fastelm._network.layer import Layer, unscaled
from fastelm._runtime import tuned
from fastelm._runtime.checks import check_choice, check_flag, check_number
from fastelm._runtime.records import public

_SCHEMES = ("auto", *BLIND_SCHEMES, *FAMILIES, "linear", "radial")


@public
@dataclass(frozen=True)
class RandomNodes:
    """How to draw hidden nodes.

    Parameters
    ----------
    scheme : str
        - "auto": a mixture of "dense" to "linear", adapted to the data by small pilot fits.
        - "uniform": weights and biases from U(-1, 1), as in the papers.
        - "normal": weights from N(0, 4 / n_features), biases from N(0, 1).
        - "dense": random directions through training rows, at several steepnesses.
        - "sparse": the same, in one, two or four features.
        - "ramps": steep steps in one feature, placed by rank.
        - "pairs": steps between two rows whose targets differ.
        - "linear": one nearly straight node for each feature; any further nodes are "dense".
        - "radial": bumps exp(-γ·‖z - c‖²) centred on training rows. Pilot fits choose their width,
          and how much each feature counts in the distance. They take no `activation`.
    activation : {"sigmoid", "tanh", "relu", "sine", "gaussian"}
    standardize : bool
        Centre and scale each feature first, and store that in the layer. "uniform" and "normal"
        use the mean and standard deviation; the others use quantiles, and suit the data either way.
    scale : float
        A factor on the drawn weights and biases: nodes get steeper, or radial ones narrower, in
        the same places.
    direct : bool
        Also wire each scaled feature to the readout (RVFL). The links follow the `n_hidden` nodes,
        and count in the model's `n_hidden`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> nodes = fastelm.RandomNodes("normal", "tanh")
    >>> fastelm.fit(X, X[:, 0], hidden=nodes, n_hidden=8).hidden
    HiddenLayer(n_features=2, n_hidden=8, activation='tanh')
    """

    scheme: str = "auto"
    activation: str = "sigmoid"
    standardize: bool = True
    scale: float = 1.0
    direct: bool = False

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, _SCHEMES)
        if self.activation == "radial" or (
            self.scheme == "radial" and self.activation != "sigmoid"
        ):
            raise ValueError(
                "radial nodes are a scheme with its own activation; write RandomNodes('radial')"
            )
        check_choice("activation", self.activation, [name for name in ACTIVATE if name != "radial"])
        check_flag("standardize", self.standardize)
        check_number("scale", self.scale, 1e-12, 1e12)
        check_flag("direct", self.direct)


def check_hidden(hidden: object) -> RandomNodes | Layer:
    if isinstance(hidden, (RandomNodes, Layer)):
        return hidden
    if not isinstance(hidden, str):
        raise TypeError(
            f"hidden must be a scheme's name, a RandomNodes or a HiddenLayer, got {hidden!r}; "
            "the number of nodes is n_hidden"
        )
    try:
        return RandomNodes(hidden)
    except ValueError as error:
        raise ValueError(f"hidden: {error}") from None


def is_adapted(hidden: RandomNodes | Layer) -> bool:
    """Whether the user has neither given the layer, nor fixed its kinds of node."""
    return isinstance(hidden, RandomNodes) and hidden.scheme == "auto"


def default_size(
    n_samples: int, n_outputs: int = 1, effort: float = 1.0, *, beside_grids: bool = False
) -> int:
    """Nodes for a readout with a ridge. It levels off, so the cost stays linear in the rows."""
    usual, most = tuned.NODES_BESIDE_GRIDS if beside_grids else (tuned.NODES, 4000)
    wanted = (
        tuned.NODES_A_CLASS * n_outputs
        if beside_grids
        else tuned.NODES_A_ROOT_CLASS * math.sqrt(n_outputs)
    )
    for_classes = min(wanted, n_samples / 3, most)
    size = max(usual, for_classes * (n_outputs > 1)) * effort**0.5
    return int(min(max(size, 10), max(100, 2 * n_samples)))


def node_source(
    hidden: RandomNodes | Layer, data: Dataset, size: int, rng: np.random.Generator, is_tuned: bool
) -> NodeSource:
    """Return a source for about `size` nodes; they can join `hidden`, if that is a layer.

    `is_tuned` says that a ridge will be chosen to suit whatever is drawn.
    """
    if isinstance(hidden, Layer):
        # The seed that drew the given layer must not draw the same nodes again.
        rng = np.random.default_rng([int(rng.integers(2**63)), hidden.n_hidden])
        if hidden.activation == "radial":
            return RadialSource(True, data, size, rng, hidden)
        ground = Ground.of(data, hidden.activation, size, rng)
        search_for_size(
            joining := AdaptedSource("auto", ground, size, rng, hidden), data, False, False
        )
        return joining
    source: NodeSource
    if hidden.scheme in BLIND_SCHEMES:
        source = BlindSource(hidden.scheme, hidden.activation, hidden.standardize, data, size, rng)
    elif hidden.scheme == "radial":
        source = RadialSource(hidden.standardize, data, size, rng)
    else:
        require_layer_memory(size, data.X.shape[1])
        ground = Ground.of(data, hidden.activation, size, rng)
        raw = None if hidden.standardize else unscaled(ground.blank)
        source = AdaptedSource(hidden.scheme, ground, size, rng, raw)
        if hidden.scheme == "auto":
            search_for_size(source, data, True, is_tuned)
    return with_options(source, hidden)


def with_options(source: NodeSource, hidden: RandomNodes) -> NodeSource:
    is_plain = hidden.scale == 1 and not hidden.direct  # only to save the time of a product
    return source if is_plain else Modified(source, hidden.scale, hidden.direct)
