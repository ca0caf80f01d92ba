"""Offsets: known terms on the scale of the link, one for each row."""

from typing import Any

import numpy as np

from fastelm._inputs.features import require_length
from fastelm._inputs.numbers import as_array, finite_matrix
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import row_name, warn

_LARGEST_LOG, _SURE = 100.0, 3.0  # the latter in standard errors


def check_offsets(offset: Any, n_samples: int) -> Array:
    """Return them as (n_samples, n_columns)."""
    offset = [offset] if n_samples == 1 and np.isscalar(offset) else offset  # beside one record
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


@np.errstate(all="ignore")
def warn_if_exposures(offsets: Array, y: Array, weights: Array) -> None:
    """Warn if y grows in proportion to the offsets themselves, and not to their exponentials."""
    logs, y = offsets[:, 0], y.reshape(len(y), -1).sum(axis=1)
    if not (logs.min() >= 0 < y.sum() and y.min() >= 0 and 0 < np.ptp(logs) < _LARGEST_LOG):
        return
    sizes = np.array([logs + 1e-3 * logs.mean(), np.exp(logs - logs.max()), np.ones(len(y))])
    gains = weights * y * np.log(sizes / (sizes @ weights)[:, None])  # Poisson's log likelihoods
    leads = gains[0] - gains[1:]
    if (leads.sum(axis=1) > _SURE * leads.std(axis=1) * len(y) ** 0.5).all():
        warn(
            "y grows in proportion to offset, which looks like an exposure without its log; under "
            "a log link, pass offset=np.log(exposure), both to fit and to predict"
        )


def with_offsets(values: Array, offsets: Array | None, link: str) -> Array:
    """Return predicted values, or the scores of classes, once the offsets are in them."""
    if offsets is None:
        return values
    return np.asarray(values * np.exp(offsets) if link == "log" else values + offsets)
