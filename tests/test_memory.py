"""Memory grows no faster than the manual says, and what cannot fit is refused."""

import tracemalloc
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.reference import smooth_data


def peak_bytes(work):
    work()  # loads kernels and modules
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_containers_limit_is_heeded(monkeypatch):
    monkeypatch.setattr("proclimits.get_memory_budget", lambda: SimpleNamespace(limit=2e8))
    with pytest.raises(fastelm.MemoryLimitError, match=r"only 0\.2 GB"):
        fastelm.fit(*smooth_data(6000), n_hidden=5000)


def test_a_quantile_fit_holds_one_design_for_all_classes():
    X, y = smooth_data(1500)
    few, many = (
        peak_bytes(
            partial(
                fastelm.fit,
                X,
                y.argsort().argsort() * count // 1500,
                solver=fastelm.Quantile(ridge=1),
                n_hidden=100,
                hidden="normal",
                task="classification",
            )
        )
        for count in (3, 30)
    )
    assert many < 2 * few


def test_a_callback_changes_nothing_in_a_quantile_fit_of_many_outputs():
    X, Y = smooth_data(200, n_outputs=3)
    steps, fit = [], partial(fastelm.fit, X, Y, solver="quantile", n_hidden=20, rng=0)
    apart, together = fit(), fit(callback=steps.append)
    assert_allclose(apart.report.history, [step.objective for step in steps], rtol=1e-12)
    assert_array_equal(apart.output_weights, together.output_weights)


@pytest.mark.parametrize("hidden", ["auto", "normal"])
def test_a_wide_sparse_fit_holds_its_layer_once(hidden, rng):
    X = scipy.sparse.csr_array(
        (rng.random(6000), (np.arange(6000) // 40, rng.integers(40_000, size=6000))), (150, 40_000)
    )
    work = partial(fastelm.fit, X, rng.normal(size=150), n_hidden=200, hidden=hidden, rng=0)
    assert peak_bytes(lambda: work().predict(X)) < 1.5 * 8 * 40_000 * 200


def test_a_limit_above_the_machines_memory_is_no_licence(monkeypatch):
    monkeypatch.setattr("proclimits.get_memory_budget", lambda: SimpleNamespace(limit=1e15))
    monkeypatch.setattr("proclimits.get_machine_memory_bytes", lambda: 2e8)
    with pytest.raises(fastelm.MemoryLimitError, match=r"only 0\.2 GB"):
        fastelm.fit(*smooth_data(6000), n_hidden=5000)


def test_a_raw_table_is_read_without_a_copy_of_its_numbers(rng):
    X = pd.DataFrame({f"x{c}": rng.standard_normal(100_000) for c in range(20)})
    X["kind"] = pd.Categorical.from_codes(rng.integers(3, size=len(X)), list("abc"))
    layer = fastelm.fit(X[:500], X["x0"][:500], rng=0).hidden
    tracemalloc.start()
    table = layer.encoder._table_of(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.shape == X.shape
    assert peak < X.memory_usage().sum() / 4
