"""Choose a quantile fit's nodes and ridge by its own loss, whose corner is rounded for speed."""

from dataclasses import replace

import numpy as np

from fastelm._holdout.holdout import holdout_of
from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._network.layer import Layer
from fastelm._readout.fit import LayerNodes
from fastelm._readout.losses import Pinball
from fastelm._readout.objective import Objective
from fastelm._readout.pipeline import Readout
from fastelm._training.problem import Problem
from fastelm._training.robust import Guide, loss_weights, weighted_quantile

_TIE = 1.01  # within this the larger ridge wins, since a sharp corner fits more noise
_FARTHEST = 20.0  # in units; a further outlier has the same slope, and would hide the others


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
    sample, nodes, ridges = guide.sample.folded(1, 5), LayerNodes(layer), []
    for output, (y, cleaned) in enumerate(zip(sample.Y.T, guide.cleaned.T, strict=True)):
        weights = read_only(loss_weights(sample, output))
        tamed = cleaned + np.clip(y - cleaned, -_FARTHEST, _FARTHEST)
        rows = replace(sample, Y=frozen_copy(tamed[:, None]), codes=None, weights=weights)
        loss = Pinball(quantile)
        objective = Objective(loss, rows, holdout_of(rows, held_only=True), rows.intercept)
        walk = Readout(nodes, objective, objective.null).fitted().parts[-1].walk
        assert walk is not None
        assert walk.ridges is not None
        assert walk.losses is not None
        ridge = walk.ridges[walk.losses <= _TIE * walk.losses.min()].max()
        ridges.append(ridge * objective.usual_weight / 2)
    return np.array(ridges)
