"""Poisson and gamma readouts."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.metrics import mean_tweedie_deviance

import fastelm
from fastelm.sklearn import ELMRegressor
from tests.reference import hidden_matrix, random_layer
from tests.test_onnx import run

PEERS = {"poisson": PoissonRegressor, "gamma": GammaRegressor}
families = pytest.mark.parametrize("family", PEERS)


def draw(family, n_rows, level=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 4))
    mean = level * np.exp(np.sin(2 * X[:, 0]) + 0.5 * np.tanh(X[:, 1] * X[:, 2]))
    return X, rng.poisson(mean) if family == "poisson" else rng.gamma(3, mean / 3), mean


def deviance(family, y, predicted):
    return mean_tweedie_deviance(y, predicted, power=1 if family == "poisson" else 2)


@families
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("level", [0.1, 300.0])
def test_a_given_ridge_matches_scikit_learn(family, intercept, level, rng):
    (X, y, _), layer, weights = (
        draw(family, 600, level),
        random_layer(4, 30),
        rng.uniform(0.1, 2, 600),
    )
    model = fastelm.fit(
        X,
        y,
        hidden=layer,
        solver=fastelm.GLM(family, 0.5),
        sample_weight=weights,
        intercept=intercept,
    )
    H = hidden_matrix(layer, X)
    peer = PEERS[family](
        alpha=0.5 / weights.sum(), fit_intercept=intercept, solver="newton-cholesky", tol=1e-12
    )
    expected = peer.fit(H, y, sample_weight=weights).predict(H)
    assert_allclose(model.predict(X), expected, rtol=1e-4)
    assert_allclose(model.predict(X[:1]), expected[:1], rtol=1e-4)
    assert_allclose(model.decision_function(X), np.log(expected), atol=1e-4)
    total = weights.sum() * mean_tweedie_deviance(
        y, expected, sample_weight=weights, power=1 + (family == "gamma")
    )
    assert model.report.objective == pytest.approx(total + 0.5 * peer.coef_ @ peer.coef_, rel=1e-6)


@families
def test_outputs_are_fitted_as_if_alone(family):
    X, y, _ = draw(family, 300)
    Y, settings = (
        np.c_[y, 50 * y[::-1]],
        {"hidden": random_layer(4, 10), "solver": fastelm.GLM(family, 1.0)},
    )
    alone = [fastelm.fit(X, column, **settings).predict(X) for column in Y.T]
    assert_allclose(fastelm.fit(X, Y, **settings).predict(X), np.transpose(alone), rtol=1e-3)


@families
@pytest.mark.parametrize("level", [0.3, 50.0])
def test_the_default_finds_the_mean_and_keeps_the_total(family, level):
    (X, y, _), (new, _, mean) = draw(family, 4000, level), draw(family, 2000, level, seed=1)
    model = fastelm.fit(X, y, solver=family, rng=0)
    assert model.task == "regression"
    assert deviance(family, mean, model.predict(new)) < 0.25 * deviance(
        family, mean, 0 * mean + y.mean()
    )
    balance = (
        y.sum() / model.predict(X).sum() if family == "poisson" else np.mean(y / model.predict(X))
    )
    assert balance == pytest.approx(1, abs=0.01)


@families
@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_units_of_y_do_not_matter(family, unit):
    X, y, _ = draw(family, 500, 5.0)
    plain, scaled = (
        fastelm.fit(X, y * u, solver=family, n_hidden=60, rng=0).predict(X) / u for u in (1.0, unit)
    )
    assert_allclose(scaled, plain, rtol=1e-3)


def test_a_rate_with_its_exposure_is_the_same_as_split_rows():
    X, y, _ = draw("poisson", 400)
    settings = {"hidden": random_layer(4, 15), "solver": fastelm.GLM("poisson", 1.0)}
    split = fastelm.fit(np.vstack([X, X[:100]]), np.r_[y, y[100:200]], **settings)
    exposure = 1.0 + (np.arange(400) < 100)
    rates = (y + np.r_[y[100:200], np.zeros(300)]) / exposure
    assert_allclose(
        fastelm.fit(X, rates, sample_weight=exposure, **settings).predict(X),
        split.predict(X),
        rtol=1e-4,
    )


@families
def test_sparse_and_dask_rows_give_the_same_fit(family, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
    X, y, mean = draw(family, 3000, 4.0)
    settings = {"hidden": random_layer(4, 20), "solver": fastelm.GLM(family, 1.0)}
    expected, lazy = fastelm.fit(X, y, **settings).predict(X), da.from_array(X, (1000, 4))
    for rows in (csr_array(X), lazy):
        assert_allclose(fastelm.fit(rows, y, **settings).predict(X), expected, rtol=1e-4)
    found = fastelm.fit(lazy, y, solver=family, n_hidden=200, rng=0).predict(X)
    assert deviance(family, mean, found) < 0.25 * deviance(family, mean, 0 * mean + y.mean())
    y[2777] = -1
    with pytest.raises(ValueError, match="y has -1"):
        fastelm.fit(lazy, y, **settings)


@families
def test_it_travels(family, tmp_path):
    X, y, _ = draw(family, 300)
    estimator = ELMRegressor(40, solver=family, random_state=0).fit(X, y)
    estimator.model_.save(tmp_path / "model")
    assert_array_equal((model := fastelm.load(tmp_path / "model")).predict(X), estimator.predict(X))
    assert (model.link, model.report.family) == ("log", family)
    assert_allclose(*run(model, tmp_path / "model.onnx", X), estimator.predict(X), rtol=1e-9)


@pytest.mark.parametrize(
    ("family", "y", "settings", "message"),
    [
        ("poisson", [1, -2, 3], {}, "at least 0, but y has -2"),
        ("gamma", [1.0, 0, 3], {}, "positive amounts, but y has 0.*'poisson'"),
        ("poisson", [0, 0, 0], {}, "positive mean"),
        ("poisson", [0, 1, 1], {"task": "classification"}, "task cannot be 'classification'"),
        ("gamma", ["a", "b", "a"], {}, "y has text"),
    ],
)
def test_unsuitable_targets_are_refused(family, y, settings, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(np.eye(3), y, solver=family, **settings)


@families
@given(st.integers(2, 12), st.integers(0, 99), st.sampled_from([0.5, 1e4]))
def test_any_few_rows_give_positive_means(family, n_rows, seed, level):
    X, y, _ = draw(family, n_rows, level, seed)
    y[0] += 1
    assert (fastelm.fit(X, y, solver=family, n_hidden=8, rng=seed).predict(X) > 0).all()


@pytest.mark.parametrize("y", [[0, 0, 0, 0, 0, 3], [2, 2, 2, 2, 2, 2]])
def test_one_count_or_equal_ones_are_fitted(y, rng):
    X = rng.standard_normal((6, 2))
    assert fastelm.fit(X, y, solver="poisson", rng=0).predict(X).sum() == pytest.approx(
        sum(y), rel=0.05
    )


@pytest.mark.parametrize("trend", [6, -6])
def test_the_total_is_kept_where_ordered_counts_drift(trend, rng):
    X, y = rng.standard_normal((400, 3)), rng.poisson(np.exp(trend * np.linspace(-0.5, 0.5, 400)))
    model = fastelm.fit(X, y, solver="poisson", ordered=True, n_hidden=60, rng=0)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.01)
