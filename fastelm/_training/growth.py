"""A fit that takes in nodes one after another: draw, select, add and measure."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.source import NodeSource
from fastelm._linalg import lapack
from fastelm._linalg.basis import Basis
from fastelm._linalg.growing_fit import BLOCK, GrowingFit, Progress, dependence_tolerance
from fastelm._network.layer import Layer, some_nodes, with_nodes
from fastelm._training.problem import Problem

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 20_000
_CANDIDATES_AT_ONCE = 128
_MISSES_WHEN_EXHAUSTED = 64  # this many dependent nodes in a row, and more will not help


class Node(NamedTuple):
    """A node that has joined the fit, and the state of the fit with it."""

    layer: Layer
    position: int  # in `layer`
    progress: Progress
    validation_squares: Array  # mean squared held-out or leave-one-out error of each output


def _start_fit(problem: Problem, Y: Array, roots: Array, ridge: float, cap: int) -> GrowingFit:
    """Return a fit of weighted targets that holds the intercept, if there is one."""
    capacity = min(cap, len(Y)) + 1 + BLOCK
    tolerance = dependence_tolerance(problem.dtype)
    fit = GrowingFit(Y, Basis(len(Y), capacity, ridge > 0, tolerance, problem.n_threads))
    if problem.intercept:
        fit.add(roots[None], np.zeros(1))
    return fit


class _HeldOut:
    """A second fit, on most rows, whose error is measured on the rest."""

    def __init__(self, problem: Problem, Y: Array, roots: Array, ridge: float, cap: int) -> None:
        if len(Y) < 5:
            raise ValueError(
                f"candidates > 1 stops early on held-out rows, but X has only {len(Y)} rows; "
                "pass early_stopping=False"
            )
        order = problem.rng.permutation(len(Y))
        n_unseen = min(int(_HELD_OUT_SHARE * len(Y)), _MOST_HELD_OUT)
        self._unseen, self.seen = np.sort(order[:n_unseen]), np.sort(order[n_unseen:])
        self.fit = _start_fit(problem, Y[self.seen], roots[self.seen], ridge, cap)
        self._weight = float(np.square(roots[self._unseen]).sum())
        self._residuals = Y[self._unseen]
        # The basis vectors, as functions of the inputs, evaluated on the unseen rows.
        self._vectors = np.empty((len(self.fit.basis.vectors), n_unseen))
        if problem.intercept:
            self._follow(roots[None, self._unseen])

    def _follow(self, columns: Array) -> list[Array]:
        """Put the unseen part of the newest independent columns through the same steps."""
        basis = self.fit.basis
        if (missing := len(basis.vectors) - len(self._vectors)) > 0:
            self._vectors = np.pad(self._vectors, ((0, missing), (0, 0)))
        new = slice(basis.rank - len(columns), basis.rank)
        self._vectors[new] = columns - basis.lower[new, : new.start] @ self._vectors[: new.start]
        lapack.solve_lower(basis.lower[new, new], self._vectors[new])
        errors = [self._error()]
        for vector, coefficient in zip(self._vectors[new], self.fit.coefficients[new], strict=True):
            self._residuals = self._residuals - np.outer(vector, coefficient)
            errors.append(self._error())
        return errors

    def _error(self) -> Array:
        return np.asarray(np.square(self._residuals).sum(axis=0) / self._weight)

    def add(self, columns: Array, penalties: Array) -> list[Array]:
        """Return the mean squared error of each output after each column."""
        independent = [step.independent for step in self.fit.add(columns[:, self.seen], penalties)]
        errors = self._follow(columns[independent][:, self._unseen])
        return [errors[count] for count in np.cumsum(independent)]


class Growth:
    """Adds nodes to a fit in blocks, and hands them out one at a time."""

    def __init__(self, problem: Problem, Y: Array, ridge: float, cap: int, hold_out: bool) -> None:
        self._problem, self._penalty = problem, math.sqrt(ridge)
        self._roots = problem.weight_roots()
        self.total_weight = float(self._roots @ self._roots)
        Y = read_only(Y * self._roots[:, None])
        self._fit = _start_fit(problem, Y, self._roots, ridge, cap)
        self._held_out = _HeldOut(problem, Y, self._roots, ridge, cap) if hold_out else None

    def add(self, layer: Layer, columns: Array) -> Iterator[Node]:
        penalties = np.full(len(columns), self._penalty)
        steps = self._fit.add(columns, penalties)
        if self._held_out:
            errors = self._held_out.add(columns, penalties)
        else:
            errors = [step.left_out / self.total_weight for step in steps]
        for position, (step, error) in enumerate(zip(steps, errors, strict=True)):
            yield Node(layer, position, step, error)

    def given(self, layer: Layer) -> Iterator[Node]:
        """Add all the nodes of `layer`, dependent ones too."""
        for start in range(0, layer.n_hidden, BLOCK):
            block = some_nodes(layer, np.arange(start, min(start + BLOCK, layer.n_hidden)))
            yield from self.add(block, self._problem.weighted_columns(block))

    def drawn(self, source: NodeSource, count: int, candidates: int) -> Iterator[Node]:
        """Add up to `count` new nodes, skipping dependent ones; end early if only those come."""
        misses = 0
        while count and misses < _MISSES_WHEN_EXHAUSTED:
            size = min(count, BLOCK, max(1, _CANDIDATES_AT_ONCE // candidates))
            layer = source.draw(size * candidates)
            columns = self._problem.weighted_columns(layer)
            if candidates > 1:
                judge = self._held_out.fit if self._held_out else self._fit
                seen = self._held_out.seen if self._held_out else slice(None)
                chosen = judge.choose(columns[:, seen], self._penalty, candidates)
                layer = with_nodes(layer, layer.weights[:, chosen], layer.bias[chosen])
                columns = columns[chosen]
            for node in self.add(layer, columns):
                misses = 0 if node.progress.independent else misses + 1
                if node.progress.independent:
                    count -= 1
                    yield node

    def solve(self, nodes: list[Node]) -> tuple[Array, Array]:
        """Return the output weights and the intercept for a prefix of the nodes handed out."""
        has_intercept = self._problem.intercept
        independent = [True] * has_intercept + [node.progress.independent for node in nodes]
        solved = self._fit.solve(np.array(independent))
        return solved[has_intercept:], solved[0] * has_intercept

    def left_out(self, rank: int) -> Array:
        """Return the validation rows' leave-one-out outputs with this many independent nodes."""
        rows, count = self._problem.validation().rows, rank + self._problem.intercept
        vectors, Y = self._fit.basis.vectors[:count, rows], self._problem.Y[rows]
        coefficients = np.reshape(self._fit.coefficients[:count], (count, Y.shape[1]))
        residuals = Y - vectors.T @ coefficients / self._roots[rows, None]
        free = 1 - np.square(vectors).sum(axis=0)[:, None]
        # A row that is fitted exactly says nothing of new rows, so it gets no opinion.
        return np.where(free > 1e-10, Y - residuals / np.maximum(free, 1e-10), 0.0)
