"""Two ways to find a ridge's error on new rows: leave out single rows, or whole folds."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from fastelm._data.folding import Folding
from fastelm._holdout.holdout import Holdout
from fastelm._kernels.arrays import Array, frozen
from fastelm._linalg.reduction import Reduction, quadratic_forms
from fastelm._network.mapping import Mapper
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge.path import Request, RidgePath
from fastelm._runtime.threads import by_parts, share_out, useful_threads

_LEAST_FREE = 1e-9  # of 1 less a row's leverage; less is rounding, and rules the ridge out
_MOST_CLASS_COLUMNS = 12
_MOST_VALUES = 150_000  # of a tile, and of its residuals at all the ridges

Reduce: TypeAlias = Callable[[RowSummary], tuple[Reduction, Array]]  # HᵀH, and HᵀY rotated


def class_mixtures(request: Request, n_outputs: int) -> Array | None:
    """A few random mixtures of many class columns have nearly the same sum of squared errors."""
    if not request.classes or n_outputs <= _MOST_CLASS_COLUMNS:
        return None
    axes, _ = np.linalg.qr(
        np.random.default_rng(0).standard_normal((n_outputs, _MOST_CLASS_COLUMNS))
    )
    return np.asarray(axes * math.sqrt(n_outputs / _MOST_CLASS_COLUMNS))


def as_path(request: Request, ridges: Array, errors: Array) -> RidgePath:
    """`errors` is (n_outputs, n_ridges)."""
    errors = np.where(errors < 1e300, errors, 1e300).T
    return RidgePath(ridges, errors.sum(axis=1, keepdims=True) if request.classes else errors)


class _Trial(NamedTuple):
    """The normal equations of a summary, cut down to what choosing a ridge needs."""

    request: Request
    step: int
    mixtures: Array | None
    reduce: Reduce

    def cut(self, summary: RowSummary) -> RowSummary:
        summary = summary.thinned(self.request.n_hidden, self.step)
        return (
            summary
            if self.mixtures is None
            else summary.recoded(self.mixtures, 0 * self.mixtures[0])
        )

    def origins(self, summary: RowSummary) -> list[Array]:
        """Return the points from which H and Y are measured."""
        return np.split(
            summary.mean * self.request.intercept, [-(-self.request.n_hidden // self.step)]
        )


class LeaveOneOut(NamedTuple):
    """Exact leave-one-out: a row's residual, over 1 less its leverage."""

    mapper: Mapper
    sample: Holdout

    @np.errstate(all="ignore")
    def path(self, summary: RowSummary, trial: _Trial, ridges: Array) -> RidgePath:
        request, sample, summary = trial.request, self.sample, trial.cut(summary)
        (h_mean, y_mean), (reduction, rotated) = trial.origins(summary), trial.reduce(summary)
        solved, factors = reduction.solve(rotated, ridges)
        Y = (sample.data.Y if trial.mixtures is None else sample.data.Y @ trial.mixtures) - y_mean
        n_rows = max(64, _MOST_VALUES // max(request.n_hidden // 2, solved[0].size))

        def of_rows(rows: slice) -> Array:
            tile = self.mapper.tile(sample.data.X[rows])[:: trial.step]
            tile = reduction.rotate(
                math.sqrt(trial.step) * tile.astype(np.float64, copy=False) - h_mean[:, None]
            )
            leverages = quadratic_forms(factors, tile) + request.intercept / summary.weight
            free = 1 - sample.together[rows] * leverages
            free[free < _LEAST_FREE] = 0
            squares = (solved.reshape(len(tile), -1).T @ tile).reshape(*solved.shape[1:], -1)
            squares -= Y[rows].T[:, None]
            squares *= squares
            shares = sample.shares[rows]
            return np.array([squares @ shares, np.einsum("kri,ri->kr", squares, shares / free**2)])

        @np.errstate(all="ignore")  # each thread has its own
        def work(part: slice) -> Array:
            starts = range(part.start, part.stop, n_rows)
            return np.asarray(sum(of_rows(slice(i, min(i + n_rows, part.stop))) for i in starts))

        cost = len(solved) * (2 * len(solved) + 8 * solved[0].size)
        fitted, errors = np.sum(by_parts(work, len(Y), cost, request.n_threads), axis=0)
        if not sample.is_whole:
            totals = summary.sums_of_squares(request.intercept)[len(h_mean) :]
            explained = np.einsum("jk,jkr->kr", rotated, solved) + ridges * np.square(solved).sum(
                axis=0
            )
            errors = scaled_to_all(
                errors, fitted, totals[:, None] - explained, totals[:, None], summary.weight
            )
        return as_path(request, ridges, errors)


def scaled_to_all(
    errors: Array, fitted: Array, squares: Array, totals: Array, weight: float
) -> Array:
    """A sample need only show by what factor leaving rows out raises the error that they have.

    `squares` is that error's sum over all rows. Where rounding has spoilt it, the sample stands.
    """
    is_sound = (squares > 1e-9 * totals) & (fitted > 0)
    return np.where(is_sound, errors / np.where(is_sound, fitted, 1) * squares / weight, errors)


class LeaveFoldsOut(NamedTuple):
    """The fit without a fold is that of the other folds' summaries, merged."""

    folding: Folding
    parts: dict[int, RowSummary]
    splits: list[RowSummary]  # what is fitted while each of the held folds is left out
    whole: RowSummary

    @classmethod
    def of(cls, folding: Folding, parts: dict[int, RowSummary]) -> "LeaveFoldsOut":
        folds = sorted(parts)
        early = list(itertools.accumulate(map(parts.__getitem__, folds), RowSummary.merge))
        splits, late = {}, None
        for place in reversed(range(len(folds))):
            if folds[place] in folding.held:
                sides = [early[place - 1] if place else None, None if folding.is_ordered else late]
                splits[folds[place]] = functools.reduce(RowSummary.merge, filter(None, sides))
            if place and not folding.is_ordered:
                late = parts[folds[place]].merge(late) if late else parts[folds[place]]
        return cls(folding, parts, [splits[fold] for fold in folding.held], early[-1])

    @np.errstate(all="ignore")
    def path(self, summary: RowSummary, trial: _Trial, ridges: Array) -> RidgePath:
        def of_split(place: int) -> Array:
            seen, unseen = (
                trial.cut(self.splits[place]),
                trial.cut(self.parts[self.folding.held[place]]),
            )
            (h_mean, y_mean), (reduction, rotated) = trial.origins(seen), trial.reduce(seen)
            # As much ridge for each row as the whole fit will have.
            solved, _ = reduction.solve(rotated, frozen(ridges * seen.weight / summary.weight))
            weights = reduction.unrotate(solved.reshape(len(solved), len(y_mean) * len(ridges)))
            outputs = np.repeat(np.arange(len(y_mean)), len(ridges))
            return unseen.squared_errors(weights, y_mean[outputs] - h_mean @ weights, outputs)

        @np.errstate(all="ignore")
        def work(places: Iterator[int]) -> Array:
            return np.asarray(sum(map(of_split, places)))

        n_threads = useful_threads(
            trial.request.n_threads, (trial.request.n_hidden / trial.step) ** 3
        )
        squares = np.sum(share_out(work, range(len(self.splits)), n_threads), axis=0)
        weight = sum(self.parts[fold].weight for fold in self.folding.held)
        return as_path(trial.request, ridges, squares.reshape(-1, len(ridges)) / weight)


Judge: TypeAlias = LeaveOneOut | LeaveFoldsOut


def score_ridges(
    judge: Judge, summary: RowSummary, request: Request, reduce: Reduce, step: int, ridges: Array
) -> RidgePath:
    """Every `step`-th node, made √step times as large, is nearly the same model."""
    mixtures = class_mixtures(request, len(summary.mean) - request.n_hidden)
    return judge.path(summary, _Trial(request, step, mixtures, reduce), ridges)
