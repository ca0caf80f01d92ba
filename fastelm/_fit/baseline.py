"""The made-up rows against which a model measures contributions."""

import functools

import numpy as np

from fastelm._kernels.arrays import Array, frozen
from fastelm._runtime import tuned
from fastelm._training.problem import Problem

_FEWEST_ROWS = 3  # that a made-up number is the mean of


@functools.lru_cache(maxsize=8)
def _shuffles(size: int, n_features: int) -> Array:
    return np.random.default_rng(0).random((size, n_features)).argsort(axis=0)


def sampled_rows(problem: Problem) -> Array:
    """Return the places of some rows, each as often as its weight says."""
    totals, places = (
        np.cumsum(problem.in_proportion().all_weights()),
        np.arange(tuned.BASELINE_SAMPLE),
    )
    spots = (places + places * 0.6180339887498949 % 1) / len(places)  # they follow no period
    return np.asarray(totals.searchsorted(spots * totals[-1]))


def baseline_of(problem: Problem) -> Array | None:
    """Each column is cut into even slices by rank, and their means are shuffled on their own.

    So the rows have the spread of each column, yet are none of the data's. The further features
    of a raw column come from the middle row of its slice, so that they suit each other.
    """
    is_blind = problem.blind_size and not problem.tunes_ridge  # such a fit may not have read X
    if is_blind or not isinstance(problem.X, np.ndarray):
        return None
    sample, features = problem.X[sampled_rows(problem)], np.arange(problem.X.shape[1])
    size = min(tuned.BASELINE_ROWS, 1 << max(problem.n_rows // _FEWEST_ROWS, 1).bit_length() - 1)
    leads, is_number = problem.encoder._leads() if problem.encoder else (features, True)
    step, shuffles = len(sample) // size, _shuffles(size, len(features))[:, leads]
    baseline = (np.sort(sample, axis=0) / step).reshape(size, step, -1).sum(axis=1)
    if problem.encoder:
        donors = np.argsort(sample, axis=0)[step // 2 :: step, leads]
        baseline = np.where(is_number, baseline, sample[donors, features])
    return frozen(baseline[shuffles, features])
