"""Copies of rows must not leak, and real repeats must count, as rows or as weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastelm


def rmse(found, truth):
    return np.sqrt(np.mean(np.square(found - truth)))


def line(rng, n_rows=2500):
    X = pd.DataFrame(rng.standard_normal((n_rows, 2)), columns=["a", "b"])
    return X, 2 * X["a"].to_numpy() + rng.standard_normal(n_rows)


@pytest.mark.parametrize("times", [2, 5])
@pytest.mark.parametrize("column", ["text id", "many levels", "row number"])
def test_a_file_that_was_appended_again_is_fitted_as_if_once(column, times, rng):
    X, y = line(rng)
    n_levels = 2500 if column == "text id" else 150
    X["key"] = [f"k{row % n_levels}" for row in range(2500)]
    rows = np.tile(np.arange(500), times)
    seen = X.iloc[rows].reset_index(drop=True)
    if column == "row number":
        seen, X = seen.assign(id=range(len(seen))), X.assign(id=0)
    model = fastelm.fit(seen, y[rows], rng=0)
    assert rmse(model.predict(X[500:]), y[500:]) < 1.06
    assert model.report.estimated_error == pytest.approx(1, abs=0.1)


def test_an_oversampled_class_equals_its_weights(rng):
    X = pd.DataFrame(rng.integers(4, size=(900, 12))).astype("category")
    y = rng.random(900) < 0.1 + 0.05 * X[0].astype(int)
    counts = np.where(y, 4, 1)
    rows = np.append(np.arange(900), np.repeat(np.flatnonzero(y), 3))
    repeated = fastelm.fit(X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows], rng=0)
    weighted = fastelm.fit(X, y, sample_weight=counts, rng=0)
    assert_allclose(repeated.predict_proba(X), weighted.predict_proba(X))
    assert repeated.report.estimated_error > 0.3


@pytest.mark.parametrize("form", ["counts", "shares", "rows"])
@pytest.mark.parametrize("setting", ["shop", "dose"])
def test_successes_and_failures_give_their_rates(form, setting, rng):
    doses = np.linspace(-2, 2, 60)
    cells = pd.DataFrame({setting: doses if setting == "dose" else [f"s{d}" for d in doses]})
    chances = expit(2 * np.sin(2 * doses) if setting == "dose" else rng.standard_normal(60))
    hits = rng.binomial(150, chances)
    rows, y, counts = np.tile(np.arange(60), 2), np.repeat([1, 0], 60), np.r_[hits, 150 - hits]
    weights = {"counts": counts, "shares": counts / counts.sum(), "rows": None}[form]
    if form == "rows":
        rows, y = rng.permutation(np.repeat([rows, y], counts, axis=1), axis=1)
    model = fastelm.fit(cells.iloc[rows].reset_index(drop=True), y, sample_weight=weights, rng=0)
    assert rmse(model.predict_proba(cells)[:, 1], chances) < 0.05


def test_a_heavy_row_sums_up_its_level_only_if_that_is_declared(rng):
    X = pd.DataFrame({"depot": [f"d{i}" for i in range(70)], "size": rng.standard_normal(70)})
    y, counts = rng.standard_normal(70) + X["size"], rng.integers(50, 200, 70)
    declared = fastelm.fit(X, y, sample_weight=counts, categorical=["depot"], rng=0)
    assert rmse(declared.predict(X), y) < 0.1
    assert fastelm.fit(X, y, sample_weight=counts, rng=0).report.estimated_error > 0.8


def test_coarse_rows_that_recur_unevenly_are_observations(rng):
    settings, labels = rng.integers(12, size=(600, 6)), rng.random(600) < 0.5
    chances = 1 / np.arange(5, 605)
    seen, new = rng.choice(600, (2, 1000), p=chances / chances.sum())
    model = fastelm.fit(settings[seen], labels[seen], rng=0)
    assert model.score(settings[new], labels[new]) > 0.8
    assert model.report.estimated_error < 0.25
