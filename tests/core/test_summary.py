import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastelm._kernels.arrays import read_only
from fastelm._linalg import lapack
from fastelm._operator.accumulate import Accumulator
from tests.reference import weighted_design


def scatter_of(spread, factored):
    return spread @ spread.T if factored else np.triu(spread) + np.triu(spread, 1).T


@given(
    groups=st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=4), min_size=1, max_size=3),
    size=st.integers(1, 40),
    factored=st.booleans(),
    weighted=st.booleans(),
)
def test_any_split_and_merge_gives_the_scatter_of_all_rows(groups, size, factored, weighted):
    rng = np.random.default_rng(0)
    n_rows = sum(map(sum, groups))
    rows = 1e4 + np.sort(rng.standard_normal((n_rows, size)), axis=0)
    weights = read_only(rng.lognormal(size=n_rows)) if weighted else None
    start, merged = 0, None
    for group in groups:
        accumulator = Accumulator(size, factored)
        for count in group:
            part = slice(start, start := start + count)
            accumulator.add(rows[part].T.copy(), weights[part] if weighted else None)
        merged = merged.merge(accumulator.summary()) if merged else accumulator.summary()

    centred, _, mean, _ = weighted_design(rows, rows, weights)
    raw, *_ = weighted_design(rows, rows, weights, intercept=False)
    assert merged.n_rows == n_rows
    assert_allclose(merged.mean, mean, rtol=1e-14)
    assert_allclose(scatter_of(merged.spread, factored), centred.T @ centred, atol=1e-8)
    assert_allclose(scatter_of(merged.about_origin(), factored), raw.T @ raw, rtol=1e-13)


def test_a_scipy_with_wide_lapack_integers_is_refused(monkeypatch):
    monkeypatch.setattr(lapack, "_capsule_name", lambda capsule: b"void (char *, int64_t *)")
    monkeypatch.setattr(lapack, "_routine", lapack._routine.__wrapped__)
    with pytest.raises(RuntimeError, match="64-bit BLAS"):
        lapack.add_gram(np.ones((2, 2)), np.zeros((2, 2)))
