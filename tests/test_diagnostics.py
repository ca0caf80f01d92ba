"""The diagnostics, and through them the examples and propositions of Fu et al."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm.diagnostics import diagnose, numerical_rank, stability
from tests.reference import hidden_matrix, prefix_residuals, random_layer, smooth_data

seeds = st.integers(0, 10**6)


def test_example_1_the_sigmoid_can_lower_the_rank():
    S = np.array([[2, 1], [1, np.log(np.cosh(1))]])
    assert np.linalg.det(S) == pytest.approx(-0.1324, abs=1e-4)
    assert (numerical_rank(S), numerical_rank(fastelm.sigmoid(S))) == (2, 1)


@pytest.mark.parametrize("epsilon", [1e-3, 1e-9])
def test_example_2_the_pseudoinverse_jumps_where_the_rank_changes(epsilon):
    result = stability([[1, 0], [0, 0], [0, 0]], [1, 1, 1], [[0, 0], [0, epsilon], [0, 0]])
    assert (result.rank, result.perturbed_rank, result.bound) == (1, 2, None)
    assert result.movement == pytest.approx(1 / epsilon)
    assert "rank changes" in str(result)


@given(seed=seeds, n_hidden=st.integers(1, 12))
def test_propositions_1_and_2_a_linear_map_gains_nothing(seed, n_hidden):
    X, y = smooth_data(50, 5, seed=seed)
    X = np.column_stack([X, X[:, 0] - X[:, 1]])
    found = diagnose(fastelm.fit(X, y, hidden="uniform", n_hidden=n_hidden, rng=seed), X, y)
    assert (found.A.rank, found.S.rank) == (5, min(5, n_hidden))
    assert found.A.residual == pytest.approx(prefix_residuals(np.c_[np.ones(50), X], y)[-1])
    if n_hidden >= 5:
        assert found.S.residual == pytest.approx(found.A.residual)
    else:
        assert found.S.residual > found.A.residual


@given(seeds)
def test_proposition_3_a_node_never_raises_the_residual(seed):
    X, y = smooth_data(40, 2, seed=seed)
    H = hidden_matrix(random_layer(2, 60, seed=seed), X)
    norms = fastelm.IncrementalQR(y).add(H)
    assert (np.diff(norms) <= 0).all()
    assert_allclose(norms[:10], prefix_residuals(H[:, :10], y), rtol=1e-7)


@pytest.mark.parametrize("n_hidden", [30, 149, 200])
def test_proposition_4_holds_with_random_weights_and_bias(iris, n_hidden):
    found = diagnose(fastelm.fit(*iris, hidden="uniform", n_hidden=n_hidden, rng=0), *iris)
    assert (found.distinct_rows, found.S.rank, found.H.rank) == (149, 4, min(n_hidden, 149))


def test_proposition_4_fails_as_stated(rng):
    assert numerical_rank(fastelm.sigmoid(np.outer(rng.standard_normal(30), [1, 1, 2]))) == 2
    points = rng.standard_normal((20, 4))
    S = np.vstack([points, -points]) @ rng.uniform(-1, 1, (4, 60))
    assert numerical_rank(fastelm.sigmoid(S)) == 21


def test_proposition_5_at_full_rank_the_solution_is_continuous(rng):
    H, direction = rng.standard_normal((2, 30, 8))
    moves = [stability(H, np.ones(30), size * direction).movement for size in (1e-4, 1e-6, 1e-8)]
    assert_allclose(np.diff(np.log10(moves)), -2, atol=0.01)


@given(seed=seeds, rank=st.integers(1, 6), size=st.floats(1e-8, 1e-2), outputs=st.integers(1, 3))
def test_proposition_6_bounds_the_movement(seed, rank, size, outputs):
    rng = np.random.default_rng(seed)
    left, right = rng.standard_normal((20, rank)), np.linalg.qr(rng.standard_normal((6, rank)))[0].T
    H, b = left @ right, rng.standard_normal((20, outputs))
    delta_H = size * rng.standard_normal(left.shape) @ right  # keeps the rank
    result = stability(H, b, delta_H, size * b)
    solution, moved = (np.linalg.pinv(M, 1e-10) @ b for M in (H, H + delta_H))
    assert result.movement == pytest.approx(np.linalg.norm((1 + size) * moved - solution), rel=1e-4)
    assert result.movement <= result.bound


def test_the_bound_on_a_case_worked_by_hand():
    # ‖H⁺‖ = 1/2, Δ = 1/2, β = 2, ‖r‖ = 3 and ‖δb‖ = 1, so the bound is 1 · (4 + 1 + 3).
    assert stability([[2], [0]], [4, 3], [[0], [1]], [1, 0]).bound == pytest.approx(8)
    too_large = stability([[2], [0]], [4, 3], [[0], [2]])
    assert too_large.bound is None
    assert "not below 1" in str(too_large)


def test_advice_names_what_is_wrong(iris):
    X, y = iris
    healthy = diagnose(model := fastelm.fit(X, y, hidden="uniform", n_hidden=10, rng=0), X, y)
    assert healthy.advice == []
    assert healthy.condition == pytest.approx(np.linalg.cond(model.transform(X)))
    assert healthy.stability.movement <= healthy.stability.bound

    layer = fastelm.HiddenLayer(np.ones((4, 3)), [-14, 50, -50])
    saturated = diagnose(fastelm.fit(X, y, hidden=layer), X, y)
    assert_array_equal(saturated.saturated_nodes, [1, 2])
    assert "2 of 3 nodes are saturated" in str(saturated)

    flat = diagnose(fastelm.fit(X, y, hidden=random_layer(4, 200, gain=0.01)), X, y)
    for finding in ("149 distinct rows", "of a possible 149", "ill-conditioned"):
        assert finding in str(flat)


def test_bad_input(iris):
    X, y = iris
    with pytest.raises(ValueError, match="unknown class 3 at row 100"):
        diagnose(fastelm.fit(X, y), X, y + 1)
    with pytest.raises(ValueError, match="shape"):
        stability(X, y, X[1:])
