"""Weigh scores for classes against the base rates."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._network.probabilities import scores_per_class
from fastelm._readout.losses import Binomial, Multinomial
from fastelm._readout.scaling import fit_scaling
from fastelm._training.problem import Problem


def log_base_rates(problem: Problem) -> Array:
    """Return them as scores; two classes share one."""
    totals = (
        problem.all_rows.totals
        if problem.all_rows
        else np.bincount(np.asarray(problem.codes), problem.weights)
    )
    logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
    return np.asarray((logs - logs.mean())[int(len(logs) == 2) :])


def weigh_rates(
    scores: Array, rates: Array, codes: Array, shares: Array | None, trust: float
) -> Array:
    """Return a factor for the scores, and one for the log base rates."""
    parts = np.array(
        [scores_per_class(s).T for s in (scores, np.broadcast_to(rates, scores.shape))]
    )
    weights = np.ones(len(codes)) if shares is None else shares / shares.mean()
    is_own = codes == np.arange(parts.shape[1])[:, None]
    if len(is_own) == 2:
        return fit_scaling(Binomial(), 2 * parts[:, 1:], 2.0 * is_own[1:] - 1, weights, trust)
    return fit_scaling(Multinomial(), parts, is_own, weights, trust)
