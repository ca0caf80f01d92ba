"""Offsets: known terms on the scale of the link, one for each row."""

from typing import Any

import numpy as np

from fastelm._inputs.features import require_length
from fastelm._inputs.numbers import as_array, finite_matrix
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import row_name

_LARGEST_LOG = 100.0


def check_offsets(offset: Any, n_samples: int) -> Array:
    """Return them as (n_samples, n_columns)."""
    require_length("offset", offset, n_samples)
    if (array := as_array("offset", offset)).ndim not in (1, 2):
        raise ValueError(f"offset must be 1-D, or shaped like y, got shape {array.shape}")
    return finite_matrix("offset", array).reshape(n_samples, -1)


def require_suitable(offsets: Array, n_outputs: int, is_log: bool) -> None:
    """Under a log link, all the outputs share a row's offset."""
    if offsets.shape[1] not in (1, 1 if is_log else n_outputs):
        raise ValueError(f"offset has {offsets.shape[1]} columns; give one number for each row")
    if is_log and (sizes := np.abs(offsets[:, 0])).max() > _LARGEST_LOG:
        raise ValueError(
            f"offset is {offsets[sizes.argmax(), 0]:g} at {row_name(sizes.argmax())}, but under a "
            "log link it is a logarithm; pass the log of the exposure or the tariff"
        )


def with_offsets(values: Array, offsets: Array | None, link: str) -> Array:
    """Return predicted values, or the scores of classes, once the offsets are in them."""
    if offsets is None:
        return values
    return np.asarray(values * np.exp(offsets) if link == "log" else values + offsets)
