import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.reference import ACTIVATIONS, hidden_matrix, smooth_data

W, B = np.ones((2, 3)), np.zeros(3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-3)])
@pytest.mark.parametrize("n_rows", [1, 3, 5001])
def test_every_path_computes_the_stated_formula(activation, dtype, tolerance, n_rows):
    X, y = smooth_data(5001, n_outputs=2)
    X = 3 * X + 10
    nodes = fastelm.RandomNodes("uniform", activation)
    model = fastelm.fit(
        X, y, hidden=nodes, n_hidden=37, dtype=dtype, rng=0, solver=fastelm.LeastSquares(0.1)
    )
    H = hidden_matrix(model.hidden, X[:n_rows])
    assert model.transform(X[:n_rows]).dtype == dtype
    assert_allclose(model.transform(X[:n_rows]), H, atol=tolerance)
    assert_allclose(
        model.predict(X[:n_rows]), H @ model.output_weights + model.intercept, atol=tolerance
    )


def test_uniform_nodes_and_stored_scaling(rng):
    X, y = smooth_data()
    weights = rng.uniform(size=len(X))
    layer = fastelm.fit(X, y, hidden="uniform", n_hidden=400, sample_weight=weights, rng=0).hidden
    for values in (layer.weights, layer.bias):
        assert -1 <= values.min() < -0.95
        assert 0.95 < values.max() <= 1
    assert_allclose(layer.center, np.average(X, axis=0, weights=weights))
    assert_allclose(layer.scale**2, np.cov(X.T, aweights=weights, bias=True).diagonal())
    raw = fastelm.fit(X, y, hidden=fastelm.RandomNodes("uniform", standardize=False)).hidden
    assert_array_equal(raw.center, 0)
    assert_array_equal(raw.scale, 1)


def test_a_layer_keeps_its_own_copy():
    weights = W.copy()
    layer = fastelm.HiddenLayer(weights, B)
    weights[:] = 5
    assert_array_equal(layer.weights, 1)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"weights": np.ones(3)}, ValueError, "n_features, n_hidden"),
        ({"weights": W * np.nan}, ValueError, "weights must be finite"),
        ({"weights": W * 1j}, TypeError, "real numbers"),
        ({"bias": np.zeros(2)}, ValueError, r"bias must have shape \(3,\)"),
        ({"activation": "sigm"}, ValueError, "'sigmoid'"),
        ({"scale": [1, 0]}, ValueError, "column 1"),
        ({"center": [1]}, ValueError, "center"),
        ({"feature_names": ["a"]}, ValueError, "1 names for 2"),
    ],
)
def test_bad_layers(settings, error, message):
    with pytest.raises(error, match=message):
        fastelm.HiddenLayer(**{"weights": W, "bias": B, **settings})
