"""A stream's state as the values of its file's entries, and back.

settings.*, seed, given.* or drawn.*       the constructor's arguments
n_seen, feature_names, flat, categorical   what the batches have been like
keeps_row_numbers     in a stream begun before format 3, which drops no column of numbers
pending.X, .y, .weights                    rows not yet summarised
forms                 if those are raw, JSON with each column's kind, levels and zone
layer.*, range.*      the fixed layer, and the range that it was made for
gram.*, factor.*      row summaries: n_rows, weight, mean and spread
classes or unit       the summaries' outputs are 0-or-1 class columns, or y / unit
least, measured_at    a lower bound on the scatter's eigenvalues, and the row count when taken
sample.*              the validation rows, and their random keys
"""

import json
import math
from typing import Any

import numpy as np

from fastelm._data.sample import Sample
from fastelm._inputs.batch import Batch
from fastelm._kernels.arrays import frozen_copy
from fastelm._model.hidden_layer import layer_from
from fastelm._operator.summary import RowSummary
from fastelm._runtime.checks import check_integer, check_number, check_parameter
from fastelm._stream.state import Learnt, StreamState
from fastelm._stream.tally import Tally
from fastelm._stream.watch import Range
from fastelm._table.table import Storage, Table


def _row_values(rows: Batch) -> dict[str, Any]:
    return {"X": rows.X, "y": rows.y, "weights": rows.all_weights}


def state_values(state: StreamState) -> dict[str, Any]:
    values: dict[str, Any] = {"n_seen": state.n_seen, "range": state.range}
    if template := state.template:
        values |= {"feature_names": template.feature_names, "flat": template.flat}
        values["categorical"] = template.categorical
        pending = Batch.join([template, *state.pending])
        if pending.is_raw:
            values["forms"] = np.frombuffer(json.dumps(pending.X.forms).encode(), np.uint8)
            pending = pending._replace(X=np.transpose(pending.X.values))
        values["pending"] = _row_values(pending)
    if (learnt := state.learnt) and learnt.sample:
        tally = learnt.tally
        values |= {"layer": learnt.layer, "classes": learnt.classes, "unit": learnt.unit}
        values["sample"] = _row_values(learnt.sample.rows) | {"keys": learnt.sample.keys}
        values |= {"gram": tally.gram, "factor": tally.factor}
        values |= {"least": tally.least, "measured_at": tally.measured_at}
    return values


def _rows(part: dict[str, Any], like: Batch | None, table: Table | None = None) -> Batch:
    X = check_parameter("X", part["X"]) if table is None else table
    y = frozen_copy(part["y"], None)
    weights = check_parameter("weights", part["weights"], (len(X),))
    fits = len(y) == len(X) and (weights >= 0).all()  # a faded weight may have underflowed
    if not fits or (like and (X.shape[1:], y.shape[1:]) != (like.X.shape[1:], like.y.shape[1:])):
        raise ValueError("its stored rows disagree in shape, or have a negative weight")
    if y.dtype.kind == "f":
        check_parameter("y", y)
    return Batch(X, y, weights)


def _raw_table(values: dict[str, Any]) -> Table | None:
    if values["forms"] is None:
        return None
    forms, names = (
        tuple(Storage(*form) for form in json.loads(bytes(values["forms"]))),
        values["feature_names"],
    )
    cells = np.array(values["pending"]["X"].T, np.float64, order="C")
    for column, form in zip(cells, forms, strict=True):
        if np.isinf(column).any() or (form.levels and (np.abs(column) >= len(form.levels)).any()):
            raise ValueError("its waiting rows have infinity, or levels that it does not list")
    return Table(cells, forms, None if names is None else tuple(names.tolist()))


def _summary(part: dict[str, Any] | None, size: int, factored: bool) -> RowSummary | None:
    if part is None:
        return None
    width = min(size, part["spread"].shape[1]) if factored else size
    return RowSummary(
        check_integer("n_rows", part["n_rows"], 1),
        check_number("weight", part["weight"], 0, strict=True),
        check_parameter("mean", part["mean"], (size,)),
        check_parameter("spread", part["spread"], (size, width)),
        factored,
    )


def _learnt(values: dict[str, Any], template: Batch) -> Learnt:
    layer, classes = layer_from(values["layer"]), values["classes"]
    rows = _rows(values["sample"], template)
    keys = check_parameter("keys", values["sample"]["keys"], (len(rows.y),))
    unit = check_parameter("unit", values["unit"], (math.prod(rows.y.shape[1:]),))
    if classes is not None and not np.array_equal(classes, np.union1d(classes, rows.y)):
        raise ValueError("its classes are unsorted, or lack a stored row's label")
    size = layer.n_hidden + len(unit if classes is None else classes)
    tally = Tally(
        _summary(values["gram"], size, False),
        _summary(values["factor"], size, True),
        check_number("least", values["least"], 0),
        check_integer("measured_at", values["measured_at"], 0),
    )
    if not (tally.n_rows and len(rows.y) and unit.all()) or layer.n_features != rows.X.shape[1]:
        raise ValueError("its layer, summary and stored rows do not belong together")
    return Learnt(layer, classes, unit, tally, Sample(rows, keys))


def state_from(values: dict[str, Any]) -> StreamState:
    if not (n_seen := check_integer("n_seen", values["n_seen"], 0)):
        return StreamState()
    pending, names, bounds = (
        _rows(values["pending"], None, _raw_table(values)),
        values["feature_names"],
        values.get("range"),
    )
    for by_column in (names, *(bounds or {}).values()):
        if by_column is not None and by_column.shape != pending.X.shape[1:]:
            raise ValueError("its feature names or their ranges do not match its columns")
    pending = pending._replace(
        feature_names=None if names is None else tuple(names.tolist()),
        flat=values["flat"],
        categorical=values["categorical"],
    )
    learnt = _learnt(values, pending) if "layer" in values else None
    n_held = len(pending.y) + (learnt.tally.n_rows if learnt else 0)
    if n_held > n_seen or (n_held < n_seen and values["settings"]["forgetting"] == 1):
        raise ValueError(f"it has seen {n_seen:,} rows, but accounts for {n_held:,}")
    return StreamState(
        pending=(pending,) if len(pending.y) else (),
        n_pending=len(pending.y),
        n_seen=n_seen,
        template=pending.take(np.arange(0)),
        learnt=learnt,
        range=bounds and Range(bounds["low"], bounds["high"], bounds["strays"].astype(float)),
    )
