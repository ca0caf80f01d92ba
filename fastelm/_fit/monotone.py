"""Check `monotone`, and match it to the columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import RandomNodes
from fastelm._network.layer import Layer
from fastelm._runtime.checks import place_of
from fastelm._training.protocol import Solver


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
    is_open = isinstance(hidden, RandomNodes) and not (n_hidden or hidden.direct)
    is_usual = is_open and (getattr(hidden, "scheme", ""), hidden.activation) == ("auto", "sigmoid")
    if not (is_usual and solver._has_contest):
        raise ValueError(
            "monotone chooses nodes of its own, so it needs solver='auto', a GLM, or 'quantile' "
            "with an automatic ridge; leave out hidden and n_hidden"
        )
    return dict(monotone)


def column_signs(monotone: Mapping[str | int, int], batch: Batch) -> Array:
    signs, seen = np.zeros(batch.X.shape[1]), set()
    for column, sign in monotone.items():
        if (place := place_of("monotone", column, batch.feature_names, len(signs))) in seen:
            raise ValueError(f"monotone has column {column!r} twice, by name and by position")
        signs[place] = sign
        seen.add(place)
    return signs
