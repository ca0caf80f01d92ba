"""Generations of the genetic algorithm: serial workers under one thin `prange` driver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import prange

from fastelm._kernels.bit_strings import (
    Word,
    choose_parents,
    decode,
    exchange_tails,
    mutate,
    stream,
    uniform,
)
from fastelm._kernels.jit import Array, inline, kernel, parallel_kernel, summing_kernel

_BLOCK = 32  # individuals that share a random stream; even, so that pairs stay together


class Rules(NamedTuple):
    bits: int
    gray: bool
    tournament: bool
    elite: bool
    crossover: float
    tail: int  # 0 for a random cut
    mean_gap: float  # between mutations


class Landscape(NamedTuple):
    """Fitness is Σ weights · |targets - genes @ design|, where a gene is low + level · step.

    The rows are cut into fixed tiles, padded with zero weights, so that sums are the same on any
    number of threads. `design` is (n_tiles, n_genes, tile_rows); the next two lack the middle axis.
    """

    design: Array
    targets: Array
    weights: Array
    low: Array
    step: Array


@inline
def _breed(old: Array, parents: Array, length: int, rules: Rules, state: Word, new: Array) -> None:
    """Fill the block `new` with the children of `parents`, who are rows of `old`."""
    for first in range(0, len(new), 2):
        state, draw = uniform(state)
        state, place = uniform(state)
        cut = length - rules.tail if rules.tail else 1 + int(place * (length - 1))
        second = min(first + 1, len(new) - 1)  # the odd one out pairs with itself
        exchange_tails(old, parents, first, second, cut if draw < rules.crossover else length, new)
    mutate(new, length, rules.mean_gap, state)


@summing_kernel
def _measure(
    genes: Array,
    design: Array,
    all_targets: Array,
    all_weights: Array,
    part: Word,
    scratch: Array,
    errors: Array,
) -> None:
    """Fill errors[tile, individual] for one thread's share of the tiles."""
    fitted, n_tiles = scratch[part], len(errors)
    for tile in range(n_tiles * part // len(scratch), n_tiles * (part + 1) // len(scratch)):
        np.dot(genes, design[tile], fitted)
        targets, weights = all_targets[tile], all_weights[tile]
        for row in range(0, len(genes), 2):  # two at a time share the loads
            other = min(row + 1, len(genes) - 1)
            total = other_total = fitted.dtype.type(0)
            for i in range(len(targets)):
                total += weights[i] * abs(targets[i] - fitted[row, i])
                other_total += weights[i] * abs(targets[i] - fitted[other, i])
            errors[tile, row], errors[tile, other] = total, other_total


@inline
def _rank(errors: Array, fitness: Array) -> int:
    """Sum the tiles' errors into `fitness`, and return the first fittest individual."""
    best, least = 0, np.inf
    for row in range(len(fitness)):
        total = 0.0
        for tile in range(len(errors)):
            total += errors[tile, row]
        fitness[row] = total
        if total < least:
            best, least = row, total
    return best


@inline
def _copy_row(source: Array, row: int, target: Array, slot: int) -> None:
    for word in range(source.shape[1]):
        target[slot, word] = source[row, word]


def _driver(name: str) -> Callable[..., None]:
    def evolve(
        strings: Array,
        fitness: Array,
        land: Landscape,
        rules: Rules,
        seed: Word,
        start: int,
        champions: Array,
        buffers: tuple[Array, Array, Array, Array],
    ) -> None:
        """Run generations from `start`, storing each one's best string in `champions`.

        Generation g lives in strings[g % 2]; generation 0 is only measured. `buffers` holds the
        parents, the decoded genes, one tile of fitted values for each thread, and the errors.
        """
        parents, genes, scratch, errors = buffers
        low, step = land.low, land.step
        design, targets, weights = land.design, land.targets, land.weights
        length = rules.bits * len(low)
        best = _rank(errors, fitness)
        for generation in range(start, start + len(champions)):
            old, new = strings[1 - generation % 2], strings[generation % 2]
            key = stream(seed, generation)
            choose_parents(fitness, rules.tournament, stream(key, 0), parents)
            for block in prange((len(new) + _BLOCK - 1) // _BLOCK):
                first: Word = np.int64(block) * _BLOCK
                children = new[first : first + _BLOCK]
                if generation:
                    state = stream(key, first + 1)
                    _breed(old, parents[first : first + _BLOCK], length, rules, state, children)
                    if first == 0 and rules.elite:
                        _copy_row(old, best, new, 0)
                decode(children, rules.bits, rules.gray, low, step, genes[first : first + _BLOCK])
            for part in prange(len(scratch)):
                _measure(genes, design, targets, weights, np.int64(part), scratch, errors)
            best = _rank(errors, fitness)
            _copy_row(new, best, champions, generation - start)

    evolve.__qualname__ = name  # twins need their own cache entries
    return evolve


evolve_serially = kernel(_driver("evolve_serially"))
evolve_in_parallel = parallel_kernel(_driver("evolve_in_parallel"))
