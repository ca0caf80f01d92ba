import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import fastelm
from fastelm import GLM
from fastelm.sklearn import ELMClassifier
from tests.reference import hidden_matrix, random_layer

LAYER = random_layer(4, 15)


def labelled(n_samples, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, 4))
    scores = 2 * np.tanh(X @ rng.standard_normal((4, n_classes))) - 0.3 * np.arange(n_classes)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), softmax(scores, axis=1)


def fit_classes(X, y, **options):
    return fastelm.fit(X, y, task="classification", **options)


def oracle(X, y, ridge, weights=None, intercept=True):
    """The ridge goes into the weights, since the penalty's name depends on the version."""
    peer = LogisticRegression(solver="newton-cg", tol=1e-11, fit_intercept=intercept, max_iter=999)
    weights = np.ones(len(y)) if weights is None else weights
    return peer.fit(hidden_matrix(LAYER, X), y, sample_weight=weights / ridge)


@settings(max_examples=20)
@given(
    n_classes=st.sampled_from([2, 3, 7]),
    n_samples=st.sampled_from([120, 4000]),
    ridge=st.sampled_from([0.01, 1, 100]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:(?s).*[Ll]ine.?[Ss]earch")
def test_it_matches_scikit_learn(n_classes, n_samples, ridge, intercept, weighted):
    X, y, _ = labelled(n_samples, n_classes)
    weights = np.random.default_rng(1).lognormal(size=n_samples) if weighted else None
    model = fit_classes(
        X,
        y,
        hidden=LAYER,
        solver=GLM("logistic", ridge),
        intercept=intercept,
        sample_weight=weights,
    )
    peer = oracle(X, y, ridge, weights, intercept)
    expected = peer.predict_proba(hidden_matrix(LAYER, X))
    assert_allclose(model.predict_proba(X), expected, rtol=0, atol=1e-5)
    deviance = 2 * log_loss(y, expected, sample_weight=weights, normalize=False)
    assert model.report.objective == pytest.approx(deviance + ridge * np.sum(peer.coef_**2))
    assert (np.diff(model.report.history) <= 1e-9).all()
    assert model.report.stop_reason == "converged"


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("storage", ["sparse", "disk", "dask"])
def test_where_the_rows_live_does_not_matter(storage, n_classes, tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 4000)
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 1000)
    X, y, _ = labelled(3000, n_classes)
    np.save(tmp_path / "X.npy", X)
    stored = {
        "sparse": scipy.sparse.csr_array(X),
        "disk": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "dask": da.from_array(X, (1100, 4)),
    }[storage]
    options = {"hidden": LAYER, "sample_weight": 1.0 + np.arange(3000) % 3}
    fixed, expected = (
        fit_classes(A, y, solver=GLM("logistic", 0.1), **options) for A in (stored, X)
    )
    assert_allclose(fixed.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-5)
    chosen = fit_classes(stored, y, rng=0, **options)
    assert log_loss(y, chosen.predict_proba(X)) < 1.02 * log_loss(y, expected.predict_proba(X))


@pytest.mark.parametrize("ridge", [0, 1e-8, "auto"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_get_finite_weights(ridge, n_classes):
    y = np.arange(60) % n_classes
    X = y[:, None] + 0.05 * np.random.default_rng(0).standard_normal((60, 4))
    model = fastelm.fit(X, y, hidden=LAYER, solver=GLM("logistic", ridge))
    assert np.abs(model.output_weights).max() < 1e6
    assert model.predict_proba(X)[np.arange(60), y].min() > 0.8


@pytest.mark.parametrize("how", ["fit", "stream"])
def test_rare_events_get_their_risk(how, rng):
    X = rng.standard_normal((40_000, 5))
    risk = expit(1.4 * X[:, 0] + X[:, 1] - 6.3)
    A, y = X[:12_000], rng.random(12_000) < risk[:12_000]
    options = {"n_hidden": 100, "rng": 0}
    model = (
        fastelm.fit(A, y, **options)
        if how == "fit"
        else fastelm.Stream(**options).update(A, y).model()
    )
    found, top = model.predict_proba(X)[:, 1], risk > np.quantile(risk, 0.99)
    assert found.mean() == pytest.approx(y.mean(), rel=0.25)
    assert found[top].mean() == pytest.approx(risk[top].mean(), rel=0.5)


@pytest.mark.parametrize("how", ["fit", "stream"])
def test_useless_features_give_the_base_rates(how, rng):
    X, y = rng.standard_normal((8000, 3)), rng.choice(3, 8000, p=[0.9, 0.09, 0.01])
    options = {"n_hidden": 30, "task": "classification", "rng": 0}
    model = (
        fastelm.fit(X, y, **options)
        if how == "fit"
        else fastelm.Stream(**options).update(X, y).model()
    )
    assert_allclose(model.predict_proba(X).mean(axis=0), np.bincount(y) / 8000, rtol=0.1)


@pytest.mark.parametrize("n_classes", [2, 4, 12])
def test_the_default_is_near_the_true_probabilities(n_classes):
    X, y, truth = labelled(9000, n_classes)
    model = fit_classes(X[:4000], y[:4000], n_hidden=150, rng=0)
    assert isinstance(model.report, fastelm.GLMReport)
    assert model.report.family == "logistic"
    assert log_loss(y[4000:], model.predict_proba(X[4000:])) < 1.04 * log_loss(
        y[4000:], truth[4000:]
    )
    assert model.report.estimated_error == pytest.approx(
        1 - model.score(X[4000:], y[4000:]), rel=0.15
    )
    formula = hidden_matrix(model.hidden, X) @ model.output_weights + model.intercept
    formula = np.c_[-formula, formula] if n_classes == 2 else formula
    assert_allclose(model.predict_proba(X), softmax(model.sharpness * formula, axis=1), atol=1e-9)


def test_it_is_saved_and_pickled_whole(iris, tmp_path):
    model = fastelm.fit(*iris, solver="logistic", n_hidden=10, rng=0)
    model.save(tmp_path / "model")
    for again in (fastelm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert repr(again.report) == repr(model.report)
        assert_array_equal(again.predict_proba(iris[0]), model.predict_proba(iris[0]))


def test_a_callback_stops_it():
    X, y, _ = labelled(500, 3)
    report = fastelm.fit(
        X, y, hidden=LAYER, solver=GLM("logistic", 0.1), callback=lambda step: step.iteration == 2
    ).report
    assert (report.stop_reason, len(report.history)) == ("callback", 2)


def test_numbers_and_unknown_families_are_refused():
    X, _, truth = labelled(50, 2)
    with pytest.raises(ValueError, match="needs classes"):
        fastelm.fit(X, truth[:, 0], solver="logistic")
    with pytest.raises(ValueError, match="family must be one of 'logistic'"):
        GLM("probit")


def test_the_default_estimator_keeps_its_grids_and_partial_fit():
    X, y, _ = labelled(600, 3)
    estimator = ELMClassifier(20, random_state=0)
    search = GridSearchCV(estimator, {"solver__ridge": [0.1, 1e6]}, cv=2).fit(X, y)
    assert search.best_estimator_.model_.report.ridge == 0.1
    model = estimator.fit(X[:300], y[:300]).partial_fit(X[300:], y[300:]).model_
    whole = fastelm.fit(X, y, hidden=model.hidden, solver=fastelm.LeastSquares(model.report.ridge))
    assert_allclose(model.output_weights, whole.output_weights, atol=1e-7)
