"""The made-up rows against which a model measures contributions."""

import numpy as np

from fastelm._kernels.arrays import Array, frozen
from fastelm._runtime import tuned
from fastelm._training.problem import Problem


def baseline_of(problem: Problem) -> Array | None:
    """Each feature has evenly spaced quantiles, in the order that some training rows rank in.

    So the rows have the spread of the data and its correlations, yet are none of its own.
    """
    is_blind = problem.blind_size and not problem.tunes_ridge  # such a fit may not have read X
    if is_blind or not isinstance(problem.X, np.ndarray):
        return None
    totals, size = np.cumsum(problem.in_proportion().all_weights()), tuned.BASELINE_ROWS
    places = np.arange(tuned.BASELINE_SAMPLE)
    spots = (places + places * 0.6180339887498949 % 1) / len(places)  # they follow no period
    sample, step = problem.X[totals.searchsorted(spots * totals[-1])], len(places) // size
    features = np.arange(sample.shape[1])
    turns = (np.arange(size)[:, None] + 13 * features) % size  # so that ties break differently
    order = np.argsort(sample[::step][turns, features], axis=0, kind="stable")
    baseline = np.empty(turns.shape)
    baseline[turns[order, features], features] = np.sort(sample, axis=0)[step // 2 :: step]
    return frozen(baseline)
