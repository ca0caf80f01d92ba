"""On a real cluster of worker processes, on loopback."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.reference import hidden_matrix, random_layer, ridge_by_svd, smooth_data

LAYER = random_layer(4, 20)
X, Y = smooth_data(9000, n_outputs=2)
UNEVEN = (1, 0, 3999, 0, 2000, 3000)
LAZY = da.from_array(X, chunks=(UNEVEN, 2))


@pytest.fixture(autouse=True, scope="module")
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("ridge", [0, "auto"])
@pytest.mark.parametrize("y", [da.from_array(Y, (UNEVEN, 2)), da.from_array(Y, (700, 1)), Y])
def test_uneven_and_empty_chunks_give_the_fit_in_memory(y, ridge):
    settings = {
        "hidden": LAYER,
        "solver": fastelm.LeastSquares(ridge),
        "sample_weight": np.arange(9000) % 4,
    }
    model = fastelm.fit(LAZY, y, **settings)
    predicted = model.predict(LAZY)
    assert isinstance(predicted, da.Array)
    assert predicted.shape == Y.shape
    weights = settings["sample_weight"]
    beta, offset = ridge_by_svd(H := hidden_matrix(LAYER, X), Y, model.report.ridge, weights)
    assert_allclose(predicted.compute(), H @ beta + offset, atol=1e-8)


def test_unknown_chunks():
    keep, lazy_keep = X[:, 0] > 0, LAZY[:, 0] > 0
    for y in (da.from_array(Y[:, 0], (UNEVEN,))[lazy_keep], Y[keep, 0]):
        model = fastelm.fit(LAZY[lazy_keep], y, hidden=LAYER, rng=0)
        expected = fastelm.fit(X[keep], Y[keep, 0], hidden=LAYER, rng=0).predict(X[keep])
        assert_allclose(model.predict(LAZY[lazy_keep]).compute(), expected, atol=1e-8)


def test_frames_with_a_class_that_most_chunks_lack():
    labels = np.where(Y[:, 0] > 0, "up", "down").astype(object)
    labels[-3:] = "rare"
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=labels)
    lazy = dd.from_pandas(frame, npartitions=7)
    model = fastelm.fit(
        lazy[list("abcd")], lazy["label"], n_hidden=60, solver="least_squares", rng=0
    )
    solver = fastelm.LeastSquares(model.report.ridge)
    expected = fastelm.fit(X, labels, hidden=model.hidden, solver=solver)
    shuffled = lazy[list("dcab")]
    assert model.classes.tolist() == ["down", "rare", "up"]
    assert_allclose(
        model.decision_function(shuffled).compute(), expected.decision_function(X), atol=1e-8
    )
    assert_array_equal(model.predict(shuffled).compute(), expected.predict(X))
    assert model.score(shuffled, lazy["label"]) > 0.9


def test_the_data_is_read_twice_at_most_and_blas_is_restored(client, tmp_path):
    def logged(block, block_id=None):
        with open(tmp_path / "reads", "a") as log:
            print(block_id[0], file=log)
        return block

    def blas_threads():
        from threadpoolctl import threadpool_info

        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def set_blas_threads(count):
        from fastelm._runtime.blas_threads import _blas_libraries, _set_threads

        for library in _blas_libraries():
            _set_threads(library, count)

    client.run(set_blas_threads, 2)  # Dask starts workers at 1, where nothing needs restoring
    before = client.run(blas_threads)
    assert all(2 in counts for counts in before.values())
    source = da.from_array(X, (1000, 4)).map_blocks(logged, meta=X[:0])
    fastelm.fit(source, Y, n_hidden=30, solver=fastelm.LeastSquares(1))
    assert sorted((tmp_path / "reads").read_text().split()) == sorted("012345678" * 2)
    assert client.run(blas_threads) == before


def test_errors():
    with pytest.raises(ValueError, match=r"in chunk 2: X has a missing value \(NaN\) at row 4"):
        fastelm.fit(da.where(X[5, 1] == LAZY, np.nan, LAZY), Y, encode=False)
    with pytest.raises(ValueError, match=r"Quantile solver needs all rows .*0\.000288 GB"):
        fastelm.fit(LAZY, Y, solver="quantile", n_hidden=5)
    with pytest.raises(ValueError, match="y has 8999 rows"):
        fastelm.fit(LAZY, Y[1:])
    with pytest.raises(ValueError, match="3 columns"):
        fastelm.fit(X, Y, hidden=LAYER).predict(LAZY[:, :3])


def test_a_worker_that_dies_mid_fit_changes_nothing(client, tmp_path):
    def fatal_once(block, block_id=None):
        if block_id[0] == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    source = da.from_array(X, (1000, 4)).map_blocks(fatal_once, meta=X[:0])
    model = fastelm.fit(source, Y[:, 0], hidden=LAYER)
    assert (tmp_path / "died").exists()
    assert_allclose(model.predict(X), fastelm.fit(X, Y[:, 0], hidden=LAYER).predict(X), atol=1e-8)
    client.wait_for_workers(2, timeout=60)


def test_errors_name_the_chunk_and_the_remedy():
    with pytest.raises(ValueError, match=r"in chunk 2: X has a missing value \(NaN\) at row 4"):
        fastelm.fit(X, Y, hidden=LAYER).predict(da.where(X[5, 1] == LAZY, np.nan, LAZY)).compute()
    frame = dd.from_pandas(pd.DataFrame(X), chunksize=4500)
    with pytest.raises(ValueError, match="partition them alike"):
        fastelm.fit(frame, dd.from_pandas(pd.Series(Y[:, 0]), chunksize=5000))


def test_a_shuffle_between_workers_keeps_rows_paired():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=Y[:, 0], key=np.arange(9000) % 97)
    side = dd.from_pandas(pd.DataFrame({"key": range(97)}), npartitions=3)
    merged = dd.from_pandas(frame, npartitions=5).merge(side, on="key", broadcast=False)
    model = fastelm.fit(merged[list("abcd")], merged.y, hidden=LAYER)
    assert_allclose(model.predict(X), fastelm.fit(X, Y[:, 0], hidden=LAYER).predict(X), atol=1e-8)
    assert model.score(merged[list("abcd")], merged.y) == pytest.approx(model.score(X, Y[:, 0]))
    with pytest.raises(ValueError, match="cannot be paired"):
        model.score(merged[list("abcd")], Y[:, 0])
