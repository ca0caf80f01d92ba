"""Pilot fits under a log link: each is a step of reweighted least squares from the last."""

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.held_rows import PILOT_VALIDATION_ROWS, validation_of
from fastelm._kernels.arrays import Array, read_only
from fastelm._runtime.records import altered

_LEAST_RATIO, _FARTHEST = (
    0.2,
    12.0,
)  # of one step's means, and of any from the overall mean, in logs


class Linearised:
    """The rows that pilots fit, and those that they are judged on. For least squares, both stay."""

    def __init__(self, sample: Dataset) -> None:
        self.rows = self._sample = sample
        self.judged = self._judged = validation_of(sample, PILOT_VALIDATION_ROWS)
        self._logs, self._gains = np.zeros(sample.Y.shape), np.ones((sample.n_rows, 1))

    def residuals(self, fitted: Array) -> Array:
        """Return a pilot's residuals, in units of their expected size."""
        return np.asarray((self.rows.Y - fitted) * np.sqrt(self._gains))

    def step(self, fitted: Array) -> None:
        sample, judged = self._sample, self._judged
        if sample.curvature_power is None:
            return
        # The pilot has estimated y / mean - 1, so this step is exact where Newton's would
        # overshoot.
        self._logs += np.log(np.maximum(1 + fitted - self._logs, _LEAST_RATIO))
        means = np.exp(np.clip(self._logs, -_FARTHEST, _FARTHEST, out=self._logs))
        self._gains = means**sample.curvature_power
        gains = self._gains.mean(axis=1)
        self.rows = altered(
            sample,
            Y=read_only(self._logs + (sample.Y + 1) / means - 1),
            weights=read_only(sample.all_weights() * gains),
        )
        shares = judged.shares * gains[judged.rows]
        self.judged = judged._replace(
            data=self.rows.take(judged.rows),
            shares=shares / shares.sum(),
            together=judged.together * gains[judged.rows],
        )
