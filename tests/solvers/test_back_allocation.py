import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.datasets import load_digits

import fastelm
from fastelm import BackAllocation
from tests.reference import random_layer, ridge_by_svd, smooth_data


def papers_hidden(X, unit_targets, alpha, margin, weights):
    """Equations (8) and (11), with the targets squashed to [ε, 1 - ε]."""
    design, roots = np.c_[X, np.ones(len(X))], np.sqrt(weights)[:, None]
    allocated = logit(np.outer(margin + (1 - 2 * margin) * unit_targets, alpha))
    return expit(design @ np.linalg.pinv(design * roots) @ (allocated * roots))


@given(levels=st.sampled_from([3, 1000]), weighted=st.booleans(), intercept=st.booleans())
def test_nodes_follow_the_paper_and_alpha_is_a_local_optimum(levels, weighted, intercept):
    X, y = smooth_data(120)
    y = np.floor((y - y.min()) / np.ptp(y) * 0.999 * levels) + 0.5
    weights = np.random.default_rng(0).lognormal(size=120) if weighted else np.ones(120)
    solver = BackAllocation(margin=0.1, prune=False, rtol=1e-12, max_rounds=500)
    model = fastelm.fit(X, y, solver=solver, n_hidden=2, sample_weight=weights, intercept=intercept)
    report, unit = model.report, (y - y.min()) / np.ptp(y)
    variance = np.average((y - intercept * np.average(y, weights=weights)) ** 2, weights=weights)

    def loss(alpha):
        H = papers_hidden(X, unit, alpha, 0.1, weights)
        V, offset = ridge_by_svd(H, y, report.ridge, weights, intercept)
        return (weights @ (y - H @ V - offset) ** 2 + report.ridge * V @ V) / variance

    assert_allclose(model.transform(X), papers_hidden(X, unit, report.alpha, 0.1, weights))
    assert report.ridge == pytest.approx(1e-6 * weights.sum())
    assert report.objective == pytest.approx(loss(report.alpha), rel=1e-9)
    assert (np.diff(report.history) <= 0).all()
    for move in np.vstack([np.eye(2), -np.eye(2)]):
        assert loss(np.clip(report.alpha + 1e-3 * move, 1e-3, 1)) >= report.objective * (1 - 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_literal_steps_descend_and_end_on_the_pseudoinverse(iris, seed):
    X, y = iris
    solver = BackAllocation.paper(class_order=[0, 1, 2])
    model = fastelm.fit(X, y, solver=solver, n_hidden=3, intercept=False, rng=seed)
    H, t = model.transform(X), (0.01 + 0.98 * y / 2) / 0.98
    fitted = H @ np.linalg.lstsq(H, t)[0]
    assert (np.diff(model.report.history) <= 0).all()
    assert model.report.objective == pytest.approx(np.sum((t - fitted) ** 2), rel=1e-4)
    assert_array_equal(model.predict(X), np.abs(fitted[:, None] - np.unique(t)).argmin(axis=1))


def test_alternation_and_projection_end_near_each_other(iris):
    slow, fast = (
        fastelm.fit(*iris, solver=BackAllocation(margin=0.1, method=method), n_hidden=3).report
        for method in ("alternation", "projection")
    )
    assert (np.diff(slow.history) <= 0).all()
    assert fast.objective <= slow.objective <= 1.3 * fast.objective


@pytest.mark.parametrize("coding", ["auto", "ordered", "per_class"])
@pytest.mark.parametrize("names", ["bac", "cab", "zy"])
def test_renaming_the_classes_changes_nothing(iris, names, coding):
    X, y = (array[-50 * len(names) :] for array in iris)
    y, names = y - y.min(), np.array(list(names))
    plain, renamed = (
        fastelm.fit(X, labels, solver=BackAllocation(coding=coding), n_hidden=4)
        for labels in (y, names[y])
    )
    assert plain.score(X, y) > 0.95
    assert_array_equal(renamed.predict(X), names[plain.predict(X)])
    assert_allclose(renamed.predict_proba(X), plain.predict_proba(X)[:, names.argsort()], atol=1e-6)
    assert_array_equal(renamed.report.class_order, names[plain.report.class_order])


def test_a_stated_order_is_used_even_if_it_is_bad(iris):
    X, y = iris
    order, labels = ["b", "a", "c"], np.array(list("abc"))[y]
    models = [
        fastelm.fit(X, labels, solver=BackAllocation(order)),
        fastelm.fit(X, pd.Categorical(labels, [*order, "d"], True), solver="back_allocation"),
        fastelm.fit(X, pl.Series(labels, dtype=pl.Enum(order)), solver="back_allocation"),
    ]
    for model in models:
        assert (model.report.coding, model.report.class_order.tolist()) == ("ordered", order)
        assert model.score(X, labels) < 0.8


def test_unordered_classes_get_nodes_of_their_own():
    X, y = load_digits(return_X_y=True)
    model = fastelm.fit(X, y, solver="back_allocation", n_hidden=20)
    assert model.report.coding == "per_class"
    assert model.score(X, y) > 0.94
    assert np.abs(model.output_weights).max() < 1e3


def test_unneeded_nodes_are_removed(iris):
    full, pruned = (
        fastelm.fit(*iris, solver=BackAllocation([0, 1, 2], prune=prune), n_hidden=30)
        for prune in (False, True)
    )
    assert pruned.n_hidden == 30 - len(pruned.report.removed_nodes) < 30 == full.n_hidden
    assert_array_equal(
        pruned.report.alpha, np.delete(full.report.alpha, pruned.report.removed_nodes)
    )
    assert pruned.report.objective <= 1.001 * full.report.objective


@pytest.mark.parametrize("shape", [(5000, 3), (12, 40)])
def test_regression_on_collinear_and_wide_inputs_is_no_worse_than_linear(shape):
    X, Y = smooth_data(*shape, n_outputs=2)
    X = np.c_[X, X[:, 0] - X[:, 1], np.full(len(X), 3.0)]
    model = fastelm.fit(X, Y, solver="back_allocation", rng=0)
    beta, offset = ridge_by_svd(X, Y, 0)
    assert np.sum((Y - model.predict(X)) ** 2) <= np.sum((Y - X @ beta - offset) ** 2) + 0.01


@pytest.mark.parametrize(
    ("solver", "settings", "message"),
    [
        ({"class_order": [0, 1]}, {}, "each class"),
        ({"class_order": [0, 1, 1, 2]}, {}, "each class"),
        ({"class_order": [0, 1, 2]}, {"task": "regression"}, "need classes"),
        ({"class_order": [0, 1, 2], "coding": "per_class"}, {}, "no effect"),
        ({"margin": 0.5}, {}, "margin"),
        ({"ridge": 0}, {}, "alternation"),
        ({}, {"hidden": "uniform"}, "own sigmoid nodes"),
        ({}, {"hidden": random_layer(4, 3)}, "own sigmoid nodes"),
        ({}, {"dtype": "float32"}, "float64"),
    ],
)
def test_settings_that_cannot_be_honoured(iris, solver, settings, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(*iris, solver=BackAllocation(**solver), **settings)
