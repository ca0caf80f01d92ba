"""A whole ridge path from one tridiagonal matrix."""

from fastelm._kernels.jit import Array, kernel


@kernel
def resolvent_path(
    diagonal: Array, off_diagonal: Array, C: Array, ridges: Array, carry: Array, out: Array
) -> None:
    """For each ridge λ and M = (T + λI)⁻¹, add tr(M), tr(CᵀMC) and ‖MC‖² to a row of `out`.

    T is symmetric tridiagonal, C is (size, n_outputs), `carry` is (2, n_outputs) scratch space.
    With T + λI = LDLᵀ and U = L⁻¹C, the three are d/dλ Σ log D, Σ U²/D and -d/dλ Σ U²/D, so one
    forward sweep that carries derivatives (named `_rate`) gives them in O(size · n_outputs).
    """
    for index in range(ridges.shape[0]):
        pivot, pivot_rate = 1.0, 0.0
        for row in range(diagonal.shape[0]):
            coupling = off_diagonal[row - 1] if row else 0.0
            factor = coupling / pivot
            factor_rate = -factor * pivot_rate / pivot
            pivot = diagonal[row] + ridges[index] - factor * coupling
            pivot_rate = 1.0 - factor_rate * coupling
            squares = squares_rate = 0.0
            for output in range(C.shape[1]):
                u = C[row, output] - factor * carry[0, output]
                u_rate = -factor_rate * carry[0, output] - factor * carry[1, output]
                carry[0, output], carry[1, output] = u, u_rate
                squares += u * u
                squares_rate += 2.0 * u * u_rate
            out[index, 0] += pivot_rate / pivot
            out[index, 1] += squares / pivot
            out[index, 2] += (squares * pivot_rate / pivot - squares_rate) / pivot
