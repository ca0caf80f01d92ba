"""One file per solver: its settings, its Python loop and its report."""

from fastelm._core.checks import check_choice
from fastelm._solvers.back_allocation import BackAllocation
from fastelm._solvers.genetic import Genetic
from fastelm._solvers.incremental import Incremental
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Solver
from fastelm._solvers.quantile import Quantile
from fastelm._solvers.refine import Refine

__all__ = ["SOLVERS", "Solver", "check_solver"]

SOLVERS: dict[str, type[Solver]] = {
    "least_squares": LeastSquares,
    "incremental": Incremental,
    "quantile": Quantile,
    "genetic": Genetic,
    "back_allocation": BackAllocation,
    "refine": Refine,
}


def check_solver(name: object) -> Solver:
    if isinstance(name, Solver):
        return name
    if isinstance(name, type) and issubclass(name, Solver):
        raise TypeError(f"solver must be an instance: write {name.__name__}(), with the brackets")
    return SOLVERS[check_choice("solver", name, SOLVERS)]()
