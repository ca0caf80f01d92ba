"""The members of bent nodes: searched ones that challenge the core, or the user's own layer."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.straight import Core
from fastelm._data.dataset import Dataset
from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array
from fastelm._layers.adapted import AdaptedSource
from fastelm._layers.screening import likeliest_features
from fastelm._layers.search import Search
from fastelm._layers.source import Modified
from fastelm._network.layer import Layer, some_nodes
from fastelm._readout.fit import Fit, LayerNodes, lane_scores
from fastelm._readout.pipeline import Readout
from fastelm._runtime import tuned
from fastelm._runtime.records import altered
from fastelm._training.slopes import with_slopes

_SCOUT_ROWS, _SCOUT_NODES, _SCOUT_FEATURES = 1200, 64, 24
_ROUNDS_TO_RANK = 8  # of grids, whose cuts then show the pilots which features matter
_MOST_LEFT = 0.7  # of the core's loss, by pilots that are worth following up
_PROMISING = 0.4  # of the way from the core's loss to the best, in logs, that pilots must come
_RARE, _RARE_GAIN = 0.02, 0.97  # the share of the rows; and of the core's loss, that grids leave
_ROWS_A_FEATURE = 20  # with fewer, a search flatters its nodes by a tenth or more
_MOST_PASSES = 4  # over rows that were only sampled


def on_own_layer(arena: Arena) -> Fit:
    problem, objective = arena.unfolded, arena.objective
    if problem.draws_from_targets:
        problem = with_slopes(problem, objective.loss, objective.null.scores[:, :1])
    layer, source = problem.drawn(problem.usual_size)
    arena.relevance.append(source.relevance() if source else None)
    problem.monitor.begin(None, "ridge")
    nodes = LayerNodes(layer, source.summary() if source else "given")
    readout = Readout(nodes, objective, objective.null)
    fit = readout.fitted()
    if arena.all_rows:
        fit = readout.on_all_rows(fit.parts[-1], arena.all_rows, _MOST_PASSES)
    arena.should_stop(objective.error(fit.scores))
    return fit


class Bent:
    """Small pilots on what the core leaves show whether searched nodes are worth their time."""

    def __init__(self, arena: Arena, core: Core) -> None:
        self._arena, self._core, self._rng = arena, core, arena.problem.rng.spawn(1)[0]
        self._left = 1.0  # the share of the core's loss that the pilots leave
        self._fitted: tuple[Layer, Fit, float] | None = None
        self.pilots = self._pilots()

    def _source(self, base: Fit, rows: Dataset, size: int, is_scout: bool) -> AdaptedSource:
        arena, ground = self._arena, self._arena.ground
        if is_scout:
            rows = altered(rows.take(spread_rows(rows.n_rows, _SCOUT_ROWS)), n_threads=1)
        scores = lane_scores(base.parts, altered(rows, offsets=None), np.float32)[-1]
        ground = ground._replace(sample=with_slopes(rows, arena.objective.loss, scores))
        most = _SCOUT_FEATURES * (1 if is_scout else max(len(base.scores), 3))
        if arena.problem.gets_grids and len(ground.columns) > most:  # grids have the others
            columns = likeliest_features(ground, arena.wins, most)
            ground = ground._replace(columns=columns)
        source = AdaptedSource("auto", ground, size, self._rng)
        if source.mixture:
            if (blocks := arena.problem.blocks) is not None:
                source.mixture.blocks = blocks[:, ground.columns]
            source.mixture.favour(arena.wins[ground.columns])
            source.mixture.leave_out(np.flatnonzero(np.isin(ground.columns, arena.times)))
        return source

    def _pilots(self) -> Iterator[None]:
        if self._arena.objective.loss.is_joint:
            return
        yield from repeat(None, _ROUNDS_TO_RANK)
        source = self._source(self._core.fit, self._arena.ground.sample, _SCOUT_NODES, True)
        if source.mixture is None:
            return
        search = Search(source, _SCOUT_NODES)
        while search.is_learning or (len(search.errors) < 3 and search.has_found_effects):
            yield
            search.pilot()
        self._left = min(search.errors)  # their targets have a variance of 1
        self._arena.relevance.append(source.relevance())

    def might_beat(self, best: Fit) -> bool:
        arena, error = self._arena, self._arena.objective.error
        if arena.problem.monitor.has_stopped or not arena.ground.varying.any():
            return False
        if not arena.problem.gets_grids:
            return True
        way, codes = error(best.scores) / error(self._core.fit.scores), arena.objective.rows.codes
        # Small pilots tell little of many classes, or of a rare one. There the grids' gain must.
        if arena.objective.loss.is_joint:
            return way < tuned.CLEAR_GAIN
        if codes is not None and np.bincount(codes).min() < _RARE * len(codes):
            return way < _RARE_GAIN
        for _ in self.pilots:
            pass
        way **= 1 + arena.objective.loss.is_robust  # the pilots' losses are squares
        return bool(self._left < min(_MOST_LEFT, way**_PROMISING))

    def _searched(self, base: Fit, rows: Dataset) -> tuple[LayerNodes, AdaptedSource]:
        source = self._source(base, rows, size := self._arena.problem.usual_size, False)
        if source.mixture:
            Search(source, size).finish()
        layer = Modified(source, self._arena.options.scale, False).draw(size)
        return LayerNodes(layer, source.summary()), source

    def _fair_scores(self, base: Fit, fit: Fit) -> Array:
        """A search of few rows learns their noise, so each third is scored by one without it."""
        problem, objective, walk = self._arena.problem, self._arena.objective, fit.parts[-1].walk
        most = min(_ROWS_A_FEATURE * len(self._arena.ground.columns), tuned.MANY_ROWS)
        if problem.gets_grids or problem.judges or problem.n_samples >= most or not walk:
            return fit.scores
        fixed, scores = altered(objective, ridge=float(walk.ridge.min())), fit.scores.copy()
        for third in np.unique(thirds := objective.held_lanes % 3):
            unseen = objective.holdout.rows[thirds == third]
            rows = objective.rows.take(np.setdiff1d(np.arange(objective.rows.n_rows), unseen))
            if rows.n_rows:
                own = Readout(self._searched(base, rows)[0], fixed, base).fitted()
                scores[:, thirds == third] = own.scores[:, thirds == third]
        return scores

    def fitted(self) -> Fit:
        arena, objective = self._arena, self._arena.objective
        base = self._core.trend or self._core.floor
        nodes, source = self._searched(base, arena.ground.sample)
        arena.relevance.append(source.relevance())
        fit = (readout := Readout(nodes, objective, base)).fitted()
        self._fitted = nodes.layer, base, objective.error(fit.scores)
        flattery = fit.scores - self._fair_scores(base, fit)
        if arena.all_rows:
            fit = readout.on_all_rows(fit.parts[-1], arena.all_rows, 1)
        if arena.problem.signs is not None:
            from fastelm._contest.monotone import made_monotone  # its imports are slow

            fit = made_monotone(arena, base, fit)
        return fit._replace(scores=fit.scores - flattery)

    def is_short_of_nodes(self) -> bool:
        """Whether half of the nodes do clearly worse. If not, it is noise that limits the fit."""
        if self._fitted is None:
            return False
        (layer, base, error), objective = self._fitted, self._arena.objective
        half = LayerNodes(some_nodes(layer, np.arange(0, layer.n_hidden, 2)))
        fit = Readout(half, objective, base).fitted()
        return error < tuned.CLEAR_GAIN * objective.error(fit.scores)
