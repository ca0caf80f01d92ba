"""Learn from small pilot fits which nodes suit a data set.

Only a distribution is learnt, and the final nodes are fresh draws from it. Keeping the best pilot
nodes themselves would fit the noise, and make the final ridge and error estimate optimistic.
"""

import math

import numpy as np

from fastelm._layers.adapted import AdaptedSource
from fastelm._layers.screening import Screen
from fastelm._layers.sketch import Sketch
from fastelm._runtime import tuned

_FIRST_RIDGE = 0.01
_PILOT_NODES = 96, 128  # half of the layer's: some for each kind of node; and one more a feature
_NODES_A_PILOT_NODE = 10  # the large layers of many classes repay larger pilots
_LEARNING, _MOST_PILOTS = 0.85, 9  # while pilots lower the squared error by this ratio, it goes on
PILOTS, _NODES_A_PILOT = (3, 6), 150  # the search costs a share of the fit that it serves


def pilot_size(source: AdaptedSource, size: int) -> int:
    n_rows, n_features = source.sample.X.shape
    usual = int(np.clip(size // 2, *_PILOT_NODES))
    usual += min(n_features, usual // 2)
    return max(40, min(size, n_rows, max(usual, size // _NODES_A_PILOT_NODE)))


class Search:
    """Teaches a source's mixture, for a layer of about `size` nodes."""

    def __init__(self, source: AdaptedSource, size: int) -> None:
        assert source.mixture is not None
        self._source, self._size, self._ridge = source, size, _FIRST_RIDGE
        self._screen = Screen(source.mixture.placer.Z, source.mixture.placer.attention)
        self.has_found_effects = False
        self.errors: list[float] = []  # of each pilot, by generalised cross-validation

    @property
    def is_learning(self) -> bool:
        *_, before, last = math.inf, 1.0, *self.errors  # y is of unit size
        return last < _LEARNING * before and len(self.errors) < _MOST_PILOTS

    def pilot(self) -> None:
        source, mixture = self._source, self._source.mixture
        assert mixture is not None
        nodes, kinds = mixture.draw(pilot_size(source, self._size))
        sketch = Sketch(source.pilot_layer(nodes), source.sample)
        found = sketch.solve(self._ridge, 1 if self.errors else 2)
        self.errors.append(found.error if found else math.inf)
        if found:
            self._ridge, source.is_searched = found.ridge, True
            residuals = source.sample.Y - sketch.fitted(found.weights)
            mixture.learn(nodes, kinds, found.usefulness, residuals)
            self.has_found_effects = mixture.screen(self._screen, residuals)
            mixture.favour_effects()

    def finish(self) -> None:
        n_rows = self._source.sample.n_rows
        affordable = max(self._size // _NODES_A_PILOT, min(tuned.PILOT_ROWS) // n_rows)
        while len(self.errors) < np.clip(affordable, *PILOTS) or self.is_learning:
            self.pilot()
