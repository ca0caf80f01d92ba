"""`precision="fast"` gives the exact fit, but for a rounding error that it reports."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm import LeastSquares, Stream
from fastelm.sklearn import ELMRegressor
from tests.reference import ACTIVATIONS, hidden_matrix, random_layer, ridge_by_svd, smooth_data

FAST = LeastSquares(0.1, precision="fast")
X, Y = smooth_data(5000, 6, 2)
LAYER = random_layer(6, 50)


def assert_near_the_oracle(model, X, y, weights=None, intercept=True, tolerance=2e-3):
    H = hidden_matrix(model.hidden, X)
    beta, offset = ridge_by_svd(H, y, model.report.ridge, weights, intercept)
    expected = H @ beta + offset
    assert model.report.precision == "fast"
    errors = np.abs(model.decision_function(X) - expected) / expected.std(axis=0)
    assert 1e-9 < np.sqrt(np.average(errors**2, axis=0, weights=weights)).max() < tolerance


@given(
    n_samples=st.sampled_from([1501, 2048, 4999]),
    n_hidden=st.sampled_from([1, 14, 15, 16, 70]),
    y=st.sampled_from([Y[:, 0], Y * [1e-100, 1e100], Y[:, 0] + 1e9]),
    activation=st.sampled_from(sorted(ACTIVATIONS)),
    ridge=st.sampled_from([0.1, 100, "auto"]),
    intercept=st.booleans(),
    weighted=st.booleans(),
    n_threads=st.integers(1, 3),
)
def test_matches_the_svd_oracle(
    n_samples, n_hidden, y, activation, ridge, intercept, weighted, n_threads
):
    weights = np.random.default_rng(0).lognormal(size=n_samples) if weighted else None
    data, layer = (X[:n_samples], y[:n_samples]), random_layer(6, n_hidden, activation=activation)
    solver = LeastSquares(ridge, precision="fast")
    model = fastelm.fit(
        *data,
        hidden=layer,
        solver=solver,
        intercept=intercept,
        sample_weight=weights,
        n_threads=n_threads,
    )
    assert_near_the_oracle(model, *data, weights, intercept)


@pytest.mark.parametrize("storage", ["sparse", "disk", "dask", "stream", "merged", "estimator"])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_wherever_the_rows_are(storage, task, tmp_path, monkeypatch):
    labels = np.digitize(Y[:, 0], [-0.4, 0.4])
    y, weights = Y if task == "regression" else labels, np.arange(5000) % 4
    stream = partial(Stream, hidden=LAYER, ridge=0.1, precision="fast", warmup_rows=1, task=task)
    first, second = ((X[part], y[part], weights[part]) for part in (slice(3000), slice(3000, None)))
    if storage == "stream":
        stream().update(*first).save(tmp_path / "stream")
        model = Stream.load(tmp_path / "stream").update(*second).model()
    elif storage == "merged":
        model = stream().update(*first).merge(stream().update(*second)).model()
    elif storage == "estimator":
        make = ELMRegressor if task == "regression" else fastelm.sklearn.ELMClassifier
        estimator = make(hidden=LAYER, solver=FAST)
        model = estimator.fit(*first).partial_fit(*second[:2], sample_weight=second[2]).model_
    else:
        monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 6000)
        np.save(tmp_path / "X.npy", X)
        stored = {
            "sparse": scipy.sparse.csr_array(X),
            "disk": np.load(tmp_path / "X.npy", mmap_mode="r"),
            "dask": da.from_array(X, (1300, 6)),
        }[storage]
        model = fastelm.fit(stored, y, hidden=LAYER, solver=FAST, sample_weight=weights)
    assert_near_the_oracle(
        model, X, Y if task == "regression" else 2 * np.eye(3)[labels] - 1, weights
    )


def test_threads_that_share_one_gram_matrix_give_one_result(monkeypatch):
    monkeypatch.setattr("fastelm._operator.rounded._SHARED_COLUMNS", 1)
    monkeypatch.setattr("fastelm._readout.ridge.gram._MOST_COPIED_BYTES", 0)
    fit = partial(fastelm.fit, X, Y, hidden=random_layer(6, 200), solver=FAST, intercept=False)
    one, three = fit(n_threads=1), fit(n_threads=3)
    assert_array_equal(one.output_weights, three.output_weights)
    assert_near_the_oracle(three, X, Y, intercept=False)


def test_nearly_straight_and_nearly_saturated_nodes_keep_their_digits():
    layer = fastelm.HiddenLayer(np.c_[0.002 * np.eye(6), np.eye(6)], [0] * 6 + [-12] * 6)
    y = X.sum(axis=1) + np.exp(X[:, 0])
    model = fastelm.fit(X, y, hidden=layer, solver=LeastSquares(1e-10, precision="fast"))
    assert model.score(X, y) > 0.9999


@pytest.mark.filterwarnings("ignore:1 of 5,000 predictions")
def test_offsets_and_outliers_in_x_harm_no_other_row():
    moved = X + 1e6
    moved[7, 0] = 1e12
    layer = fastelm.HiddenLayer(LAYER.weights, LAYER.bias - 1e6 * LAYER.weights.sum(axis=0))
    assert_near_the_oracle(fastelm.fit(moved, Y, hidden=layer, solver=FAST), moved, Y)


def test_values_beyond_float32_take_the_float_route():
    layer = random_layer(6, 10, activation="relu")
    found, expected = (
        fastelm.fit(1e40 * X, Y, hidden=layer, solver=LeastSquares(1e80, precision=p))
        for p in ("fast", "exact")
    )
    assert_allclose(found.predict(1e40 * X), expected.predict(1e40 * X), atol=1e-8)
    with pytest.raises(ValueError, match="overflows"):
        fastelm.fit(1e200 * X, Y, hidden=layer, solver=FAST)


@pytest.mark.parametrize("ridge", [1e-12, "auto"])
def test_a_ridge_under_the_rounding_is_raised_and_reported(ridge, tmp_path):
    A = np.random.default_rng(0).integers(3, size=(3000, 2))  # so H has a rank of 9
    y, layer = np.sin(A.sum(axis=1)) + 0.5, random_layer(2, 100)
    fastelm.fit(A, y, hidden=layer, solver=LeastSquares(ridge, precision="fast")).save(
        tmp_path / "m"
    )
    model, H = fastelm.load(tmp_path / "m"), hidden_matrix(layer, A)
    assert model.report.rounding_ridge == pytest.approx(
        4.17e-8 * 3000 * H.var(axis=0).mean(), rel=0.01
    )
    assert (
        1 <= model.report.ridge / model.report.rounding_ridge < (1.0001 if ridge != "auto" else 100)
    )
    assert np.abs(model.predict(A) - y).max() < 0.01


@pytest.mark.parametrize(("n_samples", "n_hidden"), [(100, 10), (1600, 1700)])
def test_a_fit_that_rounding_would_not_speed_up_is_exact(n_samples, n_hidden):
    fit = partial(fastelm.fit, X[:n_samples], Y[:n_samples], hidden=random_layer(6, n_hidden))
    model = fit(solver=FAST)
    assert (model.report.precision, model.report.rounding_ridge) == ("exact", None)
    assert_array_equal(model.output_weights, fit(solver=LeastSquares(0.1)).output_weights)


def test_an_estimator_that_starts_with_more_nodes_than_rows_goes_on_fast():
    estimator = ELMRegressor(hidden=random_layer(6, 300), solver=FAST).fit(X[:40], Y[:40])
    assert_near_the_oracle(estimator.partial_fit(X[40:], Y[40:]).model_, X, Y)


def test_bad_settings():
    for make in (LeastSquares, Stream):
        with pytest.raises(ValueError, match="cannot give ridge=0"):
            make(ridge=0, precision="fast")
        with pytest.raises(ValueError, match="precision must be one of"):
            make(precision="half")
    with pytest.raises(ValueError, match="differ in precision"):
        Stream().merge(Stream(precision="fast"))
