"""A stream that goes on from a least-squares fit, and from its summary where it left one."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import Sample
from fastelm._fit.entry import Fitted
from fastelm._holdout.holdout import VALIDATION_ROWS
from fastelm._inputs.batch import Batch
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._runtime.blas_threads import serial_blas
from fastelm._solvers.auto import Auto
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.state import Learnt, StreamState
from fastelm._stream.stream import Stream
from fastelm._stream.tally import Tally
from fastelm._training.units import UnitTargets


def _tally_of(mapper: Mapper, solver: LeastSquares, data: Dataset) -> Tally:
    if (H := HiddenMatrix(mapper, data)).suits_gram(rounded=False):
        return Tally().add(mapper, data, solver._fixed_ridge, solver._is_fast)
    return Tally(factor=H.summary("factor"))


def stream_after(fitted: Fitted, solver: Auto | LeastSquares, n_threads: int | None) -> Stream:
    """Return a stream that has seen the rows of the fit."""
    model, problem, solution = fitted
    if isinstance(solver, Auto):  # the stream goes on in the precision that was picked
        solver = LeastSquares(solver.ridge, precision=getattr(model.report, "precision", "exact"))
    sample, units, classes = (
        problem.in_proportion().sample(VALIDATION_ROWS, problem.rng),
        UnitTargets.of(problem),
        model.classes,
    )
    if classes is None:
        values = sample.Y[:, 0] if sample.Y.shape[1] == 1 else sample.Y
        learnt = Learnt(model.hidden, None, units.scale, Tally())
        matrix, offset = np.eye(len(units.scale)), units.center / units.scale
    else:
        values, learnt = classes[sample.codes], Learnt(model.hidden, classes, np.ones(1), Tally())
        matrix = np.eye(len(classes)) / 2 if len(classes) > 2 else np.array([[-0.5, 0.5]])
        offset = np.full(len(classes), 0.5)
    with serial_blas:
        if (summary := solution.summary) and not (summary.factored and solver._is_fast):
            tally = Tally(factor=summary) if summary.factored else Tally(gram=summary)
            tally = tally.recoded(matrix, offset)
        else:
            rows = problem.rows.changed(learnt.in_tally_columns)
            tally = rows.reduce(partial(_tally_of, Mapper(model.hidden), solver), Tally.merge)
    batch = Batch(
        sample.X,
        values,
        sample.weights,
        problem.feature_names if problem.encoder else None,
        problem.flat,
    )
    # The keys that these rows would have as the lowest of all the rows' random keys.
    keys = -np.log1p(-problem.rng.permutation(len(values)) / problem.n_samples)
    stream = Stream(
        hidden=model.hidden,
        task=model.task,
        ridge=solver.ridge,
        precision=solver.precision,
        intercept=problem.intercept,
        rng=problem.rng,
        n_threads=n_threads,
    )
    stream._state = StreamState(
        n_seen=tally.n_rows,
        template=batch.take(np.arange(0)),
        learnt=replace(learnt, tally=tally, sample=Sample(batch, keys)),
    )
    return stream
