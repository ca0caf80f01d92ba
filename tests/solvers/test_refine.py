from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.datasets import load_digits

import fastelm
from fastelm import Refine
from tests.reference import ACTIVATIONS, random_layer, ridge_by_svd, smooth_data

every_method = pytest.mark.parametrize("method", ["levenberg_marquardt", "lbfgs"])


@every_method
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "sine", "gaussian"])
@pytest.mark.parametrize("intercept", [True, False])
def test_ends_at_a_stationary_point_of_the_stated_objective(method, activation, intercept, rng):
    X, Y = smooth_data(150, 3, n_outputs=2)
    weights = rng.uniform(0.5, 2, 150)
    model = fastelm.fit(
        X,
        Y,
        solver=Refine(decay=0.1, method=method, rtol=1e-13, max_rounds=2000),
        hidden=fastelm.RandomNodes("normal", activation),
        n_hidden=3,
        sample_weight=weights,
        intercept=intercept,
        rng=0,
    )
    layer = model.hidden
    inputs = np.c_[(X - layer.center) / layer.scale, np.ones(150)]
    deviations = Y - intercept * np.average(Y, axis=0, weights=weights)
    scale = np.sqrt(np.average(deviations**2, axis=0, weights=weights))

    def solve(flat):
        H = ACTIVATIONS[activation](inputs @ flat.reshape(4, 3))
        V, offset = ridge_by_svd(H, Y / scale, 0.1, weights, intercept)
        squares = weights @ np.square(Y / scale - H @ V - offset).sum(axis=1)
        return squares + 0.1 * (flat @ flat + np.sum(V**2)), (H @ V + offset) * scale

    found = np.vstack([layer.weights, layer.bias]).ravel()
    assert model.report.objective == pytest.approx(solve(found)[0])
    assert_allclose(model.predict(X), solve(found)[1], atol=1e-9)
    assert np.abs(approx_fprime(found, lambda flat: solve(flat)[0])).max() < 1e-3


@every_method
@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
def test_a_few_nodes_beat_random_ones_and_the_history_never_rises(method, activation):
    X, y = smooth_data(3000, 6, noise=0.05)
    fit = partial(fastelm.fit, n_hidden=8, hidden=fastelm.RandomNodes("normal", activation))
    models = [fit(X[:1500], y[:1500], solver=Refine(method=method), rng=s) for s in range(5)]
    assert all((np.diff(model.report.history) <= 0).all() for model in models)
    assert np.median([model.score(X[1500:], y[1500:]) for model in models]) > 0.97
    assert fit(X, y, rng=0).score(X, y) < 0.9


@every_method
def test_small_noisy_sets_are_not_overfitted(method):
    errors = []
    for seed in range(8):
        X, noise = np.split(np.random.default_rng(seed).standard_normal((1060, 6)), [5], axis=1)
        y = 0.5 * X[:, 0] + noise[:, 0]
        model = fastelm.fit(X[:60], y[:60], solver=Refine(method=method), rng=0)
        errors.append(np.sqrt(np.mean((model.predict(X) - y)[60:] ** 2)))
    assert np.mean(errors) < 1.12  # predicting the true mean gives 1.12, the truth 1


def test_it_starts_from_the_given_nodes_in_any_scaling():
    X, _ = smooth_data(300)
    X, teacher = 50 * X + 200, random_layer(4, 3, gain=0.02)
    teacher = fastelm.HiddenLayer(teacher.weights, teacher.bias, center=np.full(4, 200))
    y = fastelm.fit(X, X[:, 0], hidden=teacher).transform(X) @ [3, -2, 1]
    model = fastelm.fit(X, y, hidden=teacher, solver=Refine(decay=1e-9, max_rounds=1))
    assert model.report.stop_reason == "max_rounds"
    assert_allclose(model.predict(X), y, atol=1e-5)


def test_it_improves_a_back_allocation_model():
    X, y = smooth_data(500)
    start = fastelm.fit(X, y, solver=fastelm.BackAllocation(prune=False), n_hidden=5)
    assert fastelm.fit(X, y, solver="refine", hidden=start.hidden).score(X, y) > 0.95


def test_many_weights_take_the_limited_memory_method():
    X, y = load_digits(return_X_y=True)
    model = fastelm.fit(X[::2], y[::2], solver="refine", rng=0)
    assert model.report.method == "lbfgs"
    assert model.score(X[1::2], y[1::2]) > 0.92


def test_a_callback_stops_it_and_a_constant_target_is_met():
    X, y = smooth_data()
    report = fastelm.fit(X, y, solver="refine", callback=lambda step: step.iteration == 2).report
    assert (report.stop_reason, len(report.history)) == ("callback", 2)
    assert_allclose(fastelm.fit(X, np.full(200, 1.5), solver="refine").predict(X), 1.5)


@pytest.mark.parametrize("settings", [{"decay": 0}, {"method": "adam"}, {"max_rounds": 0}])
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Refine(**settings)


def test_an_outlier_in_x_does_not_hide_its_feature():
    X, y = smooth_data(800, 3)
    X[0, :2] = 1e4
    assert fastelm.fit(X[:400], y[:400], solver="refine", rng=0).score(X[400:], y[400:]) > 0.9
