"""Open released pickles that name private modules. Those of format 1 hold private classes too."""

import collections
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, cast

import numpy as np

from fastelm._model.files import formats
from fastelm._model.files.schema import Entries


class _Fields:
    """Stands in for a private class, and only receives its attributes."""


_Rows = collections.namedtuple("_Rows", "X y weights")
_Sample = collections.namedtuple("_Sample", "rows keys")
_Progress = collections.namedtuple("_Progress", "independent norms squares left_out")

# Each module that is gone, and what its names stand for: a stand-in, or a public name.
_OLD_NAMES: dict[str, dict[str, type | str]] = {
    "_core": {},
    "_core.archive": {"FileFormatError": "FileFormatError"},
    "_core.basis": {"Basis": _Fields},
    "_core.growing_fit": {"GrowingFit": _Fields, "Progress": _Progress},
    "_core.hidden": {"HiddenLayer": "HiddenLayer"},
    "_core.memory": {"MemoryLimitError": "MemoryLimitError"},
    "_core.monitor": {"Step": "Step"},
    "_core.nodes": {"RandomNodes": "RandomNodes"},
    "_core.report": {"Report": "Report"},
    "_core.summary": {"RowSummary": _Fields},
    "_explain": {"Effect": "diagnostics.Effect", "Importance": "diagnostics.Importance"},
    "_incremental_qr": {"IncrementalQR": "IncrementalQR"},
    "_sigmoid": {"sigmoid": "sigmoid"},
    "_solvers.protocol": {"Solver": "Solver"},
    "_warmup": {"warmup": "warmup"},
    "_inputs.rows": {"Rows": _Rows, "Sample": _Sample},
    "_streaming": {},
    "_streaming.learner": {"Learner": _Fields},
    "_streaming.state": {"Learnt": _Fields, "Range": _Fields, "StreamState": _Fields},
    "_streaming.stream": {"Stream": "Stream"},
    "_streaming.tally": {"Tally": _Fields},
}


class OldModules:
    """An import finder. Pickle imports a class's module by its name, and so makes it on demand."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_old = name.startswith("fastelm.") and name.removeprefix("fastelm.") in _OLD_NAMES
        return ModuleSpec(name, cast(Any, self), is_package=True) if is_old else None

    def create_module(self, spec: ModuleSpec) -> None:
        """A plain module will do."""

    def exec_module(self, module: ModuleType) -> None:
        for name, found in _OLD_NAMES[module.__name__.removeprefix("fastelm.")].items():
            is_public = isinstance(found, str)
            vars(module)[name] = (
                attrgetter(str(found))(sys.modules["fastelm"]) if is_public else found
            )


def _under(prefix: str, values: Mapping[str, Any]) -> Entries:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def old_stream_entries(learner: Any, state: Any) -> Entries:
    """Return what `Stream.save` would have written for these attributes of a stream."""
    names = ("n_hidden", "task", "classes", "intercept", "forgetting", "warmup_rows")
    ridge = learner.solver.ridge
    settings = {name: getattr(learner, name) for name in names}
    settings["ridge"] = ridge if ridge == "auto" else float(ridge)
    entries = _under("settings", settings) | {"seed": learner.seed, "n_seen": state.n_seen}
    entries |= _under("given" if hasattr(learner.hidden, "bias") else "drawn", vars(learner.hidden))
    if state.template is not None:
        entries |= {name: getattr(state, name) for name in ("feature_names", "flat", "categorical")}
        pending = _Rows(*map(np.concatenate, zip(state.template, *state.pending, strict=True)))
        entries |= _under("pending", pending._asdict())
    if learnt := state.learnt:
        tally, (rows, keys) = learnt.tally, learnt.sample
        entries |= _under("layer", vars(learnt.layer)) | _under(
            "sample", rows._asdict() | {"keys": keys}
        )
        entries |= {"classes": learnt.classes, "unit": learnt.unit}
        entries |= {"least": tally.least, "measured_at": tally.measured_at}
        for name, part in (("range", state.range), ("gram", tally.gram), ("factor", tally.factor)):
            entries |= _under(name, vars(part) | {"factored": None} if part else {})
    present = {name: value for name, value in entries.items() if value is not None}
    return {"format": formats.STREAM, "format_version": 1, **present}


def old_qr_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of an `IncrementalQR` in today's terms."""
    basis, fit = state["_basis"], state["_fit"]
    own = {name: state[f"_{name}"] for name in ("flat", "y_unit", "independent", "units")}
    return own | {
        "n_threads": basis._n_threads,
        "vectors": basis.vectors[: basis.rank, : basis.n_rows],
        "lower": basis.lower[: basis.rank, : basis.rank],
        "coefficients": fit.coefficients,
        "residuals": fit.residuals,
        "norms": fit.latest.norms,
    }
