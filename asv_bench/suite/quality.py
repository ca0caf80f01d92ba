"""Accuracy, so that speed is never bought with it unseen. Lower is better, as asv assumes."""

import numpy as np

import fastelm

from . import inputs, workloads
from .timed import SOLVERS

_SEEDS = range(3)


class HeldOut:
    """Of a default fit on 1,000 rows: 1 - R², or the error rate. The mean over three seeds."""

    param_names = ("solver", "task")
    params = (("auto", *SOLVERS), ("regression", "classification"))
    timeout = 300

    def track_error(self, solver: str, task: str) -> float:
        X, y = inputs.for_task(task, 5000)
        models = (fastelm.fit(X[:1000], y[:1000], solver=solver, rng=seed) for seed in _SEEDS)
        return float(np.mean([1 - model.score(X[1000:], y[1000:]) for model in models]))

    track_error.unit = "test error"


class GeneticGap:
    """How far the GA's error lies above the exact optimum. The mean over three seeds."""

    param_names = ("size",)
    params = (((150, 4, 50, 1000), (10_000, 32, 200, 100)),)
    timeout = 300

    def track_gap(self, size: tuple[int, int, int, int]) -> float:
        optimum = (
            2 * workloads.quantile(*size[:2])().report.objective
        )  # the pinball loss is |r| / 2
        search = workloads.genetic(size)
        return 100 * float(
            np.mean([search(rng=seed).report.objective for seed in _SEEDS]) / optimum - 1
        )

    track_gap.unit = "%"
