"""Notice rows that are all but copies of others. Left out alone, such a row is still known."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._holdout.clock import Stopped, stop_clock
from fastelm._holdout.copies import is_continuous
from fastelm._kernels.arrays import Array

_PROBES, _SCALING_ROWS, _MOST_COLUMNS = 48, 100, 500
MOST_AXES = 48
_RADII = 0.1 * 0.5 ** np.arange(20)  # as shares of the usual distance between rows
# Out to three times the radius, the neighbours of rows that are merely close would treble.
_BEYOND, _MOST_GROWTH = 3.0, 1.2
_LEAST_SHARE = 0.1  # of the rows that have a copy; fewer cannot mislead much
_REPEATED = (
    0.75  # settings for each distinct row; with fewer, y varies at each and is observed anew
)
_ROWS_AT_ONCE = 250
_USUAL = 3.0  # deviations; further ones count by their logs


def in_common_units(data: Dataset) -> Array:
    """Return [X | Y] in units of each column's usual deviation; of a wide X, only a part."""
    X = data.X
    if isinstance(X, np.ndarray):
        X = X[:, :: -(-X.shape[1] // _MOST_COLUMNS) or 1]
    else:
        X = X.divided(X.sizes()) @ np.random.default_rng(0).standard_normal((X.shape[1], 16))
    table = np.column_stack([X, data.Y[:, :MOST_AXES]])
    sample = np.sort(table[spread_rows(len(table), _SCALING_ROWS)], axis=0)
    table -= sample[len(sample) // 2]
    deviations = np.sort(np.abs(sample - sample[len(sample) // 2]), axis=0)
    middle = len(sample) - 1 - np.count_nonzero(deviations, axis=0) // 2  # of those that are not 0
    units = deviations[middle, np.arange(table.shape[1])]
    if not units.all():
        units[units == 0] = np.abs(table[:, units == 0]).max(axis=0) + 1e-300
    table /= units
    return np.asarray(np.clip(table, -1e6, 1e6, out=table))


class NearCopies(NamedTuple):
    """Points, one for each row, that are copies where their squared distance is within `reach`."""

    points: Array
    reach: float
    closeness: float = 0.0  # that distance, as a share of the usual one between rows
    stopped: Stopped | None = None  # where they are copies but for their times

    def distances(self, rows: Array) -> Array:
        """Return the squared distances from `rows` to all."""
        norms = np.einsum("ij,ij->i", self.points, self.points)
        squares = -2 * self.points[rows] @ self.points.T
        squares += norms
        squares += norms[rows, None]
        return np.asarray(squares)

    def families(self) -> Array:
        """Number the rows so that each has the number of its first copy."""
        parts = np.split(rows := np.arange(len(self.points)), rows[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
        firsts = np.concatenate(
            [(self.distances(own) <= self.reach).argmax(axis=1) for own in parts]
        )
        return np.unique(firsts[firsts], return_inverse=True)[1]

    def weight_near(self, rows: Array, weights: Array) -> Array:
        """Return the total weight of each row and its copies."""
        parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return np.concatenate([(self.distances(part) <= self.reach) @ weights for part in parts])


def find_copies(data: Dataset) -> NearCopies | None:
    """A row that is entered again may get a new time or number, and is a copy all the same."""
    if (stopped := stop_clock(data)) and (found := _copies_in(stopped.data)):
        return found._replace(stopped=stopped)
    return _copies_in(data)


def _copies_in(data: Dataset) -> NearCopies | None:
    """Look for a distance within which rows have neighbours, and beyond which they gain none."""
    table = in_common_units(data)
    points, far = table.copy(), np.flatnonzero(np.abs(table) > _USUAL)  # outliers set no distance
    points.flat[far] = np.copysign(
        _USUAL * (1 + np.log(np.abs(table.flat[far]) / _USUAL)), table.flat[far]
    )
    if points.shape[1] > MOST_AXES:
        points = points @ np.random.default_rng(0).standard_normal((points.shape[1], 16))
    probes = spread_rows(len(points), _PROBES)
    squares = NearCopies(points, 0.0).distances(probes)
    some = np.sort(squares[:, :: -(-len(points) // 20)], axis=None)
    usual = float(some[len(some) // 2])
    squares[np.arange(len(probes)), probes] = np.inf
    nearest, reaches = squares.min(axis=1), usual * _RADII**2
    if np.count_nonzero(nearest <= reaches[0]) < _LEAST_SHARE * len(probes):
        return None
    close = np.sort(squares[squares <= _BEYOND**2 * reaches[0]])
    inner, outer = close.searchsorted([reaches, _BEYOND**2 * reaches], side="right")
    is_plateau = (outer <= _MOST_GROWTH * inner) & (
        (nearest <= reaches[:, None]).mean(axis=1) >= _LEAST_SHARE
    )
    if not is_plateau.any():
        return None
    # The least radius that takes in nearly as many as the widest one does.
    enough = is_plateau & (_MOST_GROWTH * inner >= inner[is_plateau][0])
    reach = float(reaches[enough][-1]) * _BEYOND**2
    some = spread_rows(len(points), 500)
    distances = NearCopies(points[some], reach).distances(np.arange(len(some)))
    distinct = some[~np.tril(distances <= reach, -1).any(axis=1)]
    features = table[distinct, : -min(data.Y.shape[1], MOST_AXES)]
    are_repeats = len(np.unique(features, axis=0)) < _REPEATED * len(features)
    are_classes = data.classifies and len(distinct) <= 2 * max(data.Y.shape[1], 2)  # tight ones
    if are_repeats or are_classes or not is_continuous(features):
        return None
    return NearCopies(points, reach, math.sqrt(reach / (usual + 1e-300)))
