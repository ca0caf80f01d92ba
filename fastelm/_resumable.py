"""A least-squares fit that leaves a stream to go on from, without a second pass over the rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastelm._fit import fit
from fastelm._inputs.rows import Rows, Sample
from fastelm._large.stream_state import Learnt, StreamState
from fastelm._large.tally import Tally
from fastelm._model import Model
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Problem, Solution
from fastelm._solvers.units import UnitTargets
from fastelm._stream import Stream


@dataclass(frozen=True)
class _Recording(LeastSquares):
    solved: list[tuple[Problem, Solution]] = field(default_factory=list)

    def _solve(self, problem: Problem) -> Solution:
        self.solved.append((problem, solution := super()._solve(problem)))
        return solution


def fit_with_stream(
    X: Any, y: Any, solver: LeastSquares, **settings: Any
) -> tuple[Model, Stream | None]:
    """Return the model of `fit`, and a stream that has seen the same rows, unless X is sparse."""
    recording = _Recording(solver.ridge)
    model = fit(X, y, solver=recording, **settings)
    problem, solution = recording.solved[0]
    if not isinstance(problem.X, np.ndarray) or solution.summary is None:
        return model, None
    sample, units = problem.take(problem.calibration_rows()), UnitTargets.of(problem)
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
    stream = Stream(
        hidden=model.hidden,
        task=model.task,
        ridge=solver.ridge,
        intercept=problem.intercept,
        rng=problem.rng,
        n_threads=settings.get("n_threads"),
    )
    stream._state = StreamState(
        n_seen=summary.n_rows,
        template=rows.take(np.arange(0)),
        flat=model.output_weights.ndim == 1,
        learnt=Learnt(model.hidden, model.classes, unit, tally, Sample(rows, keys)),
    )
    return model, stream
