"""The family for two or more classes."""

import numpy as np

from fastelm._holdout.metrics import error_rate
from fastelm._kernels.arrays import Array
from fastelm._network.probabilities import fit_sharpness, scores_per_class
from fastelm._readout.losses import Binomial, Multinomial
from fastelm._solvers.glm.family import Family, Judged, Scaling, logistic_ridge_gain
from fastelm._training.class_scores import log_base_rates, weigh_rates
from fastelm._training.problem import Problem


class Logistic(Family):
    def __init__(self, problem: Problem) -> None:
        if not problem.classifies:
            raise ValueError(
                "the logistic solver needs classes, but y is taken as numbers; pass "
                "task='classification', or for 0-or-1 columns task='multilabel'"
            )
        super().__init__(problem)
        is_binary = problem.Y.shape[1] == 1
        self.loss = Binomial() if is_binary else Multinomial()
        self.sharpness = 0.5 if is_binary else 1.0  # two classes' score s stands for (-s, s)
        self._rates = log_base_rates(problem) * problem.intercept
        self.null = self._rates / self.sharpness

    def rough_scaling(self, scores: Array, judged: Judged) -> Scaling:
        gain = fit_sharpness(scores_per_class(scores), np.asarray(judged.data.codes), judged.shares)
        return Scaling(np.array(gain / self.sharpness), 0 * self._rates)

    def best_scaling(self, scores: Array, judged: Judged, trust: float) -> Scaling:
        codes = np.asarray(judged.data.codes)
        own, prior = weigh_rates(self.sharpness * scores, self._rates, codes, judged.shares, trust)
        return Scaling(own, prior * self.null)

    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        return logistic_ridge_gain(gain, variance)

    def error(self, scores: Array, judged: Judged) -> float:
        return error_rate(scores, judged.data.codes, judged.shares)
