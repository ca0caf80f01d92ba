"""Held-out errors, against fits that really leave the rows out."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastelm
from fastelm.sklearn import ELMRegressor
from tests.reference import (
    held_out_by_refitting,
    hidden_matrix,
    leave_one_out_error,
    random_layer,
    smooth_data,
)


@given(
    n_hidden=st.sampled_from([1, 12, 70, 200]),  # the small, Gram and dual routes
    intercept=st.booleans(),
    weighted=st.booleans(),
    n_outputs=st.sampled_from([None, 2]),
)
def test_the_ridge_has_the_least_leave_one_out_error(n_hidden, intercept, weighted, n_outputs):
    X, y = smooth_data(40, 4, n_outputs, noise=0.5)
    weights, layer = np.linspace(0.5, 2, 40) if weighted else None, random_layer(4, n_hidden)
    report = fastelm.fit(X, y, hidden=layer, intercept=intercept, sample_weight=weights).report
    splits, ridges = [(~row, row) for row in np.eye(40, dtype=bool)], np.atleast_1d(report.ridge)
    errors = np.array(
        [
            [
                held_out_by_refitting(
                    hidden_matrix(layer, X), column, gain * ridge, splits, weights, intercept
                )
                for gain in (1, 0.1, 10)
            ]
            for column, ridge in zip(y.reshape(40, -1).T, ridges, strict=True)
        ]
    )
    assert np.shape(report.ridge) == y.shape[1:]
    assert report.estimated_error**2 == pytest.approx(errors[:, 0].mean(), rel=1e-5)
    assert (errors[:, :1] <= 1.0021 * errors).all()


def test_a_sample_of_many_rows_finds_the_few_with_great_leverage(rng):
    X = np.exp(rng.standard_normal((12_000, 3)))
    y, layer = (
        np.sqrt(X[:, 0]) + 0.1 * rng.standard_normal(len(X)),
        random_layer(3, 150, 0.3, "relu"),
    )
    model = fastelm.fit(X, y, hidden=layer)
    expected = leave_one_out_error(model.transform(X), y, model.report.ridge) ** 0.5
    assert model.report.estimated_error == pytest.approx(expected, rel=0.03)


@pytest.fixture(params=["memory", "sparse", "disk", "dask"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 800)
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)

    def store(X):
        np.save(tmp_path / "X.npy", X)
        on_disk, lazy = np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X, (170, -1))
        forms = {"memory": X, "sparse": scipy.sparse.csr_array(X), "disk": on_disk, "dask": lazy}
        return forms[request.param]

    return store


@pytest.mark.parametrize("ridge", [0, 0.5, "auto"])
def test_groups_are_left_out_whole(stored, ridge):
    X, y = smooth_data(1200, noise=0.5)
    groups, layer = np.array(list("abcd"))[np.arange(1200) // 7 % 4], random_layer(4, 20)
    model = fastelm.fit(
        stored(X), y, hidden=layer, groups=groups, solver=fastelm.LeastSquares(ridge)
    )
    splits = [(groups != label, groups == label) for label in "abcd"]
    expected = held_out_by_refitting(
        model.transform(X), y, model.report.ridge, splits, per_row=True
    )
    assert model.report.estimated_error**2 == pytest.approx(expected, rel=1e-6)
    plain = fastelm.fit(X, y, hidden=layer, solver=fastelm.LeastSquares(model.report.ridge))
    assert_allclose(model.predict(X), plain.predict(X), atol=1e-8)


def test_ordered_rows_are_predicted_from_earlier_ones(stored):
    X, y = smooth_data(1200, noise=0.2)
    y += np.linspace(0, 2, 1200)
    model = fastelm.fit(stored(X), y, hidden=random_layer(4, 20), ordered=True)
    blocks = np.arange(1200) // 120
    splits = [(blocks < late, blocks == late) for late in (7, 8, 9)]
    expected = held_out_by_refitting(
        model.transform(X), y, model.report.ridge, splits, per_row=True
    )
    # Rows in chunks are cut into blocks where their sample is.
    tolerance = 0.1 if isinstance(stored(X), np.memmap | da.Array) else 1e-6
    assert model.report.estimated_error**2 == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("kind", ["numbers", "classes", "quantile"])
def test_groups_make_a_model_for_new_groups(kind, rng):
    fixed = rng.standard_normal((400, 6))
    X = np.c_[np.repeat(fixed, 8, axis=0), rng.standard_normal(3200)]
    y = np.repeat(fixed[:, 0] + rng.standard_normal(400), 8) + 0.1 * rng.standard_normal(3200)
    y, solver = y > 0 if kind == "classes" else y, "quantile" if kind == "quantile" else "auto"
    groups = pd.Series(np.arange(1200) // 8).astype(str)
    model = fastelm.fit(X[:1200], y[:1200], groups=groups, solver=solver, rng=0)
    score = model.score(X[1200:], y[1200:])
    assert score > (0.68 if kind == "classes" else 0.35)
    if kind == "classes":
        assert model.report.estimated_error == pytest.approx(1 - score, abs=0.08)


def test_the_estimators_take_groups_and_order():
    X, y = smooth_data(300, noise=0.5)
    for groups, ordered in ((np.arange(300) // 10, False), (None, True)):
        estimator = ELMRegressor(20, ordered=ordered, random_state=0).fit(X, y, groups=groups)
        model = fastelm.fit(X, y, n_hidden=20, groups=groups, ordered=ordered, rng=0)
        assert estimator.model_.report.estimated_error == model.report.estimated_error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": np.zeros(50)}, "at least two groups"),
        ({"groups": np.arange(49)}, "groups has 49 rows"),
        ({"groups": [None, *"ab" * 24, "c"]}, "groups has a missing"),
        ({"groups": np.r_[np.nan, :49]}, "groups has a missing"),
        ({"groups": np.zeros((50, 2))}, "groups must be 1-D"),
        ({"ordered": True, "solver": "genetic"}, "Genetic solver cannot validate"),
        (
            {"ordered": True, "solver": fastelm.Quantile(ridge=1), "hidden": "normal"},
            "nothing to validate",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(*smooth_data(50), **settings)


@pytest.mark.parametrize("jitter", [0, 1e-7, 3e-3])
@pytest.mark.parametrize("how", ["fit", "stream", "dask", "quantile", "classes"])
def test_copies_are_left_out_together(how, jitter, rng, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
    X, y = smooth_data(1200, 6, noise=1)
    y = y > np.median(y) if how == "classes" else y
    A, b = np.tile(X[:200], (4, 1)) + jitter * rng.standard_normal((800, 6)), np.tile(y[:200], 4)
    if how == "stream":
        model = fastelm.Stream(n_hidden=250, rng=0).update(A, b).model()
    else:
        solver = "quantile" if how == "quantile" else "auto"
        model = fastelm.fit(
            da.from_array(A, 300) if how == "dask" else A, b, n_hidden=250, solver=solver, rng=0
        )
    alone = fastelm.fit(X[:200], y[:200], n_hidden=250, rng=0)
    assert model.score(X[200:], y[200:]) > alone.score(X[200:], y[200:]) - 0.12
    if how != "quantile":
        assert model.report.estimated_error > 0.7 * alone.report.estimated_error


@pytest.mark.parametrize("drift", [0, 2])
@pytest.mark.parametrize("classes", [False, True])
def test_a_time_stamp_does_not_hide_copies(classes, drift, rng):
    X, y = smooth_data(1300, 8, noise=1)
    y = y > np.median(y) if classes else y
    rows, seconds = rng.integers(300, size=1500), rng.exponential(60, 1500).cumsum()
    A = np.column_stack([X[rows], 1.7e9 + seconds])
    A[:, -2] += drift * seconds / seconds[-1]
    stamped, plain = (fastelm.fit(table, y[rows], rng=0) for table in (A, X[rows]))
    assert stamped.report.estimated_error > 0.8 * plain.report.estimated_error


def test_repeats_in_a_truth_table_are_real_observations(rng):
    X = rng.integers(2, size=(1500, 5))
    y = X.sum(axis=1) % 2 == 0
    model = fastelm.fit(X, y, rng=0)
    assert (model.score(X, y), model.report.estimated_error) == (1, 0)


def test_a_time_series_that_is_not_declared_gets_a_warning(rng):
    noise = np.convolve(rng.standard_normal(3009), np.ones(10) / 3, "valid")
    frame = pd.DataFrame({"load": rng.standard_normal(3000), "month": np.arange(3000) // 100})
    y = frame["load"] + noise
    single, later = (fastelm.fit(frame, y, n_hidden=50, ordered=o, rng=0) for o in (False, True))
    # Noise that is forgotten within a month does not flatter the estimate, so nothing is said.
    assert single.report.estimated_error == pytest.approx(later.report.estimated_error, rel=0.05)
    y = frame["load"] + noise.cumsum() / 10
    with pytest.warns(UserWarning, match="time series: column 'month'.*ordered=True"):
        fastelm.fit(frame, y, n_hidden=50, rng=0)
    fastelm.fit(frame, y, n_hidden=50, ordered=True, rng=0)
    fastelm.fit(frame, frame["load"] + rng.permutation(noise), n_hidden=50, rng=0)
