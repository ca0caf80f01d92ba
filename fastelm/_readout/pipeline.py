"""Fit a readout on any nodes under any loss, in every lane, at the ridge of least held-out loss."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from fastelm._data.rows import Rows
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array
from fastelm._linalg.cholesky import solve_factored
from fastelm._readout.descent import Preconditioner, Progress, descend, factored
from fastelm._readout.fit import Fit, Nodes, Part, RidgeWalk, applied
from fastelm._readout.objective import Objective
from fastelm._readout.passes import Design, Passes
from fastelm._runtime import tuned

_FIRST_RIDGE = 0.3
_RATIO, _DIRECT_RATIO, _MOST_RIDGES = 4.0, 10**0.5, 14  # the held-out loss is flat over such a step
_FAR_RIDGES = 24  # so many steps down, a ridge is lost in rounding
_SLACK = 3e-3  # of the held-out loss: a smaller gain is not worth a smaller ridge
_ROUGH = 1e-3  # a gain below this share of the objective is less than other rows would change
_ROUGH_STEPS, _MOST_STEPS, _MOST_CURVATURES = 3, 8, 3
_MOST_CORNERS, _NARROWER = 10, 0.5  # a robust loss is fitted again while its corner shrinks so
_STALE = 0.4  # of the loss at which the curvature was measured
# Classes on many nodes: the weights times the rows from which passes are dear; the first ridge for
# least squares, as `_FIRST_RIDGE` is, and its ratio; and the gain that a further try must bring.
_DEAR_TERMS, _LOW_RIDGE, _DEAR_RATIO, _DEAR_SLACK = 2e6, 0.0012, 16.0, 0.01
_SURE_STEP = 2.0  # standard errors by which one of Newton's further steps must gain
_FREED = 0.97  # a ratio of losses that a rough fit should not forgo
_OVERLAP = 0.35  # of a constant's loss

# Returns the readouts at a ridge. It may start from others, which are those of a neighbour.
Solve = Callable[[float, Array], Array]


class Readout:
    """The nodes add to a `base`. The `rows` are the objective's own, or those that they sample."""

    def __init__(
        self, nodes: Nodes, objective: Objective, base: Fit, rows: Rows | None = None
    ) -> None:
        self._objective, self._base, sample = objective, base, objective.rows
        nodes.is_delicate |= objective.loss.is_delicate
        self._design = design = Design.of(
            nodes, sample, objective.intercept, base.parts, objective.trains, objective.usual_weight
        )
        self._passes = Passes(design, objective.suited(base.scores), rows or sample)
        with np.errstate(all="ignore"):
            self._held_values = design.values(objective.holdout.data.X)
        self._blank = np.zeros((objective.trains.shape[1], sample.Y.shape[1], nodes.size + 1))
        self._rarity = max(len(base.scores) / 4, 1) if objective.loss.is_joint else 1
        self._is_direct = objective.loss.is_quadratic and not nodes.is_wide
        # Where y is the difference of alike features, the loss stays flat until the ridge is tiny.
        # Without one, few rows of classes can be parted by chance, and a descent never ends.
        has_rows = self._is_direct or sample.n_rows >= tuned.ROWS_A_NODE * nodes.size
        self._may_hide_differences = nodes.is_straight and not nodes.is_wide and has_rows

    @np.errstate(all="ignore")
    def _scores(self, readouts: Array) -> Array:
        by_lane = applied(readouts[:-1], self._held_values)
        return np.asarray(self._base.scores + self._objective.own_scores(by_lane))

    def _fit(self, readouts: Array, walk: RidgeWalk | None) -> Fit:
        part = Part(self._design.nodes, self._passes.uncentred(readouts), walk)
        return Fit((*self._base.parts, part), self._scores(readouts))

    def _by_normal_equations(self) -> tuple[Solve, float]:
        grams, sides = self._passes.normal_equations()
        intercept, n_threads = self._objective.intercept, self._passes.rows.n_threads
        least = 10 * np.finfo(self._design.origin.dtype).eps * grams[-1].diagonal()[:-1].mean()

        def solve(ridge: float, start: Array) -> Array:
            uppers = factored(grams, max(ridge, least), intercept, n_threads)
            return np.array(
                [solve_factored(u, side.T, 1).T for u, side in zip(uppers, sides, strict=True)]
            )

        return solve, float(grams[-1].diagonal()[:-1].mean() / grams[-1, -1, -1])

    def _by_descent(self, start: Array) -> tuple[Solve, float]:
        passes, intercept = self._passes, self._objective.intercept
        inverse, curved_at = Preconditioner(passes, start[-1], intercept, False), np.inf
        # Wide nodes and many classes are poorly preconditioned, and promise less than they gain.
        most = _MOST_STEPS * (4 if passes.design.nodes.is_wide or self._rarity > 4 else 1)
        rough = _ROUGH / self._rarity

        def solve(ridge: float, readouts: Array) -> Array:
            nonlocal inverse, curved_at
            for _ in range(_MOST_CURVATURES):
                value = passes.evaluate(readouts)[0]
                if value < _STALE * curved_at < np.inf:
                    inverse = Preconditioner(passes, readouts[-1], intercept, False)
                curved_at = value if value < _STALE * curved_at else curved_at
                for count, progress in enumerate(descend(passes, inverse, readouts, ridge)):
                    readouts = progress.readouts
                    if count == most or (count and progress.gain < rough * abs(progress.value)):
                        return readouts
                    if count > 1 and progress.value < _STALE * curved_at:
                        break
                else:
                    break
            return readouts

        return solve, inverse.node_curvature / passes.rows.n_rows

    def fitted(self, like: Part | None = None) -> Fit:
        """A part `like` this one is where the search for the ridge starts."""
        fit = self._fitted(like)
        for _ in range(_MOST_CORNERS * self._objective.loss.is_robust):
            loss = self._objective.suited(fit.scores)
            if loss.key[2] > _NARROWER * self._passes.loss.key[2]:
                break
            self._passes.use(loss)
            fit = self._fitted(fit.parts[-1])
        return fit

    def _fitted(self, like: Part | None) -> Fit:
        objective = self._objective
        is_dear = self._blank[0].size * objective.rows.n_rows > _DEAR_TERMS and not like
        may_hurry = is_dear and objective.loss.has_classes and objective.ridge is None
        if may_hurry and (hurried := self._hurried()):
            return hurried
        start = self._blank if like is None else self._passes.centred(like.readouts)
        solve, curvature = (
            self._by_normal_equations() if self._is_direct else self._by_descent(start)
        )
        if (ridge := objective.ridge) is not None:
            return self._fit(solve(ridge, start), RidgeWalk(np.array([ridge])))
        ridge = self._first_ridge(curvature)
        if like and like.walk:
            ridge = float(like.walk.ridge.min())
        ratio = _DIRECT_RATIO if self._is_direct else _RATIO
        looks_far = self._may_hide_differences and not like
        return self._fit(*self._walked(solve, ridge, ratio, _SLACK, start, looks_far=looks_far))

    def _scaled(self, readouts: Array) -> tuple[Array, Array]:
        """Return readouts of classes at their best scale, and that."""
        gains, _ = self._objective.best_scaling(self._scores(readouts), self._base.scores)
        return readouts * gains[:, None], gains

    def _hurried(self) -> Fit | None:
        """Newton's first step is least squares, and once scaled is near enough to choose the ridge.

        Further steps soon grow too sure of rare rows, so they end when they stop gaining clearly.
        Where classes overlap, least squares is no guide, and None is returned.
        """
        passes, objective, blank = self._passes, self._objective, self._blank
        inverse = Preconditioner(passes, blank[-1], objective.intercept, False)
        gradient, gains = passes.evaluate(blank)[1], dict[float, float]()

        def solve(ridge: float, start: Array) -> Array:
            readouts, own = self._scaled(-inverse.for_ridge(ridge)(gradient))
            gains[ridge] = float(own.mean())
            return readouts

        first = _LOW_RIDGE * passes.size * inverse.node_curvature / passes.rows.n_rows
        best, walk = self._walked(solve, first, _DEAR_RATIO, _DEAR_SLACK, blank, (1,))
        ridge, least = float(walk.ridge[0]), objective.error(self._scores(best))
        if least > _OVERLAP * objective.error(objective.null.scores):
            return None
        ridge /= max(gains[min(gains, key=lambda own: abs(own - ridge))], 1) ** 2
        inverse = Preconditioner(passes, best[-1], objective.intercept, False)
        before = objective.losses(self._scores(best))
        for progress in islice(descend(passes, inverse, best, ridge), 1, _MOST_STEPS):
            losses = objective.losses(self._scores(readouts := self._scaled(progress.readouts)[0]))
            if objective.gain_in_errors(before.sum(axis=0), losses.sum(axis=0)) < _SURE_STEP:
                break
            best, before = readouts, losses
        return self._fit(best, walk._replace(ridge=np.array([ridge])))

    def rough(self) -> Fit:
        """A few steps at the first ridge, for a fit that others will build on."""
        if self._is_direct or self._objective.loss.is_robust or self._objective.ridge is not None:
            return self.fitted()
        inverse = Preconditioner(self._passes, self._blank[-1], self._objective.intercept, False)
        ridge = self._first_ridge(inverse.node_curvature / self._passes.rows.n_rows)
        *_, last = islice(descend(self._passes, inverse, self._blank, ridge), _ROUGH_STEPS + 1)
        ridges, loss = np.array([ridge]), self._objective.error(self._scores(last.readouts))
        if self._may_hide_differences and self._is_hampered(inverse, last, ridge):
            fit = self.fitted()
            if self._objective.beats_luck(self._objective.error(fit.scores), loss):
                return fit
        return self._fit(last.readouts, RidgeWalk(ridges, ridges, np.array([loss])))

    def _is_hampered(self, inverse: Preconditioner, last: Progress, ridge: float) -> bool:
        """Whether one more step gains far more without the ridge than with it."""
        pull = np.append(np.full(self._passes.size, ridge), 0) * last.readouts
        steps = inverse(last.gradient), inverse.for_ridge(0.0)(last.gradient - pull)
        held, free = (self._objective.error(self._scores(last.readouts - own)) for own in steps)
        return free < _FREED * held

    def _first_ridge(self, curvature: float) -> float:
        """Under it, the nodes are expected to explain about as much as they leave.

        Each of many classes has little curvature, but its log odds vary no more for that.
        """
        return _FIRST_RIDGE * self._passes.size * (self._rarity * curvature + 1e-200)

    def _walked(
        self,
        solve: Solve,
        first: float,
        ratio: float,
        slack: float,
        start: Array,
        ways: tuple[int, ...] = (-1, 1),
        looks_far: bool = False,
    ) -> tuple[Array, RidgeWalk]:
        """Walk down while that gains, or else up. Where it is cheap, each output has its own ridge.

        A walk that `looks_far` also goes on down while no ridge at all does clearly better.
        """
        tried: dict[int, tuple[Array, Array]] = {}

        def judged(place: int, start: Array) -> tuple[Array, Array]:
            readouts = solve(first * ratio**place, start)
            losses = self._objective.mean_losses(self._scores(readouts))
            return losses if self._is_direct else joint_error(losses)[None], readouts

        def attempt(place: int, start: Array) -> Array:
            tried[place] = judged(place, start)
            self._objective.rows.monitor.advance()
            return tried[place][0]

        last = attempt(0, start)
        is_open, most = np.ones(len(last), bool), _FAR_RIDGES if looks_far else _MOST_RIDGES
        goal = judged(-most, tried[0][1])[0] if looks_far else np.inf
        for way in ways:
            place, last, goes = 0, tried[0][0], is_open
            while goes.any() and abs(place) < most:
                losses, place = attempt(place + way, tried[place][1]), place + way
                is_behind = (way < 0) & (goal < _FREED * losses)
                if is_behind.any():
                    is_behind &= self._objective.beats_luck(goal, losses)
                goes, last = goes & ((losses < (1 - slack) * last) | is_behind), losses
                is_open = is_open & ~(goes & (way < 0))
        places = np.array(sorted(tried))
        losses = np.array([tried[place][0] for place in places])
        # A larger ridge is safer on unusual rows, so it wins a tie.
        is_good = losses <= (1 + _SLACK / 2) * losses.min(axis=0)
        best = places[len(places) - 1 - is_good[::-1].argmax(axis=0)]
        outputs = enumerate(np.broadcast_to(best, start.shape[1]))
        readouts = np.stack([tried[place][1][:, output] for output, place in outputs], axis=1)
        return readouts, RidgeWalk(first * ratio**best, first * ratio**places, losses.sum(axis=1))

    def held_to(self, part: Part, signs: Array) -> Fit:
        """Return the fit without the weights that go against these signs, by node."""
        readouts = self._passes.centred(part.readouts)
        readouts[..., :-1] *= readouts[..., :-1] * signs >= 0
        return self._fit(readouts, part.walk)

    def on_all_rows(self, part: Part, rows: Rows, most_passes: int) -> Fit:
        """Go on from a part that was fitted to the sample, by Newton's steps on all the rows.

        The sample's curvature stands in for theirs, so that a step takes one pass.
        """
        assert part.walk is not None
        if self._is_direct:
            return Readout(part.nodes, self._objective, self._base, rows).fitted(part)
        ridge, share = float(part.walk.ridge[0]), self._passes.rows.n_rows / rows.n_rows
        readouts, whole = self._passes.centred(part.readouts), self._passes.over(rows)
        inverse = Preconditioner(self._passes, readouts[-1], self._objective.intercept, False)
        for _ in range(most_passes):
            gradient = whole.evaluate(readouts)[1]
            gradient[..., :-1] += ridge * readouts[..., :-1]
            step = inverse.for_ridge(share * ridge)(share * gradient)
            tried = [readouts - length * step for length in (0, 0.25, 0.5, 1)]
            errors = [self._objective.error(self._scores(own)) for own in tried]
            readouts = tried[int(np.argmin(errors))]
            if min(errors) > (1 - _SLACK) * errors[0]:
                break
        return self._fit(readouts, part.walk)
