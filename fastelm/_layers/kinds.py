"""Kinds of node that are placed on the data. A node is a row: its weights, then its bias."""

from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime.records import cached

_CLIP = 10.0  # in units of a feature's spread; rows further out must not set a node's slope
_RARE_FLAG = 0.005  # of the rows
_GAUGE_ROWS, _RAMP_ROWS = 96, 1000
_RAMP_WIDTH = 0.05  # as a share of a feature's distinct values, on each side


class Kind(NamedTuple):
    """`steepness` is the mean size of a node's input over the rows; for pairs, the step between
    the two rows. `number` is the features used (0 for all); for pairs, the partners tried."""

    family: str
    number: int
    steepness: float


KINDS = (
    Kind("ramps", 1, 4),
    *(Kind("sparse", count, steepness) for count in (2, 4) for steepness in (2, 6, 20)),
    Kind("sparse", 1, 1),
    *(Kind("dense", 0, steepness) for steepness in (0.5, 1.5, 5)),
    Kind("pairs", 4, 3),
    Kind("pairs", 32, 6),
)
FAMILIES = tuple(dict.fromkeys(kind.family for kind in KINDS))
_FAMILY, _COUNT, _STEEPNESS = (np.array(column) for column in zip(*KINDS, strict=True))


class Placer:
    """Places nodes on a sample of scaled rows Z with targets Y.

    `relevance` (by feature) and `attention` (by row) are probabilities that a search may change.
    """

    def __init__(
        self, Z: Array, Y: Array, varying: Array, shares: Array, rng: np.random.Generator
    ) -> None:
        self._raw, self.Z, self._Y, self.rng = Z, np.clip(Z, -_CLIP, _CLIP), Y, rng
        self.relevance, self.attention = varying / varying.sum(), shares
        self._gauge = self.Z[choose(rng, shares, _GAUGE_ROWS)]

    def draw(self, kinds: Array) -> Array:
        """Return one node for each index into KINDS."""
        nodes = np.zeros((len(kinds), self.Z.shape[1] + 1))
        family, count, steepness = _FAMILY[kinds], _COUNT[kinds], _STEEPNESS[kinds]
        if (ramps := family == "ramps").any():
            nodes[ramps] = self.ramps(
                steepness[ramps], choose(self.rng, self.relevance, int(ramps.sum()))
            )
        if (ridges := (family == "sparse") | (family == "dense")).any():
            nodes[ridges] = self._ridges(count[ridges], steepness[ridges])
        for tries in np.unique(count[family == "pairs"]):
            pairs = (family == "pairs") & (count == tries)
            nodes[pairs] = self._pairs(tries, steepness[pairs])
        return nodes

    def through_rows(self, weights: Array) -> Array:
        """Give each row of weights the bias that centres it on a row of the data."""
        centers = self.Z[choose(self.rng, self.attention, len(weights))]
        return np.column_stack([weights, -np.einsum("ij,ij->i", weights, centers)])

    def _ridges(self, counts: Array, steepness: Array) -> Array:
        """Random directions, in all features or in a few, through rows of the data."""
        weights = np.zeros((len(counts), len(self.relevance)))
        dense = counts == 0
        weights[dense] = self.rng.standard_normal(weights[dense].shape) * np.sqrt(self.relevance)
        sparse, free = np.flatnonzero(~dense), np.flatnonzero(self.relevance)
        # Exponential races draw features without replacement.
        times = self.rng.standard_exponential((len(sparse), len(free))) / self.relevance[free]
        for slot in range(min(counts.max(), len(free))):
            winners, wanted = times.argmin(axis=1), counts[sparse] > slot
            times[np.arange(len(sparse)), winners] = np.inf
            weights[sparse, free[winners]] = wanted * self.rng.standard_normal(len(sparse))
        nodes = self.through_rows(weights)
        sizes = np.abs(self._gauge @ weights.T + nodes[:, -1]).mean(axis=0)
        sizes = np.maximum(sizes, 0.2 * np.linalg.norm(weights, axis=1))  # mostly constant features
        return np.asarray(nodes * (steepness / sizes)[:, None])

    @cached
    def _distinct_values(self) -> tuple[Array, Array]:
        """Every feature's sorted distinct values, end to end, and how many each has."""
        rows, ends = self._raw[:: -(-len(self._raw) // _RAMP_ROWS)], self._raw[:2].copy()
        flags = self._raw[:, self.rare_flags]  # which those rows may lack
        ends[:, self.rare_flags] = flags.min(axis=0), flags.max(axis=0)
        columns = np.sort(np.vstack([rows, ends]).T, axis=1)
        del self._raw  # nothing else needs it, and on wide tables it is large
        is_new = np.diff(columns, axis=1, prepend=-np.inf) > 1e-6
        return columns[is_new], is_new.sum(axis=1)

    @cached
    def rare_flags(self) -> Array:
        """The features that have one value in nearly all rows, and one other."""
        low, high = self._raw.min(axis=0), self._raw.max(axis=0)
        n_low, n_high = (self._raw == low).sum(axis=0), (self._raw == high).sum(axis=0)
        is_rare = np.minimum(n_low, n_high) < _RARE_FLAG * len(self._raw)
        return np.flatnonzero(is_rare & (n_low + n_high == len(self._raw)))

    def ramps(self, steepness: Array, features: Array) -> Array:
        """Steps in one feature, placed and sized by rank, so that heavy tails do not matter."""
        values, counts = self._distinct_values
        count, first = counts[features], (np.cumsum(counts) - counts)[features]
        gap = (self.rng.random(len(count)) * (count - 1)).astype(np.intp)
        reach = (_RAMP_WIDTH * count).astype(np.intp)
        low = values[first + np.maximum(gap - reach, 0)]
        high = values[first + np.minimum(gap + 1 + reach, count - 1)]
        slopes = steepness / np.where(high > low, high - low, 1.0)
        nodes = np.zeros((len(count), len(counts) + 1))
        nodes[np.arange(len(count)), features], nodes[:, -1] = slopes, -slopes * (low + high) / 2
        return nodes

    def _pairs(self, tries: int, steepness: Array) -> Array:
        """Steps between two rows whose targets differ much for their distance (Bolager et al.)."""
        first = choose(self.rng, self.attention, len(steepness))
        partners = self.rng.integers(len(self.Z), size=(len(first), tries))
        second = np.empty_like(first)
        batch = max(1, 200_000 // (tries * self.Z.shape[1]))
        for part in (slice(start, start + batch) for start in range(0, len(first), batch)):
            distances = (
                np.square(self.Z[partners[part]] - self.Z[first[part], None]) @ self.relevance
            )
            changes = np.square(self._Y[partners[part]] - self._Y[first[part], None]).sum(axis=2)
            slopes = (changes + 1e-9) / np.where(distances > 1e-9, distances, np.inf)
            second[part] = partners[part][np.arange(len(slopes)), slopes.argmax(axis=1)]
        steps = self.Z[second] - self.Z[first]
        weights = steps * self.relevance
        weights *= (steepness / (np.einsum("ij,ij->i", weights, steps) + 1e-9))[:, None]
        middles = self.Z[first] + steps / 2
        return np.column_stack([weights, -np.einsum("ij,ij->i", weights, middles)])

    def linear(self, most: int) -> Array:
        """Nodes so gentle that a ridge on them is a ridge on the features, or on their span."""
        varying = np.flatnonzero(self.relevance)
        if len(varying) <= most:
            axes = 0.25 * np.eye(len(varying))
        else:
            rows = self.Z[self.rng.permutation(len(self.Z))[:most]][:, varying]
            basis, coordinates = np.linalg.qr(rows.T)
            axes = basis.T / max(np.abs(coordinates).max(), 1)
        nodes = np.zeros((len(axes), len(self.relevance) + 1))
        nodes[:, varying] = axes
        return nodes


def choose(rng: np.random.Generator, chances: Array, count: int) -> Array:
    """Draw indices in proportion to `chances`, with replacement."""
    totals = np.cumsum(chances)
    return np.asarray(np.searchsorted(totals, rng.random(count) * totals[-1], side="right"))
