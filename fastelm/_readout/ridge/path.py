"""The candidate ridges, and the choice among them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array, frozen
from fastelm._readout.ridge import policy

_RIDGES_PER_DECADE = 4
_SLACK = 2e-3  # a larger ridge is safer on unusual rows, and is worth this much of the error
_PAYS = 0.9  # the ratio of errors that is worth a ridge which a Gram matrix cannot resolve
_NO_NOISE = 1e-4  # of the error at the largest ridge


class Request(NamedTuple):
    """What to solve for. A ridge of None is chosen: for each output, unless it is `shared`."""

    n_hidden: int
    ridge: float | None
    intercept: bool
    dtype: np.dtype[Any]
    classes: bool
    n_threads: int = 1
    rounded: bool = False  # whether the summary is of values rounded to integers
    rough: bool = False  # whether any Gram solve that succeeds will do, as for a pilot
    are_nodes_alike: bool = True  # whether some can stand in for all; not if a few may carry y
    with_fold_fits: bool = False

    @property
    def shared(self) -> bool:
        return self.classes or self.rough


class RidgePath(NamedTuple):
    """Candidate ridges, ascending, and the mean squared error of each on rows that are left out."""

    ridges: Array
    errors: Array  # (n_ridges, n_outputs); a single column for classes

    @property
    def criterion(self) -> Array:
        return np.asarray(self.errors.sum(axis=1))

    def above(self, least: float) -> "RidgePath":
        kept = slice(self.ridges.searchsorted(least), None)
        return RidgePath(self.ridges[kept], self.errors[kept])

    def unless_it_pays(self, least: float) -> "RidgePath":
        """Rule out ridges under `least` for outputs that gain little: they would run wild."""
        is_tiny = self.ridges[:, None] < least
        usual = np.where(is_tiny, np.inf, self.errors).min(axis=0)
        is_out = is_tiny & (self.errors.min(axis=0) >= _PAYS * usual)
        return RidgePath(self.ridges, np.where(is_out, 1e300, self.errors))

    def best(self, shared: bool) -> Array:
        """Return the place of each output's ridge, or of one for all."""
        errors = self.errors
        if shared and errors.shape[1] > 1:
            errors = joint_error(errors)[:, None]
        is_good = errors <= (1 + _SLACK) * errors.min(axis=0)
        return np.asarray(len(errors) - 1 - is_good[::-1].argmax(axis=0))


def ridge_grid(low: float, high: float, per_decade: int = _RIDGES_PER_DECADE) -> Array:
    # Whole steps on a fixed lattice: rounding in the limits cannot move the candidates.
    first, last = (math.ceil(per_decade * math.log10(end)) for end in (low, high))
    return _lattice(first, max(first, last), per_decade)


@functools.lru_cache(maxsize=64)
def _lattice(first: int, last: int, per_decade: int) -> Array:
    return frozen(10.0 ** (np.arange(first, last + 1) / per_decade))


def gram_path(
    request: Request, trace: float, score: Callable[[Array], RidgePath]
) -> RidgePath | None:
    """Score the ridges that a Gram matrix resolves; None if a far smaller one would pay."""
    per_decade = _RIDGES_PER_DECADE // (1 + request.rough)
    if request.rounded:
        return score(
            ridge_grid(policy.rounding_ridge(trace, request.n_hidden), 1e3 * trace, per_decade)
        )
    floor = policy.least_ridge(trace, request.n_hidden, request.dtype.itemsize)
    whole = score(ridge_grid(floor, 1e3 * trace, per_decade))
    if request.dtype.itemsize != 8:
        return whole
    path = whole.above(10 * floor)
    least = path.errors.min(axis=0)
    # Without noise, the error may pause at the floor, and then fall by many more digits.
    is_cut_short = (path.best(False) == 0) & (least < _NO_NOISE * path.errors[-1])
    would_pay = (whole.errors[0] < _PAYS * least) | is_cut_short
    return None if would_pay.any() and not request.rough else path
