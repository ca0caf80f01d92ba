"""The families for counts and costs, whose mean is the exponential of the score."""

from functools import partial

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._holdout.metrics import rmse
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.scaling import center_and_spread
from fastelm._network.links import linked
from fastelm._readout.likelihood.passes import Passes
from fastelm._readout.losses import Gamma, Poisson, Tweedie
from fastelm._runtime.records import altered
from fastelm._solvers.glm.by_output import ByOutput
from fastelm._solvers.glm.family import Judged, Scaling
from fastelm._training.problem import Problem
from fastelm._training.units import UnitTargets

_NUDGE, _MOST_STEPS = 0.01, 40


def _start_rows(power: float, floor: Array, mean: Array, data: Dataset) -> Dataset:
    """Return log y, weighted by the loss's curvature there. `floor` lifts counts of 0."""
    lifted, weights = data.Y + floor, data.weights
    if power:
        gains = ((lifted / mean).mean(axis=1) * mean.mean()) ** power
        weights = read_only(data.all_weights() * gains)
    return altered(data, Y=read_only(np.log(lifted)), weights=weights)


class LogLink(ByOutput):
    link = "log"
    judged_rows = 12_000  # where most counts are 0, a row tells little

    def __init__(self, problem: Problem, name: str, power: float) -> None:
        super().__init__(problem)
        # A sample of rows on disk has the least y of all.
        Y, allows_zero = problem.Y, power < 2
        if (least := Y.min()) < 0 or (least == 0 and not allows_zero):
            count = np.count_nonzero(Y < 0 if allows_zero else Y <= 0)
            needs = "counts or rates of at least 0" if allows_zero else "positive amounts"
            remedy = (
                "solver='poisson', which allows 0 as 'tweedie' does"
                if least == 0
                else "solver='least_squares'"
            )
            raise ValueError(
                f"the {name} solver needs {needs}, but y has {least:g}"
                f"{f' among {count:,} such values' * int(count > 1)}; drop those rows, or use "
                f"{remedy}"
            )
        self._mean, _ = center_and_spread(Y, problem.weights)
        if not (Y.any(axis=0).all() and 1e-100 < self._mean.min() <= Y.max() < 1e100):
            raise ValueError(
                f"the {name} solver needs a positive mean for each output, and values between "
                f"1e-100 and "
                f"1e100, but y has a mean of {self._mean.min():g} and reaches {Y.max():g}"
            )
        self.loss, self._power = (
            {1.0: Poisson(), 2.0: Gamma()}.get(power, Tweedie(power)),
            2 - power,
        )
        self.null = np.log(self._mean) * problem.intercept
        self.fits_float32 = bool(Y[Y > 0].min() > 1e-12 and Y.max() < 1e12)

    def for_nodes(self) -> Problem:
        units = UnitTargets(read_only(self.problem.Y / self._mean - 1), self._mean, self._mean)
        return altered(units.applied_to(self.problem), curvature_power=self._power)

    def for_start(self, rows: Rows) -> Rows:
        floor = np.array([np.quantile(y[y > 0], 0.1) / 2 for y in self.problem.Y.T])
        floor *= self._power > 0
        return rows.changed(partial(_start_rows, self._power, floor, self._mean))

    def _dispersion(self, scores: Array, Y: Array, shares: Array) -> float:
        deviance = 2 * self.loss.mean(scores[:, None], Y[:, None], shares)
        return float(np.clip(deviance, 1e-12 * self._mean.min() ** self._power, 1e300))

    def rough_scaling(self, scores: Array, judged: Judged) -> Scaling:
        return self._about_null(np.ones(len(self.null)), scores, judged)

    def ridge_gain(self, gain: float, variance: float, scores: Array, judged: Judged) -> float:
        dispersion = 2 * self.mean_loss(scores, judged) / len(self.null)
        return dispersion / (max(gain, 0.5) ** 2 * variance + 1e-300)

    def error(self, scores: Array, judged: Judged) -> float:
        return rmse(linked(scores.copy(), self.link), judged.data.Y, judged.shares)

    def finished(self, passes: Passes, readout: Array) -> Array:
        """Fit the constants to all the rows, by secant steps, so that the totals come out right."""
        for _ in range(_MOST_STEPS * self.problem.intercept):
            pair = np.array([readout, readout])
            pair[1, :, -1] += _NUDGE
            here, there = passes.evaluate(pair, False)[1][:, :, -1]
            steps = np.clip(_NUDGE * here / np.maximum(there - here, 1e-300), -1, 1)
            readout[:, -1] -= steps
            if np.abs(steps).max() < 5 * _NUDGE:  # the next would be about its square
                break
        return readout
