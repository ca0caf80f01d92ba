"""More nodes than rows, very many classes, and the factorisations that threads share."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastelm
from fastelm import LeastSquares
from fastelm._linalg.cholesky import factor_in_place, solve_factored
from tests.reference import (
    hidden_matrix,
    leave_one_out_error,
    random_layer,
    ridge_by_svd,
    smooth_data,
)


@pytest.mark.filterwarnings("ignore:.*far outside the training range")
@given(
    n_features=st.sampled_from([1, 3, 10]),
    ridge=st.sampled_from([1e-10, 1e-6, 1e-3, 10, "auto"]),
    intercept=st.booleans(),
    weighted=st.booleans(),
    copies=st.booleans(),
)
def test_the_dual_form_matches_the_svd_oracle_on_new_rows(
    n_features, ridge, intercept, weighted, copies
):
    X, y = smooth_data(140, n_features, 2)
    X[-10:] = X[-20:-10] if copies else X[-10:]
    weights, layer = np.linspace(0.1, 3, 120) if weighted else None, random_layer(n_features, 700)
    model = fastelm.fit(
        X[20:],
        y[20:],
        hidden=layer,
        solver=LeastSquares(ridge),
        intercept=intercept,
        sample_weight=weights,
    )
    H = hidden_matrix(layer, X)
    beta, offset = ridge_by_svd(H[20:], y[20:], model.report.ridge, weights, intercept)
    assert_allclose(
        model.predict(X), H @ beta + offset, rtol=0, atol=1e-8 * max(1, np.abs(beta).max() / 100)
    )


@pytest.mark.parametrize("ridge", [1e-3, "auto"])
@pytest.mark.parametrize("classes", [False, True])
def test_the_dual_form_holds_h_and_no_square_of_the_nodes(ridge, classes):
    X, y = smooth_data(400, 10)
    fit = partial(
        fastelm.fit,
        X,
        y > 0 if classes else y,
        hidden=random_layer(10, 20_000),
        solver=LeastSquares(ridge),
        n_threads=1,
    )
    assert fit().report.method == "cholesky"
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * 400 * 20_000


@pytest.mark.parametrize("route", ["fit", "stream"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_sums_by_class_give_the_fit_to_a_column_for_each(route, dtype, rng):
    y, weights = rng.integers(90, size=9000), rng.lognormal(size=9000)
    X, layer = rng.normal(size=(90, 4))[y] + rng.normal(size=(9000, 4)), random_layer(4, 120)
    if route == "fit":
        model = fastelm.fit(
            X,
            y,
            hidden=layer,
            solver=LeastSquares(5),
            sample_weight=weights,
            task="classification",
            dtype=dtype,
        )
    else:
        model = (
            fastelm.Stream(hidden=layer, ridge=5, task="classification")
            .update(X, y, weights)
            .model()
        )
    H, Y = hidden_matrix(layer, X), 2 * np.eye(90)[y] - 1
    beta, offset = ridge_by_svd(H, Y, 5, weights)
    tolerance = 1e-9 if model.dtype == "float64" else 1e-3
    assert_allclose(model.decision_function(X), H @ beta + offset, atol=tolerance)
    objective = weights @ np.square(Y - H @ beta - offset).sum(axis=1) + 5 * np.sum(beta**2)
    assert model.report.objective == pytest.approx(objective, rel=tolerance)


def test_automatic_nodes_find_the_features_of_many_classes(rng):
    y = rng.integers(100, size=4000)
    X = np.c_[rng.normal(size=(100, 3))[y], np.zeros((4000, 5))] + rng.normal(0, 0.1, (4000, 8))
    model = fastelm.fit(X, y, n_hidden=200, task="classification", rng=0)
    assert set(np.argsort(model.report.feature_relevance)[-3:]) == {0, 1, 2}


@pytest.mark.parametrize("size", [1, 500, 501, 777])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_cholesky_in_blocks(size, n_threads, rng):
    A, sides = rng.normal(size=(size, size)), rng.normal(size=(size, 40))
    space = np.pad(np.triu(A @ A.T), (0, 3))
    upper = space[:size, :size]
    assert factor_in_place(upper, 2.0, n_threads)
    assert_allclose(upper, scipy.linalg.cholesky(A @ A.T + 2 * np.eye(size)), atol=1e-10)
    assert_allclose(
        solve_factored(upper, sides, n_threads),
        np.linalg.solve(A @ A.T + 2 * np.eye(size), sides),
        atol=1e-10,
    )
    assert not factor_in_place(np.diag(np.arange(size, 0, -1.0)), -1.5, n_threads)


@pytest.mark.parametrize("noise", [0.003, 0.5])
def test_a_thinned_path_costs_no_accuracy_and_estimates_the_whole_layer(noise, monkeypatch):
    X, y = smooth_data(12_000, 3, noise=noise)
    fit = partial(fastelm.fit, X[:6000], y[:6000], hidden=random_layer(3, 100))
    whole = fit()
    monkeypatch.setattr("fastelm._runtime.tuned.THIN_NODES", 50)
    model = fit()
    assert (model.report.ridge_criterion[-20] == whole.report.ridge_criterion[-20]) == (noise < 0.1)
    assert model.score(X[6000:], y[6000:]) == pytest.approx(
        whole.score(X[6000:], y[6000:]), abs=2e-3
    )
    expected = leave_one_out_error(model.transform(X[:6000]), y[:6000], model.report.ridge) ** 0.5
    assert model.report.estimated_error == pytest.approx(expected, rel=0.05)
