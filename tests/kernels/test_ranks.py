"""Statistics of sorted columns, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastelm._linalg.scaling import robust_center_and_spread


@given(st.integers(100, 900), st.sampled_from([1e-150, 1, 1e150]), st.integers(0, 99))
def test_the_robust_spread_is_that_of_the_bulk_with_its_tails_drawn_in(n_rows, unit, seed):
    bulk = np.sort(np.random.default_rng(seed).uniform(size=n_rows))
    column, tail = np.append(bulk, [-999] * 40)[:, None], int(0.02 * (n_rows - 1) + 0.5)
    center, spread = robust_center_and_spread(unit * column, np.ones(1))
    assert_allclose(center / unit, bulk[(n_rows - 1) // 2])
    assert_allclose(spread / unit, bulk.clip(bulk[tail], bulk[-1 - tail]).std())
    assert robust_center_and_spread(unit * column, np.zeros(1))[1] == 0  # known to be constant
