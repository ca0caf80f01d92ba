"""What the fit of a likelihood readout asks of each family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._kernels.arrays import Array
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.losses import Loss
from fastelm._training.problem import Problem


class Blend(NamedTuple):
    """A weighted sum of sets of scores, plus a constant. Each may differ between the outputs."""

    factors: Array
    constant: Array

    def of(self, scores: Sequence[Array]) -> Array:
        return np.asarray(self.constant + self.scaled(scores))

    def scaled(self, parts: Sequence[Array]) -> Array:
        return np.asarray(
            sum(factor * part for factor, part in zip(self.factors, parts, strict=True))
        )


class Judged(NamedTuple):
    """Rows with out-of-sample scores, and the share of all the weight that each stands for."""

    data: Dataset
    shares: Array


class Family(ABC):
    """A loss on the targets of one problem. Scores are (n_rows, n_outputs)."""

    loss: Loss
    link = "identity"
    sharpness = 1.0
    judged_rows = 4000
    fits_float32 = True

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def for_nodes(self) -> Problem:
        """Return the problem on which nodes are placed."""
        return self.problem

    def for_start(self, rows: Rows) -> Rows:
        """Return rows whose least-squares fit, once scaled, is near the optimum."""
        return rows

    @abstractmethod
    def rough_scaling(self, scores: Array, judged: Judged) -> Blend:
        """Return about what turns the scores of that fit into the family's own."""

    @abstractmethod
    def blend(self, scores: list[Array], judged: Judged, usual: Array, trust: float) -> Blend:
        """Return the best blend, whose factors are drawn towards `usual` as if by `trust` rows."""

    @abstractmethod
    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        """Return the ratio of a good ridge to that of least squares, whose scores gain so much."""

    @abstractmethod
    def error(self, scores: Array, judged: Judged) -> float:
        """Return what the report gives as `estimated_error`."""

    def mean_loss(self, scores: Array, judged: Judged) -> float:
        return self.loss.mean(scores, judged.data.Y, judged.shares)

    def finished(self, passes: Passes, readout: Array) -> Array:
        """Return a blended readout as the model is to have it."""
        return readout


def logistic_ridge_gain(gain: float, variance: float) -> float:
    """A prior on the log odds that matches least squares' on its scores gives λ/(gain²·variance).

    Held-out losses are least at about half of that.
    """
    return 0.5 / (max(gain, 2.0) ** 2 * max(variance, 0.02))
