"""The sigmoid kernel as a public function."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastelm._kernels.activations import ACTIVATE, SIGMOID
from fastelm._kernels.arrays import Array, read_only
from fastelm._runtime.records import public
from fastelm._runtime.threads import resolve_threads, share_out

_CHUNK = 1 << 17


@public
def sigmoid(x: ArrayLike, out: Array | None = None, *, n_threads: int | None = None) -> Array:
    """Return 1 / (1 + exp(-x)), elementwise.

    The result is within 4 ulp of `scipy.special.expit` wherever it is a normal number. It is 0 and
    1 at the infinities, and NaN at NaN.

    Parameters
    ----------
    x : array-like
        Real numbers. float32 gives float32; every other type gives float64.
    out : ndarray, optional
        Receives the result, and must have its shape and type. It may be `x` itself.
    n_threads : int, optional
        By default, all cores.

    Examples
    --------
    >>> fastelm.sigmoid(np.zeros(2))
    array([0.5, 0.5])
    """
    values = np.asarray(x)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"x must hold real numbers, got dtype {values.dtype}")
    if np.ma.is_masked(x):
        raise ValueError("x has masked values; fill them first")
    dtype = np.dtype(np.float32 if values.dtype.type is np.float32 else np.float64)
    if out is not None:
        _check_out(out, values.shape, dtype)
    source = np.require(values, dtype, ["C", "A"]).reshape(-1)
    direct = out is not None and out.flags.c_contiguous and out.flags.aligned
    result = out if out is not None and direct else np.empty(values.shape, dtype)
    target = np.asarray(result).reshape(-1)
    in_place = source.ctypes.data == target.ctypes.data
    if not in_place and np.may_share_memory(source, target):
        source = source.copy()
    source, no_bias = read_only(source), read_only(np.zeros(1, dtype))

    def work(starts: Iterator[int]) -> None:
        for start in starts:
            chunk = slice(start, start + _CHUNK)
            if in_place:  # the two-array loop would notice the overlap and go scalar
                ACTIVATE["sigmoid"][dtype.itemsize](target[None, chunk], no_bias)
            else:
                SIGMOID[dtype.itemsize](source[chunk], target[chunk])

    share_out(work, range(0, source.size, _CHUNK), resolve_threads(n_threads))
    if out is None:
        return result if result.ndim else result[()]
    if not direct:
        out[...] = result
    return out


def _check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.dtype != dtype:
        raise TypeError(f"out must have dtype {dtype} for this x, got {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape of x, {shape}, got {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only; pass a writable array")
