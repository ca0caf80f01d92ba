"""Turn chunks into a solver's problem: a sample of the rows, and a way to all of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._data.chunks import Chunks
from fastelm._inputs.targets import check_targets, class_factors
from fastelm._large.passes import ChunkedRows, survey
from fastelm._problem import Settings
from fastelm._runtime.arrays import read_only
from fastelm._solvers.protocol import Problem


def problem_in_chunks(chunks: Chunks, y: Any, settings: Settings) -> Problem:
    layer, task = settings.given_layer, settings.task
    is_numeric = task == "regression" or (
        task == "auto" and str(getattr(y, "dtype", "")).startswith("float")
    )
    seed = int(settings.randomness.generator.spawn(1)[0].integers(2**63))
    # Rows of X are needed only to draw nodes and to calibrate probabilities.
    found = survey(chunks, layer, task, seed, with_X=layer is None or not is_numeric)
    X, values, _ = rows = found.sample.rows
    task = "classification" if task == "auto" and found.categorical else task
    targets = check_targets(values if found.flat else values.reshape(len(X), -1), len(X), task)
    problem = settings.problem(read_only(X), targets, rows.uneven_weights, chunks.feature_names)
    factors = None
    if settings.class_weight is not None:
        totals = np.array([weight for _, weight in sorted(found.label_weights.items())])
        factors = class_factors(settings.class_weight, targets, totals)
        problem = problem.reweighted(factors)
    share = problem.effective_share()
    return replace(
        problem, all_rows=ChunkedRows(chunks, found.n_rows, targets.classes, factors, share)
    )
