"""Tails, changed units, forecasts and peaks: where new rows are unlike the training rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import mean_poisson_deviance

import fastelm
from asv_bench.compare import functions
from fastelm.sklearn import ELMRegressor


@pytest.mark.filterwarnings("ignore:.*far outside the training range")  # as the true means are
@pytest.mark.parametrize("seed", [1, 3])
def test_a_log_link_does_not_explode_on_skewed_features(seed):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(3060, 5))
    X, y = np.exp(1.5 * Z), rng.poisson(np.exp(0.7 * Z[:, 0] + 0.3 * Z[:, 1] + 1))
    predicted = fastelm.fit(X[:60], y[:60], solver="poisson", rng=0).predict(X[60:])
    assert mean_poisson_deviance(y[60:], predicted) < 2.5  # the mean has 3.1


@pytest.mark.parametrize("shape", [np.sin, np.positive], ids=["bent", "straight"])
@pytest.mark.parametrize("classifies", [False, True])
def test_a_changed_unit_warns_though_the_outputs_look_usual(shape, classifies, rng, tmp_path):
    X = pd.DataFrame({"metres": rng.uniform(500, 9000, 800), "b": rng.standard_normal(800)})
    y = shape(X["metres"] / 3000) + X["b"] + 0.1 * rng.standard_normal(800)
    fastelm.fit(X, y > y.median() if classifies else y, rng=0).save(tmp_path / "model")
    model = fastelm.load(tmp_path / "model")
    model.predict(X.sort_values("metres")[-10:])
    with pytest.warns(UserWarning, match="all 50 rows lie outside .* 'metres'"):
        model.predict(X[:50].assign(metres=X["metres"] / 1000))


def series(rng, effect):
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=900), "x": rng.normal(size=900)})
    return X, np.sin(X["x"]) + effect(np.arange(900)) + 0.2 * rng.standard_normal(900)


@pytest.mark.parametrize(
    "effect", [lambda t: t / 300, lambda t: 2.0 * (t > 200)], ids=["trend", "shift"]
)
def test_what_time_has_borne_out_goes_on_without_a_warning(effect, rng):
    X, y = series(rng, effect)
    model = fastelm.fit(X[:750], y[:750], ordered=True, rng=0)
    assert np.abs(model.predict(X[750:]) - y[750:]).mean() < 0.25


def test_a_date_that_later_rows_do_not_bear_out_gets_no_node(rng):
    X, y = series(rng, lambda t: 0.3 * np.sin(t / 25))
    assert not fastelm.fit(X, y, ordered=True, rng=0).hidden.weights[0].any()


def test_a_forecaster_goes_on_with_later_rows(rng):
    X, y = series(rng, lambda t: t / 300)
    estimator = ELMRegressor(ordered=True, random_state=0).fit(X[:500], y[:500])
    estimator.partial_fit(X[500:800], y[500:800])
    assert np.abs(estimator.predict(X[800:]) - y[800:]).mean() < 0.3
    with pytest.raises(ValueError, match="call fit"):
        ELMRegressor(ordered=True).partial_fit(X, y)


def test_peaks_get_radial_nodes(rng):
    X, new = rng.random((2, 1500, 6))
    y, truth = functions.hartmann(X), functions.hartmann(new)
    model, peer = fastelm.fit(X, y, rng=0), KernelRidge(1e-6, kernel="rbf", gamma=4).fit(X, y)
    assert "radial" in model.report.nodes
    assert np.std(model.predict(new) - truth) < 1.5 * np.std(peer.predict(new) - truth)
