"""The family for two classes whose log odds are partly known."""

from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._holdout.metrics import error_rate
from fastelm._kernels.arrays import Array, read_only
from fastelm._readout.losses import Binomial
from fastelm._runtime.records import altered
from fastelm._solvers.glm.by_output import ByOutput
from fastelm._solvers.glm.family import Judged, Scaling, logistic_ridge_gain
from fastelm._training.problem import Problem


def _by_surprise(null: Array, data: Dataset) -> Dataset:
    """Weigh each row by the known chance of the other class, as in local case-control sampling.

    The log odds of the weighted rows are then what is left to learn, so least squares sees that.
    """
    chances = expit(-data.Y * (null + data.known_scores()))[:, 0]
    return altered(data, weights=read_only(data.all_weights() * (2 * chances + 1e-9)))


class OffsetLogistic(ByOutput):
    loss, sharpness = Binomial(), 0.5

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        rows = problem.in_proportion()
        known, weights = np.ravel(rows.known_scores()), rows.all_weights()
        wanted, reach = weights @ (rows.Y[:, 0] > 0), np.abs(known).max() + 300
        shift = brentq(lambda shift: weights @ expit(known + shift) - wanted, -reach, reach)
        self.null = np.array([shift * problem.intercept])

    def for_nodes(self) -> Problem:
        return altered(self.problem, weights=_by_surprise(self.null, self.problem).weights)

    def for_start(self, rows: Rows) -> Rows:
        return rows.changed(partial(_by_surprise, self.null))

    def rough_scaling(self, scores: Array, judged: Judged) -> Scaling:
        return Scaling(np.array([2.0]), self.null)

    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        return logistic_ridge_gain(gain, variance)

    def error(self, scores: Array, judged: Judged) -> float:
        return error_rate(scores + judged.data.known_scores(), judged.data.codes, judged.shares)
