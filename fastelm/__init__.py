"""Extreme Learning Machines: one hidden layer, trained by linear algebra. Start with `fit`."""

from fastelm import diagnostics
from fastelm._core.archive import FileFormatError
from fastelm._core.hidden import HiddenLayer
from fastelm._core.memory import MemoryLimitError
from fastelm._core.monitor import Step
from fastelm._core.nodes import RandomNodes
from fastelm._core.report import Report
from fastelm._fit import fit
from fastelm._incremental_qr import IncrementalQR
from fastelm._model import Model, load
from fastelm._sigmoid import sigmoid
from fastelm._solvers.back_allocation import BackAllocation, BackAllocationReport
from fastelm._solvers.genetic import Genetic, GeneticReport
from fastelm._solvers.incremental import Incremental, IncrementalReport
from fastelm._solvers.least_squares import LeastSquares, LeastSquaresReport
from fastelm._solvers.protocol import Solver
from fastelm._solvers.quantile import ConvergenceWarning, Quantile, QuantileReport
from fastelm._solvers.refine import Refine, RefineReport
from fastelm._streaming.stream import Stream
from fastelm._warmup import warmup

__version__ = "0.1.0"

__all__ = [
    "BackAllocation",
    "BackAllocationReport",
    "ConvergenceWarning",
    "FileFormatError",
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


def __getattr__(name: str) -> object:
    if name in ("onnx", "plots", "sklearn"):  # these import optional packages, so they wait
        from importlib import import_module

        return import_module(f"fastelm.{name}")
    raise AttributeError(f"module 'fastelm' has no attribute {name!r}")
