"""What the encoder learns must help, and must not leak."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._fit.reading import read_problem
from fastelm._fit.settings import check_settings
from tests.tables.houses import houses


def training_features(X, y, groups=None, ordered=False):
    settings = check_settings("auto", None, "auto", "regression", True, ordered=ordered)
    problem = read_problem(X, y, None, settings, groups)
    return pd.DataFrame(problem.X, columns=problem.feature_names)


def test_every_kind_of_column_is_used():
    X, y = houses(5000)
    model = fastelm.fit(X[:4000], y[:4000], categorical=["code"], n_hidden=300, rng=0)
    error = np.sqrt(np.mean((model.predict(X[4000:]) - y[4000:]) ** 2))
    assert error < 0.45
    assert model.report.estimated_error == pytest.approx(error, rel=0.15)


def test_a_level_gets_its_smoothed_mean(rng):
    levels = rng.integers(30, size=6000)
    y = rng.standard_normal(30)[levels] + rng.standard_normal(6000)
    X = pd.DataFrame({"a": [f"l{level}" for level in levels]})
    encoder = fastelm.fit(X, y, n_hidden=5, rng=0).hidden.encoder
    found = pd.DataFrame(encoder.transform(X), columns=encoder.feature_names)
    by_level = pd.Series(y).groupby(levels)
    assert_allclose(found["a mean"], (by_level.transform("mean") - y.mean()) / y.std(), atol=0.03)
    assert_allclose(found["a count"], np.log1p(by_level.transform("size")))


@pytest.mark.parametrize("mode", ["rows", "groups", "ordered"])
def test_no_target_informs_its_own_row_its_group_or_the_past(mode, rng):
    X, y = pd.DataFrame({"a": rng.choice(list("abcd"), 600), "b": rng.random(600)}), rng.random(600)
    options = {
        "groups": np.arange(600) // 20 if mode == "groups" else None,
        "ordered": mode == "ordered",
    }
    rows, kept = {
        "rows": ([590], [590]),
        "groups": (slice(580, 600),) * 2,
        "ordered": (slice(500, 600), slice(None)),
    }[mode]
    changed = y.copy()
    changed[rows] = 1 - y[rows]
    gaps = (training_features(X, changed, **options) - training_features(X, y, **options))["a mean"]
    # Only the overall mean and the smoothing, which all levels share, can move.
    assert np.abs(gaps[kept]).max() < 0.02
    assert mode == "ordered" or np.abs(gaps).max() > np.abs(gaps[kept]).max()


@pytest.mark.parametrize("refit", [False, True])
def test_many_useless_levels_are_harmless(refit, rng):
    X = pd.DataFrame({"x": rng.standard_normal(4000), "user": rng.integers(900, size=4000)})
    y = X["x"] + rng.standard_normal(4000)
    model = fastelm.fit(X[:2000], y[:2000], categorical=["user"], n_hidden=100, rng=0)
    if refit:
        model = fastelm.fit(X[:2000][::-1], y[:2000][::-1], hidden=model.hidden)
    assert np.std(model.predict(X[2000:]) - y[2000:]) < 1.04
    assert model.report.estimated_error > 0.95


def test_identifiers_and_free_text_are_dropped(rng):
    y = np.arange(300) >= 150  # sorted, so that a row's number gives its class away
    X = pd.DataFrame(
        {
            "customerID": np.arange(300),
            "ref": [f"{i:04}-{chr(65 + i % 26)}{chr(65 + i % 23)}X" for i in range(300)],
        }
    )
    X = X.assign(remark=[f"called on day {i}" for i in range(300)], x=rng.random(300))
    report = fastelm.fit(X, y, rng=0).report
    assert ["dropped: an identifier" in column for column in report.columns] == [1, 1, 1, 0]
    assert report.estimated_error > 0.35


def test_predictions_stay_in_range_unless_they_follow_a_trend(rng):
    days = pd.date_range("2020-01-01", periods=900)
    X = pd.DataFrame(
        {"day": days, "shop": rng.choice(["a", "b"], 900), "x": rng.standard_normal(900)}
    )
    noise = 0.1 * rng.standard_normal(900)
    level = np.exp(X["x"]) * (X["shop"] == "a") + noise
    wild = fastelm.fit(X, level, rng=0).predict(X.assign(x=100 * X["x"]))
    assert level.min() <= wild.min() < wild.max() <= level.max()
    rising = np.arange(900) / 100 + (X["shop"] == "a") + noise
    model = fastelm.fit(X[:700], rising[:700], ordered=True, rng=0)
    assert np.abs(model.predict(X[700:]) - rising[700:]).mean() < 0.2


@pytest.mark.parametrize("solver", ["auto", "gamma"])
@pytest.mark.parametrize("growth", [0, 1])
def test_forecasts_leave_the_range_only_of_a_series_that_outgrows_it(solver, growth, rng):
    level = 1 + growth * np.linspace(0, 2, 1500) + rng.random(1500)
    X = pd.DataFrame({"level": level, "shop": rng.choice(["a", "b"], 1500)})
    y = (level + rng.normal(0, 0.02, 1500)).clip(None, 99 if growth else 1.8)
    y *= np.where(X["shop"] == "a", 2, 1)
    model = fastelm.fit(X, y, solver=solver, hidden="dense", ordered=True, rng=0)
    assert (model.predict(X.assign(level=level + 0.3)).max() > y.max()) == bool(growth)
    assert model.is_clipped != bool(growth)


def test_each_class_gets_a_mean(rng):
    town = rng.integers(60, size=3000)
    X, y = pd.DataFrame({"town": town}), np.array(list("abc"))[town**2 % 7 % 3]
    model = fastelm.fit(X, y, categorical=["town"], n_hidden=40, rng=0)
    assert {"town mean of a", "town mean of c"} < set(model.hidden.feature_names)
    assert model.score(X, y) == 1
