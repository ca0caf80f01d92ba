"""Learn from small pilot fits which nodes suit a data set.

Only a distribution is learnt, and the final nodes are fresh draws from it. Keeping the best pilot
nodes themselves would fit the noise, and make the final ridge and error estimate optimistic.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.clock import ticks
from fastelm._kernels.arrays import Array
from fastelm._layers.linearised import Linearised
from fastelm._layers.mixture import Mixture
from fastelm._layers.screening import Screen
from fastelm._layers.sketch import Sketch
from fastelm._network.layer import Layer
from fastelm._readout.ridge.result import RidgeFit
from fastelm._readout.ridge.routes import fit_pilot
from fastelm._runtime import tuned

_FIRST_RIDGE = 0.01
_HOPELESS, _SKETCH_FLOOR = 1.15, 0.005  # a factor on the error, and what float32 may add to it
_FEWEST_ROWS_TO_JUDGE = 10
# A straight node this gentle bends by 1% only at 90 spreads from the middle of the data.
GENTLE = 1 / 64


def _luck(n_rows: int) -> float:
    """Return the factor by which a search lowers the error on noise."""
    return 1.005 + 10 / n_rows + (40 / n_rows) ** 2


def pilot_rows(size: int) -> int:
    return int(np.clip(tuned.ROWS_A_NODE * size, *tuned.PILOT_ROWS))


class Straight(NamedTuple):
    """The straight nodes that a layer is to start with, and its best size."""

    nodes: Array
    best_size: int
    is_trend: bool = False  # whether they are so gentle as to extrapolate


class Search:
    """Pilot fits on a sample. make_layer(nodes, linear nodes) builds each one's layer."""

    def __init__(
        self,
        mixture: Mixture,
        sample: Dataset,
        make_layer: Callable[[Array, Array | None], Layer],
    ) -> None:
        self.mixture, self._sample, self._make_layer = mixture, sample, make_layer
        self._target = Linearised(sample)
        self.least_error = self._last_error = math.inf
        self.ridge = _FIRST_RIDGE  # as a sketch takes it

    def _fit(self, nodes: Array, linear: Array | None = None) -> tuple[RidgeFit, Array]:
        fit, fitted = fit_pilot(
            self._make_layer(nodes, linear), self._target.rows, self._target.judged
        )
        self.least_error = min(self.least_error, fit.error)
        return fit, fitted

    def _pilot(self, nodes: Array, n_updates: int, validates: bool) -> tuple[Array, Array]:
        """Return the nodes' usefulness, and the fitted values. Only validation can honour folds."""
        if not (validates or self._sample.folding):
            sketch = Sketch(self._make_layer(nodes, None), self._target.rows)
            if found := sketch.solve(self.ridge, n_updates):
                self.ridge, self._last_error = found.ridge, found.error
                return found.usefulness, sketch.fitted(found.weights)
        fit, fitted = self._fit(nodes)
        self._last_error = fit.error
        return fit.usefulness(), fitted

    def _pilot_size(self, size: int) -> int:
        n_rows, n_features = self._sample.X.shape
        usual = int(np.clip(size // 2, *tuned.PILOT_NODES))
        usual += min(n_features, usual // 2)
        return max(40, min(size, n_rows, max(usual, size // tuned.NODES_A_PILOT_NODE)))

    def set_clocks_aside(self) -> Array:
        """Return the features that run with ordered rows, and keep nodes off them.

        Later rows lie beyond all their values, where a node knows nothing.
        """
        folding, placer = self._sample.folding, self.mixture.placer
        is_clock = (ticks(placer.Z) > 1) & bool(folding and folding.is_ordered)
        if not placer.relevance[~is_clock].any():
            return np.empty(0, np.intp)
        for clock in (clocks := np.flatnonzero(is_clock)).tolist():
            self.mixture = self.mixture.without(clock)
        return clocks

    def weigh_clocks(self, clocks: Array, straight: Straight, size: int) -> Straight:
        """Add a trend in time, or steps that carry its last level on, if later rows bear it out."""
        first, Z = straight.nodes[: straight.best_size], self.mixture.placer.Z
        n_bent = min(self._pilot_size(size), straight.best_size - len(first))
        others = self.mixture.draw(n_bent)[0] if n_bent else first[:0]
        count, best = max(min(tuned.TREND_NODES, size // 4), 1), straight
        least = tuned.CLOCK_GAIN * self._fit(others, first)[0].error
        trend, steps = np.zeros((2, count, Z.shape[1] + 1))
        trend[np.arange(count), np.resize(clocks, count)] = 1
        trend *= 0.25 / math.sqrt(count) if n_bent else 0.25 * GENTLE / math.sqrt(count)
        steps[:, clocks[0]] = count / np.ptp(Z[:, clocks[0]])
        steps[:, -1] = -steps[:, clocks[0]] * np.quantile(Z[:, clocks[0]], np.linspace(0, 1, count))
        for nodes, is_trend in ((trend, True), (steps, straight.is_trend)):
            if (error := self._fit(others, more := np.vstack([first, nodes]))[0].error) < least:
                n_nodes = min(size, straight.best_size + count)
                best, least = Straight(more, n_nodes, is_trend), tuned.CLOCK_GAIN * error
        return best

    def adapt(self, size: int) -> float:
        """Teach the mixture, and return the last pilot's estimated error."""
        affordable = max(size // tuned.NODES_A_ROUND, pilot_rows(size) // self._sample.n_rows)
        n_rounds = int(np.clip(affordable, *tuned.PILOT_ROUNDS))
        is_doubtful = self._sample.n_rows < pilot_rows(size) or self._target.judged.has_copies
        is_last, errors, round_ = False, [math.inf] * 2, 0
        screen = Screen(self.mixture.placer.Z, self.mixture.placer.attention)
        while not is_last:
            nodes, kinds = self.mixture.draw(self._pilot_size(size))
            is_learning = errors[-1] < tuned.PILOT_GAIN * errors[-2]
            is_last = round_ + 1 >= (tuned.MOST_PILOTS if is_learning else n_rounds)
            usefulness, fitted = self._pilot(nodes, 1 if round_ else 3, is_last and is_doubtful)
            residuals = self._target.residuals(fitted)
            errors, round_ = [*errors, self._last_error], round_ + 1
            self.mixture.learn(nodes, kinds, usefulness, residuals)
            self.mixture.screen(screen, residuals)
            self.mixture.favour_effects()
            if not is_last:  # later pilots are compared with the last
                self._target.step(fitted)
        self.least_error = min(self.least_error, self._last_error)
        return self._last_error

    def _leeway(self, linear_error: float) -> float:
        """Return the factor by which a linear fit may err more than a pilot, and still be best."""
        sample = self._sample
        if sample.codes is None:
            is_ordered = sample.folding and sample.folding.is_ordered
            return max(_luck(sample.n_rows), tuned.FORECAST_LEEWAY if is_ordered else 1)
        # A rare class leaves few rows to go by. But least squares sees only part of a linear log
        # odds, so that excuses a few times what the linear fit explains, and no more.
        n_events = max(sample.n_rows - int(np.bincount(sample.codes).max()), 1)
        shares = sample.all_weights() / sample.all_weights().sum()
        variance = (shares @ np.square(sample.Y - shares @ sample.Y)).sum()
        excused = 1 + tuned.UNSEEN_SHARE * (1 - linear_error / max(variance, 1e-300))
        return float(max(_luck(sample.n_rows), min(_luck(tuned.ROWS_AN_EVENT * n_events), excused)))

    def weigh_linear(self, size: int, pilot_error: float, is_tuned: bool) -> Straight:
        """Return the straight nodes to start with, if they rival the pilot, and the best size.

        Only where the ridge will be tuned to the layer can they be so gentle as to extrapolate.
        """
        linear, n_rows = self.mixture.placer.linear(size), len(self._sample.X)
        if n_rows < _FEWEST_ROWS_TO_JUDGE:
            return Straight(linear[:0], size)
        alone = GENTLE * linear if is_tuned else linear
        fit, _ = self._fit(linear[:0], alone)
        errors = {0: fit.error}
        room = min(size - len(linear), n_rows // 2, 6 * max(tuned.PILOT_NODES))
        chance = self._leeway(fit.error)
        if fit.error <= chance * pilot_error:
            for extra in sorted({room // 8, room} - {0}):
                errors[extra] = self._fit(self.mixture.draw(extra)[0], linear)[0].error
            if fit.error <= chance * min(errors.values()):
                nodes = np.resize(alone, (size if is_tuned else len(alone), alone.shape[1]))
                return Straight(nodes, len(alone), is_tuned)
        if is_tuned and not self._sample.classifies and chance < 1.3:
            slopes = alone[:, :-1].T @ fit.output_weights / 4
            if len(trends := self._trends(slopes, size, min(pilot_error, *errors.values()))):
                return Straight(trends, size, True)
        if fit.error > pilot_error:
            return Straight(linear[:0], size)
        extra = min(errors, key=errors.__getitem__)
        return Straight(linear, size if extra == room else len(linear) + extra)

    def _trends(self, slopes: Array, size: int, error: float) -> Array:
        """Return straight nodes for a feature that acts only linearly, and keep others off it.

        The feature tried is one that rises with the rows, like time, or that explains most of y.
        """
        Z, nodes = (
            self.mixture.placer.Z,
            np.zeros((min(tuned.TREND_NODES, size // 4), len(slopes) + 1)),
        )
        is_time = ticks(Z) > 1
        shares = np.square(slopes).mean(axis=1) * Z.var(axis=0) * np.where(is_time, 25, 1)
        if (
            shares.max() < 0.4
            or not len(nodes)
            or np.count_nonzero(self.mixture.placer.relevance) < 2
        ):
            return nodes[:0]
        nodes[:, shares.argmax()] = 0.25 / math.sqrt(tuned.TREND_NODES)
        # Time is bound to leave its range, so there a tie will do. Elsewhere it may be luck.
        error *= 1 if is_time[shares.argmax()] else tuned.TREND_GAIN
        rest = self.mixture.without(int(shares.argmax()))
        others = rest.draw(self._pilot_size(size))[0]
        if not self._sample.folding:  # most tables fail by far, which a sketch shows more quickly
            found = Sketch(self._make_layer(others, nodes), self._target.rows).solve(self.ridge, 2)
            if found and found.error > _HOPELESS * error + _SKETCH_FLOOR:
                return nodes[:0]
        if self._fit(others, nodes)[0].error > error:
            return nodes[:0]
        self.mixture = rest
        return nodes
