"""Turn the rows that `fit` is given into a solver's problem."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.chunked_rows import ChunkedRows
from fastelm._data.chunks import Chunks
from fastelm._data.folding import positions
from fastelm._data.sample import distinct_rows
from fastelm._data.storage import gather, is_chunked, open_chunks
from fastelm._data.survey import survey
from fastelm._data.tiled_rows import TiledRows
from fastelm._fit.constraints import column_blocks, column_signs, warn_of_contradicted_class
from fastelm._fit.settings import Settings
from fastelm._holdout.copies import in_one_form, in_one_order
from fastelm._holdout.folds import fold_groups
from fastelm._inputs.batch import Batch, check_batch
from fastelm._inputs.coding import Coding, decide_coding
from fastelm._inputs.features import no_rows_error
from fastelm._inputs.guessed_classes import warn_if_amounts
from fastelm._inputs.identifiers import identifiers
from fastelm._inputs.offsets import warn_if_exposures
from fastelm._kernels.arrays import Array
from fastelm._network.layer import for_columns, with_dropped
from fastelm._runtime import tuned
from fastelm._runtime.messages import muted
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem

_FEW_COPIES = 0.95  # of the rows are left by copies that are too few to mislead
_MOST_HELD_FEATURES = 1 << 25  # values


def read_problem(
    X: Any, y: Any, sample_weight: Any, settings: Settings, groups: Any = None, offset: Any = None
) -> Problem:
    solver, is_folded = settings.solver, settings.ordered or groups is not None
    if is_folded and not solver._validates_on_folds:
        raise ValueError(
            f"the {type(solver).__name__} solver cannot validate on groups or with ordered=True; "
            "leave them out, or use solver='auto', 'least_squares', 'quantile' or a GLM"
        )
    if is_chunked(X):
        others = y, sample_weight, groups, offset
        chunks = open_chunks(X, others, settings.monitor, settings.n_threads)
        if settings.reads_in_parts:
            return _sampled_problem(chunks, y, settings, is_folded)
        X, y, sample_weight, groups, offset = chunks.load(type(solver).__name__)
    X, y, sample_weight, groups, offset = gather(X, y, sample_weight, groups, offset)
    batch = check_batch(
        X,
        y,
        sample_weight,
        settings.given_layer,
        settings.task,
        settings.all_threads,
        groups,
        settings.encode,
        offset,
    )
    if not len(batch.y):
        raise no_rows_error()
    if not (solver._takes_sparse or isinstance(batch.X, np.ndarray) or batch.is_raw):
        raise ValueError(
            f"the {type(solver).__name__} solver takes no sparse X; "
            f"pass X.toarray() ({8e-9 * math.prod(batch.X.shape):,.3g} GB)"
        )
    return _whole_problem(batch, _coding(batch, settings), settings, is_folded)


def _coding(batch: Batch, settings: Settings, totals: Array | None = None) -> Coding:
    coding = decide_coding(batch, settings.task, settings.class_weight, totals)
    n_classes = 0 if coding.classes is None else len(coding.classes)
    if settings.monotone and n_classes > 2:
        raise ValueError(
            f"monotone needs numbers or two classes, but y has {n_classes} classes; leave it out, "
            "or pass task='regression' if they are a quantity"
        )
    coding = coding._replace(log_power=settings.solver._log_power)
    if batch.offsets is None:
        return coding
    if not settings.solver._takes_offsets:
        raise ValueError("a loss of your own takes no offset; leave it out, or use a named family")
    has_odds = n_classes == 2 and settings.solver._fits_by_likelihood
    if settings.task == "multilabel" or (n_classes and not has_odds):
        raise ValueError(
            "offset needs numbers, or two classes with solver='auto' or 'logistic'; leave it out, "
            "or pass task='regression' if y is a quantity"
        )
    if coding.is_log:
        warn_if_exposures(batch.offsets, batch.y, batch.all_weights)
    return coding


def _whole_problem(batch: Batch, coding: Coding, settings: Settings, is_folded: bool) -> Problem:
    """A fit that chooses nothing, or has the user's folds, need not look for repeated rows."""
    if is_folded or not settings.chooses:
        return _problem_of(batch, coding, settings, is_folded)
    declared: Collection[int] = ()
    if batch.is_raw:
        from fastelm._table import kinds, table  # a fit to numbers starts without them

        layout = table.Layout(batch.X.shape[1], batch.feature_names)
        declared = kinds.declared_columns(settings.categorical, layout)

    def formed(ignored: Collection[int]) -> Batch:
        y = batch.y if coding.classes is None else coding.classes.searchsorted(batch.y)
        y = y.reshape(len(y), -1).astype(np.float64, copy=False)
        merged = in_one_form(batch, y, declared, ignored, settings.tunes_ridge)
        return merged._replace(is_in_one_form=True)

    problem = _problem_of(formed(()), coding, settings, False)
    # Copies may differ in their identifiers, which only reading the rows has shown.
    dropped = problem.encoder._layout.optional if problem.encoder else problem.dropped
    if dropped and len((fewer := formed(dropped)).y) < _FEW_COPIES * problem.n_samples:
        with muted():
            problem = _problem_of(fewer, coding, settings, False)
    return in_one_order(problem)


