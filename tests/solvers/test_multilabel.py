import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

import fastelm
from fastelm.sklearn import ELMClassifier
from tests.reference import hidden_matrix, random_layer, smooth_data
from tests.test_onnx import run

X, SIGNAL = smooth_data(3000, n_outputs=3, noise=0)
CHANCES = expit(3 * SIGNAL - [0, 1, 5])
Y = (np.random.default_rng(1).random(CHANCES.shape) < CHANCES).astype(int)


def test_a_given_ridge_is_a_logistic_regression_for_each_label():
    layer = random_layer(4, 20)
    model = fastelm.fit(X, Y, task="multilabel", hidden=layer, solver=fastelm.GLM("logistic", 2.0))
    H = hidden_matrix(layer, X) / np.sqrt(2.0)  # which makes the peer's default penalty ours
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    assert_allclose(
        model.predict_proba(X),
        np.transpose([peer.fit(H, y).predict_proba(H)[:, 1] for y in Y.T]),
        atol=1e-5,
    )


@pytest.mark.parametrize("solver", ["auto", "least_squares", "incremental", "quantile"])
def test_probabilities_are_as_good_as_those_of_separate_fits_and_agree_with_the_labels(solver):
    model = fastelm.fit(X[:2000], Y[:2000], task="multilabel", solver=solver, n_hidden=100, rng=0)
    found = model.predict_proba(X[2000:])
    assert model.task == "multilabel"
    alone = [
        fastelm.fit(X[:2000], y[:2000], solver=solver, hidden=model.hidden).predict_proba(X[2000:])[
            :, 1
        ]
        for y in Y.T
    ]
    assert np.std(found - CHANCES[2000:]) < 1.15 * np.std(np.transpose(alone) - CHANCES[2000:])
    assert_array_equal(model.predict(X[2000:]), (found > 0.5).astype(np.int64), strict=True)
    assert model.score(X, Y) == accuracy_score(Y, model.predict(X))


def test_any_storage_of_the_labels_and_rows(monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
    settings = {
        "task": "multilabel",
        "hidden": random_layer(4, 10),
        "solver": fastelm.GLM("logistic", 1.0),
    }
    expected = fastelm.fit(X, Y, **settings).predict_proba(X)
    for rows, labels in (
        (X, csr_array(Y)),
        (X, pd.DataFrame(Y > 0)),
        (da.from_array(X, (1000, 4)), Y),
    ):
        assert_allclose(fastelm.fit(rows, labels, **settings).predict_proba(X), expected, atol=1e-5)


def test_it_travels_with_a_label_that_no_row_has(tmp_path):
    labels = np.c_[Y, np.zeros(len(Y))].astype(bool)
    estimator = ELMClassifier(40, random_state=0).fit(X, labels)
    assert (estimator.classes_.tolist(), estimator.predict(X).dtype) == ([0, 1, 2, 3], bool)
    assert estimator.predict_proba(X)[:, -1].max() < 0.001
    estimator.model_.save(tmp_path / "model")
    assert_array_equal(
        fastelm.load(tmp_path / "model").predict_proba(X), estimator.predict_proba(X)
    )
    found, chances = run(estimator.model_, tmp_path / "model.onnx", X)
    assert_array_equal(found, estimator.predict(X))
    assert_allclose(chances, estimator.predict_proba(X), atol=1e-9)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"task='multilabel'[^;]*$"):
        fastelm.fit(X, Y, task="classification")
    with pytest.raises(ValueError, match="one-hot"):
        fastelm.fit(X, np.eye(2)[Y[:, 0]], task="classification")
    with pytest.raises(ValueError, match="y has 2 at row"):
        fastelm.fit(X, 2 * Y, task="multilabel")
    with pytest.raises(ValueError, match="y has one column"):
        fastelm.fit(X, Y[:, 0], task="multilabel")
    with pytest.raises(ValueError, match="task must be one of"):
        fastelm.Stream(task="multilabel")
