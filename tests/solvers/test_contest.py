"""The default's choice among its members: no blow-ups off the rows, whatever the seed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import fastelm
from fastelm import Auto
from tests.reference import hidden_matrix, sharp_data, smooth_data


@pytest.mark.parametrize("seed", range(4))
def test_twin_columns_do_not_cancel(seed):
    rng = np.random.default_rng(seed)
    metres, other = rng.normal(50, 9, 450), rng.uniform(-2, 2, 450)
    X = np.c_[metres.round(1), (metres * 3.28084).round(1), other]
    model = fastelm.fit(X, metres / 4 + np.cos(2 * other) + rng.normal(0, 0.2, 450), rng=seed)
    # A metre more in one twin alone is worth about an eighth, not a thousand times that.
    assert np.abs(model.predict(X[:9] + np.eye(3)[0]) - model.predict(X[:9])).max() < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_sum_of_long_tailed_amounts_goes_on_beyond_the_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(2, 1.8, (700, 3))
    model = fastelm.fit(X, X @ [1, 3, 2] * rng.normal(1, 0.01, 700), rng=seed)
    far = 1.3 * np.diag(X.max(axis=0))
    with pytest.warns(UserWarning, match="far outside"):
        assert_allclose(model.predict(3 * far), 3 * far @ [1, 3, 2], rtol=0.05)


def test_an_exact_line_keeps_its_digits(rng):
    X = rng.standard_normal((900, 3))
    model = fastelm.fit(X[:800], X[:800] @ [2, -1, 0.5] + 7, rng=0)
    assert_allclose(model.predict(X[800:]), X[800:] @ [2, -1, 0.5] + 7, atol=1e-8)


def test_a_lucky_exact_fit_does_not_win_on_twenty_noisy_rows():
    for seed in range(12):
        x, noise = np.random.default_rng(seed).standard_normal((2, 20))
        nodes = fastelm.fit(x[:, None], x + 0.3 * noise, rng=0).report.nodes
        assert "radial" not in nodes
        assert "smooth" not in nodes


@pytest.mark.parametrize("monotone", [None, {0: 1}])
def test_a_search_among_many_columns_finds_nothing_in_few_random_labels(monotone):
    errors, losses = [], []
    for seed in range(5):
        X = np.random.default_rng(seed).standard_normal((380, 200))
        model = fastelm.fit(X[:80, 1:], X[:80, 0] > 0, monotone=monotone, rng=0)
        errors.append(model.report.estimated_error)
        peer = GridSearchCV(LogisticRegression(), {"C": [1e-4, 1e-2, 1]}, scoring="neg_log_loss")
        models = model, peer.fit(X[:80, 1:], X[:80, 0] > 0)
        losses.append([log_loss(X[80:, 0] > 0, own.predict_proba(X[80:, 1:])) for own in models])
    assert np.mean(errors) > 0.4
    assert np.divide(*np.mean(losses, axis=0)) < 1.1


def test_the_intervals_of_an_exact_line_allow_for_rounding(rng):
    X = rng.gamma(5, 20, (560, 4))
    model = fastelm.fit(X[:160], X[:160, 0] / 1000, rng=0)
    low, high = model.predict_interval(X[160:])
    assert np.mean((low <= X[160:, 0] / 1000) & (X[160:, 0] / 1000 <= high)) > 0.8
    assert np.median(high - low) < 1e-9


@pytest.mark.parametrize("solver", ["auto", "logistic", "poisson", fastelm.Quantile(0.5)])
def test_a_small_difference_of_two_large_columns_is_found(solver, rng):
    X = rng.standard_normal((1400, 12))
    margin, X[:, 1] = X[:, 1].copy(), X[:, 0] + X[:, 1] / 1000
    y = rng.poisson(np.exp(2 + margin / 2)).astype(float)
    y = y > 7 if solver == "logistic" else y
    model = fastelm.fit(X[:400], y[:400], solver=solver, rng=0)
    found = model.predict_proba(X[400:])[:, 1] if solver == "logistic" else model.predict(X[400:])
    assert np.corrcoef(found, margin[400:])[0, 1] > 0.85


def test_a_walk_by_date_is_not_sent_further_than_it_could_wander():
    X, strays = pd.DataFrame({"day": pd.date_range("2021-03-01", periods=1100)}), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y, mixed = rng.standard_normal(1000).cumsum(), rng.permutation(1000)
        model = fastelm.fit(X.iloc[mixed], y[mixed], rng=0)
        strays.append(np.abs(model.predict(X[1000:]) - y[-1]).mean())
    assert max(strays) < 1.5 * 100**0.5


@pytest.mark.parametrize(("n_grades", "lacking"), [(6, 5), (6, 0), (6, 3), (30, 29)])
def test_a_grade_without_rows_is_placed_by_its_rank(n_grades, lacking, rng):
    def table(ranks):
        names = [f"grade {chr(0x3B1 + rank)}" for rank in range(n_grades)]
        return pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, names, ordered=True)})

    ranks = rng.choice(np.delete(np.arange(n_grades), lacking), 2000)
    model = fastelm.fit(table(ranks), ranks + rng.normal(0, 0.3, 2000), rng=0)
    assert model.predict(table([lacking]))[0] == pytest.approx(lacking, abs=1.2)


def test_rare_flags_get_their_whole_effect_beside_grids(rng):
    X, truth = sharp_data(20_000)
    flags = rng.permuted(np.arange(20_000) < np.full((6, 1), 12), axis=1).T
    y = truth + flags @ np.full(6, -9.0) + rng.normal(0, 0.2, 20_000)
    model = fastelm.fit(np.c_[X, flags], y, rng=0)
    effects = model.predict(np.c_[X[:6], np.eye(6)]) - model.predict(np.c_[X[:6], 0 * np.eye(6)])
    assert_allclose(effects, -9, atol=1.2)


@pytest.mark.parametrize("n_marked", [3, 8])
def test_a_flag_finds_its_class_in_a_few_rows(n_marked, rng):
    X, truth = sharp_data(2600)
    is_marked = (np.arange(2600) < n_marked) | (np.arange(2600) >= 2500)
    X, y = np.c_[X, is_marked], np.where(is_marked, "marked", np.where(truth > 0, "up", "down"))
    assert np.mean(fastelm.fit(X[:2500], y[:2500], rng=0).predict(X[2500:]) == "marked") > 0.9


def test_bent_nodes_join_only_where_they_pay(rng):
    X, curved = smooth_data(3000, 4, noise=0.2)
    steps = (X[:, 0] > 0) + (X[:, 1] > 0.5) + rng.standard_normal(3000)
    assert fastelm.fit(X, curved, rng=0).hidden.n_hidden > 100
    assert fastelm.fit(X, steps, rng=0).hidden.n_hidden == 4


def test_seeds_agree_and_threads_change_nothing(rng):
    X, truth = sharp_data(6000)
    y = truth + rng.normal(0, 0.5, 6000)
    models = [fastelm.fit(X[:3000], y[:3000], rng=seed, n_threads=2) for seed in range(6)]
    errors = [np.std((model.predict(X) - y)[3000:]) for model in models]
    assert max(errors) < 1.03 * min(errors)
    alone = fastelm.fit(X[:3000], y[:3000], rng=0, n_threads=1)
    assert_allclose(alone.predict(X), models[0].predict(X), atol=1e-3)


def test_unlike_members_are_one_layer_and_one_readout(tmp_path):
    X, y = sharp_data(3000)
    model = fastelm.fit(X, y, solver=Auto(effort=4), rng=0)
    model.save(tmp_path / "model")
    outputs = model.transform(X) @ model.output_weights + model.intercept
    assert model.n_hidden == model.hidden.n_hidden + 1
    assert_allclose(fastelm.load(tmp_path / "model").predict(X), outputs, atol=1e-9)


def test_a_given_ridge_keeps_the_grids_and_without_them_is_exact(rng):
    X, truth = sharp_data(3000)
    y = truth + rng.normal(0, 0.3, 3000)
    given, usual = (fastelm.fit(X, y, solver=Auto(ridge), rng=0) for ridge in (2.0, "auto"))
    assert given.report.ridge == pytest.approx(2)
    assert given.report.estimated_error < 1.05 * usual.report.estimated_error
    exact = fastelm.fit(X, y, solver=Auto(2.0, grids=False), rng=0)
    slopes = hidden_matrix(exact.hidden, X).T @ (y - exact.predict(X))
    assert_allclose(slopes, 2 * exact.output_weights, atol=1e-6)


def test_near_copies_would_flatter_the_estimate_without_their_guard(rng, monkeypatch):
    X, y = smooth_data(400, 5, noise=1)
    rows, values = np.tile(X, (5, 1)) + rng.normal(0, 1e-3, (2000, 5)), np.tile(y, 5)
    alone = fastelm.fit(X, y, rng=0).report.estimated_error
    assert fastelm.fit(rows, values, rng=0).report.estimated_error > 0.9 * alone
    monkeypatch.setattr("fastelm._holdout.holdout.find_copies", lambda rows: None)
    assert fastelm.fit(rows, values, rng=0).report.estimated_error < 0.5 * alone
