"""Learn from small pilot fits which nodes suit a data set.

Only a distribution is learnt, and the final nodes are fresh draws from it. Keeping the best pilot
nodes themselves would fit the noise, and make the final ridge and error estimate optimistic.
"""

from collections.abc import Callable

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._network.hidden import HiddenLayer
from fastelm._network.mapping import Mapper
from fastelm._nodes.kinds import KINDS, Placer, choose
from fastelm._operator.matrix import HiddenMatrix
from fastelm._ridge.result import RidgeFit
from fastelm._ridge.routes import fit_ridge
from fastelm._runtime.arrays import Array

_PILOT_NODES, _PILOT_ROUNDS = 200, 6
_FEWEST_ROWS_TO_JUDGE = 10
_OFFSPRING_SHARE, _JITTER = 0.5, 0.5
_FLOOR = 0.04  # of each distribution stays even, so that nothing is ruled out for good


class Mixture:
    """A distribution over nodes: the kinds in some shares, and variations on useful nodes."""

    def __init__(self, placer: Placer, families: tuple[str, ...]) -> None:
        self.placer = placer
        allowed = np.array([kind.family in families for kind in KINDS])
        self.shares = allowed / allowed.sum()
        self._row_shares = placer.attention
        self._parents: tuple[Array, Array, Array] | None = None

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
        return nodes, kinds

    def learn(self, nodes: Array, kinds: Array, usefulness: Array, residuals: Array) -> None:
        """Favour useful kinds, features and nodes, and the rows that are still badly fitted."""
        if not usefulness.any():
            return
        usefulness, weights = usefulness / usefulness.mean(), nodes[:, :-1]
        self._parents = (weights, kinds, usefulness)
        self.shares = _reweigh(self.shares, np.eye(len(KINDS))[kinds], usefulness, prior=2)
        squares = weights**2
        involvement = squares / (squares.sum(axis=1, keepdims=True) + 1e-300)
        self.placer.relevance = _reweigh(self.placer.relevance, involvement, usefulness, prior=1)
        errors = np.linalg.norm(residuals, axis=1)
        typical = errors @ self._row_shares + 1e-300
        self.placer.attention = self._row_shares * np.clip(errors / typical, _FLOOR, 10)


def _reweigh(chances: Array, membership: Array, usefulness: Array, prior: float) -> Array:
    """Scale each chance by the mean usefulness of its members, shrunk towards 1."""
    updated = chances * (usefulness @ membership + prior) / (membership.sum(axis=0) + prior)
    possible = chances > 0
    return np.asarray((1 - _FLOOR) * updated / updated.sum() + _FLOOR * possible / possible.sum())


class Search:
    """Pilot fits on a sample. make_layer(nodes, linear nodes) builds each one's layer."""

    def __init__(
        self,
        mixture: Mixture,
        sample: Dataset,
        make_layer: Callable[[Array, Array | None], HiddenLayer],
    ) -> None:
        self._mixture, self._sample, self._make_layer = mixture, sample, make_layer

    def _fit(self, nodes: Array, linear: Array | None = None) -> tuple[RidgeFit, HiddenMatrix]:
        H = HiddenMatrix(Mapper(self._make_layer(nodes, linear)), self._sample)
        return fit_ridge(H, None, intercept=True, rough=True), H

    def adapt(self, size: int) -> float:
        """Teach the mixture, and return the last pilot's estimated error."""
        sample = self._sample
        for _ in range(_PILOT_ROUNDS):
            nodes, kinds = self._mixture.draw(max(40, min(size, _PILOT_NODES, len(sample.X))))
            fit, H = self._fit(nodes)
            fitted = H.times(fit.output_weights, fit.intercept)
            self._mixture.learn(nodes, kinds, fit.usefulness(), sample.Y - fitted)
        return fit.estimated_error

    def weigh_linear(self, size: int, pilot_error: float) -> tuple[Array, int]:
        """Return the linear nodes to start with, if they rival the pilot, and the best size."""
        linear, n_rows = self._mixture.placer.linear(size), len(self._sample.X)

        def error_with(extra: int) -> float:
            return self._fit(self._mixture.draw(extra)[0], linear)[0].estimated_error

        errors = {0: error_with(0)}
        if errors[0] > pilot_error or n_rows < _FEWEST_ROWS_TO_JUDGE:
            return linear[:0], size
        room = min(size - len(linear), n_rows // 2, 4 * _PILOT_NODES)
        errors |= {extra: error_with(extra) for extra in sorted({room // 8, room} - {0})}
        extra = min(errors, key=errors.__getitem__)
        return linear, size if extra == room else len(linear) + extra
