"""Models in which only some columns act together, and the tools that find which should."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import fastelm
from fastelm.diagnostics import Interactions
from fastelm.sklearn import ELMRegressor


def shops(n_rows, seed=0):
    """Everything acts together: numbers, a level's slope, and the time between two dates."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=["a", "b", "c"])
    shop, (start, wait) = rng.integers(8, size=n_rows), rng.integers(400, size=(2, n_rows))
    X["shop"], X["start"] = [f"s{i}" for i in shop], np.datetime64("2022-01-01") + start
    X["end"] = X.start + pd.to_timedelta(wait, "D")
    truth = X.a + 2 * X.a * X.b + np.sin(3 * X.c) + (shop - 3.5) * X.c / 4 + (wait > 200) / 2
    return X, (truth + rng.normal(0, 0.2, n_rows)).to_numpy()


X, Y = shops(2500)
NEW, NEW_Y = shops(1000, 1)
TASKS = {
    "auto": Y,
    "poisson": np.random.default_rng(0).poisson(np.exp(Y / 2)),
    "quantile": Y,
    "huber": Y,
    "logistic": np.digitize(Y, [-0.5, 1]),
}


def together(model, first, second):
    """The largest second difference, which is 0 where two columns' effects add up."""
    rows, others = NEW[:200], NEW[200:400].set_axis(NEW.index[:200])
    scores = [
        model.decision_function(rows.assign(**{name: others[name] for name in swapped}))
        for swapped in ((), (first,), (second,), (first, second))
    ]
    return np.abs(scores[0] - scores[1] - scores[2] + scores[3]).max()


@pytest.mark.parametrize("solver", TASKS)
@pytest.mark.parametrize("allowed", [False, [["a", "b"], ["b", "c"]]])
def test_only_the_columns_of_one_list_act_together(solver, allowed):
    model = fastelm.fit(X, TASKS[solver], solver=solver, interactions=allowed, rng=0)
    for pair in itertools.combinations(X, 2):
        if list(pair) not in (allowed or ()):
            assert together(model, *pair) < 1e-9
    assert not allowed or together(model, "a", "b") > 0.5


@pytest.mark.parametrize("n_rows", [40, 2500])
def test_it_holds_beside_monotone(n_rows):
    options = {"interactions": [["a", "b"]], "monotone": {"a": 1, "c": 1}, "rng": 0}
    model = fastelm.fit(X[:n_rows], Y[:n_rows], **options)
    assert max(together(model, "a", "c"), together(model, "c", "shop")) < 1e-9
    for name in "ac":
        line = NEW.iloc[[0] * 41].assign(**{name: np.linspace(-1, 1, 41)})
        assert np.diff(model.predict(line)).min() > -1e-9


def test_it_holds_on_wide_rows(rng):
    wide = rng.normal(size=(500, 320))
    model = fastelm.fit(wide, wide[:, :9].sum(axis=1), interactions=False, rng=0)
    assert np.count_nonzero(model.hidden.weights, axis=0).max() == 1


def test_an_additive_model_finds_the_curves_and_its_contributions_are_those(rng):
    rows = rng.uniform(-2, 2, (4000, 3))
    curves = np.c_[np.sin(2 * rows[:, 0]), rows[:, 1] > 0.5, rows[:, 2] ** 2]
    model = fastelm.fit(
        rows, curves.sum(axis=1) + rng.normal(0, 0.3, 4000), interactions=False, rng=0
    )
    found = model.contributions(rows).values
    assert np.sqrt(np.mean((found - curves + curves.mean(axis=0)) ** 2)) < 0.06
    moved = np.c_[rows[::-1, 0], rows[:, 1:]]
    change = model.predict(moved) - model.predict(rows)
    assert_allclose(
        model.contributions(moved).values - found, np.c_[change, 0 * rows[:, 1:]], atol=1e-6
    )


def test_the_ranked_pairs_are_enough_for_a_refit():
    free = fastelm.fit(X, Y, rng=0)
    found = fastelm.diagnostics.interactions(free, X)
    assert set(found.pairs[:3]) == {("a", "b"), ("c", "shop"), ("start", "end")}
    assert found.strengths[found.pairs.index(("c", "shop"))] == pytest.approx(1 / 3, rel=0.2)
    assert found.strengths[found.pairs.index(("a", "b"))] == pytest.approx(2 / 3, rel=0.2)
    assert "a × b" in repr(found)
    estimator = ELMRegressor(interactions=found.pairs[:3], random_state=0).fit(X, Y)
    assert estimator.score(NEW, NEW_Y) > free.score(NEW, NEW_Y) - 0.005


def test_the_effect_of_a_pair_is_the_mean_prediction():
    model, rows = fastelm.fit(X, Y, rng=0), X[:300]
    found = fastelm.diagnostics.effect(model, rows, ("c", "shop"))
    assert found.average.shape == found.shares.shape == (24, 8)
    assert found.shares.sum() == pytest.approx(1)
    changed = rows.assign(c=found.values[0][3], shop=found.values[1][5])
    assert found.average[3, 5] == pytest.approx(model.predict(changed).mean(), abs=1e-4)
    ax = fastelm.plots.effects(model, rows, ("c", "shop"), Figure().subplots())
    assert_allclose(ax.images[0].get_array(), found.average)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"interactions": ["a", "b"]}, TypeError, "lists of columns"),
        ({"interactions": Interactions([("a", "b")], np.ones(1))}, TypeError, r"found\.pairs"),
        ({"interactions": 3}, TypeError, "lists of columns"),
        ({"interactions": [["a", "z"]]}, ValueError, "interactions names 'z'"),
        ({"interactions": False, "n_hidden": 9}, ValueError, "leave out hidden and n_hidden"),
        ({"interactions": False, "solver": "refine"}, ValueError, "solver='auto'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        fastelm.fit(X, Y, **options)


def test_sparse_rows_and_partial_fit_are_refused():
    with pytest.raises(ValueError, match="dense X"):
        fastelm.fit(csr_array(np.eye(9)), Y[:9], interactions=False)
    with pytest.raises(ValueError, match="cannot keep interactions out"):
        ELMRegressor(interactions=False).partial_fit(X, Y)
