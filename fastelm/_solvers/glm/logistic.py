"""What is particular to classes: the start from least squares, the judging and the calibration."""

import numpy as np

from fastelm._likelihood.losses import Binomial, Multinomial
from fastelm._likelihood.passes import Passes
from fastelm._network.hidden import HiddenLayer
from fastelm._network.mapping import Mapper
from fastelm._network.probabilities import fit_sharpness, log_loss, scores_per_class
from fastelm._operator.matrix import HiddenMatrix
from fastelm._ridge import policy
from fastelm._ridge.result import held_out_outputs
from fastelm._ridge.routes import fit_ridge
from fastelm._runtime.arrays import Array, read_only
from fastelm._solvers.calibration import blend, error_rate, log_base_rates
from fastelm._solvers.problem import Problem

_JUDGED_ROWS = 4000
# A prior on the log odds that matches least squares' on its scores gives λ/(slope²·variance).
# Held-out losses are least at about this share of that.
_RIDGE_SHARE = 0.5
_USUAL_BLEND, _TRUST = np.array([0.7, 0.3, 0.0]), 10.0


class Logistic:
    """A logistic problem on one layer. A ridge of None is to be chosen, and is first guessed."""

    def __init__(self, problem: Problem, layer: HiddenLayer, ridge: float | None) -> None:
        self._problem, self._mapper = problem, Mapper(layer, problem.dtype)
        H, n_outputs = problem.hidden_matrix(layer), problem.Y.shape[1]
        assert isinstance(H, HiddenMatrix)
        fast = policy.repays_rounding(problem.n_samples, layer.n_hidden, n_outputs)
        self._linear = fit = fit_ridge(
            H,
            None if ridge is None else 10 * ridge + 1e-300,
            problem.intercept,
            rough=True,
            fast=fast,
            with_fold_fits=True,
        )
        summary = fit.summary or H.summary("rounded" if fast else "gram")
        self.summary, self.is_fast = summary, fast
        self.sharpness = 0.5 if n_outputs == 1 else 1.0  # two classes' score s stands for (-s, s)
        self._rates = log_base_rates(problem) / self.sharpness * problem.intercept
        self._gain, self._prior = self._scale_scores()
        node_squares = float(summary.sums_of_squares(problem.intercept)[: layer.n_hidden].mean())
        if ridge is None:
            variance = np.sum(1.0 if fit.errors is None else fit.errors) / n_outputs
            guess = (
                _RIDGE_SHARE * float(fit.ridge) / (max(self._gain, 2.0) ** 2 * max(variance, 0.02))
            )
            is_moderate = 1e-12 < node_squares / summary.weight < 1e12
            mapper = Mapper(layer, np.float32 if is_moderate else problem.dtype)
            self.ridge = float(np.clip(guess, 1e-5 * node_squares, 10 * node_squares))
        else:
            mapper, self.ridge = Mapper(layer), ridge
        is_rounded = fast and self.ridge > 10 * policy.rounding_ridge(node_squares, 1)
        loss = Binomial() if n_outputs == 1 else Multinomial()
        self.passes = Passes(
            mapper, H.rows, loss, summary, problem.intercept, "rounded" if is_rounded else "gram"
        )

    def _scale_scores(self) -> tuple[float, float]:
        """Pick the rows to judge on, and return the factors that make log odds of least squares."""
        problem, fit = self._problem, self._linear
        if folding := problem.folding:
            held_share = np.isin(problem.folds(), folding.held).mean()
            sample = problem.validation(int(_JUDGED_ROWS / held_share))
            held = np.flatnonzero(np.isin(sample.data.folds(), folding.held))
            self._judged, self._shares = sample.data.take(held), read_only(sample.shares[held])
            scores = held_out_outputs(self._mapper, self._judged, fit.fold_fits)
        else:
            sample = problem.validation()
            self._judged, self._shares = sample.data, sample.shares
            scores = HiddenMatrix(self._mapper, sample.data).times(
                fit.output_weights, fit.intercept
            )
        gain = fit_sharpness(scores_per_class(scores), self._codes, self._shares) / self.sharpness
        own, prior = self._blend([gain * scores], np.array([1.0, 0.0]), 1.0)
        self._linear_scores = own * gain * scores + prior * self._rates
        return own * gain, prior

    @property
    def _codes(self) -> Array:
        return np.asarray(self._judged.codes)

    def _blend(self, scores: list[Array], usual: Array, trust: float) -> Array:
        parts = [self.sharpness * part for part in scores]
        return blend(parts, self.sharpness * self._rates, self._codes, self._shares, usual, trust)

    def _log_odds(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        """Turn a least-squares readout into one for log odds."""
        weights, intercept = (
            self._gain * weights,
            self._gain * intercept + self._prior * self._rates,
        )
        if len(intercept) == 1:
            return weights, intercept
        return weights - weights.mean(axis=1, keepdims=True), intercept - intercept.mean()

    def start(self) -> Array:
        fit = self._linear
        return self.passes.packed(*self._log_odds(fit.output_weights, fit.intercept))[None]

    def fold_starts(self) -> Array:
        """These have not seen their held folds, so a descent from them may stop early."""
        return np.array(
            [self.passes.packed(*self._log_odds(*fit)) for fit in self._linear.fold_fits]
        )

    def _held_out(self, readouts: Array) -> Array:
        return held_out_outputs(
            self._mapper, self._judged, [self.passes.unpacked(r) for r in readouts]
        )

    def held_out_loss(self, readouts: Array) -> float:
        """The log loss once the scores are scaled, since they will be."""
        scores = self._held_out(readouts)
        own, prior = self._blend([scores], np.array([1.0, 0.0]), _TRUST)
        scores = scores_per_class(self.sharpness * (own * scores + prior * self._rates))
        return log_loss(scores, self._codes, self._shares)

    def calibrated(
        self, readout: tuple[Array, Array], fold_readouts: Array, *, blends: bool
    ) -> tuple[tuple[Array, Array], float]:
        """Return the readout, blended with least squares and the base rates, and its error rate.

        The two fits err differently, most where the classes nearly separate.
        """
        scores = self._held_out(fold_readouts)
        if blends:
            own, linear, prior = self._blend([scores, self._linear_scores], _USUAL_BLEND, _TRUST)
            scores = own * scores + linear * self._linear_scores + prior * self._rates
            weights, intercept = self._log_odds(self._linear.output_weights, self._linear.intercept)
            readout = (
                own * readout[0] + linear * weights,
                own * readout[1] + linear * intercept + prior * self._rates,
            )
        return readout, error_rate(scores, self._codes, self._shares)
