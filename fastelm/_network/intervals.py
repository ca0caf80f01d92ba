"""Prediction intervals: a model of the errors' local size, and the quantiles of errors over it."""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._linalg.sparse import SparseRows, dense_columns
from fastelm._network.spread import Spread, Support
from fastelm._runtime.checks import check_number, check_parameter
from fastelm._runtime.messages import warn

# The levels at which quantiles are kept; they are densest in the tails.
LEVELS = np.sin(np.linspace(0, np.pi / 2, 131)[1:-1]) ** 2
NEVER = np.finfo(np.float64).max


_ONE_ABOVE = int(LEVELS.searchsorted(0.84))  # the level of one normal deviation


class Rows(NamedTuple):
    X: Array | SparseRows
    predicted: Array  # with any offsets in them
    offsets: Array | None = None
    is_new: Array | None = None  # by row and raw column: a level or a blank that training lacked


@functools.cache
def normal_scores() -> Array:
    return np.array(list(map(NormalDist().inv_cdf, LEVELS)))


@dataclass(frozen=True, eq=False)
class Intervals:
    """A bound is the prediction plus a quantile, times the size of the errors on that side.

    Models of formats 2 and 3 have no `spread`. Their size is exp(ramps @ weights), where ramp i
    runs between the `ends` in features[columns[i]], and the predictions follow the features.
    """

    columns: Array  # ascending
    ends: Array  # (2, n_ramps)
    weights: Array  # (n_ramps, n_outputs)
    quantiles: Array  # (len(LEVELS), n_outputs)
    n_rows: float  # as many of equal weight as the quantiles are worth
    floored_from: Array | None = None  # for each output, the prediction from which bounds stop at 0
    zero_below: Array | None = None  # a mean under this makes 0 the median (Markov's inequality)
    spread: Spread | None = None
    support: Support | None = None
    limits: Array | None = None  # (2, n_outputs): those that y plainly has
    surprises: Array | None = None  # by raw column and output: the deviation that a new level adds

    def __post_init__(self) -> None:
        size, n_outputs = len(self.columns), np.shape(self.quantiles)[-1]
        own, zeros = vars(self), np.zeros(n_outputs)
        shapes = {
            "ends": (2, size),
            "weights": (size, n_outputs),
            "quantiles": (len(LEVELS), n_outputs),
        }
        for name, usual in (("floored_from", zeros + NEVER), ("zero_below", zeros)):
            own[name], shapes[name] = usual if own[name] is None else own[name], (n_outputs,)  # type: ignore[assignment]
        shapes |= {
            n: (len(own[n]), n_outputs) for n in ("limits", "surprises") if own[n] is not None
        }
        own.update({n: check_parameter(n, own[n], shape) for n, shape in shapes.items()})
        own["columns"] = frozen_copy(self.columns, np.intp)
        rising = np.append(0, self.columns), self.quantiles
        if (
            any((part[1:] < part[:-1]).any() for part in rising)
            or (self.ends[0] >= self.ends[1]).any()
        ):
            raise ValueError("the intervals' columns, ends and quantiles must each ascend")

    def suits(self, n_features: int, n_outputs: int) -> bool:
        parts = (part.columns for part in (self.spread, self.support) if part)
        are_known = all(((columns >= 0) & (columns < n_features)).all() for columns in parts)
        are_known &= bool((self.columns < n_features + n_outputs).all())
        return are_known and self.quantiles.shape[1] == n_outputs

    def _warn_of_tail(self, tail: float, wanted: str) -> None:
        if tail * (self.n_rows + 1) < 1 - 1e-9:
            warn(
                f"{wanted} needs {math.ceil(1 / tail - 1 - 1e-9):,} rows to calibrate on, but the "
                f"model had {self.n_rows:,.0f}; the bounds assume normal tails, and may be too "
                "narrow"
            )

    def ends_of(self, coverage: float) -> Array:
        """Return the two levels between which so much lies."""
        tail = (1 - check_number("coverage", coverage, 0, 1 - 2 * LEVELS[0], strict=True)) / 2
        self._warn_of_tail(tail, f"a coverage of {coverage:g}")
        return np.array([tail, 1 - tail])

    def checked_levels(self, levels: Any) -> Array:
        if np.ndim(levels) != 1 or not len(levels):
            raise ValueError(f"levels must be a sequence such as [0.1, 0.5, 0.9], got {levels!r}")
        found = np.array([check_number("levels", q, LEVELS[0], LEVELS[-1]) for q in levels])
        tails = np.minimum(found, 1 - found)
        self._warn_of_tail(tails.min(), f"a level of {found[tails.argmin()]:g}")
        return found

    @np.errstate(all="ignore")
    def _by_ramps(self, X: Array | SparseRows, predicted: Array) -> Array:
        own, of_outputs = np.split(self.columns, [self.columns.searchsorted(X.shape[1])])
        values = np.hstack([dense_columns(X, own), predicted[:, of_outputs - X.shape[1]]])
        ramps = np.clip((values - self.ends[0]) / (self.ends[1] - self.ends[0]), 0, 1)
        return np.asarray(np.exp(ramps @ self.weights))

    def _deviations(self, rows: Rows, ends: Array, normal: Array) -> Array:
        """`ends` are the quantiles at some levels, and `normal` those of a normal variable."""
        (X, predicted, offsets, is_new), spread = rows, self.spread
        if spread is None:
            return np.asarray(self._by_ramps(X, predicted) * ends)
        usual = np.subtract(*self.quantiles[[_ONE_ABOVE, -1 - _ONE_ABOVE]]) / 2
        if spread.exposures is not None and offsets is not None:
            factors = np.exp(offsets - (offsets := np.clip(offsets, *spread.exposures)))
            predicted = predicted / factors
        lower, upper = np.exp(spread.logs(X, predicted, offsets))
        found, usual = np.where(ends < 0, lower, upper) * ends, usual * (lower + upper) / 2
        doubts = self.support.doubts(X) if self.support else np.zeros(1)
        if is_new is not None and self.surprises is not None:
            doubts = np.hypot(doubts, is_new @ self.surprises)
        if spread.exposures is not None and offsets is not None:
            deviation, growth = spread.stretch(predicted, offsets, factors)
            # A sum over a longer time is nearer to normal.
            skew = (found - normal * deviation) / np.maximum(factors, 1) ** 0.5
            found, usual = growth * (normal * deviation + skew), growth * usual
            doubts = doubts * np.exp(offsets) * factors
        return np.asarray(found + normal * (np.hypot(usual, doubts) - usual))

    def at(self, rows: Rows, levels: Array) -> Array:
        """Return the quantiles of y, (n_levels, n_rows, n_outputs)."""
        predicted, table = rows.predicted, np.vstack([self.quantiles.T, normal_scores()])
        ends = np.transpose([np.interp(levels, LEVELS, own) for own in table])[:, None]
        bounds = predicted + self._deviations(rows, ends[..., :-1], ends[..., -1:])
        is_zero = (bounds < 0) | ((levels <= 0.5)[:, None, None] & (predicted < self.zero_below))
        bounds = np.where(is_zero & (predicted >= self.floored_from), 0.0, bounds)
        return bounds if self.limits is None else np.clip(bounds, *self.limits)


def likely_sets(chances: Array, coverage: float, masses: Array | None) -> Array:
    """A class is in the set unless likelier ones hold enough of the probability already."""
    check_number("coverage", coverage, 0, LEVELS[-1], strict=True)
    enough = coverage
    if masses is not None:
        enough = max(masses[LEVELS.searchsorted(coverage)], 1 - 1.5 * (1 - coverage))
    order = np.argsort(-chances, axis=1, kind="stable")
    ranked, sets = np.take_along_axis(chances, order, axis=1), np.empty(chances.shape, bool)
    np.put_along_axis(sets, order, ranked.cumsum(axis=1) - ranked <= enough, axis=1)
    return sets
