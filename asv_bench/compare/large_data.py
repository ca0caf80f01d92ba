"""HDF5, streams and Dask. Each is set against the same fit in memory."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array
import h5py
import numpy as np
from distributed import Client, LocalCluster, wait

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.given_nodes import fit_ours
from asv_bench.compare.harness import Row, race, require_close, within
from asv_bench.suite.inputs import regression, uniform_layer
from asv_bench.suite.workloads import RIDGE, stream

COLUMNS = harness.COLUMNS


def fit_hdf5(folder: str) -> fastelm.Model:
    with h5py.File(f"{folder}/X.h5") as X, h5py.File(f"{folder}/y.h5") as y:
        return fit_ours(X["data"], y["data"], uniform_layer(20, 200))


def hdf5_rows() -> Iterator[Row]:
    X, y = regression(2_000_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("X", X), ("y", y[:, None])):
            with h5py.File(f"{folder}/{name}.h5", "w") as file:
                file["data"] = array
        contenders = {
            "fastelm": partial(fit_hdf5, folder),
            "in memory": partial(fit_ours, X, y, uniform_layer(20, 200)),
        }
        times, results = race(contenders, 1, own=("fastelm", "in memory"), warm_up=False)
        (peak,) = harness.in_new_process(
            "import fastelm, h5py; from asv_bench.suite.inputs import *\n"
            f"X, y = (h5py.File({folder!r} + name)['data'] for name in ('/X.h5', '/y.h5'))\n"
            f"solver = fastelm.LeastSquares({RIDGE})\n"
            "fastelm.fit(X, y, hidden=uniform_layer(20, 200), solver=solver)"
        )
    work, ours = "2,000,000 × 20 from HDF5, 200 nodes", results["fastelm"].predict(X[:1000])
    require_close(work, ours, results["in memory"].predict(X[:1000]), 1e-8)
    yield within(work, times, "in memory")
    yield ("its peak memory", f"{peak:.2f} GB", "", "", "")


def stream_rows() -> Iterator[Row]:
    X, y = regression(200_000, 20)
    layer, solver = uniform_layer(20, 200), fastelm.LeastSquares(RIDGE)
    contenders = {
        "fastelm": partial(stream, X, y, layer, 1000),
        "one fit": partial(fastelm.fit, X, y, hidden=layer, solver=solver),
    }
    times, results = race(contenders, 2, own=("fastelm", "one fit"))
    work = "`Stream`, 200 batches of 1,000, 200 nodes"
    require_close(work, results["fastelm"].predict(X), results["one fit"].predict(X), 1e-8)
    yield within(work, times, "one fit")


def dask_rows() -> Iterator[Row]:
    X, y = regression(2_000_000, 20)
    layer = uniform_layer(20, 200)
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
    work = "Dask, 2 single-thread workers, 2,000,000 × 20, 200 nodes"
    require_close(work, *(model.predict(X[:10_000]) for model in results.values()), 1e-8)
    yield within(work, times, "in memory")


def rows(data: Path) -> Iterator[Row]:
    yield from stream_rows()
    yield from hdf5_rows()
    yield from dask_rows()
