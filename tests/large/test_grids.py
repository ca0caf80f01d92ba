"""Grids on rows that are on disk, or on a real cluster on loopback."""

import tracemalloc

import dask.array as da
import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastelm
from tests.reference import sharp_data

X, TRUTH = sharp_data(45_000)
NOISY = TRUTH + 0.5 * np.random.default_rng(1).standard_normal(len(X))
SEEN, NEW = slice(30_000), slice(30_000, None)
CHUNKS = (1, 0, 9999, 8000, 12_000)


@pytest.fixture(autouse=True)
def a_tenth_of_the_rows_is_sampled(monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._LARGE_SAMPLE_ROWS", 3000)
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 28_000)


def error(model, y):
    if model.classes is None:
        return np.std((model.predict(X) - y)[NEW])
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y * 1][NEW]).mean()


def noted(block, path):
    with path.open("a") as file:
        print(len(block), file=file)
    return block


@pytest.mark.parametrize("y", [NOISY, NOISY > 0], ids=["numbers", "classes"])
def test_on_disk_all_rows_count_and_each_is_read_a_few_times(y, tmp_path, monkeypatch):
    counts, read = [], h5py.Dataset.__getitem__
    with h5py.File(tmp_path / "data.h5", "w") as file:
        stored = file.create_dataset("X", data=X[SEEN])
        monkeypatch.setattr(
            h5py.Dataset, "__getitem__", lambda *args: counts.append(len(p := read(*args))) or p
        )
        model = fastelm.fit(stored, y[SEEN], rng=0)
    assert sum(counts) <= 4 * 30_000
    assert error(model, y) < 1.03 * error(fastelm.fit(X[SEEN], y[SEEN], rng=0), y)


def test_the_binned_rows_of_a_file_are_not_held_in_memory(tmp_path):
    peaks = []
    for n_rows in (30_000, 100_000, 400_000):  # the first compiles
        rows, y = sharp_data(n_rows)
        y += np.random.default_rng(1).normal(0, 0.5, n_rows)
        np.save(path := tmp_path / f"{n_rows}.npy", rows)
        tracemalloc.start()
        model = fastelm.fit(np.load(path, "r"), y, solver=fastelm.Auto(effort=0.02), n_threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert model.grids
    assert peaks[2] - peaks[1] < 8 * 300_000  # a binned row has over 50 bytes


def test_on_a_cluster_all_rows_count_and_each_is_made_three_times(tmp_path):
    lazy = da.from_array(X[SEEN], (CHUNKS, 4)).map_blocks(noted, tmp_path / "log", meta=X[:0])
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        model = fastelm.fit(lazy, NOISY[SEEN], rng=0)
    assert np.loadtxt(tmp_path / "log").sum() <= 3 * 30_000
    assert error(model, NOISY) < 1.03 * error(fastelm.fit(X[SEEN], NOISY[SEEN], rng=0), NOISY)


def test_without_a_cluster_dask_gets_the_totals_of_all_rows_right():
    y = np.random.default_rng(2).poisson(np.exp(TRUTH))
    model = fastelm.fit(da.from_array(X, (9000, 4)), y, solver="poisson", rng=0)
    assert model.grids
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)
