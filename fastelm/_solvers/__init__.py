"""One folder a solver, with all that only it uses. `_training` has what they share."""

import functools
from collections.abc import Callable
from importlib import import_module

from fastelm._runtime.checks import check_choice
from fastelm._training.protocol import Solver
from fastelm._training.report import Report

__all__ = [
    "FAMILIES",
    "LOG_FAMILIES",
    "SOLVERS",
    "Solver",
    "check_solver",
    "report_type",
    "solver_type",
]

# Each name is also that of a folder here, which is imported on first use.
# It holds the class of the settings, and that class's name plus "Report".
SOLVERS = {
    "least_squares": "LeastSquares",
    "incremental": "Incremental",
    "quantile": "Quantile",
    "genetic": "Genetic",
    "back_allocation": "BackAllocation",
    "refine": "Refine",
    "prune": "Prune",
}
_FOLDERS = SOLVERS | {"auto": "Auto", "glm": "GLM"}
LOG_FAMILIES = ("poisson", "gamma", "tweedie")
FAMILIES = ("logistic", *LOG_FAMILIES, "huber")  # each names a GLM, which suits only some targets


@functools.cache
def solver_type(name: str) -> Callable[..., Solver]:
    found: Callable[..., Solver] = getattr(import_module(f"{__name__}.{name}"), _FOLDERS[name])
    return found


def report_type(name: str) -> type[Report]:
    found: type[Report] = getattr(import_module(f"{__name__}.{name}"), f"{_FOLDERS[name]}Report")
    return found


def check_solver(name: object) -> Solver:
    if isinstance(name, Solver):
        return name
    if isinstance(name, type) and issubclass(name, Solver):
        raise TypeError(f"solver must be an instance: write {name.__name__}(), with the brackets")
    if (name := check_choice("solver", name, ("auto", *SOLVERS, *FAMILIES))) in FAMILIES:
        return solver_type("glm")(name)
    return solver_type(name)()
