"""HDF5, streams and Dask. It writes 1.7 GB to the temporary folder, and holds as much in memory."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array
import h5py
import hpelm
import numpy as np
from distributed import Client, LocalCluster, wait
from pyoselm import OSELMRegressor

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, faster, race, require_close, within
from asv_bench.compare.least_squares import fit_ours
from asv_bench.suite.inputs import regression, uniform_layer
from asv_bench.suite.workloads import RIDGE, stream

COLUMNS = harness.COLUMNS


def fit_hdf5(folder: str) -> fastelm.Model:
    with h5py.File(f"{folder}/X.h5") as X, h5py.File(f"{folder}/y.h5") as y:
        return fit_ours(X["data"], y["data"], uniform_layer(20, 200))


def fit_hpelm(folder: str) -> hpelm.HPELM:
    """With large batches, which suit it far better than its default of 1,000 rows."""
    model, layer = hpelm.HPELM(20, 1, norm=RIDGE, batch=50_000), uniform_layer(20, 200)
    model.add_neurons(200, "sigm", -layer.weights, -layer.bias)
    with contextlib.redirect_stdout(io.StringIO()):
        model.train(f"{folder}/X.h5", f"{folder}/y.h5", "r")
    return model


def hdf5_rows() -> Iterator[Row]:
    X, y = regression(10_000_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("X", X), ("y", y[:, None])):
            with h5py.File(f"{folder}/{name}.h5", "w") as file:
                file["data"] = array
        contenders = {
            "fastelm": partial(fit_hdf5, folder),
            "in memory": partial(fit_ours, X, y, uniform_layer(20, 200)),
            "hpelm's HPELM": partial(fit_hpelm, folder),
        }
        times, results = race(contenders, 1, own=("fastelm", "in memory"), warm_up=False)
        peak = 1e-6 * harness.peak_bytes(
            "import fastelm, h5py; from asv_bench.suite.inputs import *\n"
            f"X, y = (h5py.File({folder!r} + name)['data'] for name in ('/X.h5', '/y.h5'))\n"
            f"solver = fastelm.LeastSquares({RIDGE})\n"
            "fastelm.fit(X, y, hidden=uniform_layer(20, 200), solver=solver)"
        )
    work, ours = "10,000,000 × 20 from HDF5, 200 nodes", results["fastelm"].predict(X[:1000])
    require_close(work, ours, results["in memory"].predict(X[:1000]), 1e-8)
    require_close(work, ours, results["hpelm's HPELM"].nnet._predict(X[:1000]), 1e-7)
    yield within(work, times, "in memory")
    yield faster(work, times, "hpelm's HPELM")
    yield ("its peak memory", f"{peak:.0f} MB", "", "", "")


def fit_oselm(X: np.ndarray, y: np.ndarray) -> OSELMRegressor:
    model = OSELMRegressor(n_hidden=200)
    for start in range(0, len(X), 1000):
        model.partial_fit(X[start : start + 1000], y[start : start + 1000])
    return model


def stream_rows() -> Iterator[Row]:
    X, y = regression(200_000, 20)
    layer, solver = uniform_layer(20, 200), fastelm.LeastSquares(RIDGE)
    contenders = {
        "fastelm": partial(stream, X, y, layer, 1000),
        "one fit": partial(fastelm.fit, X, y, hidden=layer, solver=solver),
        "pyoselm": partial(fit_oselm, X, y),
    }
    times, results = race(contenders, 2, own=("fastelm", "one fit"))
    work = "`Stream`, 200 batches of 1,000, 200 nodes"
    require_close(work, results["fastelm"].predict(X), results["one fit"].predict(X), 1e-8)
    # pyoselm draws its own nodes, so only the quality of the fits can agree.
    require_close(work, results["fastelm"].score(X, y), results["pyoselm"].score(X, y), 0.5)
    yield within(work, times, "one fit")
    yield faster(work, times, "pyoselm")


def dask_rows() -> Iterator[Row]:
    X, y = regression(2_000_000, 20)
    layer = uniform_layer(20, 500)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        lazy = [
            dask.array.concatenate(
                [
                    dask.array.from_delayed(client.scatter(p), p.shape, p.dtype)
                    for p in np.split(array, 40)
                ]
            ).persist()
            for array in (X, y)
        ]
        wait(lazy)
        fit_ours(*(array[:100_000] for array in lazy), layer)  # the workers load their kernels
        contenders = {
            "fastelm": partial(fit_ours, *lazy, layer),
            "in memory": partial(fit_ours, X, y, layer),
        }
        times, results = race(contenders, 1, own=contenders, warm_up=False)
    work = "Dask, 2 single-thread workers, 2,000,000 × 20, 500 nodes"
    require_close(work, *(model.predict(X[:10_000]) for model in results.values()), 1e-8)
    yield within(work, times, "in memory")


def rows(data: Path | None) -> Iterator[Row]:
    yield from stream_rows()
    yield from hdf5_rows()
    yield from dask_rows()
