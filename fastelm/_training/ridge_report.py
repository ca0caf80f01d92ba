"""What the reports of least squares and the GLMs have in common."""

from dataclasses import dataclass

from fastelm._kernels.arrays import Array
from fastelm._training.report import Report


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RidgeReport(Report):
    """`LeastSquaresReport` describes these fields."""

    nodes: str
    feature_relevance: Array | None = None
    ridge: float | Array
    estimated_error: float | None = None
    block_error: float | None = None
    method: str
    ridges: Array | None = None
    ridge_criterion: Array | None = None
    precision: str = "exact"
    smooth_gain: float | None = None
    grid_gain: float | None = None
    held_out_losses: Array | None = None
