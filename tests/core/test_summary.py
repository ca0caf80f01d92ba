import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastelm._operator.accumulate import Accumulator
from fastelm._runtime.arrays import read_only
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
