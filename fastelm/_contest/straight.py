"""The straight members: a rough one to build on, and a linear model of all the rows."""

import copy

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.flags import telling_flags
from fastelm._data.sample import spread_rows
from fastelm._kernels.arrays import Array
from fastelm._layers.straight import Logs, Straight, straight_nodes
from fastelm._readout.fit import Fit, lane_scores
from fastelm._readout.pipeline import Readout
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

_SHARE = 0.5  # of a straight fit: later members can sharpen it, but hardly undo its errors
_SMALL_SHARE = 0.05  # for grids that may only rise, or that many classes share
_FLAG_RIDGE = 0.2  # in rows
_LOG_RANGE = 3.0  # over a narrower range, a log is nearly straight
_LOG_ROWS = 1000
_NEAR = 1.01  # the ratio of losses that all the rows and a tuned ridge may still make up


def _logs_foretell(logs: Array, plain: Array, Y: Array) -> bool:
    """Least squares on the log of y shows quickly whether a fit with the logs might gain."""
    targets, errors = np.log(Y + np.mean(Y == 0) + 1e-6), []
    for columns in (plain, np.hstack([plain, logs])):
        columns, targets = columns - columns.mean(axis=0), targets - targets.mean(axis=0)
        gram = columns.T @ columns + 1e-6 * np.eye(columns.shape[1])
        errors.append(np.var(targets - columns @ np.linalg.solve(gram, columns.T @ targets)))
    return bool(errors[1] < tuned.CLEAR_GAIN * errors[0])


