import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.svm import SVR

import fastelm
from fastelm import Quantile
from tests.reference import pinball, quantile_optimum, random_layer, smooth_data


@settings(max_examples=150)
@given(
    n_samples=st.sampled_from([1, 2, 9, 200, 1100]),
    n_hidden=st.sampled_from([1, 8, 30]),
    quantile=st.sampled_from([0.001, 0.1, 0.5, 0.97]),
    ties=st.booleans(),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_reaches_the_optimum_of_highs(n_samples, n_hidden, quantile, ties, intercept, weighted):
    X, y = smooth_data(n_samples)
    if ties:
        X, y = np.sign(X), np.rint(y)
    weights = np.random.default_rng(0).lognormal(size=n_samples) if weighted else None
    model = fastelm.fit(
        X,
        y,
        hidden=random_layer(4, n_hidden),
        solver=Quantile(quantile, ridge=0),
        task="regression",
        intercept=intercept,
        sample_weight=weights,
    )
    optimum = quantile_optimum(model.transform(X), y, quantile, weights, intercept)
    loss = pinball(y - model.predict(X), quantile, 1 if weights is None else weights)
    assert model.report.stop_reason == "converged"
    assert loss == pytest.approx(optimum, rel=1e-8, abs=1e-9)
    assert model.report.objective == pytest.approx(loss, rel=1e-8, abs=1e-9)
    assert 0 <= model.report.duality_gap <= 1e-8 * (1 + optimum)


@pytest.mark.parametrize("ridge", [0.01, 3])
@pytest.mark.parametrize("n_hidden", [10, 150])
def test_the_ridge_matches_support_vector_regression(ridge, n_hidden, rng):
    X, y = smooth_data(100)
    y, weights = 5 * y + 2, 3 * rng.uniform(size=100)
    layer = random_layer(4, n_hidden)
    model = fastelm.fit(X, y, hidden=layer, solver=Quantile(ridge=ridge), sample_weight=weights)
    peer = SVR(kernel="linear", C=1 / (4 * ridge), epsilon=0, tol=1e-7)
    peer.fit(H := model.transform(X), y, weights)
    objective = pinball(y - peer.predict(H), 0.5, weights) + ridge * np.sum(peer.coef_**2)
    ours = pinball(y - model.predict(X), 0.5, weights) + ridge * np.sum(model.output_weights**2)
    assert model.report.objective == pytest.approx(ours)
    assert ours <= objective
    assert_allclose(model.predict(X), peer.predict(H), atol=0.01 * y.std())


def test_the_gap_bounds_an_early_stop():
    X, y = smooth_data()
    solver, layer = Quantile(0.3, ridge=0), random_layer(4, 10)
    model = fastelm.fit(X, y, hidden=layer, solver=solver, callback=lambda s: s.iteration == 3)
    excess = pinball(y - model.predict(X), 0.3) - quantile_optimum(model.transform(X), y, 0.3)
    assert model.report.stop_reason == "callback"
    assert 0 < excess <= model.report.duality_gap


def test_outputs_are_independent_and_the_reported_ridge_is_the_one_used():
    X, Y = smooth_data(n_outputs=2)
    Y = Y * [1e-6, 1e6]
    model = fastelm.fit(X, Y, solver=Quantile(0.8), n_hidden=20, rng=0)
    for y, ridge, predicted in zip(Y.T, model.report.ridge, model.predict(X).T, strict=True):
        alone = fastelm.fit(X, y, hidden=model.hidden, solver=Quantile(0.8, ridge))
        assert_allclose(alone.predict(X), predicted, atol=1e-6 * y.std())


def test_the_size_of_an_outlier_does_not_matter():
    X, y = smooth_data()
    layer = random_layer(4, 10)
    predictions = [
        fastelm.fit(
            X, y + size * (np.arange(200) < 9), hidden=layer, solver=Quantile(ridge=0)
        ).predict(X)
        for size in (100, 1e15)
    ]
    assert_allclose(*predictions, atol=1e-6)


def test_an_exact_fit_is_recovered_through_outliers():
    X, _ = smooth_data(300)
    layer = random_layer(4, 6)
    truth = fastelm.sigmoid(X @ layer.weights + layer.bias) @ np.arange(6.0)
    y = truth + 50 * (np.arange(300) % 10 == 0)
    assert_allclose(
        fastelm.fit(X, y, hidden=layer, solver=Quantile(ridge=0)).predict(X), truth, atol=1e-7
    )


def test_the_default_is_robust_end_to_end():
    X, y = smooth_data(2000, noise=0.2)
    spoiled = y + 20 * y.std() * (np.arange(2000) % 20 == 0)
    dirty, clean = (
        np.abs(fastelm.fit(X[:1000], t[:1000], solver="quantile", rng=0).predict(X) - y)[
            1000:
        ].mean()
        for t in (spoiled, y)
    )
    assert dirty < 1.1 * clean
    assert clean < 0.5 * np.abs(y - np.median(y)).mean()


def test_bands_cover_their_share_of_new_rows():
    X, y = smooth_data(6000, 2, noise=0.3)
    for quantile in (0.1, 0.9):
        model = fastelm.fit(X[:2000], y[:2000], solver=Quantile(quantile), rng=0)
        assert np.mean(y[2000:] < model.predict(X[2000:])) == pytest.approx(quantile, abs=0.03)


def test_failure_to_converge_warns(monkeypatch):
    monkeypatch.setattr("fastelm._solvers.quantile._MOST_ITERATIONS", 2)
    with pytest.warns(fastelm.ConvergenceWarning, match="above the optimum"):
        assert (
            fastelm.fit(*smooth_data(), solver="quantile", n_hidden=40).report.stop_reason
            == "not_converged"
        )


def test_bad_settings(iris):
    for quantile in (0, 1, np.nan):
        with pytest.raises(ValueError, match="quantile must be"):
            Quantile(quantile)
    with pytest.raises(ValueError, match="task='regression'"):
        fastelm.fit(*iris, solver=Quantile(0.9))


def test_a_class_counts_for_all_the_others_in_its_own_column():
    X, signal = smooth_data(120, noise=0.5)
    y = np.digitize(signal, [-0.4, 0.4])
    model = fastelm.fit(X, y, hidden=random_layer(4, 6), solver=Quantile(ridge=0))
    for code, scores in enumerate(model.decision_function(X).T):
        signs, weights = np.where(y == code, 1.0, -1.0), np.where(y == code, 2.0, 1.0)
        optimum = quantile_optimum(model.transform(X), signs, weights=weights)
        assert pinball(signs - scores, weights=weights) == pytest.approx(optimum, rel=1e-7)
