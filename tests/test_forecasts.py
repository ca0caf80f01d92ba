"""Rows in time order, and rows that depend on each other without saying so."""

import numpy as np
import pandas as pd
import pytest

import fastelm

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")


def rmse(a, b):
    return np.sqrt(np.mean(np.square(np.subtract(a, b))))


@pytest.mark.parametrize("solver", ["auto", "quantile", "least_squares"])
@pytest.mark.parametrize("clock", [pd.date_range("2020", periods=800), np.linspace(0, 1, 800)])
def test_an_undeclared_random_walk_gets_both_estimates(solver, clock, rng):
    X, y = pd.DataFrame({"day": clock, "x": rng.normal(size=800)}), rng.normal(size=800).cumsum()
    with pytest.warns(UserWarning, match="'day' runs with them.*ordered=True"):
        report = fastelm.fit(X, y, solver=solver, rng=0).report
    assert report.block_error > 1.5 * report.estimated_error
    shuffled = rng.permutation(800)
    assert (
        fastelm.fit(X.iloc[shuffled], y[shuffled], solver=solver, rng=0).report.block_error is None
    )


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("has_classes", [False, True])
def test_undeclared_groups_get_both_estimates(is_shuffled, has_classes, rng):
    who = np.repeat(np.arange(150), 20)
    who = rng.permutation(who) if is_shuffled else who
    X = np.c_[rng.normal(size=(150, 3))[who], rng.normal(size=3000)]
    shared, own = X[:, 0] + X[:, 3] + 0.3 * rng.normal(size=3000), rng.normal(size=150)[who]
    with pytest.warns(UserWarning, match="come in groups.*groups="):
        report = fastelm.fit(X, shared + own > 0 if has_classes else shared + own, rng=0).report
    if not has_classes:
        assert report.block_error == pytest.approx(np.hypot(1, 0.3), rel=0.2)
    assert fastelm.fit(X, shared > 0 if has_classes else shared, rng=0).report.block_error is None


def test_a_sorted_measurement_and_a_trend_that_holds_are_no_cause_for_alarm(rng):
    x, noise = np.linspace(0, 10, 600), rng.normal(0, 0.2, 600)
    assert fastelm.fit(x[:, None], np.sin(x) + noise, rng=0).report.block_error is None
    assert fastelm.fit(np.arange(600)[:, None], x + noise, rng=0).report.block_error is None


@pytest.mark.parametrize("solver", ["auto", "gamma"])
def test_each_series_keeps_its_own_trend(solver, rng):
    day, shop = np.repeat(np.arange(350), 15), np.tile(np.arange(15), 350)
    level = rng.normal(4, 0.5, 15)[shop] + rng.normal(0.002, 0.003, 15)[shop] * day
    truth = np.exp(level) if solver == "gamma" else level
    y = truth * rng.gamma(2500, 1 / 2500, len(day))
    X = pd.DataFrame({"day": np.datetime64("2022-01-01") + day, "shop": [f"s{i}" for i in shop]})
    model = fastelm.fit(X[:4500], y[:4500], solver=solver, ordered=True, rng=0)
    assert rmse(model.predict(X[4500:]) / truth[4500:], 1) < 0.03


@pytest.mark.parametrize("solver", ["auto", "gamma", "poisson"])
@pytest.mark.parametrize("encode", [False, True])
def test_a_lag_is_worth_at_least_carrying_it_on(solver, encode, rng):
    series = np.exp(rng.normal(5, 1.5, 30) + rng.normal(0.01, 0.03, (121, 30)).cumsum(axis=0))
    X, y = np.c_[series[:-1].ravel(), np.repeat(np.arange(120) % 12, 30)], series[1:].ravel()
    model = fastelm.fit(X[:3000], y[:3000], solver=solver, ordered=True, encode=encode, rng=0)
    assert rmse(model.predict(X[3000:]), y[3000:]) < 1.1 * rmse(X[3000:, 0], y[3000:])


def test_counts_go_on_growing(rng):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=1200)})
    truth = 20 * np.exp(np.arange(1200) / 300) * np.where(X.day.dt.day_of_week < 5, 1, 0.6)
    model = fastelm.fit(X[:1000], rng.poisson(truth[:1000]), solver="poisson", ordered=True, rng=0)
    assert rmse(model.predict(X[1000:]) / truth[1000:], 1) < 0.05


def test_an_exposure_without_its_log_is_noticed(rng):
    X, years = rng.normal(size=(3000, 2)), rng.uniform(1.5, 10, 3000)
    y = rng.poisson(years * np.exp(0.3 * X[:, 0]))
    with pytest.warns(UserWarning, match="exposure without its log"):
        fastelm.fit(X, y, solver="poisson", offset=years, n_hidden=5, rng=0)
    fastelm.fit(X, y, solver="poisson", offset=np.log(years), n_hidden=5, rng=0)
