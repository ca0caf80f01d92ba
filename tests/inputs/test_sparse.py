import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastelm
from tests.reference import smooth_data

X, Y = smooth_data(400, 8)
X = np.column_stack([X * (np.abs(X) > 0.8), np.zeros(400), np.full(400, 3.0)])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("solver", ["least_squares", "incremental", "quantile"])
@pytest.mark.parametrize("hidden", ["auto", "uniform"])
def test_sparse_input_gives_the_dense_model(form, solver, hidden):
    settings = {
        "solver": solver,
        "hidden": hidden,
        "n_hidden": 30,
        "sample_weight": np.arange(400) % 3,
    }
    model, expected = (fastelm.fit(data, Y, rng=0, **settings) for data in (form(X), X))
    assert_allclose(model.predict(form(X)), expected.predict(X), atol=1e-7)
    assert_allclose(model.transform(form(X[:1])), expected.transform(X[:1]), atol=1e-7)


def test_a_wide_matrix_is_never_made_dense(rng):
    rare = sparse.random_array((5000, 100_000), density=5e-5, random_state=rng)
    common = rng.random((5000, 5)) < 0.3
    matrix, y = sparse.hstack([rare, common]).tocsr(), common[:, 0] ^ common[:, 1]
    tracemalloc.start()
    score = fastelm.fit(matrix[:4000], y[:4000], n_hidden=100, rng=0).score(matrix[4000:], y[4000:])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert score > 0.95
    assert peak < 0.2 * (4000 * 100_000 * 8)


def test_bad_sparse_input():
    spoiled = X.copy()
    spoiled[5, 3] = np.nan
    with pytest.raises(ValueError, match="row 5, column 3"):
        fastelm.fit(sparse.csr_array(spoiled), Y)
    with pytest.raises(ValueError, match="complex"):
        fastelm.fit(sparse.csr_array(X * 1j), Y)
    with pytest.raises(ValueError, match="toarray"):
        fastelm.fit(sparse.csr_array(X), Y, solver="refine")
