import operator
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import fastelm
from fastelm._runtime.balance import on_demand, reduce_balanced
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.threads import _default_threads, share_out, split_rows
from tests.reference import smooth_data


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@given(st.integers(1, 10**5), st.integers(50, 5000), st.integers(1, 16))
def test_tiles_cover_the_rows_once_and_the_first_is_largest(n_rows, largest, n_threads):
    tiles = split_rows(n_rows, largest, n_threads)
    assert [0] + [tile.stop for tile in tiles] == [tile.start for tile in tiles] + [n_rows]
    assert all(0 < tile.stop - tile.start <= tiles[0].stop <= largest + 32 for tile in tiles)


def test_runs_are_ordered_and_on_their_own_threads():
    together = threading.Barrier(3, timeout=30)
    runs = share_out(lambda items: (together.wait(), list(items))[1], range(7), 3)
    assert runs == [[0, 1], [2, 3], [4, 5, 6]]


@pytest.mark.parametrize("failing", [0, 1000])
def test_a_failure_in_any_run_is_raised_and_stops_the_others(failing):
    done = []

    def work(items):
        for item in items:
            if item == failing:
                raise KeyError(item)
            time.sleep(0.01)
            done.append(item)

    with pytest.raises(KeyError):
        share_out(work, range(2000), 2)
    assert len(done) < 900


def test_blas_is_held_until_the_last_holder_leaves():
    with threadpool_limits(3):
        with serial_blas:
            with serial_blas:
                assert blas_threads() == {1}
            assert blas_threads() == {1}
        assert blas_threads() == {3}


def test_concurrent_fits_agree_and_restore_blas():
    X, y = smooth_data(5000)
    before = blas_threads()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: fastelm.fit(X, y, rng=0).predict(X), range(8)))
    for result in results[1:]:
        assert_array_equal(result, results[0])
    assert blas_threads() == before


class PerThreadBlas(threading.local):
    """As MKL and the OpenMP builds of OpenBLAS are."""

    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.fixture
def per_thread_blas(monkeypatch):
    library = PerThreadBlas()
    monkeypatch.setattr("fastelm._runtime.blas_threads._blas_libraries", lambda: [library])
    return library


def test_a_count_for_each_thread_is_restored_in_that_thread(per_thread_blas):
    entered, left = threading.Event(), threading.Event()

    def outlast():
        per_thread_blas.set_num_threads(3)
        with serial_blas:
            inside = per_thread_blas.num_threads
            entered.set()
            left.wait(30)
        return inside, per_thread_blas.num_threads

    with ThreadPoolExecutor(1) as pool:
        with serial_blas:
            other = pool.submit(outlast)
            entered.wait(30)
            assert per_thread_blas.num_threads == 1
        after = per_thread_blas.num_threads
        left.set()
        assert (after, other.result()) == (4, (1, 3))


def test_a_worker_keeps_its_own_count_at_one(per_thread_blas):
    with ThreadPoolExecutor(1, initializer=serial_blas.adopt_thread) as pool:
        assert pool.submit(lambda: per_thread_blas.num_threads).result() == 1
    assert per_thread_blas.num_threads == 4


@pytest.mark.parametrize("slow", [0, 1])
def test_balanced_runs_are_the_same_whichever_thread_is_slow(slow):
    caller = threading.get_ident()

    def work(items):
        time.sleep(0.02 * ((threading.get_ident() == caller) == slow))
        return [list(items)]

    runs = reduce_balanced(work, operator.add, range(64), 2)
    assert [len(run) for run in runs] == [16, 16, 8, 8, 4, 4, 2, 2, 1, 1, 1, 1]
    assert [item for run in runs for item in run] == list(range(64))


def test_a_failure_in_balanced_work_is_raised_and_stops_the_rest():
    done = []

    def step(item):
        time.sleep(0.005)
        done.append(1 / (item - 3))

    for run in (
        partial(on_demand, step, range(2000), 2),
        partial(
            reduce_balanced, lambda items: list(map(step, items)), operator.add, range(2000), 2
        ),
    ):
        with pytest.raises(ZeroDivisionError):
            run()
    assert len(done) < 400


@pytest.mark.parametrize(("quota", "expected"), [(None, 8), (0.4, 1), (2.5, 3), (64, 8)])
def test_a_cpu_quota_caps_the_default(quota, expected, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("proclimits.get_cpu_limit", lambda: quota)
    assert _default_threads.__wrapped__() == expected
