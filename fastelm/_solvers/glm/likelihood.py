"""One family on one layer: the start from least squares, the judging and the calibration."""

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.result import held_out_outputs
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._solvers.glm.family import Blend, Family, Judged
from fastelm._training.problem import Drawn, Problem
from fastelm._validation.held_rows import VALIDATION_ROWS

_USUAL_BLEND, _TRUST = np.array([0.7, 0.3]), 10.0


class Likelihood:
    """A ridge of None is to be chosen, and is first guessed."""

    def __init__(self, family: Family, problem: Problem, drawn: Drawn, ridge: float | None) -> None:
        layer, rows, n_outputs = drawn.layer, problem.rows, problem.Y.shape[1]
        self._family, self._mapper = family, Mapper(layer, problem.dtype)
        H = HiddenMatrix(self._mapper, family.for_start(rows))
        fast = policy.repays_rounding(problem.n_samples, layer.n_hidden, n_outputs)
        self._linear = fit = fit_ridge(
            H,
            None if ridge is None else 10 * ridge + 1e-300,
            problem.intercept,
            rough=True,
            fast=fast,
            with_fold_fits=True,
            least_ridge=drawn.least_ridge,
        )
        summary = fit.summary or H.summary("rounded" if fast else "gram")
        self.summary, self.is_fast = summary, fast
        self.judged, scores = self._judged_scores(problem)
        rough = family.rough_scaling(scores, self.judged)
        fine = family.blend([rough.of([scores])], self.judged, np.ones(1), 1.0)
        self._scaling = Blend(fine.factors * rough.factors, fine.of([rough.constant]))
        self._linear_scores = self._scaling.of([scores])
        node_squares = float(summary.sums_of_squares(problem.intercept)[: layer.n_hidden].mean())
        if ridge is None:
            variance = np.sum(1.0 if fit.errors is None else fit.errors) / n_outputs
            variance *= summary.weight / problem.total_weight
            gain = family.ridge_gain(
                float(self._scaling.factors.mean()), variance, self._linear_scores, self.judged
            )
            is_moderate = family.fits_float32 and 1e-12 < node_squares / summary.weight < 1e12
            mapper = Mapper(layer, np.float32 if is_moderate else np.float64)
            self.ridge = float(
                np.clip(gain * float(fit.ridge), 1e-5 * node_squares, 10 * node_squares)
            )
        else:
            mapper, self.ridge = Mapper(layer), ridge
        is_rounded = fast and self.ridge > 10 * policy.rounding_ridge(node_squares, 1)
        self.passes = Passes(
            mapper,
            rows,
            family.loss,
            summary,
            problem.intercept,
            "rounded" if is_rounded else "gram",
        )

    def _judged_scores(self, problem: Problem) -> tuple[Judged, Array]:
        """Pick the rows to judge on, and return them with their least-squares scores."""
        fit, sample = (
            self._linear,
            problem.held_rows(self._family.judged_rows if problem.folding else VALIDATION_ROWS),
        )
        if problem.folding:
            scores = held_out_outputs(self._mapper, sample.data, fit.fold_fits)
        else:
            scores = HiddenMatrix(self._mapper, sample.data).times(
                fit.output_weights, fit.intercept
            )
        return Judged(sample.data, read_only(sample.shares)), scores

    def _scaled(self, weights: Array, intercept: Array) -> Array:
        """Turn a least-squares readout into one of the family."""
        readout = self.passes.packed(self._scaling.scaled([weights]), self._scaling.of([intercept]))
        return readout - readout.mean(axis=0) if self._family.loss.is_shift_free else readout

    def start(self) -> Array:
        return self._scaled(self._linear.output_weights, self._linear.intercept)[None]

    def fold_starts(self) -> Array:
        """These have not seen their held folds, so a descent from them may stop early."""
        return np.array([self._scaled(*fit) for fit in self._linear.fold_fits])

    def _held_out(self, readouts: Array) -> Array:
        return held_out_outputs(
            self.passes.mapper, self.judged.data, [self.passes.unpacked(r) for r in readouts]
        )

    def held_out_loss(self, readouts: Array) -> float:
        """The loss once the scores are scaled, since they will be."""
        scores, family = [self._held_out(readouts)], self._family
        return family.mean_loss(
            family.blend(scores, self.judged, np.ones(1), _TRUST).of(scores), self.judged
        )

    def calibrated(
        self, readout: Array, fold_readouts: Array, *, blends: bool
    ) -> tuple[Array, Array]:
        """Return the readout, blended with least squares and a constant, and its held-out scores.

        The two fits err differently: most where classes nearly separate, or tails are heavy.
        """
        scores = [self._held_out(fold_readouts), self._linear_scores]
        if not blends:
            return readout, scores[0]
        blend = self._family.blend(scores, self.judged, _USUAL_BLEND, _TRUST)
        readout = blend.scaled([readout.T, self.start()[0].T]).T
        readout[:, -1] += blend.constant
        folding = self.judged.data.folding
        # A blend that is fitted to the later rows would hide their drift from the estimates.
        honest = scores[0] if folding and folding.is_ordered else blend.of(scores)
        return self._family.finished(self.passes, readout), honest
