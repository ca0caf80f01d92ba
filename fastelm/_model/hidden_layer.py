"""The hidden layer as users have it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastelm._kernels.arrays import Array
from fastelm._model.files.migrations import had_trend
from fastelm._model.transform import transform
from fastelm._network.layer import Layer
from fastelm._runtime.records import public, unchecked


@public
@dataclass(frozen=True, eq=False, init=False, repr=False)
class HiddenLayer(Layer):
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
    follows_trend : bool
        Whether some nodes are so gentle that they carry a trend beyond the rows. A model on such a
        layer, or on direct links, is not held within the range of y.

    Examples
    --------
    >>> fastelm.HiddenLayer([[1.0, -1.0]], [0, 0], "relu").transform([[2.0]])
    array([[2., 0.]])
    """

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
        return transform(self, X, derivative=derivative, n_threads=n_threads)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"follows_trend": self.follows_trend}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "follows_trend" not in state and had_trend(state):
            state = state | {"follows_trend": True}
        Layer.__init__(self, **state)  # pickle hands back writable arrays


def published(layer: Layer) -> HiddenLayer:
    return layer if isinstance(layer, HiddenLayer) else unchecked(HiddenLayer, **vars(layer))


def layer_from(values: dict[str, Any]) -> HiddenLayer:
    """Return the layer that these entries of a file describe."""
    if values["encoder"]:
        from fastelm._table.encoder import Encoder  # a model of numbers opens without it

        values = values | {"encoder": Encoder(**values["encoder"])}
    return HiddenLayer(**{name: value for name, value in values.items() if value is not None})
