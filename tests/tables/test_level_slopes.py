"""A slope for each level of a category."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastelm
from fastelm.sklearn import ELMRegressor

RNG, SEEN, NEW = np.random.default_rng(5), slice(6000), slice(6000, None)
CLINIC, DOSE, RESPONSE = RNG.integers(40, size=8000), RNG.normal(size=8000), RNG.normal(size=40)
X = pd.DataFrame(
    {"clinic": [f"c{k}" for k in CLINIC], "mg": 50 + 10 * DOSE, "age": RNG.normal(size=8000)}
)
TRUTH = RESPONSE[CLINIC] * DOSE + 0.5 * X["age"].to_numpy()
Y = TRUTH + RNG.normal(0, 0.3, 8000)


def slopes_of(model):
    return [name for name in model.hidden.encoder.feature_names if "slope" in name]


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X[SEEN], Y[SEEN], rng=0)


@pytest.mark.parametrize(
    ("solver", "y", "most"),
    [
        ("auto", Y, 0.1),
        ("quantile", Y, 0.12),
        ("huber", Y, 0.1),
        ("gamma", RNG.gamma(10, np.exp(TRUTH / 2) / 10) ** 2, 0.3),
        ("logistic", RNG.random(8000) < expit(TRUTH), 0.5),
    ],
)
def test_they_are_found_under_every_loss(solver, y, most):
    model = fastelm.fit(X[SEEN], y[SEEN], solver=solver, rng=0)
    scores = model.decision_function(X[NEW])
    assert slopes_of(model) == ["clinic slope by mg"]
    assert np.std(scores - TRUTH[NEW]) < most


def test_a_common_slope_or_a_constrained_number_gets_none():
    assert not slopes_of(fastelm.fit(X, Y - TRUTH + DOSE + RESPONSE[CLINIC], rng=0))
    assert not slopes_of(fastelm.fit(X, Y, monotone={"mg": 1}, rng=0))


def test_the_gradient_is_each_levels_own(model):
    slopes = model.gradient(X[NEW], ["mg"])[:, 0]
    assert np.std(10 * slopes - RESPONSE[CLINIC[NEW]]) < 0.1
    smooth = fastelm.fit(X, Y, n_hidden=30, rng=0).hidden
    up, down = (smooth.transform(X[:20].assign(mg=X["mg"][:20] + h)) for h in (1e-4, -1e-4))
    assert_allclose(smooth.transform(X[:20], derivative=["mg"]), (up - down) / 2e-4, atol=1e-6)


def test_they_travel_with_blanks_and_new_levels(model, tmp_path):
    rows = X[:30].copy()
    rows.loc[3, "mg"], rows.loc[4, "clinic"] = np.nan, "new"
    predicted = model.predict(rows)
    assert_allclose(predicted[3:5], 0.5 * rows["age"][3:5], atol=0.4)
    model.save(tmp_path / "model")
    assert_array_equal(fastelm.load(tmp_path / "model").predict(rows), predicted)
    fastelm.onnx.export(model, tmp_path / "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    inputs = {name: rows[name].to_numpy(object if name == "clinic" else float) for name in rows}
    assert_allclose(session.run(None, inputs)[0].ravel(), predicted, atol=1e-5)


def test_a_late_level_leaves_the_others_slopes_alone():
    estimator = ELMRegressor(random_state=0).fit(X[SEEN], Y[SEEN])
    estimator.partial_fit(X[:60].assign(clinic="late"), np.full(60, 2.0) + X["age"][:60] / 2)
    assert np.std(estimator.predict(X[NEW]) - TRUTH[NEW]) < 0.11
