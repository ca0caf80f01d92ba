"""Weigh fits against each other, and against a constant, by their held-out loss."""

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._readout.fit import Fit
from fastelm._readout.losses import Pinball
from fastelm._runtime import tuned

_WEIGHTS = np.linspace(0, 1, 11)
_DISTRUST = 4


def _smooth_layers(fit: Fit) -> set[str]:
    layers = (getattr(part.nodes, "layer", None) for part in fit.parts)
    return {layer.activation for layer in layers if layer}


def blended(arena: Arena, fit: Fit, challenger: Fit | None) -> Fit:
    """Move each output towards the challenger, as far as that gains beyond chance."""
    if challenger is None:
        return fit
    objective = arena.objective
    if "radial" in _smooth_layers(challenger):  # one layer has one activation
        return min(fit, challenger, key=lambda own: objective.error(own.scores))
    start, change = (own.astype(np.float32) for own in (fit.scores, challenger.scores - fit.scores))
    if not objective.loss.has_classes:  # float32 would lose the digits of a fit without noise
        start, change = fit.scores, challenger.scores - fit.scores
    losses = np.array([objective.losses(start + weight * change) for weight in _WEIGHTS.tolist()])
    losses = np.where(losses < 1e30, losses, 1e30).astype(np.float64)
    best = (losses @ objective.holdout.shares).argmin(axis=0)
    least = losses[best, np.arange(len(best))]
    # The best weight on few rows is partly luck, so each counts by the chance that it is the best.
    chances = np.exp(-2 * objective.gain_in_errors(losses, least) ** 2)
    # Where a few rows hold most of the loss, no gain is sure; but a far larger loss is still worse.
    means = np.maximum(losses @ objective.holdout.shares, 0) + 1e-300
    chances *= (means.min(axis=0) / means) ** _DISTRUST
    weights = (_WEIGHTS @ chances / chances.sum(axis=0)).round(1)
    is_gain = objective.gain_in_errors(losses[0], least) > tuned.SIGNIFICANT
    return fit.towards(challenger, weights * is_gain)


def is_as_good(arena: Arena, fit: Fit, best: Fit) -> bool:
    objective = arena.objective
    losses = (objective.losses(own.scores) for own in (fit, best))
    return bool((objective.gain_in_errors(*losses) <= tuned.SIGNIFICANT).all())


def calibrated(arena: Arena, fit: Fit) -> Fit:
    """By the held-out rows, shift a quantile, or scale log odds and weigh their base rates."""
    objective, null, holdout = arena.objective, arena.objective.null, arena.objective.holdout
    if type(objective.loss) is Pinball:
        shifts = objective.loss.constant(holdout.data.Y.T - fit.scores, holdout.shares)
        return blended(arena, fit, fit.shifted(shifts))
    if arena.problem.is_regression:
        return fit
    gains, rates = objective.best_scaling(fit.scores, null.scores)
    return fit.times(gains).plus(null.times(1 - gains + rates))
