"""Choose a quantile fit's nodes and ridge by its own loss, whose corner is rounded for speed."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.likelihood.search import search_ridge
from fastelm._readout.losses import SmoothPinball
from fastelm._readout.ridge.result import held_out_outputs
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime.monitor import Monitor
from fastelm._training.problem import Problem
from fastelm._training.robust import Guide, loss_weights, typical_size, weighted_quantile

_WIDTH = 0.25  # of the rounded corner, in median absolute residuals
_FARTHEST = (
    20.0  # beyond this many units, an outlier has the same slope and would only hide the others
)


def with_pinball_slopes(guide: Guide, quantile: float) -> Problem:
    """Return the rows to place nodes on. Beside each output is the slope of its loss.

    That shows where the quantile strays from the mean, as where only the spread changes.
    """
    sample = guide.sample
    if sample.classifies or quantile == 0.5:
        return replace(sample, Y=guide.cleaned)
    residuals = sample.Y - guide.fitted
    above = residuals > weighted_quantile(residuals, sample.all_weights(), quantile)
    slopes = (above - (1 - quantile)) / np.sqrt(quantile * (1 - quantile))
    return replace(sample, Y=read_only(np.hstack([guide.cleaned, slopes])))


def choose_ridges(guide: Guide, layer: Layer, quantile: float) -> Array:
    """Return, for each output, the λ with the least pinball loss on held-out folds."""
    if guide.sample.n_rows < 2:
        return np.ones(guide.cleaned.shape[1])
    sample, mapper = guide.sample.folded(5), Mapper(layer)
    ridges = []
    for output, (y, cleaned) in enumerate(zip(sample.Y.T, guide.cleaned.T, strict=True)):
        own = replace(sample, codes=None, weights=read_only(loss_weights(sample, output)))
        tamed = cleaned + np.clip(y - cleaned, -_FARTHEST, _FARTHEST)
        data, clean = (replace(own, Y=frozen_copy(v[:, None])) for v in (tamed, cleaned))
        ridges.append(_choose(data, clean, mapper, quantile))
    return np.array(ridges)


def _choose(data: Problem, cleaned: Problem, mapper: Mapper, quantile: float) -> float:
    H, weights = HiddenMatrix(mapper, cleaned), data.all_weights()
    fit = fit_ridge(H, None, data.intercept, rough=True, with_fold_fits=True)
    residuals = data.Y - held_out_outputs(mapper, data, fit.fold_fits)
    held = ~np.isnan(residuals[:, 0])
    residuals, weights = residuals[held], weights[held]
    size = max(float(typical_size(residuals, weights)[0]), 1e-9)
    summary = fit.summary or H.summary("gram")
    passes = Passes(
        mapper, data, SmoothPinball(quantile, _WIDTH * size), summary, data.intercept, "gram"
    )
    shift = weighted_quantile(residuals, weights, quantile) * data.intercept
    starts = np.array(
        [passes.packed(slopes, constant + shift) for slopes, constant in fit.fold_fits]
    )
    # Outliers add the same to every candidate's loss, and must not make them all look alike.
    excess = np.clip(residuals, -50 * size, 50 * size) - residuals

    def judge(readouts: Array) -> float:
        outputs = held_out_outputs(mapper, data, [passes.unpacked(r) for r in readouts])
        errors = ((data.Y - outputs)[held] + excess)[:, 0]
        return float(
            np.average(np.maximum(quantile * errors, (quantile - 1) * errors), weights=weights)
        )

    # Near its optimum the loss acts like f/2 times a sum of squares of variance τ(1 - τ)/f², f
    # being the residuals' density at the quantile. The walk starts where a normal law puts that.
    height = NormalDist().pdf(NormalDist().inv_cdf(quantile))
    node_squares = float(summary.sums_of_squares(data.intercept)[:-1].mean())
    guess = min(float(fit.ridge), node_squares) * quantile * (1 - quantile) / (height * 1.5 * size)
    return search_ridge(passes, starts, guess, judge, Monitor(), most_steps=15).ridge / 2
