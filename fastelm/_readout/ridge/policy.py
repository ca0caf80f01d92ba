"""When least squares may use a Gram matrix, which squares the condition number.

There is one model of the error. Rounding moves G by about eps · trace(G), and so moves the
solution, relatively, by that over the least eigenvalue of G + λI. `safe_trace` bounds this in
advance; `tolerances` limit what is measured once G is there. What fails takes the QR factor.
"""

import math

import numpy as np

from fastelm._operator.matrix import rounds

# The relative error allowed in advance: where a second step removes it, and where it stays.
_CORRECTED, _FINAL = 1e-5, 1e-8
# By item size: the measured error that may be left in the fitted values and in the weights.
_TOLERANCES = {8: (1e-10, 1e-6), 4: (3e-4, 3e-2)}
# With fewer rows a node than this, new rows reach into directions that the fitted values do not
# show, so the weights themselves must be nearly as accurate.
_ROWS_PER_NODE, _UNSEEN_FACTOR = 4, 10
_EPS = {size: float(np.finfo(f"f{size}").eps) for size in (4, 8)}
_LEAST_ROUNDED_TERMS = 2e9

# Rounding adds a variance of 1/12 to columns whose 512 rows have a norm of 32,000.
ROUNDING_SHARE = 512 / (12 * 32_000**2)
MENDABLE = 1e-2  # the relative error in the weights up to which refinement converges quickly


def safe_trace(least: float, n_hidden: int, itemsize: int, *, corrected: bool) -> float:
    """The largest safe trace(G), where no eigenvalue of G + λI is below `least`.

    A `corrected` solution gets a Newton step, or is only a change of basis.
    """
    # The errors of the entries are independent, so most of them cancel in a final solution.
    allowed = _CORRECTED if corrected else _FINAL * math.sqrt(n_hidden)
    return allowed / _EPS[itemsize] * least


def least_ridge(trace: float, n_hidden: int, itemsize: int) -> float:
    """The ridge below which rounding decides a Gram solution."""
    return 100 * _EPS[itemsize] * trace / math.sqrt(n_hidden)


def tolerances(n_rows: int, n_hidden: int, itemsize: int) -> tuple[float, float]:
    """The relative error that may be left in the fitted values, and in the weights."""
    fitted, weights = _TOLERANCES[itemsize]
    return fitted, _UNSEEN_FACTOR * fitted if n_rows < _ROWS_PER_NODE * n_hidden else weights


def tries_dual(ridge: float | None, n_rows: int, n_hidden: int) -> bool:
    """Whether HHᵀ is the smaller Gram matrix, for rows in memory."""
    return ridge != 0 and n_rows < n_hidden


def rounding_ridge(trace: float, n_hidden: int) -> float:
    """The ridge that rounding to integers adds for an average node.

    Under a smaller one, the fit would lean on the rounding errors, which new rows do not have.
    """
    return ROUNDING_SHARE * trace / n_hidden


def repays_rounding(n_rows: int, n_hidden: int, n_outputs: int) -> bool:
    """Whether a fit that may choose is large enough to repay compiling the integer kernels."""
    return n_rows * n_hidden**2 >= _LEAST_ROUNDED_TERMS and rounds(n_rows, n_hidden, n_outputs)
