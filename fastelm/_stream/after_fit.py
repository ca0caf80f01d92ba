"""A least-squares fit that leaves a stream to go on from, without a second pass over the rows."""

from contextlib import closing
from typing import Any

import numpy as np

from fastelm._fit import solve
from fastelm._inputs.rows import Rows, Sample
from fastelm._model import Model
from fastelm._problem import check_settings, problem_in_memory
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.units import UnitTargets
from fastelm._stream.state import Learnt, StreamState
from fastelm._stream.stream import Stream
from fastelm._stream.tally import Tally


def fit_with_stream(
    X: Any, y: Any, solver: LeastSquares, sample_weight: Any, **settings: Any
) -> tuple[Model, Stream | None]:
    """Return the model of `fit`, and a stream that has seen the same rows, unless X is sparse."""
    checked = check_settings(solver, **settings)
    with closing(checked.monitor):
        problem = problem_in_memory(X, y, sample_weight, checked)
        model, solution = solve(solver, problem)
    if not isinstance(problem.X, np.ndarray) or solution.summary is None:
        return model, None
    sample, units = problem.calibration_sample(), UnitTargets.of(problem)
    if model.classes is None:
        values, unit = sample.Y[:, 0] if sample.Y.shape[1] == 1 else sample.Y, units.scale
        summary = solution.summary.recoded(np.eye(len(unit)), units.center / unit)
    else:
        values, unit, count = model.classes[sample.codes], np.ones(1), len(model.classes)
        halves = np.eye(count) / 2 if count > 2 else np.array([[-0.5, 0.5]])
        summary = solution.summary.recoded(halves, np.full(count, 0.5))
    rows = Rows(sample.X, values, sample.weight_roots() ** 2)
    # The keys that these rows would have as the lowest of all the rows' random keys.
    keys = -np.log1p(-problem.rng.permutation(len(values)) / len(problem.X))
    tally = Tally(factor=summary) if summary.factored else Tally(gram=summary)
    state = StreamState(
        n_seen=summary.n_rows,
        template=rows.take(np.arange(0)),
        flat=problem.flat,
        learnt=Learnt(model.hidden, model.classes, unit, tally, Sample(rows, keys)),
    )
    return model, Stream._from_state(
        state,
        hidden=model.hidden,
        task=model.task,
        ridge=solver.ridge,
        intercept=problem.intercept,
        rng=problem.rng,
        n_threads=settings.get("n_threads"),
    )
