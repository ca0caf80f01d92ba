"""What a report tells people."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import fastelm
from fastelm._contest.solution import _summary
from fastelm._holdout.metrics import area_under_curve

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(8000, 40))).add_prefix("x")
X["<b>$town$</b>\n"], X["id"] = RNG.choice(["Ely", "Hull"], 8000), np.arange(8000)
Y = 3 * X.x7 + X.x2 + 4 * (X.iloc[:, 40] == "Ely") + RNG.normal(size=8000)


def test_a_regression_is_set_beside_a_constant():
    model = fastelm.fit(X[:4000], Y[:4000], rng=0)
    report, truth = model.report, Y[4000:]
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    guesses = model.predict(X[4000:]), np.full(4000, Y[:4000].mean())
    assert_allclose(
        report.metrics, [[f(truth, own) for f in scores] for own in guesses], 0.05, 0.01
    )
    assert_allclose(report.importances[[7, 40, 2]], [3 / 6, 2 / 6, 1 / 6], atol=0.07)
    lines = str(report).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert [line.split()[0] for line in lines[7:10]] == ["x7", "<b>$town$</b>\\n", "x2"]
    assert "dropped: id" in str(report)
    assert "<b>$town" not in model._repr_html_()
    assert "&lt;b&gt;$town" in model._repr_html_()


@pytest.mark.parametrize("solver", ["auto", "least_squares"])
def test_so_is_a_classifier(solver):
    rows, labels = X[["x7", "x2", "x0"]], Y > 4
    model = fastelm.fit(rows[:4000], labels[:4000], solver=solver, rng=0)
    chances, truth = model.predict_proba(rows[4000:])[:, 1], labels[4000:]
    expected = [
        [
            metrics.log_loss(truth, own),
            metrics.roc_auc_score(truth, own),
            np.mean((own > 0.5) == truth),
        ]
        for own in (chances, np.full(4000, labels[:4000].mean()))
    ]
    assert model.report.metric_names.tolist() == ["log loss", "AUC", "accuracy"]
    assert_allclose(model.report.metrics, expected, atol=0.04)


def test_the_area_under_the_curve_is_scikit_learns(rng):
    chances, codes, weights = (
        rng.multinomial(5, [1 / 3] * 3, 200) / 5,
        rng.integers(3, size=200),
        rng.random(200),
    )
    expected = metrics.roc_auc_score(codes, chances, sample_weight=weights, multi_class="ovr")
    assert area_under_curve(chances, codes, weights) == pytest.approx(expected)


def test_nodes_of_one_kind_are_counted_together():
    found = ("3 linear", "", "40 linear, 2 logs", "linear in all features")
    fit = SimpleNamespace(parts=[SimpleNamespace(nodes=SimpleNamespace(summary=s)) for s in found])
    assert _summary(fit) == "43 linear, 2 logs, linear in all features"


@pytest.mark.parametrize("hidden", ["auto", "radial", fastelm.RandomNodes(direct=True)])
def test_a_columns_share_is_that_of_swapping_it_in_whole_predictions(hidden, rng):
    X = rng.standard_normal((400, 40))
    model = fastelm.fit(X, 3 * (X[:, 35] > 0) + np.sin(X[:, 0]), hidden=hidden, rng=0)
    rows, sizes = model.baseline, []
    for column in range(40):
        swapped = rows.copy()
        swapped[:, column] = np.roll(rows[:, column], 1)
        sizes.append(np.linalg.norm(model.predict(swapped) - model.predict(rows)))
    assert_allclose(model.report.importances, sizes / np.sum(sizes), atol=1e-8)
