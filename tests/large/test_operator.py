"""H's products and summaries do not depend on where the rows live."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit

from fastelm._fit.reading import read_problem
from fastelm._fit.settings import check_settings
from fastelm._operator.matrix import Readout
from tests.reference import hidden_matrix, random_layer, smooth_data, weighted_design

LAYER = random_layer(4, 12)
X, SIGNAL = smooth_data(5000)
LABELS, WEIGHTS = SIGNAL > 0, np.arange(5000) % 4 * (np.arange(5000) > 1500)
BETA, OFFSET = np.linspace(-1, 1, 12)[:, None], np.array([0.3])

KEPT = WEIGHTS > 0
DENSE, SIGNS = hidden_matrix(LAYER, X[KEPT]), 2.0 * LABELS[KEPT, None] - 1
OUTPUTS = DENSE @ BETA + OFFSET


def logistic_residuals(outputs, Y):
    return (Y + 1) / 2 - expit(outputs)


@pytest.fixture(params=["memory", "sparse", "disk", "dask"])
def H(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 2000)
    np.save(tmp_path / "X.npy", X)
    stored = {
        "memory": X,
        "sparse": scipy.sparse.csr_array(X),
        "disk": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "dask": da.from_array(X, (700, 2)),
    }[request.param]
    problem = read_problem(
        stored, LABELS, WEIGHTS, check_settings("least_squares", None, LAYER, "auto", True)
    )
    assert (problem.all_rows is not None) == (request.param in ("disk", "dask"))
    return problem.hidden_matrix(LAYER)


def test_the_product(H):
    assert_allclose(H.times(BETA, OFFSET), OUTPUTS, atol=1e-12)


def test_the_transposed_product(H):
    expected = DENSE.T @ (WEIGHTS[KEPT, None] * logistic_residuals(OUTPUTS, SIGNS))
    assert_allclose(H.transposed_times(Readout(BETA, OFFSET), logistic_residuals), expected)


@pytest.mark.parametrize("route", ["gram", "factor", "rounded"])
def test_the_summary(H, route):
    factored, slack = route == "factor", 1e6 if route == "rounded" else 1
    weights, table = WEIGHTS[KEPT], np.c_[DENSE, SIGNS]
    centred, _, mean, _ = weighted_design(table, table, weights)

    summary = H.summary(route)
    scatter = summary.spread @ summary.spread.T if factored else summary.spread
    assert (summary.n_rows, summary.weight) == (KEPT.sum(), pytest.approx(weights.sum(), rel=1e-12))
    assert_allclose(summary.mean, mean, atol=1e-12 * slack)
    norms = np.linalg.norm(centred, axis=0)
    assert_allclose(
        np.triu(scatter - centred.T @ centred) / norms / norms[:, None], 0, atol=1e-12 * slack * 300
    )
