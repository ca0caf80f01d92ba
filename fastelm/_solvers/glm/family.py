"""What the fit of a likelihood readout asks of each family."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._kernels.arrays import Array
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.losses import Loss
from fastelm._training.problem import Problem


class Scaling(NamedTuple):
    """A factor on the scores, and a constant. Each may differ between the outputs."""

    gain: Array
    constant: Array

    def of(self, scores: Array) -> Array:
        return np.asarray(self.constant + self.gain * scores)


class Judged(NamedTuple):
    """Rows with out-of-sample scores, and the share of all the weight that each stands for."""

    data: Dataset
    shares: Array


class Family(ABC):
    """A loss on the targets of one problem. Scores are (n_rows, n_outputs)."""

    loss: Loss
    null: Array  # the scores of a model that knows no feature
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
    def rough_scaling(self, scores: Array, judged: Judged) -> Scaling:
        """Return about what turns the scores of that fit into the family's own."""

    @abstractmethod
    def best_scaling(self, scores: Array, judged: Judged, trust: float) -> Scaling:
        """Return the scaling of least loss, drawn towards none as if by `trust` rows."""

    @abstractmethod
    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        """Return the ratio of a good ridge to that of least squares, whose scores gain so much."""

    @abstractmethod
    def error(self, scores: Array, judged: Judged) -> float:
        """Return what the report gives as `estimated_error`."""

    def mean_loss(self, scores: Array, judged: Judged) -> float:
        return self.loss.mean(scores + judged.data.known_scores(), judged.data.Y, judged.shares)

    def finished(self, passes: Passes, readout: Array) -> Array:
        """Return a scaled readout as the model is to have it."""
        return readout


def logistic_ridge_gain(gain: float, variance: float) -> float:
    """A prior on the log odds that matches least squares' on its scores gives λ/(gain²·variance).

    Held-out losses are least at about half of that.
    """
    return 0.5 / (max(gain, 2.0) ** 2 * max(variance, 0.02))
