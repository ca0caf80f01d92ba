"""Generations of the genetic algorithm: serial workers under one thin `prange` driver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import prange

from fastelm._kernels.arrays import Array
from fastelm._kernels.bit_strings import (
    Word,
    choose_parents,
    decode,
    exchange_tails,
    mutate,
    stream,
    two_uniforms,
)
from fastelm._kernels.counter import take_next
from fastelm._kernels.jit import inline, kernel, parallel_kernel
from fastelm._kernels.vectors import (
    TWO_REGISTERS,
    add_scaled,
    add_sizes,
    load_two_registers,
    total,
    two_zero_registers,
)

GROUP = 6  # individuals measured together: 12 registers of sums keep the multipliers busy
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
    """Fitness is Σ weights · |offsets + genes @ design|, where a gene is low + level · step.

    The rows are cut into fixed tiles, padded with zero weights, so that sums are the same on any
    number of threads. `design` is (n_tiles, n_genes, tile_rows); the next two lack the middle axis.
    """

    design: Array
    offsets: Array
    weights: Array
    low: Array
    step: Array


@inline
def _breed(old: Array, parents: Array, length: int, rules: Rules, state: Word, new: Array) -> None:
    """Fill the block `new` with the children of `parents`, who are rows of `old`."""
    for first in range(0, len(new), 2):
        state, draw, place = two_uniforms(state)
        cut = length - rules.tail if rules.tail else 1 + int(place * (length - 1))
        second = min(first + 1, len(new) - 1)  # the odd one out pairs with itself
        exchange_tails(old, parents, first, second, cut if draw < rules.crossover else length, new)
    mutate(new, length, rules.mean_gap, state)


@inline
def _measure(
    genes: Array, design: Array, offsets: Array, row_weights: Array, tile: Word, errors: Array
) -> None:
    """Fill errors[tile, individual]. The fitted values never leave the registers."""
    n_genes, n_rows = design.shape[1:]
    lanes = TWO_REGISTERS // genes.itemsize
    for first in range(0, len(genes), GROUP):
        i = np.uint64(first)  # unsigned: no check for negative indices
        group = genes[i : i + np.uint64(GROUP)]
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = two_zero_registers(genes)
        for row in range(0, n_rows, lanes):
            offset = load_two_registers(offsets, tile * n_rows + row)
            fit0 = fit1 = fit2 = fit3 = fit4 = fit5 = offset
            for gene in range(n_genes):
                column = load_two_registers(design, (tile * n_genes + gene) * n_rows + row)
                fit0 = add_scaled(fit0, group[0, gene], column)
                fit1 = add_scaled(fit1, group[1, gene], column)
                fit2 = add_scaled(fit2, group[2, gene], column)
                fit3 = add_scaled(fit3, group[3, gene], column)
                fit4 = add_scaled(fit4, group[4, gene], column)
                fit5 = add_scaled(fit5, group[5, gene], column)
            weights = load_two_registers(row_weights, tile * n_rows + row)
            sum0, sum1 = add_sizes(sum0, weights, fit0), add_sizes(sum1, weights, fit1)
            sum2, sum3 = add_sizes(sum2, weights, fit2), add_sizes(sum3, weights, fit3)
            sum4, sum5 = add_sizes(sum4, weights, fit4), add_sizes(sum5, weights, fit5)
        out = errors[tile, i:]
        out[0], out[1], out[2] = total(sum0), total(sum1), total(sum2)
        out[3], out[4], out[5] = total(sum3), total(sum4), total(sum5)


@inline
def _measure_tiles(
    genes: Array, design: Array, offsets: Array, weights: Array, next_tile: Array, errors: Array
) -> None:
    """Take tiles until none is left, so that a slow core does not hold up a fast one."""
    tile = take_next(next_tile)
    while tile < len(design):
        _measure(genes, design, offsets, weights, tile, errors)
        tile = take_next(next_tile)


@inline
def _rank(errors: Array, fitness: Array) -> int:
    """Sum the tiles' errors into `fitness`, and return the first fittest individual."""
    best, least = 0, np.inf
    for row in range(len(fitness)):
        error = 0.0
        for tile in range(len(errors)):
            error += errors[tile, row]
        fitness[row] = error
        if error < least:
            best, least = row, error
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
        n_threads: int,
    ) -> None:
        """Run generations from `start`, storing each one's best string in `champions`.

        Generation g lives in strings[g % 2]; generation 0 is only measured. `buffers` holds a
        counter, the parents, the decoded genes and the errors; the last two for whole groups.
        """
        next_tile, parents, genes, errors = buffers
        low, step = land.low, land.step
        design, offsets, weights = land.design, land.offsets, land.weights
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
            next_tile[0] = 0
            for _ in prange(n_threads):
                _measure_tiles(genes, design, offsets, weights, next_tile, errors)
            best = _rank(errors, fitness)
            _copy_row(new, best, champions, generation - start)

    evolve.__qualname__ = name  # twins need their own cache entries
    return evolve


evolve_serially = kernel(_driver("evolve_serially"))
evolve_in_parallel = parallel_kernel(_driver("evolve_in_parallel"))
