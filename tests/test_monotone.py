"""Outputs that cannot fall, or rise, with a column: for any input, wherever the model goes."""

import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.isotonic import isotonic_regression

import fastelm
from fastelm._kernels.chains import pool_chain
from fastelm.sklearn import ELMClassifier, ELMRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*training range:UserWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 4))
TRUTH = np.tanh(X[:, 0]) * (1 + (X[:, 2] > 0)) - (X[:, 1] > 0.5) + np.sin(2 * X[:, 3])
SEEN, SIGNS = slice(2500), {0: 1, 1: -1}
WAVY = (TRUTH + np.sin(4 * X[:, 0]) + np.cos(3 * X[:, 1]) * X[:, 3])[SEEN]  # it breaks both
FITS = {
    "numbers": (WAVY + RNG.normal(0, 0.3, 2500), {}),
    "no grids": (WAVY, {"solver": fastelm.Auto(grids=False)}),
    "outputs": (np.column_stack([WAVY, -WAVY]) + RNG.normal(0, 0.3, (2500, 2)), {}),
    "classes": (RNG.logistic(2 * WAVY) > 0, {"groups": np.arange(2500) // 5}),
    "counts": (RNG.poisson(np.exp(WAVY / 2)), {"solver": "poisson"}),
    "amounts": (RNG.gamma(RNG.poisson(2 * np.exp(WAVY)), 9), {"solver": "tweedie"}),
}


@pytest.fixture(scope="module", params=FITS)
def outputs(request, tmp_path_factory):
    y, settings = FITS[request.param]
    path = tmp_path_factory.mktemp("monotone") / "model"
    fastelm.fit(X[SEEN], y, monotone=SIGNS, rng=0, **settings).save(path)
    fastelm.onnx.export(model := fastelm.load(path), path)
    assert bool(model.grids) == (request.param != "no grids")
    session = onnxruntime.InferenceSession(path)
    second = (slice(None), -1) if request.param == "classes" else ...
    return model.decision_function, lambda rows: session.run(None, {"X": rows})[-1][second]


@given(st.integers(0, 10**6), st.sampled_from([0.5, 2, 1e3, 1e9]), st.sampled_from([0, 1]))
def test_no_input_breaks_the_order(outputs, seed, scale, column):
    rng = np.random.default_rng(seed)
    rows = np.repeat(rng.normal(size=(5, 4)) * scale ** rng.random((5, 4)), 60, axis=0)
    rows[:, column] = np.tile(np.sort(rng.normal(size=60) * scale ** rng.random(60)), 5)
    for output in outputs:
        assert (SIGNS[column] * np.diff(output(rows).reshape(5, 60, -1), axis=1)).min() > -1e-10


def test_a_chain_is_pooled_as_isotonic_regression_does(rng):
    values, curvatures = rng.standard_normal((2, 16, 4), np.float32)
    chain, before = np.array([0, 4, 5, 13]), values.copy()
    pool_chain(chain, 0, curvatures := 5 + curvatures**2, values)
    for base, lane in np.ndindex(2, 4):
        cells = chain | 2 * base, lane
        expected = isotonic_regression(before[cells], sample_weight=curvatures[cells])
        assert_allclose(values[cells], expected, atol=1e-3)


def test_a_true_constraint_costs_nothing_and_a_false_one_shows_in_the_estimate(rng):
    y = TRUTH + rng.normal(0, 0.5, len(X))
    free, right, wrong = models = [
        fastelm.fit(X[SEEN], y[SEEN], monotone=signs, rng=0) for signs in ({}, SIGNS, {0: -1})
    ]
    errors = {model: np.std((model.predict(X) - y)[2500:]) for model in models}
    assert errors[right] < 1.01 * errors[free] < 0.6 * errors[wrong]
    for model in (right, wrong):
        low, high = model.predict_interval(X[2500:])
        assert model.report.estimated_error == pytest.approx(errors[model], rel=0.1)
        assert np.mean((low < y[2500:]) & (y[2500:] < high)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.filterwarnings("ignore:column 'count' is blank in all")  # one row, many times
def test_dates_ordered_categories_and_repeated_numbers(rng):
    grades = pd.CategoricalDtype(["poor", "fair", "good", "top"], ordered=True)
    day, grade, count = rng.integers([700, 4, 12], size=(3000, 3)).T
    table = pd.DataFrame(
        {
            "day": pd.Timestamp("2023") + pd.to_timedelta(day, "D"),
            "other day": pd.Timestamp("2022") + pd.to_timedelta(rng.permutation(day), "D"),
            "grade": pd.Categorical.from_codes(grade - (day % 9 == 0), dtype=grades),
            "count": np.where(day % 11, count, np.nan),
        }
    )
    y = day / 300 + (day % 7 == 0) + np.array([2, 0, 1, -2])[grade] + count / 5 + count % 2
    signs = {"day": 1, "grade": -1, "count": 1}
    model = fastelm.fit(table, y + rng.normal(size=3000), monotone=signs, rng=0)
    assert model.score(table, y) > 0.75
    sweeps = {
        "day": pd.date_range("2021", "2027", freq="17h"),
        "grade": pd.Categorical(grades.categories, dtype=grades),
        "count": np.arange(-5, 20, 0.25),
    }
    for name, values in sweeps.items():
        for row in range(5):
            predicted = model.predict(table.iloc[[row] * len(values)].assign(**{name: values}))
            assert (signs[name] * np.diff(predicted)).min() > -1e-10


@pytest.mark.parametrize("form", [csr_array, lambda X: da.from_array(X, (300, -1)), lambda X: X])
def test_any_storage_and_few_rows(form, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._LARGE_SAMPLE_ROWS", 500)
    rows = slice(900 if type(form(X)) is not np.ndarray else 20)
    model = fastelm.fit(form(X[rows]), WAVY[rows], monotone={0: 1}, rng=0)
    sweep = np.column_stack([np.linspace(-9, 9, 500), np.tile(X[0, 1:], (500, 1))])
    assert np.diff(model.predict(sweep)).min() > -1e-10
    assert np.ptp(model.predict(sweep)) > 0.1


def test_a_rising_line_still_extrapolates(rng):
    y = 3 * X[:500, 0] - X[:500, 1] + rng.normal(0, 0.1, 500)
    model = fastelm.fit(X[:500], y, monotone=SIGNS, rng=0)
    assert model.predict([[20, 0, 0, 0]]) == pytest.approx(60, rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"z": 1}}, "'z'"),
        ({"monotone": {"a": 2}}, "give 1"),
        ({"monotone": {"a": 1, 0: -1}}, "twice"),
        ({"monotone": {"b": 1}}, "without an order"),
        ({"solver": "least_squares"}, "needs solver='auto'"),
        ({"solver": fastelm.Quantile(0.5, 1.0)}, "automatic ridge"),
        ({"n_hidden": 9}, "n_hidden"),
        ({"hidden": fastelm.RandomNodes(activation="sine")}, "hidden"),
        ({"task": "classification"}, "3 classes"),
    ],
)
def test_what_cannot_be_honoured_raises(settings, message):
    table = {"a": X[:60, 0], "b": list("xyz") * 20}
    with pytest.raises(ValueError, match=message):
        fastelm.fit(
            table, np.arange(60) % 3, **{"monotone": {"a": 1}, "task": "regression"} | settings
        )


