"""A population of bit strings that searches for one output's weights."""

import math
from dataclasses import dataclass

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.evolution import GROUP, Landscape, Rules, evolve_in_parallel, evolve_serially
from fastelm._kernels.vectors import TWO_REGISTERS
from fastelm._runtime.numba_pool import numba_threads
from fastelm._runtime.threads import useful_threads

_LANES = TWO_REGISTERS // 4  # of float32; a multiple of those of float64
# A tile of the default 33 genes then fits a 32 kB cache, and an odd count spreads it over the sets.
_TILE_ROWS = (208 // _LANES | 1) * _LANES


@dataclass(frozen=True)
class Coding:
    """Each gene takes 2^bits evenly spaced values from `low` to `high`."""

    low: Array
    high: Array
    bits: int
    gray: bool

    @property
    def step(self) -> Array:
        return np.asarray((self.high - self.low) / (2**self.bits - 1))

    def encode(self, genes: Array) -> Array:
        """Pack rows of genes into rows of uint64 words, first bit highest."""
        shares = (genes - self.low) / np.where(self.step > 0, self.step, 1)
        levels = np.clip(np.rint(shares), 0, 2**self.bits - 1).astype(np.int64)
        levels = levels ^ (levels >> 1) if self.gray else levels
        digits = (levels[..., None] >> np.arange(self.bits)[::-1]) & 1
        packed = np.packbits(digits.reshape(len(genes), -1).astype(np.uint8), axis=1)
        whole_words = np.zeros((len(genes), 8 * math.ceil(packed.shape[1] / 8)), np.uint8)
        whole_words[:, : packed.shape[1]] = packed
        return whole_words.view(">u8").astype(np.uint64)

    def decode(self, strings: Array) -> Array:
        digits = np.unpackbits(strings.astype(">u8").view(np.uint8), axis=1)
        digits = digits[:, : self.bits * len(self.low)].reshape(len(strings), -1, self.bits)
        digits = np.bitwise_xor.accumulate(digits, axis=2) if self.gray else digits
        return np.asarray(self.low + digits @ 2.0 ** np.arange(self.bits)[::-1] * self.step)


def tiled(values: Array, dtype: type) -> Array:
    """Cut the last axis into zero-padded tiles, which become the first axis."""
    n_rows = values.shape[-1]
    n_tiles = math.ceil(n_rows / _TILE_ROWS)
    size = _LANES * math.ceil(n_rows / n_tiles / _LANES)
    padded: Array = np.zeros((*values.shape[:-1], n_tiles * size), dtype)
    padded[..., :n_rows] = values
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*values.shape[:-1], -1, size), -2, 0))


@dataclass(frozen=True)
class Objective:
    """Σ weights · |residual - (genes - origin) @ design|, where `residual` is that of `origin`.

    Measuring from a good fit keeps every term small, so float32 can rank the individuals.
    """

    design: Array
    tiles: Array  # `design`, tiled, in the type that ranks
    origin: Array
    residual: Array
    weights: Array

    def exact(self, genes: Array) -> Array:
        errors = (genes - self.origin) @ self.design
        errors -= self.residual
        return np.asarray(np.abs(errors, out=errors) @ self.weights)


class Population:
    def __init__(
        self, objective: Objective, coding: Coding, rules: Rules, genes: Array, seed: np.uint64
    ) -> None:
        self._objective, self.coding, self._rules, self._seed = objective, coding, rules, seed
        dtype = objective.tiles.dtype.type
        unit = np.abs(objective.weights).max()
        # No gene can change the sign of a larger residual, so the excess is a constant.
        reach = np.maximum(coding.high - objective.origin, objective.origin - coding.low) @ np.abs(
            objective.design
        )
        self._land = Landscape(
            objective.tiles,
            tiled(np.clip(-objective.residual, -reach, reach), dtype),
            tiled(objective.weights / unit, dtype),
            coding.low - objective.origin,
            coding.step,
        )
        self._strings = np.stack([coding.encode(genes)] * 2)
        self._fitness, self._parents = np.zeros(len(genes)), np.zeros(len(genes), np.int64)
        padded = GROUP * math.ceil(len(genes) / GROUP)
        self._genes = np.zeros((padded, genes.shape[1]), dtype)
        self._errors = np.zeros((len(objective.tiles), padded))
        self._generation = 0
        self.operations = len(genes) * (2 * objective.design.size + 2000)  # for one generation

    def advance(self, count: int, n_threads: int) -> tuple[Array, Array]:
        """Run generations; return the best string of each and its error, computed in float64."""
        champions = np.empty((count, self._strings.shape[2]), np.uint64)
        n_tiles = len(self._land.design)
        # Numba's workers spin between generations, so they repay far less work than ours.
        wanted = min(useful_threads(n_threads, 25 * self.operations), n_tiles)
        with numba_threads(wanted) as granted:
            (evolve_in_parallel if granted > 1 else evolve_serially)(
                self._strings,
                self._fitness,
                self._land,
                self._rules,
                self._seed,
                self._generation,
                champions,
                (np.zeros(1, np.int64), self._parents, self._genes, self._errors),
                granted,
            )
        self._generation += count
        changed = np.append(True, (champions[1:] != champions[:-1]).any(axis=1))
        errors = self._objective.exact(self.coding.decode(champions[changed]))
        return champions, errors[np.cumsum(changed) - 1]
