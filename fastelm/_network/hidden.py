"""The hidden layer: the whole map from raw X to H."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import Array, frozen, frozen_copy
from fastelm._runtime.checks import check_choice, check_integer
from fastelm._runtime.records import altered, public

if TYPE_CHECKING:
    from fastelm._inputs.tables.encoder import Encoder

_DROPPED = 1e200  # as a column's scale: it makes any value 0, for every kind of node and reader


def check_parameter(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """Return a frozen float64 copy of finite, real `values` of the given shape."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    masked = values is not array and np.ma.is_masked(values)
    if masked or np.count_nonzero(np.isfinite(array)) < array.size:
        raise ValueError(f"{name} must be finite, but holds NaN, infinity or masked values")
    return frozen_copy(array)


@public
@dataclass(frozen=True, eq=False, init=False, repr=False)
class HiddenLayer:
    """A finished hidden layer, H = activation(((X - center) / scale) @ weights + bias).

    Parameters
    ----------
    weights : array of shape (n_features, n_hidden)
    bias : array of shape (n_hidden,)
    activation : {"sigmoid", "tanh", "relu", "sine", "gaussian", "radial"}
        "gaussian" is exp(-z²). A "radial" node is instead exp(-bias · ‖z - weights‖²), for the
        scaled row z: its weights are its centre, and its bias is positive.
    center, scale : arrays of shape (n_features,), optional
        Input scaling; 0 and 1 if omitted.
    feature_names : sequence of str, optional
        If given, the columns of a data frame are matched to these by name.
    encoder : Encoder, optional
        If given, X is a raw table, and the features are what this makes of it.
    n_direct : int
        So many of the last nodes are direct links: z @ weights + bias, with no activation.
    """

    weights: Array
    bias: Array
    activation: str
    center: Array
    scale: Array
    feature_names: tuple[str, ...] | None
    encoder: "Encoder | None" = None
    n_direct: int = 0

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
        )
        if activation == "radial" and not (self.bias[: n_hidden - n_direct] > 0).all():
            raise ValueError("the bias of a radial node is 1 / its width², so it must be positive")

    @property
    def n_features(self) -> int:
        return int(self.weights.shape[0])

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
    def n_hidden(self) -> int:
        return int(self.weights.shape[1])

    @property
    def _is_plain(self) -> bool:
        """Whether every node is the activation of a weighted sum."""
        return not self.n_direct and self.activation != "radial"

    def transform(
        self, X: Any, derivative: Sequence[int | str] | None = None, *, n_threads: int | None = None
    ) -> Array:
        """Return H, of shape (n_samples, n_hidden), or its derivative.

        Parameters
        ----------
        X : array-like
            As for `fit`.
        derivative : sequence of int or str, optional
            The columns of X to differentiate by, in their own units: (0,) gives ∂H/∂x₀, (0, 0)
            ∂²H/∂x₀², and (0, 1) ∂²H/∂x₀∂x₁.
        n_threads : int, optional
        """
        from fastelm._model.transform import transform  # reading X is the work of higher layers

        return transform(self, X, derivative=derivative, n_threads=n_threads)

    def _named(self, feature_names: Sequence[str] | None) -> "HiddenLayer":
        """Return this layer with the given feature names, unless it has some already."""
        if self.feature_names or not feature_names:
            return self
        return replace(self, feature_names=tuple(feature_names))

    def __repr__(self) -> str:
        return (
            f"HiddenLayer(n_features={self.n_features}, n_hidden={self.n_hidden}, "
            f"activation={self.activation!r})"
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        HiddenLayer.__init__(self, **state)  # pickle hands back writable arrays


def with_nodes(layer: HiddenLayer, weights: Array, bias: Array) -> HiddenLayer:
    """Return a layer with the scaling, names and activation of `layer`, and other nodes."""
    return altered(
        layer, weights=check_parameter("weights", weights), bias=check_parameter("bias", bias)
    )


def with_dropped(layer: HiddenLayer, columns: Sequence[int]) -> HiddenLayer:
    """Return a layer that ignores these columns, which were 0 in the rows that it was made for."""
    scale = layer.scale.copy()
    scale[list(columns)] = _DROPPED
    return altered(layer, scale=frozen(scale))


def some_nodes(layer: HiddenLayer, nodes: Array) -> HiddenLayer:
    """Return the layer with only these nodes, which are in ascending order."""
    n_direct = int(np.count_nonzero(nodes >= layer.n_hidden - layer.n_direct))
    return altered(with_nodes(layer, layer.weights[:, nodes], layer.bias[nodes]), n_direct=n_direct)


def in_scaling_of(other: HiddenLayer, layer: HiddenLayer) -> HiddenLayer:
    """Express the nodes of `layer` with the center and scale of `other`."""
    weights = layer.weights * (other.scale / layer.scale)[:, None]
    bias = layer.bias + (other.center - layer.center) / layer.scale @ layer.weights
    check_parameter("weights", [weights.min(), weights.max()])  # finite, without a copy of them
    return altered(other, weights=frozen(weights), bias=check_parameter("bias", bias))


def require_size(layer: HiddenLayer, n_hidden: int | None) -> None:
    if n_hidden not in (None, layer.n_hidden, layer.n_hidden - layer.n_direct):
        raise ValueError(
            f"n_hidden={n_hidden}, but the given hidden layer has {layer.n_hidden} nodes; "
            "leave n_hidden out"
        )


def same_nodes(first: HiddenLayer, second: HiddenLayer) -> bool:
    names = first.feature_names, second.feature_names
    parts = ("weights", "bias", "center", "scale", "activation", "n_direct")
    same = all(np.array_equal(getattr(first, part), getattr(second, part)) for part in parts)
    return same and first.encoder == second.encoder and (None in names or names[0] == names[1])


def for_columns(
    layer: HiddenLayer | None, n_features: int, names: Sequence[str] | None
) -> HiddenLayer:
    """Return what batches are matched against: `layer` or a blank one, with any names."""
    layer = layer or HiddenLayer(np.zeros((n_features, 1)), [0])
    return layer._named(names) if layer.n_features == n_features else layer
