"""Refuse a float32 input that would not give the model's answers."""

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = float(np.finfo(np.float32).eps) / 2


def require_resolved(label: str, sizes: ArrayLike, steps: ArrayLike, share: float = 1e-3) -> None:
    """Rounding values of these sizes may move them by only a `share` of the steps that matter."""
    if (_ROUNDING * np.abs(sizes) > share * np.abs(steps)).any():
        raise ValueError(
            f"a float32 input cannot tell the values of {label} apart, which are near "
            f"{np.abs(sizes).max():.9g}; export with input_dtype='float64'"
        )
