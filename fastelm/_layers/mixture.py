"""A distribution over nodes, and how it learns.

A node's usefulness is the rise in the objective if it were dropped. Each round favours the useful
kinds, steepnesses and features, and the rows that are still badly fitted. Half of all new nodes are
variations on useful ones.
"""

from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._layers.kinds import KINDS, Kind, Placer, choose
from fastelm._layers.screening import Screen

_OFFSPRING_SHARE, _JITTER = 0.5, 0.5  # half the nodes vary a useful one; more would lose variety
_PARENT_MEMORY = 0.5  # of their chance to be varied, which earlier pilots' nodes keep each round
_FLOOR = 0.04  # of each distribution stays even, so that nothing is ruled out for good
_NODES_A_FLAG = 10  # rare flags get a node each, if the layer has so many for each
_PAIR_KIND, _RAMP_KIND = KINDS.index(Kind("sparse", 2, 2)), KINDS.index(Kind("ramps", 1, 4))


class _Parents(NamedTuple):
    weights: Array
    kinds: Array
    usefulness: Array


class Mixture:
    """A distribution over nodes: the kinds in some shares, and variations on useful nodes."""

    def __init__(self, placer: Placer, families: tuple[str, ...]) -> None:
        self.placer = placer
        allowed = np.array([kind.family in families for kind in KINDS])
        self.shares = allowed / allowed.sum()
        self._row_shares = placer.attention
        self.blocks: Array | None = None  # a node may use the features of only one
        self._parents: _Parents | None = None
        self._effects: dict[tuple[int, ...], float] = {}

    def draw(self, count: int) -> tuple[Array, Array]:
        """Return nodes, in random order, and the kind of each."""
        placer, rng = self.placer, self.placer.rng
        inherits = rng.random(count) < (_OFFSPRING_SHARE if self._parents else 0)
        nodes, kinds = np.empty((count, len(placer.relevance) + 1)), choose(rng, self.shares, count)
        nodes[~inherits] = placer.draw(kinds[~inherits])
        if self._parents:
            weights, parent_kinds, usefulness = self._parents
            chosen = choose(rng, usefulness, int(inherits.sum()))
            varied = weights[chosen] * (1 + _JITTER * rng.standard_normal(weights[chosen].shape))
            nodes[inherits], kinds[inherits] = placer.through_rows(varied), parent_kinds[chosen]
            # So few rows can show a flag's own effect, but not undo what it does to other nodes.
            flags = placer.rare_flags[placer.relevance[placer.rare_flags] > 0]
            if 0 < len(flags) <= count // _NODES_A_FLAG:
                spots, steepness = rng.permutation(count)[: len(flags)], KINDS[_RAMP_KIND].steepness
                nodes[:, flags], kinds[spots] = 0, _RAMP_KIND
                nodes[spots] = placer.ramps(np.full(len(flags), steepness), flags)
        if self.blocks is not None:
            weights = nodes[:, :-1]
            kept = weights * self.blocks[(weights**2 @ self.blocks.T).argmax(axis=1)]
            is_cut = (kept != weights).any(axis=1)
            gains = np.linalg.norm(weights[is_cut], axis=1) / np.linalg.norm(kept[is_cut], axis=1)
            nodes[is_cut] = placer.through_rows(kept[is_cut] * gains[:, None])
        return nodes, kinds

    def learn(self, nodes: Array, kinds: Array, usefulness: Array, residuals: Array) -> None:
        """Favour useful kinds, features and nodes, and the rows that are still badly fitted.

        The nodes and kinds are kept, and written over.
        """
        if not usefulness.any():
            return
        usefulness, weights = usefulness / usefulness.mean(), nodes[:, :-1]
        self.shares = _reweigh(self.shares, np.eye(len(KINDS))[kinds], usefulness, prior=2)
        involvement = weights**2
        involvement /= involvement.sum(axis=1, keepdims=True) + 1e-300
        self.placer.relevance = _reweigh(self.placer.relevance, involvement, usefulness, prior=1)
        errors = np.linalg.norm(residuals, axis=1)
        typical = errors @ self._row_shares + 1e-300
        self.placer.attention = self._row_shares * np.clip(errors / typical, _FLOOR, 10)
        self._remember(_Parents(weights, kinds, usefulness))

    def _remember(self, new: _Parents) -> None:
        """Let earlier nodes displace new ones, of which none seems useful if many share a job."""
        if earlier := self._parents:
            earlier = earlier._replace(usefulness=_PARENT_MEMORY * earlier.usefulness)
            weakest, strongest = np.argsort(new.usefulness), np.argsort(-earlier.usefulness)
            strongest = strongest[: len(weakest)]
            wins = earlier.usefulness[strongest] > new.usefulness[weakest]
            for part, source in zip(new, earlier, strict=True):
                part[weakest[wins]] = source[strongest[wins]]
        self._parents = new

    def screen(self, screen: Screen, residuals: Array) -> bool:
        """Remember the effects that the nodes have missed, and return whether there are any."""
        for features, share in screen.strong_effects(residuals, self.placer.relevance > 0):
            columns = tuple(features)
            self._effects[columns] = max(self._effects.get(columns, 0), min(2 * share, 0.3))
        return bool(self._effects)

    def favour_effects(self) -> None:
        """Keep their features relevant, and breed nodes on them. Usefulness alone forgets them."""
        if not (self._effects and (parents := self._parents)):
            return
        relevance = self.placer.relevance.copy()
        weights = np.zeros((len(self._effects), 2, len(relevance)))
        for nodes, (columns, gain) in zip(weights, self._effects.items(), strict=True):
            relevance[list(columns)] = np.maximum(relevance[list(columns)], gain / 2)
            nodes[:, columns] = np.array([[1.0, 1.0], [1.0, -1.0]])[:, : len(columns)]
        self.placer.relevance = relevance / relevance.sum()
        gains = np.repeat(list(self._effects.values()), 2) * parents.usefulness.sum() / 2
        new = np.vstack(list(weights)), np.full(len(gains), _PAIR_KIND), gains
        self._parents = _Parents(*map(np.concatenate, zip(parents, new, strict=True)))

    def favour(self, strengths: Array) -> None:
        """Share half of the features' chances out by these."""
        relevance = self.placer.relevance
        strengths = strengths * (relevance > 0)
        relevance = relevance + strengths / (strengths.sum() + 1e-300)
        self.placer.relevance = relevance / relevance.sum()

    def leave_out(self, features: Array) -> None:
        """Keep nodes off these features, unless there are no others."""
        relevance = self.placer.relevance.copy()
        relevance[features] = 0
        if relevance.any():
            self.placer.relevance = relevance / relevance.sum()


def _reweigh(chances: Array, membership: Array, usefulness: Array, prior: float) -> Array:
    """Scale each chance by the mean usefulness of its members, shrunk towards 1."""
    updated = chances * (usefulness @ membership + prior) / (membership.sum(axis=0) + prior)
    possible = chances > 0
    return np.asarray((1 - _FLOOR) * updated / updated.sum() + _FLOOR * possible / possible.sum())
