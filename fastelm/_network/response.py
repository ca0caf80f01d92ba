"""What a readout's outputs stand for: values, labels or probabilities."""

from typing import NamedTuple

import numpy as np

from fastelm._inputs.offsets import with_offsets
from fastelm._kernels.arrays import Array
from fastelm._network.links import linked
from fastelm._network.probabilities import (
    label_probabilities,
    probability_slopes,
    scores_per_class,
    softmax,
)


class Response(NamedTuple):
    """Its methods take 2-D outputs, and all but the first take them `finished`."""

    link: str
    classes: Array | None
    sharpness: float | Array
    limits: Array | None  # within which values are held
    is_flat: bool

    def finished(self, outputs: Array) -> Array:
        """Return the scores of classes, or the predicted values, in the outputs' place."""
        outputs = linked(outputs, self.link)
        if self.limits is not None:
            np.maximum(outputs, self.limits[0], out=outputs)
            np.minimum(outputs, self.limits[1], out=outputs)
        return outputs

    def shaped(self, outputs: Array) -> Array:
        return outputs.reshape(-1) if self.is_flat else outputs

    def predictions(self, outputs: Array) -> Array:
        scores = self.shaped(outputs)
        if self.classes is None:
            return (scores > 0).astype(np.int64) if self.link == "logit" else scores
        codes = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes[codes])

    def probabilities(self, outputs: Array) -> Array:
        if self.classes is None:
            return label_probabilities(outputs, self.sharpness)
        scores = scores_per_class(outputs)
        probabilities = softmax(scores, self.sharpness)
        # Scores a rounding error apart give equal probabilities; `predict` still has a winner.
        winners = scores.argmax(axis=1)
        tied = np.flatnonzero(probabilities.argmax(axis=1) != winners)
        probabilities[tied, winners[tied]] *= 1 + 2 * np.finfo(np.float64).eps
        return probabilities

    @property
    def is_plain(self) -> bool:
        """Whether the outputs are the predictions."""
        return self.link == "identity" and self.classes is None and self.limits is None

    def slopes(self, outputs: Array, offsets: Array | None, slopes: Array) -> Array:
        """Given the readout's slopes, return those of the values or the probabilities."""
        whole = with_offsets(outputs, offsets, self.link)
        if self.classes is not None or self.link == "logit":
            return probability_slopes(whole, slopes, self.sharpness, self.link == "logit")
        gains = whole if self.link == "log" else np.ones(outputs.shape)
        if self.limits is not None:
            gains = gains * ((self.limits[0] < outputs) & (outputs < self.limits[1]))
        return np.asarray(slopes * gains[:, :, None])
