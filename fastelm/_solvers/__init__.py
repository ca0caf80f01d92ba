"""One file per solver: its settings, its Python loop and its report."""

from fastelm._solvers.incremental import Incremental
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Solver

SOLVERS: dict[str, type[Solver]] = {
    "least_squares": LeastSquares,
    "incremental": Incremental,
}
