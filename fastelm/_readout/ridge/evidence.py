"""MacKay's update of a ridge, towards the one under which the data is likeliest."""

from typing import TypeVar

from fastelm._kernels.arrays import Array

Squares = TypeVar("Squares", float, Array)


def determined_weights(variances: Array, ridge: float) -> float:
    """Return γ = Σ e / (e + λ) over the eigenvalues of G, from the diagonal of (G + λI)⁻¹."""
    return float(len(variances) - ridge * variances.sum())


def noise_variance(squared_errors: Squares, n_values: float, determined: float) -> Squares:
    return squared_errors / max(n_values - determined, 1.0)


def likeliest_ridge(determined: float, noise: float, squared_weights: float) -> float:
    """Return λ = γ·σ² / ‖β‖²."""
    return determined * noise / (squared_weights + 1e-100)
