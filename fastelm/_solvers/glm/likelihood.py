"""One family on one layer: the start from least squares, the judging and the calibration."""

from functools import partial

import numpy as np

from fastelm._holdout.held_rows import VALIDATION_ROWS
from fastelm._kernels.arrays import Array, read_only
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import Form, HiddenMatrix
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.likelihood.search import Found
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.result import held_out_outputs
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime import tuned
from fastelm._solvers.glm.family import Family, Judged, Scaling
from fastelm._training.problem import Problem


class Likelihood:
    """A ridge of None is to be chosen, and is first guessed."""

    def __init__(self, family: Family, problem: Problem, layer: Layer, ridge: float | None) -> None:
        rows, n_outputs = problem.rows, problem.Y.shape[1]
        self._family, self._mapper = family, Mapper(layer, problem.dtype)
        H = HiddenMatrix(self._mapper, family.for_start(rows))
        fast = problem.repays_rounding(layer.n_hidden)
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
        self.judged, scores = self._judged_scores(problem)
        rough = family.rough_scaling(scores, self.judged)
        fine = family.best_scaling(rough.of(scores), self.judged, 1.0)
        self._scaling = Scaling(fine.gain * rough.gain, fine.of(rough.constant))
        node_squares = float(summary.sums_of_squares(problem.intercept)[: layer.n_hidden].mean())
        if ridge is None:
            variance = np.sum(1.0 if fit.errors is None else fit.errors) / n_outputs
            variance *= summary.weight / problem.total_weight
            gain = family.ridge_gain(
                float(self._scaling.gain.mean()), variance, self._scaling.of(scores), self.judged
            )
            is_moderate = family.fits_float32 and 1e-12 < node_squares / summary.weight < 1e12
            mapper = Mapper(layer, np.float32 if is_moderate else np.float64)
            self.ridge = float(
                np.clip(gain * float(fit.ridge), 1e-5 * node_squares, 10 * node_squares)
            )
        else:
            mapper, self.ridge = Mapper(layer), ridge
        is_rounded = fast and self.ridge > 10 * policy.rounding_ridge(node_squares, 1)
        form: Form = "rounded" if is_rounded else "gram"
        over = partial(Passes, mapper, loss=family.loss, plain=summary, intercept=problem.intercept)
        # Each pass reads the source. Before grids, the search goes by the sample, if there is one.
        searched = problem.in_proportion() if problem.gets_grids else rows
        self.passes = over(searched, form=form)
        self._all_passes = None if searched is rows else over(rows, form=form)
        self._judged_passes = over(self.judged.data, form=form)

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
        readout = self.passes.packed(self._scaling.gain * weights, self._scaling.of(intercept))
        return readout - readout.mean(axis=0) if self._family.loss.is_shift_free else readout

    def start(self) -> Array:
        return self._scaled(self._linear.output_weights, self._linear.intercept)[None]

    def fold_starts(self) -> Array:
        """These have not seen their held folds, so a descent from them may stop early."""
        return np.array([self._scaled(*fit) for fit in self._linear.fold_fits])

    def _held_out(self, readouts: Array) -> Array:
        data = self.judged.data
        assert data.folding is not None
        own = np.searchsorted(data.folding.held, data.folds())
        return np.asarray(self._judged_passes.outputs(readouts)[own, :, np.arange(data.n_rows)])

    def held_out_loss(self, readouts: Array) -> float:
        """The loss once the scores are scaled, since they will be."""
        scores, family = self._held_out(readouts), self._family
        scaling = family.best_scaling(scores, self.judged, tuned.TRUST)
        return family.mean_loss(scaling.of(scores), self.judged)

    def on_all_rows(self, readout: Array, found: Found) -> tuple[Array, Array]:
        """Return the readout and those of the folds, after a Newton step if they saw only a sample.

        The sample's curvature stands in for that of all the rows, so one pass gives the step.
        """
        if self._all_passes is None:
            return readout, found.readouts
        readouts, sample = np.vstack([found.readouts, readout[None]]), self._family.problem
        gradient = self._all_passes.evaluate(readouts, by_folds=True)[1]
        gradient[..., :-1] += found.ridge * readouts[..., :-1]
        share = float(sample.all_weights().sum()) / sample.total_weight
        step = found.inverse.for_ridge(share * found.ridge)(share * gradient)
        tried = [readouts - length * step for length in (0, 0.25, 0.5, 1)]
        best = min(tried, key=lambda readouts: self.held_out_loss(readouts[:-1]))
        return best[-1], best[:-1]

    def calibrated(
        self, readout: Array, fold_readouts: Array, *, rescales: bool
    ) -> tuple[Array, Array, Array]:
        """Return the readouts, scaled to suit the held-out rows, and those rows' scores."""
        scores = self._held_out(fold_readouts)
        if not rescales:
            return readout, fold_readouts, scores
        scaling = self._family.best_scaling(scores, self.judged, tuned.TRUST)

        def scaled(readouts: Array) -> Array:
            readouts = np.asarray(readouts * np.reshape(scaling.gain, (-1, 1)))
            readouts[..., -1] += scaling.constant
            return readouts

        readout = self._family.finished(self.passes, scaled(readout))
        folding = self.judged.data.folding
        if folding and folding.is_ordered:  # fitted to the later rows, a scaling hides their drift
            return readout, fold_readouts, scores
        return readout, scaled(fold_readouts), scaling.of(scores)
