"""Columns that run with the rows, as a time or a serial number does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array

_PROBES = 3000
_SIGNIFICANT = 4.0  # standard errors


def ticks(X: Array) -> Array:
    """Return how often each column moves from row to row, or 0 if it moves both ways."""
    rises, falls = (X[1:] > X[:-1]).sum(axis=0), (X[1:] < X[:-1]).sum(axis=0)
    return np.where(np.minimum(rises, falls) == 0, rises + falls, 0)


def clocks_of(data: Dataset) -> Array:
    """Return the features that run with rows in time order."""
    if not (data.folding and data.folding.is_ordered and isinstance(data.X, np.ndarray)):
        return np.empty(0, np.intp)
    return np.flatnonzero(ticks(data.X[:: -(-data.n_rows // _PROBES)]) > 1)


class Stopped(NamedTuple):
    """Rows as they would be at one time, and how far each feature moves while the clock runs."""

    data: Dataset
    clock: int
    drift: Array


@np.errstate(all="ignore")
def stop_clock(data: Dataset) -> Stopped | None:
    """Return None unless a column moves one way at most rows, which that of a grid does not."""
    if not isinstance(data.X, np.ndarray) or not (counts := ticks(data.X)).any():
        return None
    clock, width = int(counts.argmax()), len(counts)
    if counts[clock] <= data.n_rows / 2:
        return None
    table = np.column_stack([data.X, data.Y]).astype(np.float64, copy=False)
    time = (table[:, clock] - table[0, clock]) / (table[-1, clock] - table[0, clock])
    time -= time.mean()
    drift = time @ (table - table[0]) / (time @ time)
    is_real = np.abs(drift) * np.linalg.norm(time) > _SIGNIFICANT * table.std(axis=0)
    is_real[clock] = True
    drift = np.where(is_real & np.isfinite(drift), drift, 0)
    X, Y = np.split(table - np.outer(time, drift), [width], axis=1)
    X[:, counts > 0] = 0  # or their rounding errors would count as features
    return Stopped(replace(data, X=X, Y=Y), clock, drift[:width]) if drift[clock] else None
