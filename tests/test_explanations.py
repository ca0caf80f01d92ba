import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss

import fastelm
from fastelm import diagnostics, plots
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import ACTIVATIONS, smooth_data
from tests.tables.houses import houses

FRAME, PRICE = houses(600)
FRAME = FRAME.assign(left=FRAME["sold"] + FRAME["wait"], note=[f"row {i}" for i in range(600)])


@pytest.fixture(scope="module")
def priced():
    return ELMRegressor(150, categorical=["code"], random_state=0).fit(FRAME, PRICE)


def test_the_importance_of_raw_columns_is_scikit_learns(priced, rng):
    weights = rng.random(len(PRICE))
    found = diagnostics.importance(
        priced.model_, FRAME[FRAME.columns[::-1]], PRICE, sample_weight=weights, rng=3
    )
    expected = permutation_importance(priced, FRAME, PRICE, sample_weight=weights, random_state=3)
    assert found.columns == tuple(FRAME.columns)
    for name in ("importances", "importances_mean", "importances_std"):
        assert_allclose(getattr(found, name), expected[name], atol=1e-5)
    assert repr(found).splitlines()[1].endswith("code")
    assert not found.importances[-1].any()


@pytest.mark.filterwarnings("ignore:.*far outside")  # shuffled rows are unusual
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_importance_of_numbers_is_scikit_learns(activation, noise):
    X, Y = smooth_data(300, n_outputs=2, noise=noise)
    estimator = ELMRegressor(
        60, hidden=fastelm.RandomNodes(activation=activation), random_state=0
    ).fit(X, Y)
    expected = permutation_importance(estimator, X, Y, n_repeats=2, random_state=0).importances
    assert_allclose(
        diagnostics.importance(estimator.model_, X, Y, n_repeats=2).importances, expected, atol=1e-5
    )


def test_classes_are_scored_by_accuracy_or_by_a_function(iris, monkeypatch):
    monkeypatch.setattr("fastelm._network.variants._MOST_HELD_BYTES", 0)
    estimator = ELMClassifier(40, random_state=0).fit(*iris)
    for ours, theirs in (
        ("accuracy", None),
        (None, "neg_log_loss"),
        (lambda y, p: -log_loss(y, p), "neg_log_loss"),
    ):
        expected = permutation_importance(
            estimator, *iris, scoring=theirs, random_state=0
        ).importances
        assert_allclose(
            diagnostics.importance(estimator.model_, *iris, scoring=ours).importances,
            expected,
            atol=1e-4,
        )


@pytest.mark.filterwarnings("ignore:column 'heating' is blank in all")
@pytest.mark.parametrize("column", ["town", "code", "area", "wait", "heating"])
def test_an_effect_is_the_mean_prediction_with_that_value(priced, column):
    effect = diagnostics.effect(priced.model_, FRAME, column)
    values = [None if str(value) == "(blank)" else value for value in effect.values]
    expected = [priced.model_.predict(FRAME.assign(**{column: value})).mean() for value in values]
    assert len(values) >= 4
    assert 0.5 < effect.shares.sum() <= 1 + 1e-9
    assert_allclose(effect.average, expected, atol=1e-4)


def test_plots_show_the_users_text_as_it_is(rng):
    name, levels = (
        "price band in $ or $_{cents}, as the customer stated it on the form",
        [r"$5 to $\x", "Over $10"],
    )
    frame = pd.DataFrame({name: rng.choice(levels, 200), "$a$": rng.random(200)})
    y = np.where(frame[name] == levels[0], "_$low^$", rng.choice(["$x", "y"], 200))
    model, figure = fastelm.fit(frame, y, n_hidden=20, rng=0), Figure()
    bars, *others = figure.subplots(3)
    plots.importance(model, frame, y, bars)
    assert plots.effects(model, frame, ax=others) == others
    figure.savefig(io.BytesIO())  # these would not parse as formulas
    assert [label.get_text() for label in bars.get_yticklabels()] == [name, "$a$"]
    assert {label.get_text() for label in others[0].get_yticklabels()} == set(levels)
    assert [text.get_text() for text in others[0].get_legend().get_texts()] == sorted(set(y))
    assert_allclose(
        bars.patches[0].get_width(), diagnostics.importance(model, frame, y).importances_mean[0]
    )


def test_bad_arguments_are_named(priced):
    with pytest.raises(ValueError, match="'Town', which is not among the columns"):
        plots.effects(priced.model_, FRAME, "Town")
    with pytest.raises(ValueError, match="'note' has no value that the model uses"):
        diagnostics.effect(priced.model_, FRAME, "note")
    with pytest.raises(ValueError, match="y has 5 rows"):
        diagnostics.importance(priced.model_, FRAME, PRICE[:5])
    with pytest.raises(TypeError, match="model_"):
        diagnostics.importance(priced, FRAME, PRICE)


def test_classes_are_scored_by_log_loss_unless_told_otherwise(rng):
    rows = rng.normal(size=(6000, 3))
    rare = rng.random(6000) < 0.01 + 0.2 * (rows[:, 0] > 1.2)
    model = fastelm.fit(rows[:4000], rare[:4000], rng=0)
    found = fastelm.diagnostics.importance(model, rows[4000:], rare[4000:])
    assert found.score == pytest.approx(-log_loss(rare[4000:], model.predict_proba(rows[4000:])))
    assert found.importances_mean[0] > 5 * np.abs(found.importances_mean[1:]).max()
    by_accuracy = fastelm.diagnostics.importance(model, rows, rare, scoring="accuracy")
    assert by_accuracy.score == model.score(rows, rare)


def test_a_time_stamp_shows_its_trend_and_its_cycles_apart(rng):
    table = pd.DataFrame({"time": pd.date_range("2022-01-01", periods=5000, freq="h")})
    hour, is_sunday = table.time.dt.hour, table.time.dt.day_of_week == 6
    y = (
        np.arange(5000) / 2000
        + 5 * np.sin(hour * np.pi / 12)
        + 2 * is_sunday
        + rng.normal(0, 0.3, 5000)
    )
    found = fastelm.diagnostics.effect(model := fastelm.fit(table, y, rng=0), table, "time")
    hours, weekdays = found.cycles[:2]
    assert found.values[[0, -1]].tolist() == table.time.iloc[[0, -1]].tolist()
    trend = (found.values - found.values[0]) / np.timedelta64(2000, "h")
    assert np.std(found.average - trend) < 0.15
    assert np.std(hours.average - 5 * np.sin(hours.values * np.pi / 12)) < 0.1
    assert np.std(weekdays.average - 2 * (weekdays.values == "Sunday")) < 0.1
    ax = fastelm.plots.effects(model, table, "time", Figure().subplots())
    assert len(ax.collections[0].get_segments()) == len(found.rug) == 200
