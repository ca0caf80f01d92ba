"""A stream learns what its warm-up lacked."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm


def streamed(X, y, **options):
    stream = fastelm.Stream(rng=0, warmup_rows=1000, **options)
    for start in range(0, len(y), 500):
        stream = pickle.loads(pickle.dumps(stream.update(X[start:][:500], y[start:][:500])))
    return stream.model()


def shops(rng, n_early):
    codes = rng.integers(np.linspace(n_early, n_early + 25, 6000).astype(int).clip(n_early + 5) - 5)
    X = pd.DataFrame({"shop": [f"Shop {code}" for code in codes], "a": rng.normal(size=6000)})
    return X, 5 * rng.standard_normal(60)[codes] + X["a"] + rng.standard_normal(6000)


@pytest.mark.parametrize("n_early", [4, 20])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", "gaussian"])
def test_late_levels_are_learnt(activation, n_early, rng):
    X, y = shops(rng, n_early)
    model = streamed(X, y, n_hidden=60, hidden=fastelm.RandomNodes(activation=activation))
    assert np.std(model.predict(X) - y) < 1.15


def test_late_levels_leave_the_summary_exact_and_go_to_onnx(rng, tmp_path):
    X, y = shops(rng, 3)
    early = rng.choice(["Shop 0", "Shop 1"], 6000)  # two levels have no means, which vary by fold
    X = X.assign(shop=X["shop"].mask(np.arange(6000) < 1000, early))
    model = streamed(X, y, n_hidden=30, ridge=0.1)
    whole = fastelm.fit(X, y, hidden=model.hidden, solver=fastelm.LeastSquares(0.1))
    assert model.n_hidden == 30 + X["shop"].nunique() - 2
    assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-6)
    fastelm.onnx.export(model, path := tmp_path / "model")
    inputs = {name: column.to_numpy() for name, column in X.items()}
    assert_allclose(onnxruntime.InferenceSession(path).run(None, inputs)[0], model.predict(X))


@pytest.mark.parametrize("start", ["one class", "linear"])
def test_a_simple_warm_up_does_not_fix_a_simple_model(start, rng):
    X = rng.uniform(-2, 2, (8000, 4))
    bend = X[:, 0] * X[:, 1]
    y = bend > 0 if start == "one class" else X[:, 2] + np.maximum(bend, 0)
    y = y if start == "one class" else y + 0.05 * rng.standard_normal(8000)
    order = np.argsort(bend > 0, kind="stable")
    assert streamed(X[order], y[order]).score(X, y) > 0.93
