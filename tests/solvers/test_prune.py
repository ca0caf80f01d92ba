import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.reference import (
    hidden_matrix,
    leave_one_out_error,
    random_layer,
    ridge_by_svd,
    smooth_data,
)


def objective(H, y, ridge, weights):
    beta, offset = ridge_by_svd(H, y, ridge, weights)
    return np.sum(weights @ np.square(y - H @ beta - offset)) + ridge * np.square(beta).sum()


@pytest.mark.parametrize("ridge", [0, 0.05])
def test_it_is_forward_selection_with_exact_leave_one_out(ridge, rng):
    (X, y), wide, weights = (
        smooth_data(80, noise=0.3),
        random_layer(4, 25, gain=2),
        rng.uniform(0.5, 2, 80),
    )
    model = fastelm.fit(X, y, hidden=wide, solver=fastelm.Prune(ridge), sample_weight=weights)
    H, report, chosen = hidden_matrix(wide, X), model.report, []
    for size in range(12):
        others = sorted(set(range(25)) - set(chosen))
        chosen.append(
            min(others, key=lambda node: objective(H[:, [*chosen, node]], y, ridge, weights))
        )
        assert report.history[size] == pytest.approx(objective(H[:, chosen], y, ridge, weights))
        assert report.validation_rmse[size] ** 2 == pytest.approx(
            leave_one_out_error(H[:, chosen], y, ridge, weights)
        )
    assert report.ranking[:12].tolist() == chosen
    assert report.validation_rmse[model.n_hidden - 1] < 1.002 * report.validation_rmse.min()
    kept = np.sort(report.ranking[: model.n_hidden])
    assert_array_equal(model.hidden.weights, wide.weights[:, kept])
    assert_allclose(model.output_weights, ridge_by_svd(H[:, kept], y, ridge, weights)[0], atol=1e-7)


@pytest.mark.parametrize("n_hidden", [200, 400])
def test_it_finds_the_few_nodes_that_made_y(n_hidden, rng):
    X, wide = 2 * rng.standard_normal((1000, 20)), random_layer(20, n_hidden)
    Y = hidden_matrix(wide, X)[:, [3, 77, 150]] @ rng.uniform(
        1, 2, (3, 2)
    ) + 0.01 * rng.standard_normal((1000, 2))
    model = fastelm.fit(X, Y, hidden=wide, solver="prune")
    assert set(model.report.ranking[:3]) == {3, 77, 150}
    assert model.score(X, Y) > 0.999


def test_the_default_is_smaller_and_about_as_good():
    X, y = smooth_data(3000, noise=0.3)
    solvers = "prune", "least_squares"
    pruned, whole = (fastelm.fit(X[:1500], y[:1500], solver=s, rng=0) for s in solvers)
    assert pruned.n_hidden < whole.n_hidden / 4
    assert pruned.score(X[1500:], y[1500:]) > whole.score(X[1500:], y[1500:]) - 0.02


def test_without_a_ridge_it_does_not_interpolate_the_noise():
    X, y = smooth_data(1400, noise=0.3)
    assert (
        fastelm.fit(X[:400], y[:400], solver=fastelm.Prune(0), rng=1).score(X[400:], y[400:]) > 0.3
    )
