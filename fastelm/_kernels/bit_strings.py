"""Genetic operators on bit strings packed in uint64 words, first bit highest.

Random numbers come from SplitMix64 streams keyed on the seed, the generation and a fixed block of
individuals, so they do not depend on which thread draws them. They stay in uint64.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import inline

Word: TypeAlias = Any
u64 = np.uint64
_STEP, _ONES = u64(0x9E3779B97F4A7C15), u64(0xFFFFFFFFFFFFFFFF)


@inline
def _mix(state: Word) -> Word:
    state = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> u64(27))) * u64(0x94D049BB133111EB)
    return state ^ (state >> u64(31))


@inline
def stream(key: Word, index: int) -> Word:
    return _mix(u64(key) + _mix(u64(index) * _STEP + _STEP))


@inline
def uniform(state: Word) -> tuple[Word, float]:
    """Return the next state and a number in [0, 1)."""
    state += _STEP
    return state, float(np.int64(_mix(state) >> u64(11))) * 2.0**-53


@inline
def two_uniforms(state: Word) -> tuple[Word, float, float]:
    """The same for two numbers of 32 bits each."""
    state += _STEP
    bits = _mix(state)
    return state, np.int64(bits >> u64(32)) * 2.0**-32, np.int64(bits & u64(0xFFFFFFFF)) * 2.0**-32


@inline
def choose_parents(fitness: Array, tournament: bool, state: Word, parents: Array) -> None:
    """Fill `parents` with winners of binary tournaments, or else with a random permutation."""
    size = len(parents)
    for slot in range(size):
        state, draw, second_draw = two_uniforms(state)
        if tournament:
            first, second = int(draw * size), int(second_draw * size)
            loses = fitness[u64(first)] > fitness[u64(second)]
            parents[slot] = first + loses * (second - first)  # a branch here is unpredictable
        else:
            other = int(draw * (slot + 1))
            parents[slot] = parents[other]
            parents[other] = slot


@inline
def exchange_tails(
    old: Array, parents: Array, first: int, second: int, cut: int, new: Array
) -> None:
    """Make two children of their parents, with all bits from `cut` on exchanged."""
    for word in range(old.shape[1]):
        kept = cut - 64 * word
        tail = u64(0) if kept >= 64 else _ONES >> u64(max(kept, 0))
        mother, father = old[u64(parents[u64(first)]), word], old[u64(parents[u64(second)]), word]
        differences = (mother ^ father) & tail
        new[u64(first), word], new[u64(second), word] = mother ^ differences, father ^ differences


@inline
def mutate(strings: Array, length: int, mean_gap: float, state: Word) -> None:
    """Flip each bit with probability p, jumping between flips; mean_gap is -1 / log(1 - p)."""
    position = -1.0
    while True:
        state, draw = uniform(state)
        position += 1.0 + np.floor(-math.log(1.0 - draw) * mean_gap)
        if not position < length * len(strings):
            return
        row, bit = divmod(u64(np.int64(position)), u64(length))
        strings[row, bit >> u64(6)] ^= u64(1) << (u64(63) - (bit & u64(63)))


@inline
def decode(strings: Array, bits: int, gray: bool, low: Array, step: Array, genes: Array) -> None:
    """Fill each row of `genes` with low + level · step. A gene may straddle two words."""
    for gene in range(len(low)):
        word, offset = u64((gene * bits) >> 6), u64((gene * bits) & 63)
        last_word = u64((gene * bits + bits - 1) >> 6)
        start, spacing = low[gene], step[gene]
        for row in range(len(strings)):
            spill = strings[row, last_word] >> u64(1) >> (u64(63) - offset)
            level = (strings[row, word] << offset | spill) >> u64(64 - bits)
            if gray:
                level ^= level >> u64(1)
                level ^= level >> u64(2)
                level ^= level >> u64(4)
                level ^= level >> u64(8)
                if bits > 16:
                    level ^= level >> u64(16)
                    level ^= level >> u64(32)
            genes[row, gene] = start + np.int64(level) * spacing
