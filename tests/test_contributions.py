"""Each column's share in a row's output, against Shapley values by brute force."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.feature_selection import SelectFromModel

import fastelm
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import shapley_values, sharp_data

X, TRUTH = sharp_data(2000)
RNG = np.random.default_rng(3)
Y = TRUTH + X[:, 0] * X[:, 3] + 0.3 * RNG.standard_normal(len(X))
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(
    d=np.where(X[:, 3] > 0, "up", "down"),
    start=pd.Timestamp("2024") + pd.to_timedelta(RNG.integers(300, size=len(X)), "D"),
    end=pd.Timestamp("2025") + pd.to_timedelta(RNG.integers(300, size=len(X)), "D"),
    id=range(len(X)),
)
FITS = {
    "numbers": (X, Y, {}),
    "float32": (X, Y, {"dtype": "float32"}),
    "raw": (TABLE, Y, {}),
    "two classes": (X, Y > 0, {}),
    "three classes": (X, np.array(list("pqr"))[np.digitize(Y, [-0.5, 0.5])], {}),
    "outputs": (X, np.column_stack([Y, X[:, 1] + Y**2]), {}),
    "counts": (X, RNG.poisson(np.exp(TRUTH)), {"solver": "poisson"}),
    "radial": (X, Y, {"hidden": fastelm.RandomNodes("radial", direct=True), "n_hidden": 80}),
    "relu": (X, Y, {"hidden": fastelm.RandomNodes(activation="relu"), "n_hidden": 80}),
}


@pytest.fixture(scope="module", params=FITS)
def fitted(request):
    rows, y, settings = FITS[request.param]
    return fastelm.fit(rows, y, rng=0, **settings), rows


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(TABLE, Y, rng=0)


def test_they_add_up_and_are_near_shapley_values(fitted):
    model, rows = fitted
    found, outputs = model.contributions(rows[:300]), model.decision_function(rows[:300])
    assert_allclose(found.values.sum(axis=1) + found.base_values, outputs, rtol=0, atol=1e-9)
    with pytest.MonkeyPatch.context() as patch:  # mixed rows are no new batch
        patch.setattr("fastelm._model.model.warn_if_moved", lambda *_: None)
        exact = shapley_values(model.decision_function, rows[:30], rows[5::10])
    assert np.corrcoef(found.values[:30].ravel(), exact.ravel())[0, 1] > 0.95
    assert_allclose(found.base_values[0], outputs.mean(axis=0), atol=0.4 * outputs.std())


def test_what_nodes_do_between_a_flags_two_values_is_no_reason(rng):
    rows = np.column_stack([rng.integers(2, size=300), rng.normal(size=(300, 9))])
    weights = np.zeros((10, 3))
    weights[0, :2], weights[1:, :2], weights[1, 2] = 80, [0.5, -0.5], 0.1
    model = fastelm.fit(rows, rows[:, 1], hidden=fastelm.HiddenLayer(weights, [-40, -40, 0]))
    # The first two nodes cancel wherever the flag is 0 or 1.
    model = dataclasses.replace(
        model, output_weights=np.array([300.0, -300, 40]), feature_range=None
    )
    values = model.contributions(rows).values
    assert values[:, 1].std() > 0.8
    assert np.abs(np.delete(values, 1, axis=1)).max() < 1e-6


def test_a_row_has_the_same_alone_and_after_saving(fitted, tmp_path):
    model, rows = fitted
    model.save(path := tmp_path / "model")
    whole, tolerance = model.contributions(rows[:600]), 1e-9 if model.dtype == "float64" else 1e-2
    for copy in (fastelm.load(path), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.contributions(rows[7:8]).values, whole.values[7:8], atol=tolerance)


def test_grids_against_one_row_tend_to_its_exact_shapley_values(monkeypatch):
    monkeypatch.setattr("fastelm._runtime.tuned.PATHS_A_GRID", 100)
    model = fastelm.fit(X, Y + (X[:, 0] + X[:, 1] > 0), rng=0)
    weights = model.output_weights * (np.arange(model.n_hidden) == model.n_hidden - 1)
    model = dataclasses.replace(model, output_weights=weights, baseline=X[:1], feature_range=None)
    assert model.grids.factors.any()
    exact = shapley_values(model.decision_function, X[1:30], X[:1])
    assert_allclose(model.contributions(X[1:30]).values, exact, atol=0.06 * np.abs(exact).max())


def test_a_linear_model_gets_its_terms_and_an_ignored_column_nothing(model):
    slopes = np.array([2.0, -1, 0, 0])
    layer = fastelm.HiddenLayer(np.eye(4)[:, :2], [0, 0], n_direct=2)
    linear = fastelm.fit(X, X @ slopes + 5, hidden=layer)
    values = linear.contributions(X).values
    assert_allclose(values, (X - X.mean(axis=0)) * slopes, atol=0.1)
    assert not values[:, 2:].any()
    assert_array_equal(linear.contributions(csr_array(X[:50])).values, values[:50])
    found = model.contributions(TABLE.drop(columns="id"))
    assert found.feature_names == list(TABLE)
    assert not found.values[:, -1].any()


def test_a_clipped_row_adds_up_too(model):
    low, high = np.quantile(Y, [0.3, 0.7])
    clipped = dataclasses.replace(model, target_range=[[low], [high]], feature_range=None)
    found = clipped.contributions(TABLE)
    assert_allclose(found.values.sum(1) + found.base_values, model.predict(TABLE).clip(low, high))


def test_the_baseline_has_the_spread_of_the_rows_but_none_of_them():
    rows = X @ np.triu(np.ones((4, 4)))
    baseline = fastelm.fit(rows, Y, n_hidden=5, rng=0).baseline
    assert not (baseline[:, None] == rows).all(axis=2).any()
    assert_allclose(baseline.std(axis=0), rows.std(axis=0), rtol=0.1)
    assert_allclose(baseline.mean(axis=0), rows.mean(axis=0), atol=0.1 * rows.std(axis=0).max())


def test_the_waterfall_leads_from_the_baseline_to_the_output(model):
    ax = fastelm.plots.contributions(model, TABLE, 5, ax=Figure().subplots())
    found, bars = model.contributions(TABLE[5:6]), ax.containers[0]
    shares = dict(zip(found.feature_names, found.values[0], strict=True))
    labels = [label.get_text().partition(" = ")[0] for label in ax.get_yticklabels()]
    assert_allclose([bar.get_width() for bar in bars], [shares[name] for name in labels], atol=1e-9)
    assert bars[0].get_x() == pytest.approx(found.base_values[0])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(model.predict(TABLE[5:6])[0])
    with pytest.raises(TypeError, match="alone"):
        fastelm.plots.contributions(found, TABLE)


@pytest.mark.parametrize("kind", [ELMRegressor, ELMClassifier])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_importances_select_the_columns_that_matter(kind, form, rng):
    rows = rng.normal(size=(600, 8))
    y = rows[:, 2] + np.sin(2 * rows[:, 5])
    selector = SelectFromModel(kind(random_state=0))
    selector.fit(form(rows), y if kind is ELMRegressor else y > 0)
    assert selector.get_support(indices=True).tolist() == [2, 5]
    assert selector.estimator_.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_rows", [300, 9000])
@pytest.mark.parametrize("solver", ["auto", "gamma", "logistic"])
def test_the_base_value_is_the_mean_output(solver, n_rows, rng):
    table = pd.DataFrame(
        {"amount": rng.lognormal(0, 1, n_rows), "region": rng.choice(list("abcdef"), n_rows)}
    )
    y = (1 + 3 * table.amount * (table.region < "c")) * rng.gamma(20, 1 / 20, n_rows)
    model = fastelm.fit(table, y > 1.3 if solver == "logistic" else y, solver=solver, rng=0)
    outputs, found = model.decision_function(table), model.contributions(table[:300])
    assert found.base_values[0] == pytest.approx(outputs.mean(), abs=0.05 * outputs.std())
    assert_allclose(found.base_values + found.values.sum(axis=1), outputs[:300], atol=1e-8)


@pytest.mark.parametrize("order", [["idle", "visit"], ["visit", "idle"]])
@pytest.mark.parametrize("span", [200, 5000])
def test_an_idle_date_gets_no_credit_for_the_time_between(order, span, rng):
    idle, visit = rng.integers(span, size=3000), rng.integers(1500, size=3000)
    table = pd.DataFrame(
        {"idle": np.datetime64("1990-01-01") + idle, "visit": np.datetime64("2020-01-01") + visit}
    )
    model = fastelm.fit(table[order], visit / 300 + rng.normal(0, 0.3, 3000), rng=0)
    sizes = dict(
        zip(order, np.abs(model.contributions(table[:200]).values).mean(axis=0), strict=True)
    )
    assert sizes["idle"] < 0.1 * sizes["visit"]


@pytest.mark.parametrize("solver", ["least_squares", "incremental", "back_allocation"])
@pytest.mark.parametrize("edges", [[0], [-0.5, 0.5]])
def test_those_of_classes_are_log_odds_from_every_solver(solver, edges):
    labels = np.digitize(X[:, 0] + np.sin(np.arange(len(X)) ** 2), edges)
    model = fastelm.fit(X, labels, solver=solver, n_hidden=8, rng=0)
    found, logs = model.contributions(X[:30]), np.log(model.predict_proba(X[:30]))
    totals = found.base_values + found.values.sum(axis=1)
    assert_allclose(
        totals if len(edges) == 1 else totals[:, 1] - totals[:, 0],
        logs[:, 1] - logs[:, 0],
        atol=1e-8,
    )


def test_the_waterfall_shows_the_rows_cells():
    table = pd.DataFrame({"debt": X[:, 0].round(2), "$job$": np.where(X[:, 1] > 0, "$Cook$", None)})
    found = fastelm.fit(table, Y, n_hidden=5, rng=0).contributions(
        table.iloc[[X[:, 1].argmax()]].assign(debt=0.25)
    )
    ax = fastelm.plots.contributions(found, ax=Figure().subplots())
    assert {label.get_text() for label in ax.get_yticklabels()} == {"debt = 0.25", "$job$ = $Cook$"}
    assert list(vars(pickle.loads(pickle.dumps(found)))) == [
        "values",
        "base_values",
        "feature_names",
    ]
