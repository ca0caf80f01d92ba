"""Each gate spends most of its time in one kernel, or is one whole call of the interface."""

import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

import fastelm
from asv_bench.suite import inputs, workloads


# The oracles are here, because the base revision is given this folder but not tests/reference.py.
def hidden_matrix(layer, X):
    return expit(X @ layer.weights + layer.bias)


def assert_is_the_ridge_fit(model, shape, tolerance=1e-7):
    X, y = inputs.regression(*shape[:2])
    H = hidden_matrix(inputs.uniform_layer(*shape[1:]), X)
    H -= H.mean(axis=0)
    beta = np.linalg.solve(H.T @ H + workloads.RIDGE * np.eye(H.shape[1]), H.T @ y)
    assert_allclose(model.predict(X), H @ beta + y.mean(), atol=tolerance)


def checked_predictions(gate, call, calls=1):
    """Time a prepared `predict`, and compare about a hundred of its rows with the formula."""
    found, model, (X,) = gate(call, calls), call.func.__self__, call.args
    rows = slice(None, None, 199)
    expected = hidden_matrix(model.hidden, X[rows]) @ model.output_weights + model.intercept
    assert_allclose(found[rows], expected, atol=1e-9)
    return found


def test_sigmoid(gate):
    found = gate(workloads.sigmoid(10**5), calls=20)
    assert 0 <= found.min() < 0.5
    assert_allclose(found, expit(inputs.sigmoid_input(10**5)), rtol=1e-14)


def test_sigmoid_mapping(gate):
    assert checked_predictions(gate, workloads.predict(20_000, n_features=2)).std() > 0.1


def test_qr_update(gate):
    call = workloads.qr_update(20_000)
    norms = [call()[0]]  # untimed, a gate runs only once
    gate(lambda: norms.append(call()[0]))
    assert norms[-1] > 0
    assert norms[-1] < norms[0]
    # Uniform targets keep their variance, less the share of some 340 unrelated columns.
    assert_allclose(norms[-1], np.sqrt((20_000 - 340) / 12), rtol=0.02)


def test_genetic(gate):
    report = gate(workloads.genetic((1000, 16, 100, 200))).report
    assert report.objective < report.initial_objective


def test_back_allocation(gate):
    history = gate(workloads.back_allocation(3000)).report.history
    assert history[-1] < history[0]


def test_fit(gate):
    model = gate(workloads.fit(shape := (10_000, 20, 100)))
    assert model.report.method == "cholesky"
    assert_is_the_ridge_fit(model, shape)


def test_fast_fit(gate):
    model = gate(workloads.fit(shape := (10_000, 20, 300), precision="fast"))
    assert model.report.precision == "fast"
    assert_is_the_ridge_fit(model, shape, 2e-3)


def test_more_nodes_than_rows(gate):
    assert_is_the_ridge_fit(gate(workloads.fit(shape := (200, 20, 2000))), shape)


def test_small_fit(gate):
    model = gate(workloads.fit(shape := (150, 4, 20)), calls=50)
    assert model.n_hidden == 20
    assert_is_the_ridge_fit(model, shape)


def test_predict(gate):
    assert checked_predictions(gate, workloads.predict(20_000)).std() > 0.1


def test_predict_one_row(gate):
    assert checked_predictions(gate, workloads.predict(1), calls=500).shape == (1,)


def test_logistic_fit(gate):
    model = gate(workloads.glm("logistic", 1.0, 4000))
    X, y = inputs.for_family("logistic", 4000)
    H = hidden_matrix(model.hidden, X)
    residuals = y - expit(H @ model.output_weights + model.intercept)
    assert_allclose(H.T @ residuals, model.output_weights, atol=1e-2)  # the optimum's condition


def test_gradient(gate):
    call = workloads.question("gradient")
    found, model, X = gate(call), call.func.__self__, call.args[0]
    H, layer = hidden_matrix(model.hidden, X), model.hidden
    assert_allclose(found, (H * (1 - H) * model.output_weights) @ layer.weights.T, atol=1e-9)


def test_default_fit(gate):
    X, y = inputs.regression(2500, 8)
    model = gate(lambda: fastelm.fit(X[:1500], y[:1500], rng=0, n_threads=1))
    assert model.score(X[1500:], y[1500:]) > 0.9


def test_small_automatic_fit(gate):
    report = gate(workloads.fit((150, 4, 20), "auto"), calls=5).report
    X, y = inputs.regression(150, 4)
    H = hidden_matrix(inputs.uniform_layer(4, 20), X)
    H -= H.mean(axis=0)
    hat = H @ np.linalg.solve(H.T @ H + report.ridge * np.eye(20), H.T) + 1 / 150
    left_out = (y - hat @ y) / (1 - hat.diagonal())
    assert_allclose(report.estimated_error, np.sqrt(np.mean(left_out**2)), rtol=1e-6)


def test_raw_fit(gate):
    model, (X, y) = gate(workloads.default_of("raw_table", 2000, 1)), inputs.raw_table(2000)
    held_out = fastelm.fit(X[:1600], y[:1600], rng=0).predict(X[1600:]) - y[1600:]
    assert np.std(held_out) < 0.6
    assert_allclose(model.report.estimated_error, np.std(held_out), rtol=0.1)


def test_text_fit(gate):
    assert gate(workloads.default_of("named_items", 1500, 1)).report.estimated_error < 1.3


def test_wide_fit(gate):
    X, y = inputs.wide(300)
    model = gate(lambda: fastelm.fit(X[:700], y[:700], rng=0, n_threads=1))
    assert model.score(X[700:], y[700:]) > 0.2


def test_predict_raw_rows(gate):
    assert (
        np.std(gate(workloads.raw_question("predict", 2000)) - inputs.raw_table(5000)[1][:2000])
        < 0.5
    )


def test_predict_one_raw_row(gate):
    assert gate(workloads.raw_question("predict", 1), calls=50).shape == (1,)


def test_choose_cuts(gate):
    gate(call := workloads.grid_kernel("choose_cuts"), calls=10)
    assert 3 in call.args[-1][:, 0]  # the column that y follows


def test_grid_sums(gate):
    sums = gate(workloads.grid_kernel("add_and_sum"), calls=20)
    assert_allclose(sums[:, 0, 1].sum(axis=0), 20_000 / 4)  # each row's curvature at odds of 1


def test_additive_fit(gate):
    assert gate(workloads.additive_fit(2000)).report.metrics[0, 2] > 0.5


def test_projected_allocation(gate):
    history = gate(workloads.back_allocation(10_000, "projection")).report.history
    assert history[-1] < history[0]


def test_loading_kernels(gate):
    """A whole process, which finds them in the cache."""
    code = "import fastelm; print(fastelm.fit([[0], [1], [2]], [1.0, 3.0, 5.5], rng=0).n_hidden)"
    assert int(gate(lambda: subprocess.check_output([sys.executable, "-c", code]))) > 0
