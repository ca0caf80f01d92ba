"""Offsets on each link, the Tweedie family, and quantiles from one fit."""

import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import cross_val_score

import fastelm
from fastelm import GLM
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import hidden_matrix, random_layer, sharp_data

X, TRUTH = sharp_data(6000)
RNG, SEEN, NEW = np.random.default_rng(2), slice(3000), slice(3000, None)
OFFSET = RNG.normal(size=len(X)) + X[:, 0]
MEAN = np.exp(TRUTH + OFFSET)
LINKS = {
    "auto": (TRUTH + OFFSET + RNG.normal(0, 0.3, len(X)), 0),
    "logistic": (RNG.logistic(TRUTH + OFFSET) > 0, None),
    "poisson": (RNG.poisson(MEAN), 1),
    "gamma": (RNG.gamma(4, MEAN / 4), 2),
    "tweedie": (RNG.gamma(RNG.poisson(np.sqrt(MEAN)), np.sqrt(MEAN)), 1.5),
}


@pytest.fixture(scope="module", params=LINKS)
def fitted(request):
    y = LINKS[request.param][0]
    return fastelm.fit(X[SEEN], y[SEEN], offset=OFFSET[SEEN], solver=request.param, rng=0), y


@pytest.mark.parametrize("family", LINKS)
def test_with_a_given_ridge_it_is_the_optimum_of_the_deviance(family):
    (y, power), layer = LINKS[family], random_layer(4, 6)
    y, H, offset = y[:500], hidden_matrix(layer, X[:500]), OFFSET[:500]

    def objective(readout):
        scores = H @ readout[:-1] + readout[-1] + offset
        if power is None:
            deviance = 2 * np.logaddexp(0, np.where(y, -scores, scores)).sum()
        else:
            deviance = 500 * mean_tweedie_deviance(
                y, np.exp(scores) if power else scores, power=power
            )
        return deviance + 2 * readout[:-1] @ readout[:-1]

    solver = fastelm.Auto(2.0) if family == "auto" else GLM(family, 2.0)
    model = fastelm.fit(X[:500], y, hidden=layer, solver=solver, offset=offset)
    best = minimize(objective, np.zeros(7))
    assert_allclose([*model.output_weights, model.intercept], best.x, atol=2e-3)
    assert model.report.objective == pytest.approx(best.fun, rel=1e-6)


def test_the_default_learns_what_the_offset_leaves(fitted):
    model, y = fitted
    scores = model.decision_function(X[NEW], offset=OFFSET[NEW])
    assert np.std(scores - (TRUTH + OFFSET)[NEW]) < 0.6 * TRUTH.std()
    assert_allclose(model.decision_function(X[NEW], offset=OFFSET[NEW] + 1), scores + 1)
    if model.task == "classification":
        assert_allclose(model.predict_proba(X[NEW], offset=OFFSET[NEW])[:, 1], expit(scores))
        error = 1 - model.score(X[NEW], y[NEW], offset=OFFSET[NEW])
        assert model.report.estimated_error == pytest.approx(error, rel=0.2)
    else:
        low, high = model.predict_interval(X[NEW], offset=OFFSET[NEW])
        for rows in (OFFSET[NEW] < 0, OFFSET[NEW] > 0):
            assert 0.86 < np.mean(((low <= y[NEW]) & (y[NEW] <= high))[rows]) < 0.985


def test_it_is_demanded_and_travels(fitted, tmp_path):
    (model, y), rows, offset = fitted, X[:200], OFFSET[:200]
    model.save(path := tmp_path / "model")
    model = fastelm.load(path)
    value = model.predict if model.task == "regression" else model.predict_proba
    asked = [value, model.decision_function, model.gradient, model.contributions]
    for method in (*asked, *[model.predict_interval] * (model.task == "regression")):
        with pytest.raises(ValueError, match="pass offset="):
            method(rows)
    expected, lazy = value(rows, offset=offset), da.from_array(rows, (70, -1))
    assert_allclose(value(lazy, offset=offset).compute(), expected)
    scoring = None if model.task == "regression" else "accuracy"
    assert model.score(lazy, y[:200], offset=offset) == pytest.approx(
        fastelm.diagnostics.importance(model, rows, y[:200], offset=offset, scoring=scoring).score
    )
    found = model.contributions(rows, offset=offset)
    assert_allclose(found.values.sum(1) + found.base_values, asked[1](rows, offset=offset))
    fastelm.onnx.export(model, path)
    found = onnxruntime.InferenceSession(path).run(None, {"X": rows, "offset": offset})[-1]
    assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("family", ["auto", "logistic", "poisson"])
def test_on_disk_and_dask_it_is_the_fit_in_memory(family, tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 5000)
    np.save(path := tmp_path / "X.npy", X)
    solver, y = fastelm.Auto(1.0) if family == "auto" else GLM(family, 1.0), LINKS[family][0]
    settings = {"hidden": random_layer(4, 10), "solver": solver, "offset": OFFSET}
    expected = fastelm.fit(X, y, **settings).decision_function(X, offset=OFFSET)
    for rows in (np.load(path, mmap_mode="r"), da.from_array(X, (1700, -1))):
        found = fastelm.fit(rows, y, **settings).decision_function(rows, offset=OFFSET)
        assert_allclose(found, expected, atol=1e-4)


def test_a_level_gets_no_credit_for_its_offsets(rng):
    level = rng.integers(100, size=3000)
    offset, table = rng.normal(size=100)[level] + rng.normal(0, 0.2, 3000), {"k": level}
    y = rng.poisson(2 * np.exp(offset))
    model = fastelm.fit(table, y, solver="poisson", offset=offset, categorical=["k"], rng=0)
    assert_allclose(model.predict(table, offset=offset), 2 * np.exp(offset), rtol=0.15)


