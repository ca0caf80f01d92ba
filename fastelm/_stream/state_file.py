"""A stream's state as plain arrays, and back."""

from typing import Any

import numpy as np

from fastelm._files.archive import entries_under, prefixed
from fastelm._inputs.rows import Rows, Sample
from fastelm._network.hidden import check_parameter, layer_from
from fastelm._operator.summary import RowSummary
from fastelm._runtime.arrays import Array, frozen_copy
from fastelm._runtime.checks import check_flag, check_integer, check_number
from fastelm._stream.state import Learnt, Range, StreamState
from fastelm._stream.tally import Tally


def state_entries(state: StreamState) -> dict[str, Any]:
    if state.template is None:
        return {"n_seen": 0}
    entries = {
        name: getattr(state, name) for name in ("n_seen", "feature_names", "flat", "categorical")
    }
    entries |= prefixed("pending", Rows.join([state.template, *state.pending])._asdict())
    if state.range:
        entries |= prefixed("range", vars(state.range))
    if (learnt := state.learnt) and learnt.sample:
        entries |= prefixed("layer", vars(learnt.layer))
        entries |= prefixed("sample", {**learnt.sample.rows._asdict(), "keys": learnt.sample.keys})
        entries |= {"classes": learnt.classes, "unit": learnt.unit}
        entries |= {"least": learnt.tally.least, "measured_at": learnt.tally.measured_at}
        for name in ("gram", "factor"):
            if part := getattr(learnt.tally, name):
                entries |= prefixed(name, {k: v for k, v in vars(part).items() if k != "factored"})
    return entries


def _rows(part: dict[str, Any], like: Rows | None) -> Rows:
    X, y = check_parameter("X", part["X"]), frozen_copy(part["y"], None)
    weights = check_parameter("weights", part["weights"], (len(X),))
    fits = X.ndim == 2 and y.ndim in (1, 2) and len(y) == len(X) and (weights > 0).all()
    if not fits or (like and (X.shape[1:], y.shape[1:]) != (like.X.shape[1:], like.y.shape[1:])):
        raise ValueError("its stored rows disagree in shape, or have a weight that is not positive")
    if y.dtype.kind == "f":
        check_parameter("y", y)
    return Rows(X, y, weights)


def _summary(part: dict[str, Any], size: int, factored: bool) -> RowSummary | None:
    if not part:
        return None
    width = min(size, np.shape(part["spread"])[-1]) if factored else size
    return RowSummary(
        check_integer("n_rows", part["n_rows"], 1),
        check_number("weight", part["weight"], 0, strict=True),
        check_parameter("mean", part["mean"], (size,)),
        check_parameter("spread", part["spread"], (size, width)),
        factored,
    )


def _learnt(entries: dict[str, Array], template: Rows) -> Learnt:
    layer, sample = layer_from(entries_under("layer", entries)), entries_under("sample", entries)
    classes, rows = entries.get("classes"), _rows(sample, template)
    n_outputs = int(np.prod(rows.y.shape[1:]))
    unit = check_parameter("unit", entries["unit"], (n_outputs,))
    if classes is not None and not np.array_equal(classes, np.union1d(classes, rows.y)):
        raise ValueError("its classes are unsorted, or lack a stored row's label")
    size = layer.n_hidden + (n_outputs if classes is None else len(classes))
    tally = Tally(
        _summary(entries_under("gram", entries), size, False),
        _summary(entries_under("factor", entries), size, True),
        check_number("least", entries["least"].item(), 0),
        check_integer("measured_at", entries["measured_at"].item(), 0),
    )
    if not (tally.n_rows and len(rows.y) and unit.all()) or layer.n_features != rows.X.shape[1]:
        raise ValueError("its layer, summary and stored rows do not belong together")
    return Learnt(
        layer,
        classes,
        unit,
        tally,
        Sample(rows, check_parameter("keys", sample["keys"], (len(rows.y),))),
    )


def state_from(entries: dict[str, Array]) -> StreamState:
    if not (n_seen := check_integer("n_seen", entries["n_seen"].item(), 0)):
        return StreamState()
    pending = _rows(entries_under("pending", entries), None)
    shape, names = pending.X.shape[1:], entries.get("feature_names")
    if names is not None and names.shape != shape:
        raise ValueError("its feature names do not match its columns")
    watched = None
    if bounds := entries_under("range", entries):
        low, high, strays = (
            check_parameter(n, bounds[n], shape) for n in ("low", "high", "strays")
        )
        watched = Range(low, high, strays.astype(np.int64))
    return StreamState(
        pending=(pending,) if len(pending.y) else (),
        n_pending=len(pending.y),
        n_seen=n_seen,
        template=pending.take(slice(0)),
        feature_names=None if names is None else tuple(map(str, names)),
        flat=check_flag("flat", entries["flat"].item()),
        categorical=check_flag("categorical", entries["categorical"].item()),
        learnt=_learnt(entries, pending) if n_seen > len(pending.y) else None,
        range=watched,
    )
