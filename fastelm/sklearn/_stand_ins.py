"""Made-up rows that stand in for those which `partial_fit` would go on from."""

import copy
import hashlib
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from fastelm._kernels.arrays import Array, read_only
from fastelm._model.model import Model
from fastelm._stream.stream import Stream
from fastelm.sklearn._sequel import Sequel

_OWN_SHARE = 0.7  # of a row's ranks; the rest comes from two other rows


def _mixed(X: Array, leads: Array, rng: np.random.Generator) -> Array:
    """Features with one leader are made of one cell, so they stay together."""
    angles, others = rng.uniform(0, 2 * np.pi, len(X)), rng.integers(len(X), size=(2, len(X)))
    rows = np.empty(X.shape)
    for lead in np.unique(leads):
        own = X[:, features := np.flatnonzero(leads == lead)]
        values = own[order := np.lexsort([*own.T, X[:, lead]])]
        ranks = np.empty(len(X))
        ranks[order] = (
            rankdata(np.cumsum(np.diff(values, axis=0, prepend=0).any(axis=1))) - (len(X) + 1) / 2
        )
        noise = np.cos(angles) * ranks[others[0]] + np.sin(angles) * ranks[others[1]]
        places = np.argsort(_OWN_SHARE * ranks + (1 - _OWN_SHARE**2) ** 0.5 * noise)
        between = values[1:] / 2 + values[:-1] / 2
        rows[np.ix_(places, features)] = np.insert(
            between, len(X) // 2, values.mean(axis=0), axis=0
        )
    return rows


def _made_up(model: Model, X: Array, y: Array) -> tuple[Array, Array]:
    """Return rows with the same spreads and correlations, on which the model errs as it did."""
    # Only the real rows give this seed, so nobody who has the pickle can replay the draws.
    rng = np.random.default_rng(int.from_bytes(hashlib.sha256(X.tobytes()).digest()))
    encoder = model.hidden.encoder
    rows = _mixed(X, encoder._leads()[0] if encoder else np.arange(X.shape[1]), rng)
    before, after = (model._network.outputs(read_only(own), 1) for own in (X, rows))
    if model.classes is not None:
        chances = model._response.probabilities(after).cumsum(axis=1)[:, :-1]
        labels = model.classes[(chances < rng.random((len(X), 1))).sum(axis=1)]
        firsts = np.unique(y, return_index=True)[1]  # however rare, each class keeps a row
        labels[firsts] = y[firsts]
        return read_only(rows), labels
    Y, order = y.reshape(before.shape), rng.permutation(len(X))
    Y = (
        Y[order] * np.exp(after - before[order])
        if model.link == "log"
        else after + (Y - before)[order]
    )
    return read_only(rows), read_only(Y.reshape(y.shape))


def without_rows(stream: Stream | Sequel, model: Model) -> Stream | Sequel:
    if isinstance(stream, Sequel):
        X, y, weights = stream.earlier
        rows = _made_up(stream.model, X, y)
        return replace(stream, earlier=(*rows, np.full(len(X), weights.mean())))
    stream, learnt = copy.copy(stream), stream._state.learnt
    assert learnt
    assert learnt.sample
    X, y = _made_up(model, *learnt.sample.rows[:2])
    sample = learnt.sample._replace(rows=learnt.sample.rows._replace(X=X, y=y))
    stream._state = replace(stream._state, learnt=replace(learnt, sample=sample))
    return stream
