"""Read the user's validation rows as the model will read new ones."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastelm._data.storage import gather
from fastelm._fit.settings import Settings
from fastelm._inputs.batch import Batch, check_batch
from fastelm._inputs.coding import Coding
from fastelm._inputs.features import no_rows_error
from fastelm._inputs.targets import require_known
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.hashes import repeats_in
from fastelm._linalg.sparse import SparseRows
from fastelm._network.layer import Layer, with_dropped
from fastelm._runtime.messages import warn
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem

_FEWEST_ROWS, _SURELY_FOUND = 10, 7  # a class that is expected so often is absent once in 1,000
_MOST_SEEN = 0.05


def check_validation(
    validation: Any, settings: Settings, groups: Any, offset: Any
) -> tuple[Any, ...]:
    """Return X, y, the weights and the offsets."""
    if not (isinstance(validation, tuple | list) and 2 <= len(validation) <= 4):
        raise TypeError(
            "validation must be (X, y), (X, y, sample_weight) or (X, y, sample_weight, offset), "
            f"got {type(validation).__name__}"
            + (f" of {len(validation)}" if isinstance(validation, tuple | list) else "")
        )
    if settings.ordered or groups is not None:
        raise ValueError(
            "validation names the rows that judge the fit, as groups and ordered=True would; "
            "leave out one or the other"
        )
    parts = (*validation, None, None)[:4]
    if (parts[3] is None) != (offset is None):
        raise ValueError(
            "the training rows have an offset, so validation needs (X, y, sample_weight, offset); "
            "the weights may be None"
            if parts[3] is None
            else "validation has an offset, but the training rows have none; pass offset= too"
        )
    return parts


def _features(batch: Batch, problem: Problem) -> Any:
    if encoder := problem.encoder:
        return encoder._features(encoder._values(batch.X))
    if isinstance(problem.X, np.ndarray) == isinstance(batch.X, np.ndarray):
        return batch.X
    if isinstance(batch.X, np.ndarray):
        return SparseRows(csr_array(batch.X))
    return read_only(batch.X.matrix.toarray(order="C"))


def _hashes(rows: Problem) -> Array:
    """Target means differ between a training row and its copy, so they are left out."""
    X = rows.X
    if not isinstance(X, np.ndarray):
        X = X.matrix @ np.cos(np.arange(X.shape[1]))[:, None]
    if rows.encoder:
        X = X[:, ~rows.encoder._are_by_fold()]
    return np.asarray(repeats_in([*X.T, *rows.Y.T], rows.n_rows)[0])


def _unseen(judges: Problem, problem: Problem) -> Problem:
    """Training rows would reward memorising. In a coarse table, rows also recur by chance."""
    known, counts = np.unique(_hashes(problem), return_counts=True)
    is_seen = np.isin(_hashes(altered(judges, encoder=problem.encoder)), known)
    by_chance = counts[counts > 1].sum() / problem.n_rows
    if is_seen.mean() <= by_chance + _MOST_SEEN + 3 * (by_chance / judges.n_rows) ** 0.5:
        return judges
    told = f"{is_seen.sum():,} of the {judges.n_rows:,} rows are training rows"
    if np.count_nonzero(~is_seen) < _FEWEST_ROWS:
        raise ValueError(f"{told}; pass others, or leave validation out")
    warn(f"in validation, {told}, which are left out of it")
    return judges.take(np.flatnonzero(~is_seen))


def _require_enough(judges: Problem, problem: Problem) -> None:
    if judges.n_rows < _FEWEST_ROWS:
        raise ValueError(f"{judges.n_rows} rows cannot judge a fit; pass at least {_FEWEST_ROWS}")
    if problem.classes is not None:
        found, usual = (
            np.bincount(np.asarray(own.codes), minlength=len(problem.classes))
            for own in (judges, problem)
        )
        expected = usual * (found == 0) * judges.n_rows / problem.n_rows
        if expected.max() > _SURELY_FOUND or np.count_nonzero(found) < 2:
            raise ValueError(
                f"no row has the class {problem.classes.tolist()[expected.argmax()]!r}, so the fit "
                "would learn never to predict it; pass rows of every common class"
            )


def _judges(
    parts: tuple[Any, ...], problem: Problem, settings: Settings, coding: Coding
) -> Problem:
    X, y, weights, _, offset = gather(*parts[:3], None, parts[3])
    blank = np.zeros((problem.X.shape[1], 1))
    layer = Layer(blank, [0], feature_names=problem.feature_names, encoder=problem.encoder)
    task = "regression" if problem.is_regression else settings.task
    batch = check_batch(X, y, weights, with_dropped(layer, problem.dropped), task, offset=offset)
    if not len(batch.y):
        raise no_rows_error()
    if problem.classes is not None:
        require_known(batch.y, problem.classes)
    elif batch.y[0].size != problem.Y.shape[1]:
        raise ValueError(f"y has {batch.y[0].size} outputs, but in training {problem.Y.shape[1]}")
    batch = batch._replace(X=_features(batch, problem), feature_names=problem.feature_names)
    judges = settings.problem(coding.net(batch), coding)
    settings.solver._loss_for(judges)  # which refuses a y that it cannot fit
    _require_enough(judges, problem)
    return _unseen(judges, problem)


def with_judges(problem: Problem, parts: tuple[Any, ...], settings: Settings) -> Problem:
    try:
        return altered(problem, judges=_judges(parts, problem, settings, problem.coding))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in validation, {error}") from error
