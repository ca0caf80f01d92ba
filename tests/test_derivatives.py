from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RBFInterpolator
from scipy.sparse import csr_array

import fastelm
from asv_bench.compare import functions
from fastelm import RandomNodes
from tests.reference import ACTIVATIONS, hidden_matrix, random_layer, smooth_data

X, Y = smooth_data(300, 3, n_outputs=2)
UNITS = np.array([1, 50, 0.01])
X = X * UNITS + 5
SMOOTH = [
    RandomNodes("normal", name, direct=name == "tanh") for name in ACTIVATIONS if name != "relu"
]
SMOOTH += [RandomNodes("radial"), RandomNodes("radial", direct=True)]


def differences(function, column, step=1e-5):
    shift = step * UNITS * (np.arange(3) == column)
    return lambda rows: (function(rows + shift) - function(rows - shift)) / (2 * shift[column])


def assert_near(found, expected, tolerance=1e-6):
    assert_allclose(found, expected, atol=tolerance * np.abs(expected).max(), strict=True)


@pytest.mark.parametrize("nodes", SMOOTH, ids=repr)
@pytest.mark.parametrize("derivative", [(0,), (2,), (1, 1), (0, 2), (2, 0)])
def test_a_layers_derivatives_match_finite_differences(nodes, derivative):
    layer = fastelm.fit(X, Y, hidden=nodes, n_hidden=12, rng=0).hidden

    def expected(rows):
        return hidden_matrix(layer, rows)

    for column in derivative:
        expected = differences(expected, column, 1e-4)
    for rows in (X, csr_array(X)):
        assert_near(layer.transform(rows, derivative=derivative), expected(X), 1e-5)


@pytest.mark.parametrize("nodes", [*SMOOTH, RandomNodes("normal", "relu")], ids=repr)
@pytest.mark.parametrize("y", [Y, Y[:, 0], Y[:, :1]], ids=["two", "flat", "column"])
def test_a_gradient_matches_finite_differences(nodes, y):
    model = fastelm.fit(X, y, hidden=nodes, n_hidden=120, solver=fastelm.LeastSquares(0.1), rng=0)
    expected = np.stack(
        [differences(model.predict, column, 1e-7)(X) for column in range(3)], axis=-1
    )
    for rows in (X, csr_array(X), da.from_array(X, (100, 3))):
        assert_near(np.asarray(model.gradient(rows)) * UNITS, expected * UNITS, 1e-5)
    assert_near(model.gradient(X[:1], [2, 0]), expected[:1, ..., [2, 0]], 1e-5)


@pytest.mark.parametrize(
    ("y", "settings", "outputs"),
    [
        (np.exp(Y[:, 0]), {"solver": "gamma"}, lambda m, rows: m.predict(rows)),
        (Y[:, 0] > 0, {}, lambda m, rows: m.predict_proba(rows)[:, 1]),
        (
            np.digitize(Y[:, 0], [-0.5, 0.5]),
            {"solver": "least_squares"},
            lambda m, rows: m.predict_proba(rows),
        ),
        (Y > 0, {"task": "multilabel"}, lambda m, rows: m.predict_proba(rows)),
    ],
)
def test_a_gradient_goes_through_the_link(y, settings, outputs):
    model = fastelm.fit(X, y, n_hidden=30, hidden="normal", rng=0, **settings)
    expected = np.stack(
        [differences(lambda rows: outputs(model, rows), c)(X) for c in range(3)], axis=-1
    )
    assert_near(model.gradient(X) * UNITS, expected * UNITS)


def test_through_an_encoder_numbers_have_derivatives_and_the_rest_is_refused(rng):
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(0, 1.5, 400),
            "age": rng.normal(40, 9, 400),
            "town": rng.choice(["a", "b"], 400),
        }
    )
    y = np.tanh(np.log(frame["size"])) + (frame["town"] == "a") * np.sin(frame["age"] / 9)
    model = fastelm.fit(
        frame, y + 0.2 * rng.standard_normal(400), n_hidden=40, hidden="normal", rng=0
    )
    layer, step = model.hidden, 1e-5
    moved = [frame.assign(size=frame["size"] + shift) for shift in (step, -step)]

    def slope(function):
        return (function(moved[0]) - function(moved[1])) / (2 * step)

    assert_near(model.gradient(frame, ["age", "size"])[:, 1], slope(model.predict))
    for column in ("size", "age"):
        first = partial(layer.transform, derivative=[column])
        assert_near(layer.transform(frame, derivative=(column, "size")), slope(first))
    lazy = dd.from_pandas(frame, npartitions=2)
    assert_allclose(model.gradient(lazy, ["age"]).compute(), model.gradient(frame, ["age"]))
    with pytest.raises(ValueError, match=r"no derivative by column 'town'.*\['size', 'age'\]"):
        model.gradient(frame)
    with pytest.raises(ValueError, match="blank at row 3, column 'age'"):
        model.gradient(frame.assign(age=frame["age"].mask(frame.index == 3)), ["age"])


def test_a_clipped_prediction_has_no_slope():
    model = fastelm.fit(X, np.sign(Y[:, 0]) / 2, encode=True, hidden="normal", n_hidden=30, rng=0)
    is_clipped = np.abs(model.predict(X)) == 0.5
    assert 0 < is_clipped.sum() < len(X)
    assert_array_equal(model.gradient(X).any(axis=1), ~is_clipped)


@pytest.mark.parametrize(
    ("derivative", "error", "message"),
    [
        (0, TypeError, "sequence"),
        ((3,), ValueError, "from 0 to 2"),
        ((0, 0, 0), ValueError, "second order"),
        (("a",), ValueError, "no names"),
        ((0, 1), ValueError, "relu"),
    ],
)
def test_a_derivative_that_does_not_exist_is_refused(derivative, error, message):
    with pytest.raises(error, match=message):
        random_layer(3, 5, activation="relu").transform(X, derivative)


@pytest.mark.parametrize(("function", "n_inputs"), [(functions.branin, 2), (functions.borehole, 8)])
def test_the_default_beats_a_spline_without_noise_and_stays_as_it_was_with_it(
    function, n_inputs, rng
):
    points, new = rng.random((2, 200, n_inputs))
    y, truth = function(points), function(new)
    model, spline = fastelm.fit(points, y, rng=0), RBFInterpolator(points, y, kernel="quintic")
    assert "smooth" in model.report.nodes
    assert np.std(model.predict(new) - truth) < 0.5 * np.std(spline(new) - truth)
    assert_near(
        hidden_matrix(model.hidden, new) @ model.output_weights + model.intercept,
        model.predict(new),
    )
    noisy = fastelm.fit(points, y + 0.5 * y.std() * rng.standard_normal(200), rng=0)
    assert "smooth" not in noisy.report.nodes


def test_a_surrogate_with_an_encoder_is_not_clipped(rng):
    points, new = rng.random((2, 200, 2))
    model = fastelm.fit(points, functions.branin(points), encode=True, rng=0)
    assert not model.is_clipped
    assert_near(model.predict(new), functions.branin(new), 1e-4)
