import platform
import re

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastelm
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import read_only
from tests.reference import ACTIVATIONS

DTYPES = [np.float64, np.float32]


def activate(name, z):
    tile = z[None].copy()
    ACTIVATE[name][z.itemsize](tile, read_only(np.zeros(1, z.dtype)))
    return tile[0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reach", [1e-6, 1, 20, 40, 90, 750])
def test_sigmoid_is_within_four_ulp_of_expit(dtype, reach, rng):
    x = rng.uniform(-reach, reach, 300_001).astype(dtype)
    expected, found = expit(x), fastelm.sigmoid(x)
    normal = expected >= np.finfo(dtype).tiny
    assert found.dtype == dtype
    assert (np.abs(found - expected) <= 4 * np.spacing(expected))[normal].all()
    assert ((found >= 0) & (found <= np.finfo(dtype).tiny))[~normal].all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_sigmoid_special_values(dtype):
    big = np.finfo(dtype).max
    x = np.tile(np.array([-np.inf, -big, -0.0, np.nan, big, np.inf], dtype), 11)
    assert_array_equal(fastelm.sigmoid(x), np.tile([0, 0, 0.5, np.nan, 1, 1], 11))


@given(st.floats(-700, 700))
def test_sigmoid_is_symmetric(x):
    assert fastelm.sigmoid(x) + fastelm.sigmoid(-x) == pytest.approx(1, abs=5e-16)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("reach", [1e-8, 1, 30, 1e5, 1e12])
def test_activations_match_numpy(name, dtype, reach, rng):
    z = rng.uniform(-reach, reach, 10_001).astype(dtype)
    info = np.finfo(dtype)
    with np.errstate(under="ignore"):
        expected = ACTIVATIONS[name](z)
    assert_allclose(activate(name, z), expected, rtol=6 * info.eps, atol=2 * info.tiny)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_at_nan_and_infinity(name, dtype):
    z = np.tile(np.array([np.nan, np.inf, -np.inf], dtype), 15)
    with np.errstate(invalid="ignore"):
        assert_array_equal(activate(name, z), ACTIVATIONS[name](z))


@pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="bounds checks make loops scalar")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
@pytest.mark.parametrize(("itemsize", "instruction"), [(8, "divpd"), (4, "divps")])
def test_the_sigmoid_loop_is_vectorised(itemsize, instruction):
    cached = ACTIVATE["sigmoid"][itemsize]
    options = {k: v for k, v in cached.targetoptions.items() if k != "nopython"}
    fresh = numba.njit(**options)(cached.py_func)  # cached code cannot be inspected
    fresh(np.zeros((1, 1), f"f{itemsize}"), np.zeros(1, f"f{itemsize}"))
    assert re.search(instruction, fresh.inspect_asm(fresh.signatures[0]))


def test_sigmoid_writes_to_any_out(rng):
    x = rng.standard_normal((600, 500))
    expected = fastelm.sigmoid(x)
    for out in (np.empty_like(x), np.empty_like(x, order="F"), np.empty((600, 1000))[:, ::2]):
        assert fastelm.sigmoid(x, out=out) is out
        assert_array_equal(out, expected)
    flat = x.ravel().copy()
    fastelm.sigmoid(flat[:-1], out=flat[1:])
    assert_array_equal(flat[1:], expected.ravel()[:-1])
    assert_array_equal(fastelm.sigmoid(x.T), expected.T)
    assert_array_equal(fastelm.sigmoid(x, out=x), expected)


def test_sigmoid_takes_scalars_integers_and_nothing():
    assert fastelm.sigmoid(0) == 0.5
    assert_allclose(fastelm.sigmoid([[1, -2]]), expit([[1.0, -2.0]]))
    assert fastelm.sigmoid(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("x", "out", "error", "message"),
    [
        ([1j], None, TypeError, "real numbers"),
        (np.ma.masked_array([1.0], [True]), None, ValueError, "masked"),
        ([1.0], [0.0], TypeError, "NumPy array"),
        ([1.0], np.empty(2), ValueError, "shape"),
        ([1.0], np.empty(1, np.float32), TypeError, "dtype"),
        ([1.0], read_only(np.empty(1)), ValueError, "read-only"),
    ],
)
def test_sigmoid_rejects(x, out, error, message):
    with pytest.raises(error, match=message):
        fastelm.sigmoid(x, out)
