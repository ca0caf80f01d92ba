"""Read-only arrays: they keep models immutable and give kernels one signature."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """Return a read-only view; the flags of `array` itself stay as they are."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view


def frozen_copy(values: ArrayLike, dtype: DTypeLike | None = np.float64) -> Array:
    """Return a C-ordered copy that cannot be made writable again."""
    return frozen(np.array(values, dtype=dtype, order="C"))


def frozen(owner: Array) -> Array:
    """The same without the copy, for a new array that nobody else holds."""
    owner.setflags(write=False)
    return owner.view()


UNWEIGHTED = read_only(np.empty(0))  # what kernels take for equal weights
