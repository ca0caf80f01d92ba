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
from fastelm._kernels.arrays import read_only
from fastelm._linalg.sparse import SparseRows
from fastelm._network.layer import Layer, with_dropped
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem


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
    return judges


def with_judges(problem: Problem, parts: tuple[Any, ...], settings: Settings) -> Problem:
    try:
        return altered(problem, judges=_judges(parts, problem, settings, problem.coding))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in validation, {error}") from error
