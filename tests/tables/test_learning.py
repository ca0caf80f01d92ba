"""What the encoder learns must help, and must not leak."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from asv_bench.suite.inputs import raw_table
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
    codes = rng.integers(20, size=600)
    X, y = pd.DataFrame({"a": named(codes), "b": rng.random(600)}), codes / 10 + rng.random(600)
    options = {
        "groups": np.arange(600) // 20 if mode == "groups" else None,
        "ordered": mode == "ordered",
    }
    rows, kept = {
        "rows": ([590], [590]),
        "groups": (slice(580, 600),) * 2,
        "ordered": (slice(540, 600), slice(None)),
    }[mode]
    changed = y.copy()
    changed[rows] = codes[rows] / 5 + 1 - y[rows]  # the noise is turned over

    def gaps_with(**options):
        before, after = (
            training_features(X, v, **options)["a mean"] * v.std() for v in (y, changed)
        )
        return np.abs(after - before) / y.std()

    # Only the overall mean and the smoothing, which all levels share, can move.
    assert (moved := gaps_with(**options)[kept].max()) < 0.02
    # Other rows do learn from these; and without the order, the past does.
    assert gaps_with(groups=options["groups"]).max() > 2 * moved


def test_a_level_that_settles_y_is_not_blurred_by_columns_that_go_with_it(rng):
    quarters = rng.integers(70, size=900)
    y = (100 + rng.random(70).cumsum())[quarters]
    X = pd.DataFrame({"quarter": named(quarters), "takings": y * rng.lognormal(0, 0.1, 900)})
    model = fastelm.fit(X[:600], y[:600], rng=0)
    assert np.median(np.abs(model.predict(X[600:]) - y[600:])) < 0.01 * y.std()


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


def named(codes):
    return [f"level{code}" for code in codes]


@pytest.mark.parametrize(("n_rows", "noise", "limit"), [(2, 0.1, 0.25), (6, 0.01, 0.03)])
def test_a_level_that_nearly_settles_y_is_learnt_from_few_rows(n_rows, noise, limit, rng):
    codes = np.append(np.tile(np.arange(90), n_rows), rng.integers(90, size=1000))
    X = pd.DataFrame({"g": named(codes), "a": rng.standard_normal(len(codes))})
    y = rng.standard_normal(90)[codes] + noise * rng.standard_normal(len(codes))
    model = fastelm.fit(X[:-1000], y[:-1000], rng=0)
    assert np.std(model.predict(X[-1000:]) - y[-1000:]) < limit
    low, high = model.predict_interval(X[-1000:])
    assert np.mean((low <= y[-1000:]) & (y[-1000:] <= high)) > 0.85


@pytest.mark.parametrize("known", ["number", "region"])
def test_a_new_level_falls_back_on_the_other_columns(known, rng):
    town, effects = np.repeat(np.arange(900), 5), 2 * rng.standard_normal(30)
    region = rng.integers(30, size=900)[town]
    X = pd.DataFrame({"town": named(town), known: effects[region]})
    X[known] = named(region) if known == "region" else X[known]
    y = effects[region] + rng.standard_normal(900)[town] + 0.3 * rng.standard_normal(len(X))
    model = fastelm.fit(X[:3000], y[:3000], rng=0)
    with pytest.warns(UserWarning, match="levels that training lacked"):
        assert np.std(model.predict(X[3000:]) - y[3000:]) < 1.2


@pytest.mark.parametrize("n_classes", [25, 60])
def test_one_category_decides_among_many_classes(n_classes, rng):
    codes = rng.integers(180, size=5000)
    X, y = pd.DataFrame({"g": named(codes), "a": rng.random(5000)}), named(codes % n_classes)
    assert fastelm.fit(X[:3000], y[:3000], rng=0).score(X[3000:], y[3000:]) > 0.97


def test_means_that_other_groups_do_not_bear_out_are_left_out(rng):
    groups = np.repeat(np.arange(100), 20)
    codes = np.where(rng.random(2000) < 0.003, rng.integers(100, size=2000), groups)
    X = pd.DataFrame({"g": named(codes), "a": rng.standard_normal(2000)})
    y = 3 * rng.standard_normal(100)[groups] + X["a"]
    assert np.std(fastelm.fit(X, y, groups=groups, rng=0).predict(X) - y) < y.std()


def test_a_number_with_eight_rows_a_value_gets_its_mean(rng):
    prices, effects = np.sort(rng.uniform(1, 99, 100)).round(3), rng.normal(size=100)
    table, y = pd.DataFrame({"price": np.tile(prices, 8)}), np.tile(effects, 8)
    model = fastelm.fit(table, y + rng.normal(0, 0.1, 800), rng=0)
    assert model.score(table[:100], effects) > 0.95


def test_a_numbers_last_digits_do_not_move_its_mean(rng):
    steps = rng.integers(30, size=6000)
    X = pd.DataFrame({"grade": steps * 0.1, "kind": rng.choice(["a", "b"], 6000)})
    model = fastelm.fit(X, rng.standard_normal(30)[steps] + rng.standard_normal(6000), rng=0)
    assert "grade mean" in model.hidden.feature_names
    moved = X.assign(grade=X["grade"].astype("float32") + 1e-5)
    assert_allclose(model.predict(moved), model.predict(X), atol=0.01)


def test_a_linear_effect_of_a_skewed_column_stays_linear(rng):
    X = pd.DataFrame({"a": rng.lognormal(0, 1.5, 1400), "kind": rng.choice(["a", "b"], 1400)})
    y = X["a"] + (X["kind"] == "a")
    assert np.std(fastelm.fit(X[:400], y[:400], rng=0).predict(X[400:1000]) - y[400:1000]) < 0.1


@pytest.mark.parametrize(
    ("size", "solver", "n_indicators"),
    [(1, "auto", 0), (0, "auto", 12), (1, fastelm.Auto(grids=False), 12)],
)
def test_beside_grids_telling_means_take_the_place_of_indicators(size, solver, n_indicators, rng):
    shop, x = np.arange(3000) % 30, rng.standard_normal(3000)
    truth = x + size * rng.standard_normal(30)[shop]
    X = pd.DataFrame({"shop": pd.Categorical([f"s{own}" for own in shop]), "x": x})
    model = fastelm.fit(X, truth + 0.3 * rng.standard_normal(3000), solver=solver, rng=0)
    assert sum(name.startswith("shop=") for name in model.hidden.feature_names) == n_indicators
    assert np.std(model.predict(X) - truth) < 0.08


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_rows_without_names_read_alike_alone_and_together(form):
    X, y = raw_table(600)
    model = fastelm.fit(X, y, rng=0)
    X[:2, -1], X[2, 0] = [None, " LEVEL 7"], None
    alone = [model.predict(form(X[row : row + 1]))[0] for row in range(40)]
    assert_allclose(alone, model.predict(form(X[:40])), rtol=0, atol=1e-9)
    with pytest.raises(ValueError, match="6 columns, but the encoder takes 7"):
        model.predict(form(X[:1, 1:]))
