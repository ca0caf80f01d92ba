"""The default fit on data as people have it: it must be right, or say that it is not."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor

import fastelm
from fastelm import Stream
from tests.awkward_tables import N_TEST_ROWS, awkward_table


def signal(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3]


def noisy(rng, n_samples, n_features=5, noise=0.1):
    X = rng.standard_normal((n_samples, n_features))
    return X, signal(X) + noise * rng.standard_normal(n_samples)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("seed", range(12))
def test_random_awkward_tables(seed):
    table, _ = awkward_table(np.random.default_rng([2, seed]))
    (X, X_new), (y, y_new) = (np.split(part, [-N_TEST_ROWS]) for part in table)
    forest = ExtraTreesRegressor(20, min_samples_leaf=3, random_state=0).fit(X, y)
    assert rmse(fastelm.fit(X, y, rng=seed), X_new, y_new) < 1.15 * rmse(forest, X_new, y_new)


# One new row's y really is far above all in training, so its prediction may be warned of.
@pytest.mark.filterwarnings("ignore:1 of .* predictions lie far outside")
@pytest.mark.parametrize(("code", "share"), [(-999, 0.05), (1e9, 0.3)])
def test_a_placeholder_does_not_set_the_scale(code, share, rng):
    X, y = noisy(rng, 3000)
    X[rng.random(3000) < share, :2] = code
    model, is_whole = fastelm.fit(X[:2000], y[:2000], rng=0), X[2000:, 0] != code
    assert_allclose(model.hidden.scale, 1, rtol=0.15)
    assert rmse(model, X[2000:][is_whole], y[2000:][is_whole]) < 0.45


@pytest.mark.parametrize(
    ("level", "size", "dtype"), [(0.49, 10, "f8"), (7.3, 1e4, "f8"), (0, 1, "f8"), (0.49, 3, "f4")]
)
def test_what_rounding_leaves_in_a_constant_is_no_feature(level, size, dtype, rng):
    X, y = noisy(rng, 300)
    other = (size * X[:, 2]).astype(dtype)
    X[:, 4] = (level + 0.3 + other) - other - 0.3
    assert np.ptp(X[:, 4]) > 0
    assert not fastelm.fit(X, y, n_hidden=50, rng=0).hidden.weights[4].any()


@pytest.mark.parametrize(
    "column", [lambda x: 1e-20 * x, lambda x: 1e9 + x, lambda x: 1000 + 1e-4 * x]
)
def test_a_small_but_real_variation_is_one(column, rng):
    x = rng.standard_normal((200, 1))
    assert fastelm.fit(column(x), np.sin(x[:, 0]), rng=0).score(column(x), np.sin(x[:, 0])) > 0.999


@pytest.mark.parametrize("options", [{}, {"n_hidden": 60}, {"solver": "quantile"}])
def test_a_linear_target_extrapolates(options, rng):
    X, slopes = rng.standard_normal((1000, 6)), np.arange(6.0)
    model = fastelm.fit(X, X @ slopes + 0.1 * rng.standard_normal(1000), rng=0, **options)
    with pytest.warns(UserWarning, match="far outside"):
        assert rmse(model, 5 * X, 5 * X @ slopes) < 0.3


def test_a_trend_extrapolates_beside_a_curve(rng):
    X = np.c_[np.arange(3000) / 2000, rng.standard_normal((3000, 2))]
    y = 4 * X[:, 0] + np.sin(2 * X[:, 1]) * X[:, 2] + 0.1 * rng.standard_normal(3000)
    assert rmse(fastelm.fit(X[:2000], y[:2000], ordered=True, rng=0), X[2000:], y[2000:]) < 0.3


@pytest.mark.parametrize("n_features", [60, 300])
def test_every_seed_finds_an_interaction(n_features, rng):
    X, y = noisy(rng, 4000, n_features)
    errors = [
        rmse(fastelm.fit(X[:3000], y[:3000], n_hidden=300, rng=seed), X[3000:], y[3000:])
        for seed in range(3)
    ]
    assert max(errors) < 0.5


def test_the_search_does_not_forget_what_it_has_found(rng):
    X, y = noisy(rng, 3000, 60)
    models = (fastelm.fit(X[:1000], y[:1000], rng=seed) for seed in range(12))
    assert np.mean([rmse(model, X[1000:], y[1000:]) for model in models]) < 0.18


def test_all_columns_of_wide_sparse_data_are_used(rng):
    cells = np.repeat(np.arange(4000), 30), rng.integers(5000, size=120_000)
    X = scipy.sparse.csr_array((np.ones(120_000), cells), (4000, 5000))
    y = X @ rng.standard_normal(5000) > 0
    model = fastelm.fit(X[:3000], y[:3000], rng=0)
    score = model.score(X[3000:], y[3000:])
    assert score > 0.64
    assert model.report.estimated_error == pytest.approx(1 - score, abs=0.08)
    assert model.predict_proba(X[3000:]).max(axis=1).mean() == pytest.approx(score, abs=0.1)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_rare_flag_is_used(on_disk, rng, tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 50_000)
    X, y = noisy(rng, 100_000)
    X[:, 4] = np.isin(np.arange(len(X)), rng.choice(len(X), 8))
    np.save(tmp_path / "X.npy", X)
    stored = np.load(tmp_path / "X.npy", mmap_mode="r") if on_disk else X
    model, rows = fastelm.fit(stored, y + 20 * X[:, 4], n_hidden=100, rng=0), X[:, 4] > 0
    assert rmse(model, X[rows], y[rows] + 20) < 2


def test_a_noisy_output_does_not_blur_a_clean_one(rng):
    X, y = noisy(rng, 2000, 4, noise=0.01)
    both = fastelm.fit(X[:1000], np.c_[y, rng.standard_normal(2000)][:1000], rng=0)
    alone = fastelm.fit(X[:1000], y[:1000], rng=0)
    errors = [
        np.median(np.abs(p - y[1000:]))
        for p in (both.predict(X[1000:])[:, 0], alone.predict(X[1000:]))
    ]
    assert errors[0] < 2 * errors[1]
    assert both.report.ridge[1] > 1e3 * both.report.ridge[0]


def test_a_quantile_follows_a_changing_spread(rng):
    X = rng.uniform(-1, 1, (5000, 3))
    y = np.exp(1.5 * X[:, 1]) * rng.standard_normal(5000)
    below = y < fastelm.fit(X[:2000], y[:2000], solver=fastelm.Quantile(0.9), rng=0).predict(X)
    assert below[2000:][X[2000:, 1] > 0.6].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(("noise", "precision", "limit"), [(0.3, "fast", 0.1), (0, "exact", 1e-6)])
def test_the_default_rounds_only_where_nothing_is_lost(noise, precision, limit, rng):
    X = rng.uniform(-1, 1, (6000, 2))
    y = np.sin(X[:, 0]) * X[:, 1]
    model = fastelm.fit(X, y + noise * rng.standard_normal(6000), n_hidden=600, rng=0)
    assert model.report.precision == precision
    assert rmse(model, 0.9 * X, np.sin(0.9 * X[:, 0]) * 0.9 * X[:, 1]) < limit


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_wild_predictions_name_their_column(n_rows, rng):
    frame = pd.DataFrame(rng.standard_normal((3000, 3)), columns=["age", "income", "size"])
    model = pickle.loads(
        pickle.dumps(fastelm.fit(frame, 2 * frame["income"] + frame["age"], rng=0))
    )
    model.predict(frame[:n_rows].assign(size=30.0))  # far out, but of no consequence
    with pytest.warns(
        UserWarning, match="far outside the training range in column 'income';"
    ) as caught:
        model.predict(frame[:n_rows].assign(income=30.0))
    assert caught[0].filename == __file__


def test_a_model_of_few_rows_warns_of_wild_predictions_too(rng):
    X = rng.standard_normal((20, 3))
    model = fastelm.fit(X, X @ [1.0, 2.0, 3.0], rng=0)
    model.predict(X[::-1] * [1, -1, 1])
    with pytest.warns(UserWarning, match="far outside the training range in column 1;") as caught:
        model.predict([[0, 9999, 0]])
    low, high = re.search(r"is within (\S+) to (\S+),", str(caught[0].message)).groups()
    assert float(low) < (X @ [1, 2, 3]).min() < (X @ [1, 2, 3]).max() < float(high)


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda rng: rng.integers(100_000, 300_000, 15), "prices"),
        (lambda rng: rng.choice([199, 249, 299, 399, 549, 999], 300), "prices"),
        (lambda rng: rng.poisson(3, 500), "counts"),
        (lambda rng: rng.integers(10, size=500), None),
        (lambda rng: rng.choice(6, 500, p=[0.3, 0.05, 0.3, 0.05, 0.28, 0.02]), None),
    ],
)
def test_integers_that_look_like_amounts_get_a_warning(make, what, rng, recwarn):
    y = make(rng)
    assert fastelm.fit(rng.standard_normal((len(y), 2)), y, n_hidden=5).task == "classification"
    assert [f"look like {what}" in str(w.message) for w in recwarn] == [True] * bool(what)


def test_a_stream_warns_of_a_column_that_it_cannot_use(rng):
    X, y = noisy(rng, 400)
    X[:, 4] = np.arange(400) == 390
    stream = Stream(n_hidden=20, warmup_rows=200, rng=0).update(X[:300], y[:300])
    with pytest.warns(UserWarning, match="variation in column 4, but was none"):
        stream.update(X[300:], y[300:])


def test_a_forgetting_stream_judges_drift_by_the_rows_that_it_remembers(rng):
    stream = Stream(n_hidden=10, forgetting=0.99, warmup_rows=500, rng=0).update(*noisy(rng, 500))
    stream.update(*noisy(rng, 50_000))
    X, y = noisy(rng, 100)
    with pytest.warns(UserWarning, match="column 0 lie far outside"):
        stream.update(X + np.array([30, 0, 0, 0, 0]), y)


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("n_idle", [150, 199, 900])
def test_a_stream_that_starts_idle_waits_for_real_rows(n_idle, ridge, rng):
    X, y = noisy(rng, 2000, 4)
    X[:n_idle], y[:n_idle] = 0.5, 3 + 0.1 * y[:n_idle]
    stream = Stream(n_hidden=40, ridge=ridge, warmup_rows=200, rng=0)
    for start in range(0, 2000, 50):
        stream = pickle.loads(
            pickle.dumps(stream.update(X[start : start + 50], y[start : start + 50]))
        )
    model = stream.model()
    expected = fastelm.fit(X, y, hidden=model.hidden, solver=fastelm.LeastSquares(ridge))
    assert stream.n_samples == 2000
    assert_allclose(model.hidden.scale, 1, rtol=0.3)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-7)


@pytest.mark.parametrize(
    "log_odds",
    [
        lambda X: 1.3 * X[:, 0] + X[:, 1] - 6.6,
        lambda X: 1.6 * np.abs(X[:, 0]) - 7,
        lambda X: 1.5 * X[:, 0] * X[:, 1] - 7,
    ],
    ids=["linear", "two tails", "product"],
)
def test_the_riskiest_rows_stand_out_where_a_class_is_rare(log_odds, rng):
    X = rng.standard_normal((40_000, 6))
    risk = 1 / (1 + np.exp(-log_odds(X)))
    model = fastelm.fit(X[:10_000], (rng.random(len(X)) < risk)[:10_000], rng=0)
    top = np.argsort(risk[10_000:])[-300:] + 10_000
    assert model.predict_proba(X[top])[:, 1].mean() > risk[top].mean() / 3
