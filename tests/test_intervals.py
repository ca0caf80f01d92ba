import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit

import fastelm
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import random_layer
from tests.tables.houses import houses
from tests.test_compatibility import FORMAT_1


def uneven(n_rows, seed=0, n_features=5):
    """The noise follows a feature that the mean does not."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, n_features))
    spread = 0.2 * np.exp(X[:, -1])
    return X, np.sin(X[:, 0] * X[:, 1]) + spread * rng.standard_normal(n_rows), spread


def covers(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage)
    assert (low <= high).all()
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("n_features", [5, 60])
def test_the_width_follows_the_noise(n_features):
    model = fastelm.fit(*uneven(3000, 0, n_features)[:2], rng=0)
    X, y, spread = uneven(10_000, 1, n_features)
    for coverage in (0.5, 0.9, 0.99):
        assert covers(model, X, y, coverage).mean() == pytest.approx(
            coverage, abs=0.1 * (1.1 - coverage) + 0.01
        )
    noisy, calm = spread > np.quantile(spread, 0.8), spread < np.quantile(spread, 0.2)
    assert covers(model, X, y)[noisy].mean() > 0.84
    widths = np.diff(model.predict_interval(X), axis=0)[0]
    assert widths[noisy].mean() > 2.5 * widths[calm].mean()


@pytest.mark.parametrize("solver", ["auto", "gamma"])
def test_the_bounds_follow_the_skew(solver, rng):
    X = rng.standard_normal((8000, 2))
    y = np.exp(np.tanh(X[:, 0])) * rng.exponential(size=len(X))
    model, new = fastelm.fit(X[:3000], y[:3000], solver=solver, rng=0), X[3000:]
    (low, high), middle = model.predict_interval(new), model.predict(new)
    assert np.mean(high - middle) > 1.7 * np.mean(middle - low)
    assert_allclose([np.mean(y[3000:] < low), np.mean(y[3000:] > high)], 0.05, atol=0.02)


def test_groups_give_bounds_for_new_groups(rng):
    groups = np.arange(6000) // 20
    X = np.c_[rng.standard_normal((300, 4))[groups] + 0.2 * rng.standard_normal((6000, 4))]
    y = X[:, 0] + rng.standard_normal(300)[groups] + 0.1 * rng.standard_normal(6000)
    seen = groups < 150
    model = fastelm.fit(X[seen], y[seen], groups=groups[seen], rng=0)
    assert covers(model, X[~seen], y[~seen]).mean() == pytest.approx(0.9, abs=0.06)


def test_ordered_rows_give_bounds_from_the_later_errors(rng):
    X = rng.standard_normal((3000, 2))
    y = X[:, 0] + np.where(np.arange(3000) < 1000, 0.1, 1) * rng.standard_normal(3000)
    model = fastelm.fit(X[:2000], y[:2000], ordered=True, rng=0)
    assert covers(model, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize("n_hidden", [30, 700])
def test_each_output_has_its_own_bounds(folded, n_hidden, rng):
    X = rng.uniform(-1, 1, (4000, 2))
    Y = np.c_[np.sin(3 * X[:, 0]), X[:, 1]] + [1e-4, 1] * rng.standard_normal((4000, 2))
    Y *= [1, 1e150]
    model = fastelm.fit(
        X[:600], Y[:600], n_hidden=n_hidden, groups=np.arange(600) if folded else None, rng=0
    )
    assert_allclose(covers(model, X, Y)[600:].mean(axis=0), 0.9, atol=0.05)


def test_few_rows_cover_as_often_as_theory_says():
    layer, hits = random_layer(5, 4), []
    for seed in range(150):
        X, y, _ = uneven(239, seed)
        hits.append(covers(fastelm.fit(X[:39], y[:39], hidden=layer), X[39:], y[39:]).mean())
    assert np.mean(hits) == pytest.approx(0.9, abs=0.015)


def test_a_model_that_has_learnt_nothing_still_covers(rng):
    X, y = rng.standard_normal((2, 5000, 1))
    hits = [covers(fastelm.fit(X[i::10], y[i::10], rng=0), X, y).mean() for i in range(6)]
    assert np.mean(hits) == pytest.approx(0.9, abs=0.015)


def test_every_kind_of_rows_is_calibrated_and_predicted(monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 1000)
    (X, y, _), (new, truth, _) = uneven(2000), uneven(3000, 1)
    settings = {"n_hidden": 100, "rng": 0}
    for model in (
        fastelm.fit(csr_array(X), y, **settings),
        fastelm.fit(da.from_array(X, (500, 5)), y, **settings),
        fastelm.Stream(**settings).update(X, y).model(),
    ):
        assert covers(model, new, truth).mean() == pytest.approx(0.9, abs=0.035)
    for rows in (csr_array(new), da.from_array(new, (1000, 5))):
        assert_allclose(model.predict_interval(rows), model.predict_interval(new), atol=1e-9)


def test_the_bounds_of_a_raw_table_travel(tmp_path):
    (frame, y), (new, truth) = houses(), houses(2000, seed=1)
    estimator = ELMRegressor(categorical=["code"], random_state=0).fit(frame, y)
    assert covers(estimator, new, truth).mean() == pytest.approx(0.9, abs=0.04)
    estimator.model_.save(tmp_path / "model")
    for copy in (fastelm.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(copy.predict_interval(new), estimator.predict_interval(new))


def test_what_cannot_be_honoured_is_said():
    X, y, _ = uneven(15)
    model = fastelm.fit(X, y, rng=0)
    with pytest.warns(UserWarning, match="needs 19 rows to calibrate on, but the model had 15"):
        model.predict_interval(X)
    for coverage in (0, 1, 90):
        with pytest.raises(ValueError, match="coverage must be"):
            model.predict_interval(X, coverage)
    for other in (
        fastelm.load(FORMAT_1 / "model_least_squares_regression.npz"),
        fastelm.fit(X, y, solver="refine"),
    ):
        with pytest.raises(ValueError, match=r"no calibration.*default solver"):
            other.predict_interval(X)
    with pytest.raises(ValueError, match="predict_proba"):
        fastelm.fit(X, y > 0).predict_interval(X)


def test_a_few_groups_that_err_alike_count_as_few_rows(rng):
    X, groups = rng.standard_normal((400, 2)), np.arange(400) // 80
    model = fastelm.fit(
        X, X[:, 0] + 2.0 * groups + 0.3 * rng.standard_normal(400), groups=groups, rng=0
    )
    with pytest.warns(UserWarning, match="needs 19 rows"):
        model.predict_interval(X)


@pytest.mark.parametrize("solver", ["auto", "poisson"])
@pytest.mark.parametrize("share", [0.02, 0.1])
def test_mostly_zero_costs_are_covered_and_never_below_zero(solver, share, rng):
    X = rng.standard_normal((6000, 3))
    y = np.where(rng.random(6000) < share, rng.lognormal(7, 1, 6000), 0)
    model = fastelm.fit(X[:3000], y[:3000], solver=solver, rng=0)
    assert covers(model, X[3000:], y[3000:]).mean() > 0.86
    assert model.predict_interval(X)[0].min() >= 0


def test_a_y_that_nearly_always_has_one_value_is_covered(rng):
    X, y = rng.standard_normal((4000, 3)), rng.choice([-3.5, 7, 9], 4000, p=[0.02, 0.96, 0.02])
    assert covers(fastelm.fit(X[:1000], y[:1000], rng=0), X[1000:], y[1000:]).mean() > 0.88


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_a_trend_may_lead_the_bounds_below_zero(rng):
    time = np.arange(300.0)[:, None]
    model = fastelm.fit(time, 400 - time[:, 0] + rng.standard_normal(300), ordered=True, rng=0)
    assert_allclose(model.predict_interval([[450.0]]), [[-52], [-48]], atol=2)


def test_twenty_groups_are_enough_on_average(rng):
    def draw(n_groups):
        groups = np.repeat(np.arange(n_groups), 30)
        X = np.c_[rng.standard_normal((n_groups, 2))[groups], rng.standard_normal(len(groups))]
        return X, X.sum(axis=1) + 2 * rng.standard_normal(n_groups)[groups], groups

    models = [fastelm.fit(X, y, groups=groups, rng=0) for X, y, groups in map(draw, [20] * 12)]
    with warnings.catch_warnings(action="ignore"):  # so few may not resolve 90%
        assert np.mean([covers(model, *draw(200)[:2]).mean() for model in models]) > 0.85


def test_short_exposures_are_covered_too(rng):
    X, is_short = rng.standard_normal((8000, 2)), rng.random(8000) < 0.3
    years = np.where(is_short, 0.1, 1) * rng.uniform(0.5, 1, 8000)
    y = rng.poisson(8 * years * np.exp(0.4 * X[:, 0])) / years
    model = fastelm.fit(X[:4000], y[:4000], sample_weight=years[:4000], solver="poisson", rng=0)
    assert covers(model, X, y)[4000:][is_short[4000:]].mean() > 0.78


def test_noisy_levels_are_covered_and_a_new_level_widens_the_bounds(rng):
    depots, x = rng.integers(40, size=12_000), rng.normal(size=12_000)
    noise = np.where(depots % 4, 1, 4) * rng.normal(size=12_000)
    X = pd.DataFrame({"depot": [f"d{depot}" for depot in depots], "x": x})
    y = x + rng.normal(0, 5, 40)[depots] + noise
    model = fastelm.fit(X[:6000], y[:6000], rng=0)
    hits = covers(model, X, y)[6000:]
    assert_allclose([hits[depots[6000:] % 4 == kind].mean() for kind in range(4)], 0.9, atol=0.045)
    low, high = model.predict_interval({"depot": ["d1", "elsewhere"], "x": [0, 0]})
    assert high[1] - low[1] > 3 * (high[0] - low[0])


def test_each_tail_follows_its_own_rows(rng):
    X = rng.uniform(-1, 1, (30_000, 3))
    y = X[:, 0] + np.sign(X[:, 1]) * (rng.exponential(size=len(X)) - 1)
    low, high = fastelm.fit(X, y, rng=0).predict_interval([[0, -0.5, 0], [0, 0.5, 0]])
    assert high[1] > 1.2 * high[0]
    assert low[0] < 1.2 * low[1] < 0


@pytest.mark.parametrize("whole", [1, 100])
@pytest.mark.parametrize("is_piled", [False, True])
def test_bounds_stay_within_the_limits_of_a_share(whole, is_piled, rng):
    X = rng.standard_normal((2000, 2))
    odds = 2 * X[:, 0] + rng.standard_normal(2000)
    y = whole * (np.clip(0.5 + odds / 5, 0, 1) if is_piled else expit(odds))
    low, high = fastelm.fit(X, y, rng=0).predict_interval(X, 0.98)
    assert (low.min(), high.max()) == (0, whole)


def test_the_bounds_of_amounts_stay_above_zero(rng):
    X = rng.standard_normal((2000, 2))
    model = fastelm.fit(X, rng.gamma(0.5, np.exp(X[:, 0])), solver="gamma", rng=0)
    assert model.predict_interval(X, 0.99)[0].min() > 0


@pytest.mark.parametrize("solver", ["auto", "poisson"])
def test_bounds_follow_a_monotone_constraint(solver, rng):
    X = rng.uniform(0, 1, (5000, 2))
    y = np.abs(1 + 3 * X[:, 0] + (0.2 + 2 * (X[:, 0] < 0.4) + X[:, 1]) * rng.normal(size=5000))
    model = fastelm.fit(X, y, solver=solver, monotone={0: 1}, rng=0)
    for other in (0.1, 0.9):
        line = np.c_[np.linspace(-0.1, 1.1, 101), np.full(101, other)]
        assert np.diff(model.predict_quantiles(line, [0.02, 0.5, 0.9]), axis=0).min() > -1e-9


def test_bounds_widen_in_a_hole_and_beyond_the_edge(rng, tmp_path):
    X = rng.uniform(-1, 1, (900, 2))
    X = X[np.hypot(*X.T) > 0.6]
    y = np.sin(3 * X[:, 0]) + np.cos(3 * X[:, 1]) + rng.normal(0, 0.03, len(X))
    fastelm.fit(X, y, rng=0).save(tmp_path / "model")
    points = [[0.8, 0.5], [0, 0], [1.5, 0.5]]
    with warnings.catch_warnings(action="ignore"):
        among, *away = np.diff(fastelm.load(tmp_path / "model").predict_interval(points), axis=0)[0]
    assert min(away) > 3 * among


@pytest.mark.parametrize("shape", [1e6, 3])
@pytest.mark.parametrize("years", [4, 12])
def test_exposures_longer_than_any_in_training_are_covered(shape, years, rng):
    X, times = rng.normal(size=(14_000, 3)), np.r_[rng.uniform(0.2, 1, 10_000), [years] * 4000]
    y = rng.poisson(times * np.exp(0.4 * X[:, 0]) * rng.gamma(shape, 1 / shape, len(X)))
    model = fastelm.fit(
        X[:10_000], y[:10_000], solver="poisson", offset=np.log(times[:10_000]), rng=0
    )
    low, high = model.predict_interval(X[10_000:], offset=np.log(times[10_000:]))
    assert 0.84 < np.mean((low <= y[10_000:]) & (y[10_000:] <= high)) < 0.97


@pytest.mark.parametrize(("n_classes", "solver"), [(2, "auto"), (8, "auto"), (3, "least_squares")])
def test_sets_hold_the_true_class_in_every_tenth(n_classes, solver, rng, tmp_path):
    X = rng.normal(size=(9000, 4))
    y = (2 * X @ rng.normal(size=(4, n_classes)) + rng.gumbel(size=(9000, n_classes))).argmax(1)
    estimator = ELMClassifier(solver=solver, random_state=0).fit(X[:3000], y[:3000])
    X, y, model = X[3000:], y[3000:], estimator.model_
    sets, chances = estimator.predict_set(X), model.predict_proba(X)
    hits = sets[np.arange(len(y)), y]
    assert sets[np.arange(len(y)), chances.argmax(axis=1)].all()
    assert 0.9 < hits.mean() < 0.985
    assert hits[np.argsort(chances.max(axis=1))].reshape(10, -1).mean(axis=1).min() > 0.84
    assert (model.predict_set(X, 0.99) >= sets).all()
    model.save(tmp_path / "model")
    assert_array_equal(fastelm.load(tmp_path / "model").predict_set(X), sets)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_set(X, 90)