def _problem_of(
    batch: Batch,
    coding: Coding,
    settings: Settings,
    is_folded: bool,
    rows: ChunkedRows | None = None,
) -> Problem:
    """Fold and encode the batch, which is all of the rows unless it is a sample of `rows`."""
    folding = encoder = None
    batch = batch if batch.offsets is None else coding.net(batch)
    signs = column_signs(settings.monotone, batch) if settings.monotone else None
    blocks = None if settings.interactions is None else column_blocks(settings.interactions, batch)
    if is_folded:
        batch = batch._replace(
            groups=positions(0, len(batch.y)) if batch.groups is None else batch.groups
        )
        folding = fold_groups(np.asarray(batch.groups), settings.ordered)
    given, n_rows = settings.given_layer, rows.n_rows if rows else len(batch.y)
    dropped: Sequence[int] = ()
    is_large = n_rows > tuned.LARGE_ROWS and not rows and settings.reads_in_parts
    is_large &= coding.classes is None or settings.solver._reads_in_parts
    if batch.is_raw:
        from fastelm._data import encoding  # a fit to numbers starts without it

        if encoder := given and given.encoder:
            batch = encoding.read_by(encoder, folding, batch)
        else:
            encoder, batch = encoding.fit_encoder(
                batch,
                coding,
                coding.evidence(batch, n_rows, settings.ordered),
                settings.categorical,
                folding,
                settings.all_threads,
                rows,
                signs,
                blocks,
                settings.wants_grids,
            )
            if blocks is not None:
                blocks = np.asarray(blocks[:, encoder._feature_columns].all(axis=1))
            signs = signs if signs is None else encoder._feature_signs(signs)
        encode = partial(encoding.encoded, encoder, folding, is_new=bool(given))
        rows = rows and replace(rows, encode=encode)
        # Without grids a fit may make many passes, and each would encode the rows again.
        is_large &= settings.wants_grids or math.prod(batch.X.shape) > _MOST_HELD_FEATURES
        batch = batch if is_large else encoding.with_features(batch, settings.all_threads)
    elif given:
        dropped = given._columns[1]
    elif batch.feature_names and (
        dropped := identifiers(
            batch.feature_names, batch.X.T, coding.evidence(batch, n_rows, settings.ordered)
        )
    ):
        batch = batch.without(dropped)
        rows = rows and replace(rows, layer=with_dropped(rows.layer, dropped))
    problem = settings.problem(batch, coding)
    if folding or encoder or rows or dropped or settings.monotone or blocks is not None:
        problem = altered(
            problem,
            folding=folding,
            encoder=encoder,
            dropped=dropped,
            signs=signs,
            blocks=blocks,
            all_rows=rows and replace(rows, folding=folding),
        )
    if is_large and (encoder or (settings.wants_grids and problem.can_be_binned)):
        problem = _on_a_sample(problem)
    if coding.classes is not None and problem.codes is not None:
        warn_if_amounts(batch, settings.task, coding.classes, problem.X, problem.codes)
        warn_of_contradicted_class(problem)
    return problem


def _on_a_sample(problem: Problem) -> Problem:
    if problem.groups is None:
        problem = altered(problem, groups=positions(0, problem.n_rows))
    picked = problem.sampled_rows(tuned.SAMPLE_ROWS, problem.rng)
    if problem.is_regression:  # so that the sample has the whole range of y
        picked = distinct_rows(np.r_[picked, problem.Y.argmin(axis=0), problem.Y.argmax(axis=0)])
    sample = altered(problem.take(picked), monitor=problem.monitor)
    size = problem.blind_size or problem.n_hidden or sample.usual_size
    return altered(sample, all_rows=TiledRows.of(problem, size))


def _sampled_problem(chunks: Chunks, y: Any, settings: Settings, is_folded: bool) -> Problem:
    """Return a problem on a sample of the rows, with a way to all of them unless it has all."""
    given, task = settings.given_layer, settings.task
    layer = for_columns(given, chunks.n_features, chunks.feature_names)
    solver = settings.solver
    chooses = given is None or is_folded or solver._cross_validates() or solver._looks_at_rows
    seed = settings.randomness.side_seed()
    found = survey(
        chunks,
        y,
        layer,
        task,
        seed,
        chooses=chooses,
        encode=settings.encode,
        for_grids=settings.wants_grids,
    )
    sample = found.sample.rows._replace(feature_names=layer.feature_names)
    coding = _coding(sample, settings, found.class_totals)
    if chooses and len(sample.y) == found.n_rows:
        return _whole_problem(sample, coding, settings, is_folded)
    totals = np.array([found.weight]) if coding.classes is None else found.class_totals
    totals = totals if coding.class_factors is None else totals * coding.class_factors
    if coding.is_log and sample.offsets is not None:  # offsets change the weights
        totals = totals * coding.net(sample).all_weights.sum() / sample.all_weights.sum()
    rows = ChunkedRows(chunks, layer, task, coding, found.n_rows, totals, settings.all_threads)
    return _problem_of(sample, coding, settings, is_folded, rows)
