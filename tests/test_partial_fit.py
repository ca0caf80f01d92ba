"""`partial_fit` after `fit`: the grids and the loss stay, and new rows count for their share."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance, mean_squared_error

from fastelm import Quantile
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import sharp_data

X, TRUTH = sharp_data(16_000)
FIRST, MORE, NEW, RNG = (
    slice(4000),
    slice(4000, 5500),
    slice(11_000, None),
    np.random.default_rng(4),
)
Y = TRUTH + RNG.normal(0, 0.4, len(X))
CASES = {
    "numbers": (ELMRegressor(), Y, mean_squared_error),
    "counts": (ELMRegressor(solver="poisson"), RNG.poisson(np.exp(TRUTH)), mean_poisson_deviance),
    "quantile": (
        ELMRegressor(solver=Quantile(0.8)),
        Y,
        lambda *a: mean_pinball_loss(*a, alpha=0.8),
    ),
    "two classes": (ELMClassifier(), RNG.logistic(2 * TRUTH) > 0, log_loss),
    "three classes": (ELMClassifier(), np.digitize(Y, [-0.8, 0.8]), log_loss),
}


@pytest.mark.parametrize("name", CASES)
def test_more_rows_like_the_first_do_no_harm(name):
    estimator, y, loss = CASES[name]
    predict = getattr(estimator.set_params(random_state=0), "predict_proba", estimator.predict)
    estimator.fit(X[FIRST], y[FIRST])
    before = loss(y[NEW], predict(X[NEW]))
    for rows in (slice(5500, 5501), slice(5501, 5520), MORE):
        estimator.partial_fit(X[rows], y[rows])
        assert estimator.model_.grids
        assert loss(y[NEW], predict(X[NEW])) < 1.005 * before


@pytest.mark.parametrize("batches", [1, 7])
def test_rows_that_have_drifted_move_it_by_their_share(batches):
    estimator, drift = (
        ELMRegressor(random_state=0).fit(X[FIRST], Y[FIRST]),
        2 + 3 * X[:, 0] * X[:, 1],
    )
    before = estimator.predict(X[NEW])
    for rows in np.array_split(np.arange(4000, 11_000), batches):
        estimator = pickle.loads(pickle.dumps(estimator.partial_fit(X[rows], (Y + drift)[rows])))
    assert np.sqrt(np.mean((estimator.predict(X[NEW]) - before - 7 / 11 * drift[NEW]) ** 2)) < 0.15


def test_a_weight_counts_as_so_many_rows():
    estimator = ELMRegressor(random_state=0).fit(X[FIRST], Y[FIRST])
    before, weights = estimator.predict(X), np.resize([0, 16 / 3], 1500)
    estimator.partial_fit(X[MORE], Y[MORE] + np.where(weights, 2, -50), sample_weight=weights)
    assert np.mean(estimator.predict(X) - before) == pytest.approx(1, abs=0.05)


def test_late_levels_and_classes_are_learnt():
    table = pd.DataFrame(X).add_prefix("x").assign(shop=RNG.choice(list("abc"), len(X)))
    late = table.assign(shop="d")
    regressor = ELMRegressor(random_state=0).fit(table[FIRST], Y[FIRST])
    before = regressor.predict(table[NEW])
    regressor.partial_fit(late[4000:4200], Y[4000:4200] + 1.5)
    assert np.mean(regressor.predict(late[NEW]) - TRUTH[NEW]) == pytest.approx(1.5, abs=0.15)
    assert_allclose(regressor.predict(table[NEW]), before, atol=0.15)
    assert regressor.predict_interval(late[:3])[0].shape == (3,)
    labels = np.where(Y > 0, "up", "down")
    classifier = ELMClassifier(random_state=0).fit(table[FIRST], labels[FIRST])
    classifier.partial_fit(late[4000:4200], ["closed"] * 200)
    assert np.mean(classifier.predict(late[NEW]) == "closed") > 0.95
    assert classifier.score(table[NEW], labels[NEW]) > 0.9


def test_a_refused_batch_changes_nothing():
    estimator = ELMRegressor(solver="poisson", random_state=0).fit(X[FIRST], np.exp(Y[FIRST]))
    twin = pickle.loads(pickle.dumps(estimator))
    with pytest.raises(ValueError, match="poisson"):
        estimator.partial_fit(X[MORE], Y[MORE])
    for own in (estimator, twin):
        own.partial_fit(X[MORE], np.exp(Y[MORE]))
    assert_array_equal(estimator.predict(X), twin.predict(X))
