"""The made-up rows against which a model measures contributions."""

import functools

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array, frozen
from fastelm._model.model import Model
from fastelm._runtime import tuned
from fastelm._training.problem import HeldOut, Problem

_AVERAGED_ROWS = 3000
_FEWEST_ROWS = 3  # that a made-up number is the mean of


@functools.lru_cache(maxsize=8)
def _shuffles(size: int, n_features: int) -> Array:
    return np.random.default_rng(0).random((size, n_features)).argsort(axis=0)


def _sampled_rows(problem: Problem) -> Array:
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
    sample, features = problem.X[_sampled_rows(problem)], np.arange(problem.X.shape[1])
    size = min(tuned.BASELINE_ROWS, 1 << max(problem.n_rows // _FEWEST_ROWS, 1).bit_length() - 1)
    leads, is_number = problem.encoder._leads() if problem.encoder else (features, True)
    step, shuffles = len(sample) // size, _shuffles(size, len(features))[:, leads]
    baseline = (np.sort(sample, axis=0) / step).reshape(size, step, -1).sum(axis=1)
    if problem.encoder:
        leaders, places = np.unique(leads, return_inverse=True)
        donors = np.argsort(sample.T[leaders])[places, step // 2 :: step].T
        baseline = np.where(is_number, baseline, sample[donors, features])
    return frozen(baseline[shuffles, features])


def mean_outputs(model: Model, problem: Problem, held: HeldOut | None) -> Array:
    """Return the mean over the training rows, without offsets.

    Of many rows a sample is taken, and corrected by how far its y is from that of all.
    """
    whole = problem.in_proportion()
    if held is None or problem.n_samples <= _AVERAGED_ROWS:
        rows = whole.take(spread_rows(whole.n_rows, _AVERAGED_ROWS))
        outputs = model._network.outputs(rows.X, rows.n_threads)
        held = HeldOut.of(rows, outputs, rows.all_weights())
    outputs = (
        model._response.finished(held.predicted)
        if model.is_clipped and model.link != "log"
        else held.predicted
    )
    shares, weights = held.shares / held.shares.sum(), whole.all_weights()
    if len(shares) == problem.n_samples:
        return frozen(shares @ outputs)
    unit, middle = np.abs(held.Y).max(axis=0) + 1e-300, shares @ held.Y
    deviations = (held.Y - middle) / unit
    slopes = shares @ (deviations * outputs) / (shares @ deviations**2 + 1e-300)
    return frozen(shares @ outputs + slopes * ((weights / weights.sum() @ whole.Y - middle) / unit))
