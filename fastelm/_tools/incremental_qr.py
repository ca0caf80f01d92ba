"""The growing QR factorisation as a public class."""

from typing import Any

import numpy as np

from fastelm._inputs.numbers import check_columns
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.basis import Basis
from fastelm._linalg.growing_fit import GrowingFit, dependence_tolerance
from fastelm._model.files.old_pickles import old_qr_state
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.records import public
from fastelm._runtime.threads import resolve_threads

_FIRST_CAPACITY = 16


def _units(matrix: Array) -> Array:
    """A power of two near each column's size: dividing by it is exact and rules out overflow."""
    sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    return np.asarray(np.ldexp(0.5, np.frexp(sizes)[1]))


@public
class IncrementalQR:
    """Solve min ‖y - Aβ‖ while columns are appended to A, at O(n_samples · rank) a column.

    Q stays orthogonal to working precision however ill-conditioned A is. A column that would take
    the condition number of the column-scaled factor past about 1e13 counts as dependent: it gets
    the weight 0 and changes nothing else. An instance is not safe to share between threads.

    Parameters
    ----------
    y : array of shape (n_samples,) or (n_samples, n_outputs)
    n_threads : int, optional
        By default, all cores.

    Examples
    --------
    >>> qr = fastelm.IncrementalQR([1.0, 3.0, 5.0])
    >>> _ = qr.add([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])
    >>> qr.solve().round(6)
    array([1., 2.])
    """

    def __init__(self, y: Any, *, n_threads: int | None = None) -> None:
        Y, self._flat = check_columns("y", y)
        self._y_unit = float(_units(Y).max())
        self._start(Y / self._y_unit, resolve_threads(n_threads))
        self._independent: list[bool] = []
        self._units: list[float] = []

    def _start(self, residuals: Array, n_threads: int) -> None:
        tolerance = dependence_tolerance(residuals.dtype)
        self._basis = Basis(len(residuals), _FIRST_CAPACITY, False, tolerance, n_threads)
        self._fit = GrowingFit(residuals, self._basis)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "flat": self._flat,
            "y_unit": self._y_unit,
            "independent": self._independent,
            "units": self._units,
            "n_threads": self._basis.n_threads,
            "vectors": self.Q.T,
            "lower": self._basis.lower[: self.rank, : self.rank],
            "coefficients": self._fit.coefficients,
            "residuals": self._fit.residuals,
            "norms": self._fit.latest.norms,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = old_qr_state(state) if "_basis" in state else state
        self._flat, self._y_unit = state["flat"], state["y_unit"]
        self._start(state["residuals"].T, state["n_threads"])
        self._independent, self._units = list(state["independent"]), list(state["units"])
        self._basis.resume(state["vectors"], state["lower"])
        self._fit.coefficients = list(state["coefficients"])
        self._fit.latest = self._fit.latest._replace(norms=state["norms"])

    def add(self, columns: Any) -> Array:
        """Append one column, (n_samples,), or several, (n_samples, n_columns).

        Returns the residual norm after each of them.
        """
        matrix, _ = check_columns("columns", columns)
        if len(matrix) != self._basis.n_rows:
            raise ValueError(f"columns has {len(matrix)} rows, but y has {self._basis.n_rows}")
        units = _units(matrix)
        with serial_blas:
            steps = self._fit.add((matrix / units).T, np.zeros(len(units)))
        self._independent += [step.independent for step in steps]
        self._units += units.tolist()
        return np.array([self._norm(step.norms) for step in steps])

    def _norm(self, norms: Array) -> float:
        return self._y_unit * float(np.sqrt(np.square(norms).sum()))

    @property
    def residual_norm(self) -> float:
        """‖y - Aβ‖ at the best β (the Frobenius norm for several outputs). It never increases."""
        return self._norm(self._fit.latest.norms)

    @property
    def rank(self) -> int:
        """The number of independent columns."""
        return self._basis.rank

    @property
    def independent(self) -> Array:
        """For each column added, whether it was independent of those before it."""
        return np.array(self._independent, dtype=bool)

    @property
    def Q(self) -> Array:
        """A read-only view of shape (n_samples, rank), with A[:, independent] = Q @ R."""
        return read_only(self._basis.vectors[: self.rank, : self._basis.n_rows].T)

    @property
    def R(self) -> Array:
        """The upper triangular factor, of shape (rank, rank)."""
        units = np.array(self._units)[self.independent]
        return np.asarray(self._basis.lower[: self.rank, : self.rank].T * units)

    def solve(self) -> Array:
        """Return β, with one row for every column added; 1-D if y is."""
        weights = self._fit.solve(self.independent)
        weights *= self._y_unit / np.array(self._units)[:, None]
        return weights[:, 0] if self._flat else weights
