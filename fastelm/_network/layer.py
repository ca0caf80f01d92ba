"""The hidden layer: the whole map from raw X to H."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import Array, frozen
from fastelm._runtime.checks import check_choice, check_flag, check_integer, check_parameter
from fastelm._runtime.records import altered

if TYPE_CHECKING:
    from fastelm._table.encoder import Encoder

_DROPPED = 1e200  # as a column's scale: it makes any value 0, for every kind of node and reader


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Layer:
    """The arrays of a hidden layer. Users get it as a `HiddenLayer`, which can also read X."""

    weights: Array
    bias: Array
    activation: str
    center: Array
    scale: Array
    feature_names: tuple[str, ...] | None
    encoder: "Encoder | None" = None
    n_direct: int = 0
    follows_trend: bool = False

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike,
        activation: str = "sigmoid",
        center: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
        encoder: "Encoder | None" = None,
        n_direct: int = 0,
        follows_trend: bool = False,
    ) -> None:
        weights = check_parameter("weights", weights)
        if weights.ndim != 2 or weights.size == 0:
            raise ValueError(
                "weights must have shape (n_features, n_hidden), both at least 1, "
                f"got {weights.shape}"
            )
        n_features, n_hidden = weights.shape
        center = np.zeros(n_features) if center is None else center
        scale = np.ones(n_features) if scale is None else scale
        scale = check_parameter("scale", scale, (n_features,))
        if not scale.all():
            raise ValueError(f"scale is 0 for column {np.argmin(scale != 0)}; use 1 there")
        if encoder is not None:
            feature_names = encoder.feature_names
        if feature_names is not None:
            feature_names = tuple(map(str, feature_names))
            if len(feature_names) != n_features:
                raise ValueError(
                    f"feature_names has {len(feature_names)} names for {n_features} features"
                )
        vars(self).update(
            weights=weights,
            bias=check_parameter("bias", bias, (n_hidden,)),
            activation=check_choice("activation", activation, ACTIVATE),
            center=check_parameter("center", center, (n_features,)),
            scale=scale,
            feature_names=feature_names,
            encoder=encoder,
            n_direct=check_integer("n_direct", n_direct, 0, n_hidden),
            follows_trend=check_flag("follows_trend", follows_trend),
        )
        if activation == "radial" and not (self.bias[: n_hidden - n_direct] > 0).all():
            raise ValueError("the bias of a radial node is 1 / its width², so it must be positive")

    @property
    def n_features(self) -> int:
        return len(self.weights)

    @property
    def n_inputs(self) -> int:
        """The columns of X. Without an encoder, they are the features."""
        return self.encoder._layout.n_columns if self.encoder else self.n_features

    @property
    def _columns(self) -> tuple[tuple[str, ...] | None, tuple[int, ...]]:
        """The names of X's columns, and the positions of those that are dropped."""
        if self.encoder:
            return self.encoder.names, tuple(self.encoder._layout.optional)
        names = self.feature_names
        return names, tuple(np.flatnonzero(self.scale == _DROPPED).tolist()) if names else ()

    @property
    def _owners(self) -> Array:
        """The column of X that each feature comes from."""
        return self.encoder._feature_columns[0] if self.encoder else np.arange(self.n_features)

    @property
    def n_hidden(self) -> int:
        return int(self.weights.shape[1])

    @property
    def _extrapolates(self) -> bool:
        return self.follows_trend or bool(self.n_direct)

    @property
    def _is_plain(self) -> bool:
        """Whether every node is the activation of a weighted sum."""
        return not self.n_direct and self.activation != "radial"

    def _named(self, feature_names: Sequence[str] | None) -> Self:
        """Return this layer with the given feature names, unless it has some already."""
        if self.feature_names or not feature_names:
            return self
        return replace(self, feature_names=tuple(feature_names))

    def __repr__(self) -> str:
        return (
            f"HiddenLayer(n_features={self.n_features}, n_hidden={self.n_hidden}, "
            f"activation={self.activation!r})"
        )


def with_nodes(layer: Layer, weights: Array, bias: Array) -> Layer:
    """Return a layer with the scaling, names and activation of `layer`, and other nodes."""
    return altered(
        layer, weights=check_parameter("weights", weights), bias=check_parameter("bias", bias)
    )


def with_dropped(layer: Layer, columns: Sequence[int]) -> Layer:
    """Return a layer that ignores these columns, which were 0 in the rows that it was made for."""
    scale = layer.scale.copy()
    scale[list(columns)] = _DROPPED
    return altered(layer, scale=frozen(scale))


def some_nodes(layer: Layer, nodes: Array) -> Layer:
    """Return the layer with only these nodes, which are in ascending order."""
    n_direct = int(np.count_nonzero(nodes >= layer.n_hidden - layer.n_direct))
    return altered(with_nodes(layer, layer.weights[:, nodes], layer.bias[nodes]), n_direct=n_direct)


def unscaled(layer: Layer) -> Layer:
    """Return the layer with a scaling that changes nothing."""
    ones = np.ones(layer.n_features)
    return altered(layer, center=frozen(0 * ones), scale=frozen(ones))


def in_scaling_of(other: Layer, layer: Layer) -> Layer:
    """Express the nodes of `layer` with the center and scale of `other`."""
    weights = layer.weights * (other.scale / layer.scale)[:, None]
    bias = layer.bias + (other.center - layer.center) / layer.scale @ layer.weights
    check_parameter("weights", [weights.min(), weights.max()])  # finite, without a copy of them
    return altered(
        other,
        weights=frozen(weights),
        bias=check_parameter("bias", bias),
        follows_trend=layer.follows_trend,
        n_direct=layer.n_direct,
    )


def joined(layers: Sequence[Layer]) -> Layer:
    """Return one layer with the nodes of all, in the scaling of the last, which may have links."""
    *others, last = layers
    if not others:
        return last
    layers = [*(in_scaling_of(last, layer) for layer in others), last]
    weights, bias = np.hstack([own.weights for own in layers]), [own.bias for own in layers]
    follows_trend = any(layer.follows_trend for layer in layers)
    return altered(with_nodes(last, weights, np.concatenate(bias)), follows_trend=follows_trend)


def require_size(layer: Layer, n_hidden: int | None) -> None:
    if n_hidden and n_hidden not in (layer.n_hidden, layer.n_hidden - layer.n_direct):
        raise ValueError(
            f"n_hidden={n_hidden}, but the given hidden layer has {layer.n_hidden} nodes; "
            "leave n_hidden out"
        )


def same_nodes(first: Layer, second: Layer) -> bool:
    names = first.feature_names, second.feature_names
    parts = ("weights", "bias", "center", "scale", "activation", "n_direct")
    same = all(np.array_equal(getattr(first, part), getattr(second, part)) for part in parts)
    return same and first.encoder == second.encoder and (None in names or names[0] == names[1])


def for_columns(layer: Layer | None, n_features: int, names: Sequence[str] | None) -> Layer:
    """Return what batches are matched against: `layer` or a blank one, with any names."""
    layer = layer or Layer(np.zeros((n_features, 1)), [0])
    return layer._named(names) if layer.n_features == n_features else layer
