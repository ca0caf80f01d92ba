"""The family for several labels, each of which a row has or lacks."""

import numpy as np

from fastelm._holdout.metrics import label_error_rate
from fastelm._kernels.arrays import Array
from fastelm._readout.losses import Binomial
from fastelm._solvers.glm.by_output import ByOutput
from fastelm._solvers.glm.family import Judged, Scaling, logistic_ridge_gain
from fastelm._training.problem import Problem

_MOST_GAIN = 10.0


class Multilabel(ByOutput):
    loss, sharpness = Binomial(), 0.5

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        doubt = 0.5 / (problem.n_rows + 1)  # a label that no row has keeps finite odds
        self._rates = np.clip(
            np.average(problem.Y > 0, axis=0, weights=problem.weights), doubt, 1 - doubt
        )
        self.null = np.log(self._rates / (1 - self._rates)) * problem.intercept

    def rough_scaling(self, scores: Array, judged: Judged) -> Scaling:
        return self._about_null(
            np.minimum(0.5 / (self._rates * (1 - self._rates)), _MOST_GAIN), scores, judged
        )

    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        return logistic_ridge_gain(gain, variance)

    def error(self, scores: Array, judged: Judged) -> float:
        return label_error_rate(scores, judged.data.Y, judged.shares)
