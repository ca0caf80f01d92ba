"""The default nodes on awkward data, and each scheme by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.metrics import recall_score

import fastelm
from tests.reference import ACTIVATIONS, smooth_data

SCHEMES = ["auto", "uniform", "normal", "dense", "sparse", "ramps", "pairs", "linear"]


def held_out_rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_scheme_learns_with_every_activation(scheme, activation, rng):
    X = rng.uniform(-1, 1, (1000, 3))
    y = X[:, 0] - X[:, 1] + 2 * X[:, 2] ** 2  # a linear fit explains 65% of it
    nodes = fastelm.RandomNodes(scheme, activation)
    model = fastelm.fit(X[:500], y[:500], hidden=nodes, n_hidden=80, rng=0)
    assert (
        model.n_hidden == sum(int(part.split()[0]) for part in model.report.nodes.split(",")) == 80
    )
    assert model.score(X[500:], y[500:]) > 0.97


@pytest.mark.parametrize(
    ("scheme", "used"), [("ramps", {1}), ("sparse", {1, 2, 4}), ("dense", {9})]
)
def test_schemes_use_the_stated_features_and_cut_through_the_data(scheme, used):
    X, y = smooth_data(300, 9)
    model = fastelm.fit(X, y, hidden=scheme, n_hidden=200, rng=0)
    assert set(np.count_nonzero(model.hidden.weights, axis=0)) == used
    H = model.transform(X)
    assert (H.min(axis=0) <= 0.5 + 1e-9).all()
    assert (H.max(axis=0) >= 0.5 - 1e-9).all()


def test_placed_nodes_are_the_same_without_stored_scaling():
    X, y = smooth_data()
    raw, scaled = (
        fastelm.fit(100 * X + 7, y, hidden=fastelm.RandomNodes(standardize=flag), rng=0)
        for flag in (False, True)
    )
    assert not raw.hidden.center.any()
    assert_allclose(raw.transform(100 * X + 7), scaled.transform(100 * X + 7), atol=1e-9)


def test_units_and_offsets_do_not_matter():
    X, y = smooth_data(400)
    moved = X * [1e-100, 1e100, 3, 1] + [0, 0, -50, 1e4]
    expected = fastelm.fit(X, y, rng=0).predict(X)
    assert_allclose(
        (fastelm.fit(moved, 1e9 * y + 5, rng=0).predict(moved) - 5) / 1e9, expected, atol=1e-6
    )


def test_it_finds_the_features_that_matter():
    X, y = make_friedman1(3000, 60, noise=1, random_state=0)
    model = fastelm.fit(X[:2000], y[:2000], rng=0)
    relevance = model.report.feature_relevance
    assert relevance[:5].min() > np.median(relevance[5:])
    assert relevance[:5].mean() > 5 * relevance[5:].mean()
    assert held_out_rmse(model, X[2000:], y[2000:]) < 1.5  # a linear model gets 2.7
    assert model.report.estimated_error == pytest.approx(
        held_out_rmse(model, X[2000:], y[2000:]), rel=0.1
    )


@pytest.mark.parametrize(
    ("n_samples", "n_features", "limit"),
    [(20, 1, 1.25), (20, 5, 1.25), (100, 30, 1.1), (1500, 100, 1.02), (100, 400, 1.1)],
)
def test_it_is_never_much_worse_than_a_linear_model(n_samples, n_features, limit):
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n_samples + 500, n_features))
        y = X @ rng.standard_normal(n_features) / n_features**0.5 + 0.3 * rng.standard_normal(
            len(X)
        )
        train, test = (X[500:], y[500:]), (X[:500], y[:500])
        linear = RidgeCV(np.geomspace(1e-3, 1e4, 30)).fit(*train)
        ratios.append(
            held_out_rmse(fastelm.fit(*train, rng=0), *test) / held_out_rmse(linear, *test)
        )
    assert np.mean(ratios) < limit


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_heavy_tails_and_gross_outliers_in_x(dtype, rng):
    X = rng.standard_cauchy((3000, 4))
    y = np.tanh(X[:, 0]) * np.tanh(X[:, 1]) + 0.1 * rng.standard_normal(3000)
    X[:8, 0] = 1e12
    assert fastelm.fit(X[:2000], y[:2000], rng=0, dtype=dtype).score(X[2000:], y[2000:]) > 0.85


def test_one_hot_features(rng):
    levels = rng.integers(50, size=3000)
    X = np.column_stack([np.eye(50)[levels], rng.standard_normal(3000)])
    y = rng.standard_normal(50)[levels] + np.sin(2 * X[:, -1])
    assert fastelm.fit(X[:2000], y[:2000], rng=0).score(X[2000:], y[2000:]) > 0.98


def test_as_many_nodes_as_rows_is_no_disaster():
    X, y = smooth_data(1200, noise=0.5)
    assert (
        held_out_rmse(fastelm.fit(X[:200], y[:200], n_hidden=200, rng=0), X[200:], y[200:]) < 0.65
    )


def test_a_rare_class_in_sorted_rows_is_learnt(rng):
    y = np.repeat([0, 1, 2], [15_000, 15_000, 12])
    draw = lambda: rng.standard_normal((len(y), 3)) + 6 * np.eye(3)[y]  # noqa: E731
    model = fastelm.fit(draw(), y, task="classification", rng=0)
    assert recall_score(y, model.predict(draw()), average=None).min() > 0.7


def test_class_weights(rng):
    y = np.arange(4000) % 10 == 0
    X = rng.standard_normal((4000, 2)) + y[:, None]
    plain, balanced = (fastelm.fit(X, y, class_weight=w, rng=0) for w in (None, "balanced"))
    assert recall_score(y, plain.predict(X)) < 0.3 < 0.7 < recall_score(y, balanced.predict(X))
    by_label = fastelm.fit(X, y, class_weight={True: 5, False: 5 / 9}, rng=0)
    assert_allclose(by_label.predict_proba(X), balanced.predict_proba(X), atol=1e-8)
    for bad, target in (("equal", y), ({2: 1}, y), ({True: 0}, y), ("balanced", X[:, 0])):
        with pytest.raises(ValueError, match="class_weight"):
            fastelm.fit(X, target, class_weight=bad)


@pytest.mark.parametrize("solver", ["least_squares", "incremental"])
def test_probabilities_are_calibrated_on_new_rows(solver, rng):
    X, y = load_digits(return_X_y=True)
    y = np.where(rng.random(len(y)) < 0.2, rng.integers(10, size=len(y)), y)
    model = fastelm.fit(X[::2], y[::2], solver=solver, rng=0)
    confidence = model.predict_proba(X[1::2]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[1::2], y[1::2]), abs=0.06)