class Core:
    """The straight fit that other members start from.

    Its nodes level off in the tails, and leave out the time of ordered rows. Bolder ones may go
    far wrong on an unusual row, so they must gain clearly.
    """

    def __init__(self, arena: Arena) -> None:
        self._arena, objective = arena, arena.objective
        features, clocks = np.flatnonzero(arena.ground.varying), arena.clocks
        flags = telling_flags(arena)
        others = np.setdiff1d(features, np.append(clocks, flags))
        self.fit, self.nodes = objective.null, self._nodes(others, others[:0])
        if self.nodes.size:
            self.fit = self._rough(self.nodes)
        self._line_error = np.inf  # of nodes that never level off
        if objective.loss.link == "identity" and arena.problem.is_regression:
            self._line_error = self._try(self._nodes(others[:0], others), self.fit.scores)
        self._logs = self._positive(others) if objective.loss.link == "log" else None
        if self._logs:
            self._try(Logs(self.nodes, *self._logs), self.fit.scores)
            self._logs = self._logs if isinstance(self.nodes, Logs) else None
        if len(clocks):
            exact = np.union1d(self.nodes.exact[: len(others) - len(self.nodes.levelled)], clocks)
            nodes = self._with_logs(self._nodes(self.nodes.levelled, exact))
            self._try(nodes, self.fit.scores, self._at_last_level())
        self.floor = objective.null  # what every other member builds on
        if len(flags):
            self._add_flags(self._nodes(flags, flags[:0]))

    def _nodes(self, levelled: Array, exact: Array) -> Straight:
        arena, reach = self._arena, self._arena.reach
        nodes = straight_nodes(
            arena.ground, levelled, exact, reach, arena.options.direct, arena.problem.blocks is None
        )
        nodes.is_delicate = arena.objective.loss.is_quadratic
        return nodes

    def _positive(self, features: Array) -> tuple[Array, Array, Array] | None:
        """Return those that are amounts of widely varying size, as `Logs` takes them."""
        arena, encoder = self._arena, self._arena.problem.encoder
        is_usual = arena.options.activation == "sigmoid" and not arena.options.direct
        if not (is_usual and isinstance(arena.problem.X, np.ndarray)) or self.nodes.is_wide:
            return None
        zeros = encoder._zeros()[features] if encoder else np.zeros(len(features))
        sizes = arena.core_rows.X[:, features] - zeros
        highs = sizes.max(axis=0, initial=0)
        lows = np.where(sizes > 1e-9 * highs, sizes, np.inf).min(axis=0, initial=np.inf)
        is_kept = (sizes >= -1e-9 * highs).all(axis=0) & (highs > _LOG_RANGE * lows)
        ends = np.array([lows, highs])[:, is_kept]
        some, Y = spread_rows(len(sizes), _LOG_ROWS), arena.core_rows.Y
        logs, plain = (
            np.log(np.maximum(sizes[some][:, is_kept], ends[0] / 3)),
            sizes[some][:, is_kept],
        )
        if not (is_kept.any() and _logs_foretell(logs, plain / ends[1], Y[some])):
            return None
        return features[is_kept], zeros[is_kept], ends

    def _with_logs(self, nodes: Straight) -> Straight:
        return Logs(nodes, *self._logs) if self._logs else nodes

    def _rough(self, nodes: Straight) -> Fit:
        objective = self._arena.objective
        readout = Readout(nodes, objective, objective.null, self._arena.core_rows)
        is_bold = objective.loss.link == "log" and len(nodes.exact) and not nodes.is_wide
        return self._in_order(nodes, readout, readout.fitted() if is_bold else readout.rough())

    def _in_order(self, nodes: Straight, readout: Readout, fit: Fit) -> Fit:
        signs = self._arena.problem.signs
        return fit if signs is None else readout.held_to(fit.parts[-1], signs[nodes.features])

    def _try(self, nodes: Straight, *rivals: Array) -> float:
        """Take these nodes if they clearly beat the rival scores, and return their error."""
        if len(nodes.exact) <= len(self.nodes.exact):
            return np.inf
        error, fit = self._arena.objective.error, self._rough(nodes)
        if error(fit.scores) < tuned.CLEAR_GAIN * min(map(error, rivals)):
            self.fit, self.nodes = fit, nodes
        return error(fit.scores)

    def _at_last_level(self) -> Array:
        """Return the held rows' scores, shifted to suit the two folds before, as grids would."""
        objective, rows = self._arena.objective, self._arena.core_rows
        assert rows.folding is not None
        scores, loss = (
            lane_scores(self.fit.parts, rows, np.float64),
            objective.suited(self.fit.scores),
        )
        ages = np.subtract.outer(rows.folding.held, rows.folds())
        is_last = (ages == 1) | (ages == 2)
        slopes, curvatures = (
            np.einsum("lki,li->kl", terms, is_last * rows.all_weights())
            for terms in loss.derivatives(scores[:-1], rows.Y.T)[1:]
        )
        return np.asarray(
            self.fit.scores - (slopes / (curvatures + 1e-300))[:, objective.held_lanes]
        )

    def _add_flags(self, nodes: Straight) -> None:
        """They get what the other features leave. Held-out rows are too few to choose a ridge."""
        objective, center = self._arena.objective, self._arena.ground.blank.center
        is_set = (objective.rows.X.take(nodes.features, axis=1) != center[nodes.features]).any(
            axis=1
        )
        # Without a constant, the rows that have no flag tell nothing.
        own = altered(objective, ridge=objective.ridge or _FLAG_RIDGE, intercept=False)
        fit = Readout(nodes, own, self.fit, objective.rows.take(np.flatnonzero(is_set))).fitted()
        part = Fit(fit.parts[-1:], fit.scores - self.fit.scores)
        self.floor, self.fit = part.plus(self.floor), part.plus(self.fit)

    @property
    def trend(self) -> Fit | None:
        """The fit, where nodes that never level off have gained clearly."""
        return self.fit if len(self.nodes.exact) and not self.nodes.is_wide else None

    def start(self) -> Fit:
        """Only a trend is built on whole."""
        if self.trend:
            return self.trend
        is_hampered = self._arena.problem.signs is not None or self._arena.objective.loss.is_joint
        share = _SMALL_SHARE if is_hampered else _SHARE
        return self.floor.towards(self.fit, share)

    def strengths(self) -> Array:
        """How much each feature matters."""
        strengths = np.zeros(len(self._arena.ground.varying))
        if self.nodes.size:
            sizes = np.abs(self.fit.parts[-1].readouts[-1, :, :-1]).sum(axis=0)
            np.add.at(strengths, self.nodes.features, sizes)
        return strengths

    def linear(self, best: Fit) -> Fit | None:
        """Return a linear model of all the rows, if it might be as good as `best`."""
        arena, objective = self._arena, self._arena.objective
        # A fit to n rows loses about one row's share for each weight.
        leeway = _NEAR + self.nodes.size / arena.core_rows.n_rows
        is_near = min(
            objective.error(self.fit.scores), self._line_error
        ) <= leeway * objective.error(best.scores)
        if not (is_near and self.nodes.size) or arena.problem.monitor.has_stopped:
            return None
        nodes = self.nodes  # beside logs, the others go on levelling off
        if not self._logs:
            nodes = self._nodes(nodes.features[:0], nodes.features)
        readout = Readout(copy.copy(nodes), objective, self.floor)
        fit = readout.fitted(self.fit.parts[-1])
        if arena.all_rows:
            fit = readout.on_all_rows(fit.parts[-1], arena.all_rows, 1)
        return self._in_order(nodes, readout, fit)
