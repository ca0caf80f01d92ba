"""Find what rows that were taken for independent may share: a time, or a fixed setting."""

from typing import NamedTuple

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.clock import ticks
from fastelm._kernels.arrays import Array
from fastelm._linalg.hashes import repeats_in

_PROBES, _FEWEST_TICKS = 60, 20
_ROUGHER = 1.4  # a random walk bends twice as much over four steps as over one; noise, no more
_EXAMINED_ROWS, _FEWEST_SETTINGS, _TRIED_COLUMNS = 1000, 30, 3
_FIXED, _VARIED = 0.9, 0.1  # the share of pairs that agree in a column: within a group, and others
_SHARED = 0.3  # of the examined rows must repeat a setting
_SCATTERED_COLUMNS = 2  # of many values, that groups must fix, if their rows are not together


class Suspect(NamedTuple):
    features: Array
    groups: Array | None  # None for a time


def _wanders(Y: Array) -> bool:
    Y = Y[-_EXAMINED_ROWS:, 0]
    near, far = (np.median(np.abs(Y[2 * k :] - 2 * Y[k:-k] + Y[: -2 * k])) for k in (1, 4))
    return bool(far > _ROUGHER * near)


def running_time(X: Array, Y: Array, is_number: Array, is_time: Array) -> Suspect | None:
    """A sorted measurement runs with the rows too, so it counts only if y wanders along it."""
    probes = X[:: len(X) // _PROBES]
    features = np.flatnonzero((ticks(probes) >= _FEWEST_TICKS) & is_number)
    if not len(features) or ticks(Y[:: len(X) // _PROBES]).any():  # as in a file sorted by y
        return None
    is_counted = is_time[features].any() or not (probes[:, features] % 1).any(axis=0).all()
    return Suspect(features, None) if is_counted or _wanders(Y) else None


def fixed_setting(X: Array, is_number: Array) -> Suspect | None:
    """Look for columns of many values that all repeat together, as a customer's age and income."""
    features = np.flatnonzero(is_number)
    run = X[:_EXAMINED_ROWS].T[features]
    ordered = np.sort(run, axis=1)
    counts = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    may_be = np.flatnonzero((counts >= _FEWEST_SETTINGS) & (counts < (1 - _SHARED) * run.shape[1]))
    for key in may_be[np.argsort(-counts[may_be], kind="stable")[:_TRIED_COLUMNS]]:
        order = np.argsort(run[key], kind="stable")
        ties = np.flatnonzero(np.diff(run[key, order]) == 0)
        ties = ties[spread_rows(len(ties), 200)]
        first, second = run[:, order[ties]], run[:, order[ties + 1]]
        is_varied = (first == np.roll(second, len(ties) // 2, axis=1)).mean(axis=1) < _VARIED
        is_fixed = ((first == second).mean(axis=1) > _FIXED) & is_varied
        is_together = np.mean(order[ties + 1] - order[ties] == 1) > 0.5
        n_many = np.count_nonzero(counts[is_fixed] >= _FEWEST_SETTINGS)
        if n_many >= (1 if is_together else _SCATTERED_COLUMNS):
            fixed = features[is_fixed]
            return Suspect(fixed, repeats_in(X.T[fixed], len(X)).firsts)
    return None
