"""The one-kernel route for small problems must be indistinguishable from the general one."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm import LeastSquares
from tests.reference import ACTIVATIONS, hidden_matrix, random_layer, ridge_by_svd, smooth_data


def by_both_routes(X, y, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LeastSquares, "_solve", None)
        small = fastelm.fit(X, y, rng=0, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LeastSquares, "_solve_small", lambda self, problem: None)
        return small, fastelm.fit(X, y, rng=0, **settings)


@pytest.mark.filterwarnings("ignore:y holds integers that look like")
@given(
    n_samples=st.sampled_from([4, 37, 150]),
    n_hidden=st.integers(1, 30),
    targets=st.sampled_from(["flat", "columns", 2, 3]),
    activation=st.sampled_from(sorted(ACTIVATIONS)),
    scheme=st.sampled_from(["uniform", "normal"]),
    ridge=st.sampled_from([1e-3, 50]),
    intercept=st.booleans(),
    weighted=st.booleans(),
    layout=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
)
def test_both_routes_give_one_model(
    n_samples, n_hidden, targets, activation, scheme, ridge, intercept, weighted, layout
):
    X, y = smooth_data(n_samples, 3, 2 if targets == "columns" else None)
    if targets in (2, 3):
        y = y.argsort().argsort() * targets // n_samples
    small, general = by_both_routes(
        layout(X),
        y,
        n_hidden=n_hidden,
        hidden=fastelm.RandomNodes(scheme, activation),
        solver=LeastSquares(ridge),
        intercept=intercept,
        sample_weight=np.linspace(0.1, 3, n_samples) if weighted else None,
    )
    assert_allclose(
        small.decision_function(X), general.decision_function(X), atol=1e-9, strict=True
    )
    assert small.sharpness == pytest.approx(general.sharpness, rel=1e-5)
    assert small.report.objective == pytest.approx(general.report.objective, rel=1e-7)
    assert small.report.estimated_error == pytest.approx(general.report.estimated_error)
    assert small.report.nodes == general.report.nodes


@pytest.mark.parametrize("n_samples", [37, 150])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_both_routes_choose_one_ridge(n_samples, classes, weighted):
    X, y = smooth_data(n_samples, 3, noise=0.3)
    small, general = by_both_routes(
        X,
        y > 0 if classes else y,
        hidden=random_layer(3, 20),
        sample_weight=np.linspace(0.1, 3, n_samples) if weighted else None,
    )
    assert small.report.ridge == general.report.ridge
    assert_allclose(small.decision_function(X), general.decision_function(X), atol=1e-8)
    assert small.report.estimated_error == pytest.approx(general.report.estimated_error, rel=1e-5)


@pytest.mark.parametrize("ridge", [0, *10.0 ** np.arange(-10, -3)])
@pytest.mark.parametrize("gain", [0.1, 1])
def test_it_is_accurate_or_steps_aside(ridge, gain):
    X, y = smooth_data(170)
    H = hidden_matrix(layer := random_layer(4, 60, gain), X)
    model = fastelm.fit(X[20:], y[20:], hidden=layer, solver=LeastSquares(ridge))
    beta, offset = ridge_by_svd(H[20:], y[20:], ridge)
    assert_allclose(model.predict(X), H @ beta + offset, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9), (0, 7.1)])
def test_the_units_of_y_do_not_matter(scale, shift):
    X, y = smooth_data()
    settings = {"hidden": random_layer(4, 20), "solver": LeastSquares(0.1)}
    expected = scale * fastelm.fit(X, y, **settings).predict(X)
    found = fastelm.fit(X, scale * y + shift, **settings).predict(X) - shift
    assert_allclose(found, expected, rtol=0, atol=1e-6 * scale)


def test_its_model_is_frozen_and_whole(iris, tmp_path):
    steps = []
    model, _ = by_both_routes(
        *iris, n_hidden=9, hidden="uniform", solver=LeastSquares(1), callback=steps.append
    )
    assert steps[0].objective == model.report.objective
    layer = model.hidden
    arrays = [model.output_weights, model.intercept, model.classes, model.report.history]
    for array in (*arrays, layer.weights, layer.bias, layer.center, layer.scale):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)
    model.save(tmp_path / "model")
    for copy in (fastelm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(iris[0]), model.predict_proba(iris[0]))
        assert repr(copy.report) == repr(model.report)


@pytest.mark.parametrize("y", [smooth_data()[1], smooth_data()[1] > 0])
@pytest.mark.parametrize(("ridge", "dtype"), [(0, "float64"), (1e-12, "float64"), (0.1, "float32")])
def test_it_also_takes_no_ridge_and_float32(y, ridge, dtype):
    X, layer = smooth_data()[0], random_layer(4, 15)
    small, general = by_both_routes(X, y, hidden=layer, solver=LeastSquares(ridge), dtype=dtype)
    tolerance = 1e-9 if dtype == "float64" else 1e-4
    assert_allclose(small.decision_function(X), general.decision_function(X), atol=tolerance)
    assert small.sharpness == pytest.approx(general.sharpness, rel=1e-4)
    assert small.report.rank == general.report.rank


def test_an_overflow_is_still_named():
    layer = fastelm.HiddenLayer([[1e200]], [0], "relu")
    with pytest.raises(ValueError, match="overflows"):
        fastelm.fit([[1e200], [0]], [0.5, 1], hidden=layer, solver=LeastSquares(1))


def test_the_nodes_do_not_depend_on_the_route():
    X, y = smooth_data()
    fits = [
        fastelm.fit(X, y, n_hidden=10, hidden="normal", solver=LeastSquares(ridge), rng=0)
        for ridge in (0, 1e-12, 1)
    ]
    for model in fits[1:]:
        assert_array_equal(model.hidden.weights, fits[0].hidden.weights)


def test_a_vast_weight_pins_its_row():
    X, y = smooth_data(60)
    H = hidden_matrix(layer := random_layer(4, 10), X)
    weights = np.r_[np.ones(59), 1e34]
    model = fastelm.fit(X, y, hidden=layer, solver=LeastSquares(1e-3), sample_weight=weights)
    beta, _ = ridge_by_svd(H - H[-1], y - y[-1], 1e-3, intercept=False)
    assert_allclose(model.predict(X), y[-1] + (H - H[-1]) @ beta, atol=1e-9)
