"""Extreme Learning Machines: one hidden layer, trained by linear algebra. Start with `fit`."""

import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

# Imported first, because from deep in a chain of imports they take a tenth of a second longer.
import numba as _numba  # noqa: F401
import scipy.linalg as _linalg  # noqa: F401

from fastelm._fit.entry import fit
from fastelm._layers.schemes import RandomNodes
from fastelm._model.files import old_pickles as _old_pickles
from fastelm._model.files.migrations import FileFormatError
from fastelm._model.hidden_layer import HiddenLayer
from fastelm._model.model import Model, load
from fastelm._runtime import numba_pool as _numba_pool  # noqa: F401  (it must see every fork)
from fastelm._runtime.memory import MemoryLimitError
from fastelm._runtime.messages import ConvergenceWarning
from fastelm._runtime.monitor import Step
from fastelm._runtime.version import VERSION as _VERSION
from fastelm._solvers.auto import Auto
from fastelm._solvers.least_squares import LeastSquares, LeastSquaresReport
from fastelm._tools.sigmoid import sigmoid
from fastelm._training.protocol import Solver
from fastelm._training.report import Report

if _typing.TYPE_CHECKING:
    from fastelm import diagnostics
    from fastelm import onnx as onnx
    from fastelm import plots as plots
    from fastelm import sklearn as sklearn
    from fastelm._model.contributions import Contributions
    from fastelm._solvers.back_allocation import BackAllocation, BackAllocationReport
    from fastelm._solvers.genetic import Genetic, GeneticReport
    from fastelm._solvers.glm import GLM, GLMReport
    from fastelm._solvers.incremental import Incremental, IncrementalReport
    from fastelm._solvers.prune import Prune, PruneReport
    from fastelm._solvers.quantile import Quantile, QuantileReport
    from fastelm._solvers.refine import Refine, RefineReport
    from fastelm._stream.stream import Stream
    from fastelm._table.encoder import Encoder
    from fastelm._tools.incremental_qr import IncrementalQR
    from fastelm._tools.warmup import warmup

__version__ = _VERSION

_sys.meta_path.append(_old_pickles.OldModules())

__all__ = [
    "GLM",
    "Auto",
    "BackAllocation",
    "BackAllocationReport",
    "Contributions",
    "ConvergenceWarning",
    "Encoder",
    "FileFormatError",
    "GLMReport",
    "Genetic",
    "GeneticReport",
    "HiddenLayer",
    "Incremental",
    "IncrementalQR",
    "IncrementalReport",
    "LeastSquares",
    "LeastSquaresReport",
    "MemoryLimitError",
    "Model",
    "Prune",
    "PruneReport",
    "Quantile",
    "QuantileReport",
    "RandomNodes",
    "Refine",
    "RefineReport",
    "Report",
    "Solver",
    "Step",
    "Stream",
    "diagnostics",
    "fit",
    "load",
    "sigmoid",
    "warmup",
]

# What a default fit does not need is imported on first use, which keeps the start quick.
_MODULES = ("diagnostics", "onnx", "plots", "sklearn")
_HOMES = {
    "Contributions": "_model.contributions",
    "Encoder": "_table.encoder",
    "IncrementalQR": "_tools.incremental_qr",
    "BackAllocation": "_solvers.back_allocation",
    "BackAllocationReport": "_solvers.back_allocation",
    "Genetic": "_solvers.genetic",
    "GeneticReport": "_solvers.genetic",
    "Incremental": "_solvers.incremental",
    "IncrementalReport": "_solvers.incremental",
    "GLM": "_solvers.glm",
    "GLMReport": "_solvers.glm",
    "Prune": "_solvers.prune",
    "PruneReport": "_solvers.prune",
    "Quantile": "_solvers.quantile",
    "QuantileReport": "_solvers.quantile",
    "Refine": "_solvers.refine",
    "RefineReport": "_solvers.refine",
    "Stream": "_stream.stream",
    "warmup": "_tools.warmup",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not _typing.TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f"fastelm.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastelm' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"fastelm.{_HOMES[name]}"), name)
        return globals()[name]
