"""Choose a ridge, or when to stop, by the loss on held-out folds; or fit at a given ridge."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._readout.likelihood.descent import Preconditioner, Progress, descend
from fastelm._readout.likelihood.passes import Passes
from fastelm._runtime import tuned
from fastelm._runtime.monitor import Monitor

_MOST_RIDGES = 10
_EXACT = 3e-9  # in rows' worth of loss; probabilities are then right to about 1e-6
_MOST_STEPS = 3000
_MOST_BLOCK_VALUES = 50_000_000


def roughly(steps: Iterator[Progress], most_steps: int) -> Iterator[Progress]:
    for count, progress in enumerate(islice(steps, most_steps + 1)):
        yield progress
        if count and progress.gain < tuned.ROUGH * abs(progress.value):
            return


def exactly(passes: Passes, readouts: Array, ridge: float) -> Iterator[Progress]:
    """Descend to the optimum, with a new preconditioner whenever the curvature has changed."""
    count, due, apart = 0, 2, readouts[0].size * readouts.shape[-1] <= _MOST_BLOCK_VALUES
    while count < _MOST_STEPS:
        steps = descend(passes, Preconditioner(passes, readouts[0], apart=apart), readouts, ridge)
        for done, progress in enumerate(steps):
            if done or not count:
                yield progress
            if progress.gain < _EXACT * passes.unit or count + done >= _MOST_STEPS:
                return
            if done >= due and progress.gain > 0.1 * passes.unit:
                break
        else:
            return
        readouts, count, due = progress.readouts, count + done, 3 * due


class Found(NamedTuple):
    ridge: float
    readouts: Array  # one for each held fold
    inverse: Preconditioner
    ridges: Array
    losses: Array
    n_steps: int | None = None  # from the start, where stopping is what holds the fit back

    def on_all_rows(self, passes: Passes, start: Array) -> Iterator[Progress]:
        if self.n_steps is not None:
            return islice(descend(passes, self.inverse, start, self.ridge), self.n_steps + 1)
        middle = self.readouts.mean(axis=0, keepdims=True)
        return roughly(descend(passes, self.inverse, middle, self.ridge), tuned.MOST_STEPS // 2)


Judge = Callable[[Array], float]


def search_steps(
    passes: Passes, readouts: Array, ridge: float, judge: Judge, monitor: Monitor, least_gain: float
) -> Found:
    """Descend at one ridge while judge(readouts) falls by a share, which may be negative."""
    inverse, least = Preconditioner(passes, readouts.mean(axis=0), apart=False), np.inf
    steps, n_steps = descend(passes, inverse, readouts, ridge, by_folds=True), 0
    for count, progress in enumerate(roughly(steps, tuned.MOST_STEPS)):
        monitor.advance()
        if (loss := judge(progress.readouts)) < (1 - least_gain) * least:
            least, readouts, n_steps = min(least, loss), progress.readouts, count
        elif count > n_steps + 1:  # one step may overshoot
            break
    return Found(ridge, readouts, inverse, np.array([ridge]), np.array([least]), n_steps)


def search_ridge(
    passes: Passes,
    readouts: Array,
    ridge: float,
    judge: Judge,
    monitor: Monitor,
    most_steps: int = tuned.MOST_STEPS,
) -> Found:
    """Walk from `ridge` while judge(readouts) falls. Each fit starts from its neighbour's."""
    inverse = Preconditioner(passes, readouts.mean(axis=0), apart=True)
    tried: dict[int, tuple[float, Array]] = {}

    def attempt(place: int, start: Array) -> float:
        *_, progress = roughly(
            descend(passes, inverse, start, ridge * tuned.RIDGE_RATIO**place, by_folds=True),
            most_steps,
        )
        monitor.advance()
        tried[place] = judge(progress.readouts), progress.readouts
        return tried[place][0]

    attempt(0, readouts)
    best = 0
    for way in (-1, 1):
        while best + way not in tried and len(tried) < _MOST_RIDGES:
            loss, start = tried[best]
            gain = 1 - attempt(best + way, start) / max(loss, 1e-300)
            best += way * (gain > 0)
            if gain < tuned.RIDGE_SLACK:
                break
    places = sorted(tried)
    losses = np.array([tried[place][0] for place in places])
    return Found(
        ridge * tuned.RIDGE_RATIO**best,
        tried[best][1],
        inverse,
        ridge * tuned.RIDGE_RATIO ** np.array(places),
        losses,
    )
