import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm import Incremental
from tests.reference import (
    hidden_matrix,
    leave_one_out_rmse,
    random_layer,
    ridge_by_svd,
    smooth_data,
)


def grow(X, y, n_hidden, *, ridge=0, candidates=1, tol=None, **settings):
    solver = Incremental(ridge, tol, early_stopping=False, candidates=candidates)
    return fastelm.fit(X, y, n_hidden=n_hidden, solver=solver, **{"rng": 0, **settings})


@given(
    ridge=st.sampled_from([0, 1e-3, 5]),
    n_outputs=st.sampled_from([None, 2]),
    candidates=st.sampled_from([1, 5]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_history_is_the_true_objective_of_each_prefix(
    ridge, n_outputs, candidates, intercept, weighted
):
    X, y = smooth_data(150, 5, n_outputs)
    y = y * ([1, 100] if n_outputs else 3) + 2
    weights = np.random.default_rng(0).lognormal(size=150) if weighted else np.ones(150)
    settings = {"intercept": intercept, "sample_weight": weights if weighted else None}
    model = grow(X, y, 70, ridge=ridge, candidates=candidates, **settings)
    H, report = hidden_matrix(model.hidden, X), model.report
    assert (report.stop_reason, model.n_hidden) == ("n_hidden", 70)
    assert (np.diff(report.history) <= 0).all()
    for size in (1, 2, 30, 64, 65, 70):
        beta, offset = ridge_by_svd(H[:, :size], y, ridge, weights, intercept)
        squares = np.sum(weights * (y - H[:, :size] @ beta - offset).T ** 2)
        objective = np.sqrt(squares + ridge * np.sum(beta**2))
        assert report.history[size - 1] == pytest.approx(objective, rel=1e-9)
        rmse = np.sqrt(squares / weights.sum() / (n_outputs or 1))
        assert report.training_rmse[size - 1] == pytest.approx(rmse, rel=1e-9)
    assert_allclose(model.predict(X), H @ beta + offset, atol=1e-7)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_the_leave_one_out_curve_is_exact(ridge):
    X, y = smooth_data(40)
    model = grow(X, y, 12, ridge=ridge)
    expected = [leave_one_out_rmse(model.transform(X)[:, :k], y, ridge) for k in range(1, 13)]
    assert_allclose(model.report.validation_rmse, expected, rtol=1e-8)


def test_the_held_out_curve_comes_from_rows_that_the_fit_has_not_seen():
    X, y = smooth_data(300)
    model = fastelm.fit(X, y, hidden="uniform", solver=Incremental(0.1, candidates=4), rng=5)
    unseen, seen = np.split(np.random.default_rng(5).permutation(300), [60])
    H = model.transform(X)
    beta, offset = ridge_by_svd(H[seen], y[seen], 0.1)
    expected = np.sqrt(np.mean((y - H @ beta - offset)[unseen] ** 2))
    assert model.report.validation_rmse[model.n_hidden - 1] == pytest.approx(expected)
    beta, offset = ridge_by_svd(H, y, 0.1)
    assert_allclose(model.predict(X), H @ beta + offset, atol=1e-9)


@pytest.mark.parametrize("candidates", [1, 8])
def test_early_stopping_returns_the_best_size_and_does_not_overfit(candidates):
    X, y = smooth_data(1400, noise=1)
    model = fastelm.fit(X[:400], y[:400], solver=Incremental(0, candidates=candidates), rng=0)
    report = model.report
    assert report.stop_reason == "early_stopping"
    assert model.n_hidden == np.argmin(report.validation_rmse) + 1 < len(report.history)
    assert report.objective == pytest.approx(np.linalg.norm(y[:400] - model.predict(X[:400])))
    assert np.std(y[400:] - model.predict(X[400:])) < 1.2


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_each_step_keeps_the_best_of_its_candidates(ridge):
    X, y = smooth_data(100)
    drawn = fastelm.fit(X, y, hidden="uniform", n_hidden=120, rng=0).transform(X)
    chosen = grow(X, y, 20, ridge=ridge, candidates=6, hidden="uniform").transform(X)

    def objective(H):
        beta, offset = ridge_by_svd(H, y, ridge)
        return np.sum((y - H @ beta - offset) ** 2) + ridge * beta @ beta

    for step, group in enumerate(np.split(drawn.T, 20)):
        best = min(group, key=lambda column: objective(np.c_[chosen[:, :step], column]))
        assert_allclose(chosen[:, step], best)


def test_tol_stops_at_the_first_size_that_meets_it():
    X, y = smooth_data(noise=0)
    model = grow(X, y, 150, tol=0.05)
    assert model.report.stop_reason == "tol"
    assert model.report.training_rmse[-2] > 0.05 >= np.std(y - model.predict(X))


def test_growth_ends_when_the_rank_is_exhausted(iris):
    X, y = iris
    model = grow(X, y, 10**6, hidden="uniform", task="regression", intercept=False)
    assert (model.report.stop_reason, model.n_hidden) == ("rank_exhausted", 149)
    assert_allclose(model.predict(X), y, atol=1e-6)


def test_constant_inputs_give_the_mean():
    model = grow(np.ones((10, 2)), np.linspace(0, 1, 10), 5)
    assert (model.report.stop_reason, model.report.rank) == ("rank_exhausted", 0)
    assert_allclose(model.predict([[1, 1]]), 0.5)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_history_is_still_true_when_precision_runs_out(dtype):
    X, y = smooth_data(500, 1)
    model = grow(X, y, 300, hidden="uniform", dtype=dtype)
    assert model.report.stop_reason == "rank_exhausted"
    assert model.report.objective == pytest.approx(np.linalg.norm(y - model.predict(X)), rel=1e-3)


def test_a_given_layer_is_kept_in_order_and_grown():
    X, y = smooth_data(400)
    first = grow(X, y, 80)
    second = grow(X + 0.1, y, 120, hidden=first.hidden)
    assert (second.n_hidden, second.report.rank) == (120, 120)
    assert_allclose(second.transform(X)[:, :80], first.transform(X), atol=1e-14)
    assert (
        fastelm.fit(X, X[:, 0] > 9e9 * y, solver="incremental", hidden=first.hidden).n_hidden == 80
    )
    with pytest.raises(ValueError, match="larger n_hidden"):
        grow(X, y, 79, hidden=first.hidden)


def test_new_nodes_suit_the_data_whatever_the_given_scaling():
    X, y = smooth_data(400)
    model = grow(1e4 * X + 1e6, y, 100, hidden=random_layer(4, 2))
    assert model.score(1e4 * X + 1e6, y) > 0.9


def test_given_duplicate_and_saturated_nodes_get_no_weight():
    X, y = smooth_data()
    base = random_layer(4, 3)
    layer = fastelm.HiddenLayer(
        np.tile(base.weights, 3), np.r_[base.bias, base.bias, 99, -99, -800]
    )
    model = grow(X, y, None, hidden=layer)
    assert (model.n_hidden, model.report.rank) == (9, 3)
    assert_array_equal(model.output_weights[3:], 0)
    assert_array_equal(model.report.history[3:], model.report.history[2])


def test_a_callback_stops_the_growth_at_its_node():
    X, y = smooth_data()
    model = grow(X, y, 50, callback=lambda step: step.iteration == 7)
    assert (model.report.stop_reason, model.n_hidden) == ("callback", 7)
    assert model.report.objective == pytest.approx(np.linalg.norm(y - model.predict(X)))


@pytest.mark.parametrize("settings", [{"tol": -1}, {"candidates": 0}, {"early_stopping": 1}])
def test_bad_settings(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        Incremental(**settings)


def test_a_generous_cap_costs_nothing_and_wide_linear_data_is_fitted(rng):
    X = rng.standard_normal((1500, 300))
    y = X.sum(axis=1) + rng.standard_normal(1500)
    model = fastelm.fit(X[:1000], y[:1000], solver="incremental", n_hidden=100_000, rng=0)
    assert np.std((model.predict(X) - y)[1000:]) < 1.4
