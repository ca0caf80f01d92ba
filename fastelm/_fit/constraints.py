"""Check `monotone` and `interactions`, and match them to the columns."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._inputs.batch import Batch
from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import RandomNodes
from fastelm._network.layer import Layer
from fastelm._runtime.checks import place_of
from fastelm._runtime.messages import column_names, warn
from fastelm._training.problem import Problem
from fastelm._training.protocol import Solver

_EXAMINED_ROWS, _CONTRADICTED = 3000, 4.0  # the latter in standard errors


def check_monotone(
    monotone: Any, solver: Solver, hidden: RandomNodes | Layer, n_hidden: int | None
) -> dict[str | int, int] | None:
    if not isinstance(monotone, Mapping):
        raise TypeError(f"monotone must be a dict such as {{'debt': 1}}, got {monotone!r}")
    for column, sign in monotone.items():
        if isinstance(sign, bool | np.bool_) or np.ndim(sign) or sign not in (-1, 0, 1):
            raise ValueError(
                f"monotone has {sign!r} for {column!r}; give 1 if the output may never fall with "
                "that column, or -1 if it may never rise"
            )
    if not any(monotone.values()):
        return None
    _require_contest("monotone", solver, hidden, n_hidden)
    return dict(monotone)


def _require_contest(
    name: str, solver: Solver, hidden: RandomNodes | Layer, n_hidden: int | None
) -> None:
    is_open = isinstance(hidden, RandomNodes) and not (n_hidden or hidden.direct)
    is_usual = is_open and (getattr(hidden, "scheme", ""), hidden.activation) == ("auto", "sigmoid")
    if not (is_usual and solver._has_contest):
        raise ValueError(
            f"{name} chooses nodes of its own, so it needs solver='auto', a GLM, or 'quantile' "
            "with an automatic ridge; leave out hidden and n_hidden"
        )


def check_interactions(
    interactions: Any, solver: Solver, hidden: RandomNodes | Layer, n_hidden: int | None
) -> tuple[tuple[Any, ...], ...] | None:
    """Return the lists of columns that may act together; None where all may."""
    if isinstance(interactions, bool | np.bool_):
        if interactions:
            return None
        interactions = ()

    def is_list(value: object) -> bool:
        return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)

    if not (is_list(interactions) and all(map(is_list, interactions))):
        raise TypeError(
            "interactions must be True, False, or lists of columns such as [['a', 'b']], "
            + (
                "not a whole ranking; pass the pairs that you want of it, such as found.pairs[:3]"
                if hasattr(interactions, "pairs")
                else f"got {interactions!r}"
            )
        )
    _require_contest("interactions", solver, hidden, n_hidden)
    return tuple(map(tuple, interactions))


def column_blocks(interactions: Sequence[Sequence[Any]], batch: Batch) -> Array:
    """Return which columns each block has. A column that no list names is a block of its own."""
    if not (batch.is_raw or isinstance(batch.X, np.ndarray)):
        raise ValueError("interactions needs a dense X; pass X.toarray(), or leave it out")
    n_columns = batch.X.shape[1]
    blocks = np.zeros((len(interactions), n_columns), bool)
    for block, columns in zip(blocks, interactions, strict=True):
        block[[place_of("interactions", c, batch.feature_names, n_columns) for c in columns]] = True
    blocks = blocks[blocks.sum(axis=1) > 1]
    return np.vstack([blocks, np.eye(n_columns, dtype=bool)[~blocks.any(axis=0)]])


def warn_of_contradicted_class(problem: Problem) -> None:
    """Of two labels, the later in the alphabet is the one whose chance a sign is about."""
    signs, classes = problem.signs, problem.classes
    if signs is None or classes is None or classes.dtype.kind not in "US":
        return
    features = np.flatnonzero(signs)
    rows = problem.take(spread_rows(problem.n_rows, _EXAMINED_ROWS))
    table = np.column_stack([rows.columns(features), rows.Y])
    ranks = np.transpose([np.unique(own, return_inverse=True)[1] for own in table.T]).astype(float)
    ranks -= ranks.mean(axis=0)
    ranks /= ranks.std(axis=0) + 1e-300
    agreements = signs[features] * (ranks[:, -1] @ ranks[:, :-1]) / len(ranks) ** 0.5
    if agreements.min() < -_CONTRADICTED:
        feature, (first, second) = features[agreements.argmin()], classes.tolist()
        column = problem.encoder._feature_columns[0, feature] if problem.encoder else feature
        names = problem.encoder.names if problem.encoder else problem.feature_names
        made, seen = ("rise", "falls") if signs[feature] > 0 else ("fall", "rises")
        warn(
            f"monotone makes the chance of {second!r} {made} with {column_names([column], names)}, "
            f"but in the data it {seen}; turn the sign if you meant that of {first!r}"
        )


def column_signs(monotone: Mapping[str | int, int], batch: Batch) -> Array:
    signs, seen = np.zeros(batch.X.shape[1]), set()
    for column, sign in monotone.items():
        if (place := place_of("monotone", column, batch.feature_names, len(signs))) in seen:
            raise ValueError(f"monotone has column {column!r} twice, by name and by position")
        signs[place] = sign
        seen.add(place)
    return signs