def test_gradients_have_the_offset_in_them():
    for family in ("poisson", "logistic"):
        model = fastelm.fit(X, LINKS[family][0], solver=GLM(family, 1), n_hidden=9, offset=OFFSET)
        value = model.predict if family == "poisson" else model.predict_proba
        up, down = (value(X[:9] + h * np.eye(4)[0], offset=OFFSET[:9]) for h in (1e-6, -1e-6))
        slopes = (up - down).reshape(9, -1)[:, -1] / 2e-6
        assert_allclose(model.gradient(X[:9], offset=OFFSET[:9])[:, 0], slopes, 1e-4, 1e-7)


@pytest.mark.parametrize(("kind", "family"), [(ELMRegressor, "auto"), (ELMClassifier, "logistic")])
def test_estimators_get_it_by_metadata_routing(kind, family):
    y, estimator = LINKS[family][0][:900], kind(30, random_state=0)
    without = cross_val_score(estimator, X[:900], y, cv=2).mean()
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_val_score(estimator, X[:900], y, cv=2, params={"offset": OFFSET[:900]})
    assert scores.mean() > without + 0.02
    with pytest.raises(ValueError, match="offset"):
        estimator.fit(X[:900], y, offset=OFFSET[:900]).partial_fit(X[:900], y)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (TRUTH, {"offset": OFFSET[:9]}, "9 rows"),
        (TRUTH, {"offset": np.full(6000, np.nan)}, "offset"),
        (TRUTH, {"offset": X}, "4 columns"),
        (MEAN, {"offset": 1000 * MEAN, "solver": "gamma"}, "logarithm"),
        (TRUTH > 0, {"solver": "least_squares"}, "two classes"),
        (np.array(list("abc") * 2000), {}, "two classes"),
        (pd.Series(TRUTH), {"offset": pd.Series(OFFSET)[::-1]}, "different orders"),
    ],
)
def test_a_bad_offset_is_named(y, settings, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(X, y, **{"offset": OFFSET} | settings)


def test_a_model_without_one_refuses_it():
    with pytest.raises(ValueError, match="without an offset"):
        fastelm.fit(X[:50], TRUTH[:50], n_hidden=3).predict(X, offset=OFFSET)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_tweedie_matches_scikit_learn(power):
    y, layer, weights = LINKS["tweedie"][0], random_layer(4, 20), 1 + (X[:, 1] > 0)
    solver, H = GLM("tweedie", 3.0, power=power), hidden_matrix(layer, X)
    model = fastelm.fit(X, y, hidden=layer, solver=solver, sample_weight=weights)
    oracle = TweedieRegressor(
        power=power, alpha=3 / weights.sum(), solver="newton-cholesky", tol=1e-10
    )
    assert_allclose(model.predict(X), oracle.fit(H, y, weights).predict(H), rtol=1e-4)
    assert model.report.power == power


@pytest.mark.parametrize(("family", "power"), [("tweedie", 1), ("tweedie", 2), ("gamma", 1.2)])
def test_a_power_is_between_1_and_2_and_for_tweedie(family, power):
    with pytest.raises(ValueError, match="power"):
        GLM(family, power=power)


def test_quantiles_hold_and_never_cross(rng):
    y, levels = TRUTH + np.exp(X[:, 1]) * rng.exponential(size=6000), np.arange(1, 20) / 20
    estimator = ELMRegressor(random_state=0).fit(X[SEEN], y[SEEN])
    found, model = estimator.predict_quantiles(X[NEW], levels), estimator.model_
    assert_allclose((y[NEW, None] <= found).mean(axis=0), levels, atol=0.03)
    assert (np.diff(found) >= 0).all()
    assert_allclose(
        model.predict_quantiles(X[NEW], [0.95, 0.05]).T, model.predict_interval(X[NEW])[::-1]
    )
    for bad in (0.5, [], [0.5, 1], [50]):
        with pytest.raises(ValueError, match="levels"):
            model.predict_quantiles(X, bad)


def test_short_exposures_are_covered_where_most_counts_are_zero(rng):
    offset = np.log(np.where(rng.random(6000) < 0.1, rng.uniform(0.02, 0.5, 6000), 1))
    y = rng.poisson(0.12 * np.exp(offset + TRUTH / 4))
    model = fastelm.fit(X[SEEN], y[SEEN], offset=offset[SEEN], solver="poisson", rng=0)
    low, high = model.predict_interval(X, offset=offset)
    assert np.mean(((low <= y) & (y <= high))[offset < 0]) > 0.9
    assert not model.predict_quantiles(X, [0.1, 0.5], offset=offset).any()


def test_each_output_has_its_offset_in_onnx(tmp_path):
    rows, offset = X[:300, :2], X[:300, 2:].copy()
    model = fastelm.fit(rows, rows + offset, offset=offset, n_hidden=20, rng=0)
    fastelm.onnx.export(model, path := tmp_path / "model")
    (found,) = onnxruntime.InferenceSession(path).run(None, {"X": rows.copy(), "offset": offset})
    assert_allclose(found, rows + offset, atol=0.01)


def test_one_record_takes_its_offset_as_a_number():
    model = fastelm.fit(X[:300], LINKS["auto"][0][:300], offset=OFFSET[:300], rng=0)
    assert model.predict(X[:1], offset=2.5) == pytest.approx(model.predict(X[:1], offset=[0]) + 2.5)
    with pytest.raises(TypeError, match="one for each row"):
        model.predict(X[:2], offset=2.5)