def test_estimators_take_it_and_will_not_lose_it():
    classifier = ELMClassifier(monotone={0: 1}, random_state=0).fit(X[:500], WAVY[:500] > 0)
    higher = classifier.predict_proba(X + np.array([0.3, 0, 0, 0])) - classifier.predict_proba(X)
    assert higher[:, 1].min() > -1e-12
    for estimator in (classifier, ELMRegressor(monotone={0: 1})):
        with pytest.raises(ValueError, match="monotone"):
            estimator.partial_fit(X[:9], WAVY[:9] > 0)


def test_the_order_of_instants_holds_when_the_clocks_go_back():
    times = {"t": pd.date_range("2021-10-30 20:00", periods=400, freq="2min", tz="Europe/Berlin")}
    model = fastelm.fit(table := pd.DataFrame(times), np.arange(400) / 30, monotone={"t": 1}, rng=0)
    assert np.diff(model.predict(table)).min() > -1e-10


@pytest.mark.parametrize("n_rows", [1, 30])
def test_rows_that_are_all_alike_get_their_mean(n_rows):
    model = fastelm.fit(np.ones((n_rows, 2)), y := np.arange(n_rows) + 0.5, monotone={0: 1})
    assert model.predict([[1, 1]]) == pytest.approx(y.mean())


def test_a_sign_that_the_data_contradict_names_its_class(rng):
    table = {"debt": rng.normal(size=500)}
    labels = np.where(2 * table["debt"] + rng.logistic(size=500) > 1, "default", "repaid")
    with pytest.warns(UserWarning, match="chance of 'repaid' rise with column 'debt'.*'default'"):
        fastelm.fit(table, labels, monotone={"debt": 1}, rng=0)
    assert fastelm.fit(table, labels, monotone={"debt": -1}, rng=0).score(table, labels) > 0.7
