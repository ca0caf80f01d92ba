"""The straight members: a rough one to build on, and a linear model of all the rows."""

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.flags import telling_flags
from fastelm._kernels.arrays import Array
from fastelm._layers.straight import GENTLE, Straight, straight_nodes
from fastelm._readout.fit import Fit, lane_scores
from fastelm._readout.pipeline import Readout
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

_SHARE = 0.5  # of a straight fit: later members can sharpen it, but hardly undo its errors
_SMALL_SHARE = 0.05  # for grids that may only rise, or that many classes share
_FLAG_RIDGE = 0.2  # in rows
_GENTLEST = 3e-5  # below this, rounding loses more digits than straightness gains
_NEAR = 1.01  # the ratio of losses that all the rows and a tuned ridge may still make up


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
        if len(clocks):
            nodes = self._nodes(self.nodes.levelled, np.union1d(self.nodes.exact, clocks))
            self._try(nodes, self.fit.scores, self._at_last_level())
        self.floor = objective.null  # what every other member builds on
        if len(flags):
            self._add_flags(self._nodes(flags, flags[:0]))

    def _nodes(self, levelled: Array, exact: Array, gentler: float = 1) -> Straight:
        arena, reach = self._arena, gentler * np.maximum(self._arena.reach, 1)
        nodes = straight_nodes(arena.ground, levelled, exact, reach, arena.options.direct)
        nodes.is_delicate = arena.objective.loss.is_quadratic
        return nodes

    def _rough(self, nodes: Straight) -> Fit:
        objective = self._arena.objective
        readout = Readout(nodes, objective, objective.null, self._arena.core_rows)
        return self._in_order(nodes, readout, readout.rough())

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
        """Return the held rows' scores, shifted to suit the fold before theirs, as grids would."""
        objective, rows = self._arena.objective, self._arena.core_rows
        assert rows.folding is not None
        scores, loss = (
            lane_scores(self.fit.parts, rows, np.float64),
            objective.suited(self.fit.scores),
        )
        is_last = np.equal.outer(np.array(rows.folding.held) - 1, rows.folds())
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
            strengths[self.nodes.features] = np.abs(self.fit.parts[-1].readouts[-1, :, :-1]).sum(0)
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
        # A node strays from a line by the square of its steepness, which must be lost in the error.
        gentler = GENTLE / max(
            arena.share_left(objective.error(self.fit.scores)) ** 0.25, _GENTLEST
        )
        gentler = max(gentler, 1) if arena.problem.dtype == np.float64 else 1
        nodes = self._nodes(self.nodes.features[:0], self.nodes.features, gentler)
        readout = Readout(nodes, objective, self.floor)
        fit = readout.fitted(self.fit.parts[-1])
        if arena.all_rows:
            fit = readout.on_all_rows(fit.parts[-1], arena.all_rows, 1)
        return self._in_order(nodes, readout, fit)
