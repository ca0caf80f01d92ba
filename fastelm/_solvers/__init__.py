"""One file per solver: its settings, its Python loop and its report."""

from fastelm._solvers.back_allocation import BackAllocation
from fastelm._solvers.genetic import Genetic
from fastelm._solvers.incremental import Incremental
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Solver
from fastelm._solvers.quantile import Quantile
from fastelm._solvers.refine import Refine

SOLVERS: dict[str, type[Solver]] = {
    "least_squares": LeastSquares,
    "incremental": Incremental,
    "quantile": Quantile,
    "genetic": Genetic,
    "back_allocation": BackAllocation,
    "refine": Refine,
}
