"""A large table in memory: a sample makes the choices, and passes go tile by tile."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastelm
from fastelm.sklearn import ELMRegressor
from tests.reference import sharp_data

X, TRUTH = sharp_data(16_000)
RNG, SEEN, NEW = np.random.default_rng(0), slice(12_000), slice(12_000, None)
LEVEL, IS_RARE = RNG.integers(200, size=len(X)), np.arange(len(X)) % 700 == 0
TRUTH = TRUTH + RNG.normal(0, 0.5, 200)[LEVEL] + 6 * IS_RARE
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(k=[f"k{k}" for k in LEVEL], rare=IS_RARE)
Y = TRUTH + 0.3 * RNG.standard_normal(len(X))


def take_as_large(monkeypatch):
    monkeypatch.setattr("fastelm._runtime.tuned.SAMPLE_ROWS", 4000)
    monkeypatch.setattr("fastelm._runtime.tuned.LARGE_ROWS", 6000)
    monkeypatch.setattr("fastelm._data.tiled_rows._MOST_TILE_ROWS", 2500)


CLASSES = np.where(IS_RARE, "rare", np.where(Y > 0, "up", "down"))


@pytest.mark.parametrize("y", [Y, CLASSES])
def test_it_is_about_the_fit_to_all_the_features_at_once(y, monkeypatch):
    whole = fastelm.fit(TABLE[SEEN], y[SEEN], rng=0)
    take_as_large(monkeypatch)
    tiled = fastelm.fit(TABLE[SEEN], y[SEEN], rng=0)
    assert tiled.score(TABLE[NEW], y[NEW]) == pytest.approx(
        whole.score(TABLE[NEW], y[NEW]), abs=0.02
    )
    assert tiled.report.estimated_error == pytest.approx(whole.report.estimated_error, rel=0.3)
    if y is Y:
        assert np.mean((tiled.predict(TABLE) - TRUTH)[IS_RARE]) == pytest.approx(0, abs=1)
    else:
        assert (tiled.predict(TABLE[IS_RARE]) == "rare").all()


def test_partial_fit_goes_on_from_all_the_rows(monkeypatch):
    take_as_large(monkeypatch)
    estimator = ELMRegressor(random_state=0).fit(TABLE[SEEN], Y[SEEN])
    before = estimator.predict(TABLE)
    moves = estimator.partial_fit(TABLE[NEW], Y[NEW] + 4).predict(TABLE) - before
    assert moves.mean() == pytest.approx(1, abs=0.1)  # a quarter of all the rows are new


def test_the_features_are_never_held_whole(rng):
    codes = rng.integers(12, size=(150_000, 12))
    table = pd.DataFrame({str(c): pd.Categorical(own) for c, own in enumerate(codes.T)})
    y = (codes[:, 0] > 5) + rng.standard_normal(len(codes))
    settings = {"solver": fastelm.Auto(effort=0.05), "categorical": list(table), "n_threads": 1}
    tracemalloc.start()
    model = fastelm.fit(table, y, rng=0, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) * model.hidden.n_features
