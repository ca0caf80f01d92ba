import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.linear_model import Ridge

import fastelm
from fastelm import LeastSquares
from tests.reference import hidden_matrix, random_layer, ridge_by_svd, smooth_data


@given(
    n_samples=st.sampled_from([1, 2, 7, 60, 3000]),
    n_hidden=st.sampled_from([1, 5, 40, 90]),
    n_outputs=st.sampled_from([None, 1, 3]),
    ridge=st.sampled_from([0, 1e-12, 1e-4, 10]),
    intercept=st.booleans(),
    weighted=st.booleans(),
    n_threads=st.integers(1, 3),
)
def test_matches_the_svd_oracle(
    n_samples, n_hidden, n_outputs, ridge, intercept, weighted, n_threads
):
    X, y = smooth_data(n_samples + 20, 6, n_outputs)
    layer = random_layer(6, n_hidden)
    weights = np.random.default_rng(0).lognormal(size=n_samples) if weighted else None
    model = fastelm.fit(
        X[20:],
        y[20:],
        hidden=layer,
        solver=LeastSquares(ridge),
        intercept=intercept,
        sample_weight=weights,
        n_threads=n_threads,
    )
    H = hidden_matrix(layer, X)
    beta, offset = ridge_by_svd(H[20:], y[20:], ridge, weights, intercept)
    assert_allclose(model.predict(X), H @ beta + offset, rtol=0, atol=1e-8, strict=True)
    squares = (y - H @ beta - offset)[20:].T ** 2 * (1 if weights is None else weights)
    objective = squares.sum() + ridge * np.sum(beta**2)
    assert model.report.objective == pytest.approx(objective, rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("ridge", [0, 1e-14, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, "auto"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("noise", [0, 1])
def test_stays_accurate_up_to_a_condition_of_a_million(ridge, intercept, noise):
    X, y = smooth_data(4000, 4, noise=noise)
    layer = random_layer(4, 100, gain=0.38)
    H = hidden_matrix(layer, X)
    assert 3e5 < np.linalg.cond(H) < 3e6
    model = fastelm.fit(X, y, hidden=layer, solver=LeastSquares(ridge), intercept=intercept)
    assert ridge in ("auto", model.report.ridge)
    beta, offset = ridge_by_svd(H, y, model.report.ridge, intercept=intercept)
    assert_allclose(model.predict(X), H @ beta + offset, rtol=0, atol=1e-8)


def test_the_method_follows_the_conditioning():
    X, y = smooth_data(2000)
    layer = random_layer(4, 100, gain=0.06)
    reports = [
        fastelm.fit(X, y, hidden=layer, solver=LeastSquares(r)).report for r in (1, 1e-8, 1e-18)
    ]
    assert [report.method for report in reports] == ["cholesky", "cholesky", "svd"]


def test_residual_equals_lstsq_near_a_condition_of_1e10():
    X, y = smooth_data(5000)
    layer = random_layer(4, 100, gain=0.06)
    H = hidden_matrix(layer, X)
    assert 2e9 < np.linalg.cond(H) < 1e11
    model = fastelm.fit(X, y, hidden=layer, solver=LeastSquares(0), intercept=False)
    best = np.linalg.norm(y - H @ scipy.linalg.lstsq(H, y)[0])
    assert np.linalg.norm(y - model.predict(X)) <= best * (1 + 1e-7)


@pytest.mark.parametrize("n_hidden", [149, 150, 400])
@pytest.mark.parametrize("intercept", [True, False])
def test_149_nodes_interpolate_iris(iris, n_hidden, intercept):
    X, y = iris
    settings = {"hidden": "uniform", "task": "regression", "intercept": intercept, "rng": 0}
    model = fastelm.fit(X, y, n_hidden=n_hidden, solver=LeastSquares(0), **settings)
    assert_allclose(model.predict(X), y, atol=1e-6)
    assert model.report.rank == 149 - intercept


def test_a_lapack_that_raises_zero_singular_values_adds_no_rank(iris, monkeypatch):
    def svd(*arguments, svd=scipy.linalg.svd, **options):
        U, s, Vt = svd(*arguments, **options)
        return U, np.maximum(s, 16 * np.finfo(float).eps * s[0]), Vt

    monkeypatch.setattr(scipy.linalg, "svd", svd)
    X, y = iris[0], np.arange(150.0)  # rows 101 and 142 are the same
    model = fastelm.fit(
        X, y, n_hidden=150, hidden="uniform", solver=LeastSquares(0), intercept=False, rng=0
    )
    assert model.report.rank == 149
    assert model.report.objective == pytest.approx((142 - 101) ** 2 / 2, rel=1e-3)


@pytest.mark.parametrize("n_samples", [30, 50_000])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_duplicate_and_saturated_nodes_get_the_minimum_norm(n_samples, dtype, tolerance):
    X, y = smooth_data(n_samples)
    base = random_layer(4, 6)
    layer = fastelm.HiddenLayer(np.tile(base.weights, 3), np.r_[base.bias, base.bias, [99] * 6])
    model = fastelm.fit(X, y, hidden=layer, solver=LeastSquares(0), dtype=dtype)
    beta, _ = ridge_by_svd(hidden_matrix(base, X), y, 0)
    assert model.report.rank == 6
    assert_allclose(model.output_weights, np.r_[beta / 2, beta / 2, [0] * 6], atol=tolerance)


def test_ridge_and_weights_mean_what_they_do_in_scikit_learn(rng):
    X, y = smooth_data(300, n_outputs=2)
    weights = rng.integers(0, 4, 300)
    model = fastelm.fit(X, y + 100, solver=LeastSquares(2.5), sample_weight=weights, rng=0)
    peer = Ridge(2.5).fit(model.transform(X), y + 100, weights)
    assert_allclose(model.output_weights, peer.coef_.T, atol=1e-10)
    assert_allclose(model.intercept, peer.intercept_)


def test_many_nodes_get_nearly_the_ridge_of_the_full_path(monkeypatch):
    X, y = smooth_data(4000, 8, noise=0.5)
    fit = partial(fastelm.fit, X[:2000], y[:2000], hidden=random_layer(8, 400))
    thinned = fit()
    monkeypatch.setattr("fastelm._runtime.tuned.THIN_NODES", 400)
    whole = fit()
    full = whole.score(X[2000:], y[2000:])
    assert thinned.score(X[2000:], y[2000:]) == pytest.approx(full, abs=0.02)
    # The score is flat in the ridge. Where the ridge is large, the two paths must nearly coincide.
    assert_array_equal(thinned.report.ridges, whole.report.ridges)
    ratios = (thinned.report.ridge_criterion / whole.report.ridge_criterion)[
        whole.report.ridges >= 10
    ]
    assert 1e-6 < np.abs(ratios - 1).max() < 0.1


@pytest.mark.parametrize(("n_hidden", "ridge"), [(10, 0), (30, 0.01), (90, 0), (300, 0.01)])
@pytest.mark.parametrize("intercept", [True, False])
def test_classes_are_calibrated_on_exact_leave_one_out_scores(n_hidden, ridge, intercept, rng):
    X, signal = smooth_data(60, noise=0.5)
    y, weights = np.sign(signal), rng.uniform(0.5, 2, 60)
    settings = {"intercept": intercept, "sample_weight": weights, "solver": LeastSquares(ridge)}
    model = fastelm.fit(X, y > 0, hidden=random_layer(4, n_hidden, gain=3), **settings)
    H, scores = model.transform(X), np.empty(60)
    for row, rest in enumerate(~np.eye(60, dtype=bool)):
        beta, offset = ridge_by_svd(H[rest], y[rest], ridge, weights[rest], intercept)
        scores[row] = H[row] @ beta + offset
    assert model.report.estimated_error == pytest.approx(
        np.average(y * scores < 0, weights=weights)
    )

    def loss(sharpness):  # labels are softened by one row's worth
        margins, doubt = 2 * sharpness * y * scores, 0.5 / 61
        return weights @ (
            (1 - doubt) * np.logaddexp(0, -margins) + doubt * np.logaddexp(0, margins)
        )

    best = minimize_scalar(loss, bounds=(1e-3, 100), options={"xatol": 1e-8}).x
    assert model.sharpness == pytest.approx(best, rel=1e-3)


def test_auto_ridge_goes_as_low_as_noise_free_data_wants():
    X, y = smooth_data(3000, 1, noise=0)
    model = fastelm.fit(X, y, hidden=random_layer(1, 100, gain=2))
    assert np.abs(model.predict(X) - y).max() < 1e-8


@pytest.mark.parametrize("ridge", [1e-2, "auto"])
def test_float32_is_close_to_float64(ridge):
    X, y = smooth_data(20_000, 10)
    settings = {"hidden": random_layer(10, 80), "solver": LeastSquares(ridge)}
    single, double = (fastelm.fit(X, y, dtype=t, **settings) for t in ("float32", "float64"))
    assert_allclose(single.predict(X), double.predict(X), atol=2e-3)


def test_float32_ignores_what_it_cannot_resolve():
    X, y = smooth_data(3000)
    model = fastelm.fit(
        X, y, hidden=random_layer(4, 200, gain=0.3), solver=LeastSquares(0), dtype="float32"
    )
    assert model.report.rank < 200
    assert np.sum((model.predict(X) - y) ** 2) == pytest.approx(model.report.objective, rel=0.05)


@pytest.mark.parametrize("ridge", [0, 1])
def test_h_is_never_held_whole(ridge):
    X, y = smooth_data(300_000)
    settings = {"hidden": random_layer(4, 100), "solver": LeastSquares(ridge), "n_threads": 2}
    fastelm.fit(X[:999], y[:999], **settings).predict(X)
    tracemalloc.start()
    fastelm.fit(X, y, **settings).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.1 * (300_000 * 100 * 8)


@pytest.mark.parametrize("ridge", [-1, np.nan, np.inf, "gcv", None, True])
def test_bad_ridge(ridge):
    with pytest.raises((ValueError, TypeError), match="ridge must be"):
        LeastSquares(ridge)


@pytest.mark.parametrize("shape", [(30, 40), (30, 90), (60, 90)])
@pytest.mark.parametrize("ridge", [1e-12, 1e-7])
@pytest.mark.parametrize("intercept", [True, False])
def test_new_rows_are_accurate_with_more_nodes_than_rows(shape, ridge, intercept):
    X, y = smooth_data(shape[0] + 20, 6, 3)
    layer = random_layer(6, shape[1])
    model = fastelm.fit(
        X[20:], y[20:], hidden=layer, solver=LeastSquares(ridge), intercept=intercept
    )
    H = hidden_matrix(layer, X)
    beta, offset = ridge_by_svd(H[20:], y[20:], ridge, intercept=intercept)
    assert_allclose(model.predict(X), H @ beta + offset, rtol=0, atol=3e-9)


def test_copied_rows_keep_their_weights(rng):
    X, y = smooth_data(60)
    X, y, weights = np.tile(X, (3, 1)), np.tile(y, 3), rng.lognormal(size=180)
    model = fastelm.fit(X, y, hidden=random_layer(4, 10), sample_weight=weights)
    H = hidden_matrix(model.hidden, X)
    beta, offset = ridge_by_svd(H, y, model.report.ridge, weights)
    assert_allclose(model.predict(X), H @ beta + offset, atol=1e-8)
