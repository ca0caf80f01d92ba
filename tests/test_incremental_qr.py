import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastelm import IncrementalQR
from tests.reference import hidden_matrix, prefix_residuals, random_layer


def graded(rng, n_rows, n_columns, condition):
    U, V = (np.linalg.qr(rng.standard_normal((n, n_columns)))[0] for n in (n_rows, n_columns))
    return U * np.geomspace(1, 1 / condition, n_columns) @ V


def grown(A, y, step, **settings):
    qr = IncrementalQR(y, **settings)
    norms = [qr.add(A[:, start : start + step]) for start in range(0, A.shape[1], step)]
    return qr, np.concatenate(norms)


def assert_sound(qr, A, norms):
    assert np.linalg.norm(qr.Q.T @ qr.Q - np.eye(qr.rank)) <= 1e-12
    assert_allclose(qr.Q @ qr.R, A[:, qr.independent], rtol=0, atol=1e-13 * np.abs(A).max())
    assert_array_equal(np.tril(qr.R, -1), 0)
    assert (np.diff(norms) <= 0).all()
    assert norms[-1] == qr.residual_norm


@given(
    step=st.sampled_from([1, 2, 7, 100]),
    condition=st.sampled_from([1, 1e4, 1e8]),
    outputs=st.sampled_from([(), (3,)]),
)
def test_every_prefix_matches_a_fresh_solve(step, condition, outputs):
    rng = np.random.default_rng(0)
    A, y = graded(rng, 150, 70, condition), rng.standard_normal((150, *outputs))
    qr, norms = grown(A, y, step)
    assert qr.rank == 70
    assert_sound(qr, A, norms)
    assert_allclose(norms, prefix_residuals(A, y), rtol=0, atol=1e-8 * np.linalg.norm(y))
    expected = np.linalg.lstsq(A, y)[0]
    assert_allclose(qr.solve(), expected, atol=1e-6 * np.abs(expected).max(), strict=True)


@pytest.mark.parametrize("step", [1, 64])
@pytest.mark.parametrize("condition", [1e10, 1e14, 1e20])
def test_q_stays_orthogonal_at_any_condition(step, condition, rng):
    A, y = graded(rng, 300, 100, condition), rng.standard_normal(300)
    qr, norms = grown(A, y, step)
    assert_sound(qr, A, norms)
    assert np.linalg.norm(y - A @ qr.solve()) == pytest.approx(qr.residual_norm, rel=1e-3)


@pytest.mark.parametrize("step", [1, 200])
def test_iris_grown_to_200_nodes_has_the_rank_of_its_distinct_rows(iris, step):
    X, y = iris
    H = hidden_matrix(random_layer(4, 200), (X - X.mean(axis=0)) / X.std(axis=0))
    qr, norms = grown(H, y, step)
    assert_sound(qr, H, norms)
    assert qr.rank == 149
    assert_allclose(H @ qr.solve(), y, atol=1e-6)


@pytest.mark.parametrize("step", [1, 50])
def test_dependent_columns_change_nothing(step, rng):
    base, y = graded(rng, 200, 20, 1e9), rng.standard_normal(200)
    hidden_dependence = base @ np.linalg.svd(base)[2][-1]  # tiny, by cancellation
    extras = [base[:, 3], np.zeros(200), hidden_dependence, np.ones(200), np.full(200, 7.0)]
    A = np.column_stack([base, *extras, rng.standard_normal(200)])
    qr, norms = grown(A, y, step)
    assert_sound(qr, A, norms)
    assert_array_equal(np.flatnonzero(~qr.independent), [20, 21, 22, 24])
    assert_array_equal(qr.solve()[~qr.independent], 0)
    assert norms[19] == norms[22]


def test_a_tiny_residual_is_measured_not_lost_to_cancellation(rng):
    A = rng.standard_normal((100, 10))
    y = A.sum(axis=1) + 1e-10 * rng.standard_normal(100)
    assert grown(A, y, 10)[0].residual_norm == pytest.approx(prefix_residuals(A, y)[-1], rel=1e-4)


def test_units_do_not_matter(rng):
    A, y = rng.standard_normal((30, 3)), rng.standard_normal(30)
    units = np.array([1e-90, 1, 1e250])
    qr, _ = grown(A * units, y * 1e200, 3)
    assert_allclose(qr.solve() * units / 1e200, np.linalg.lstsq(A, y)[0])


@pytest.mark.parametrize("step", [1, 40])
def test_threads_split_the_rows(step, rng):
    A, y = rng.uniform(size=(30_001, 40)), rng.standard_normal(30_001)
    qr, norms = grown(A, y, step, n_threads=3)
    assert_sound(qr, A, norms)
    assert_allclose(qr.solve(), np.linalg.lstsq(A, y)[0], atol=1e-12)


def test_rejected_input_leaves_the_state():
    qr = IncrementalQR([3, 4])
    for bad, message in (([1, 2, 3], "3 rows"), ([1, np.nan], "row 1"), ([], "empty")):
        with pytest.raises(ValueError, match=message):
            qr.add(bad)
    assert (qr.rank, qr.residual_norm, qr.solve().shape) == (0, 5, (0,))
    assert_array_equal(qr.add([[1, 0, 1], [0, 1, 1]]), [4, 0, 0])
