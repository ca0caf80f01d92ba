"""The products of a ridge regression on terms, for many fits at once. Everything is float32."""

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel
from fastelm._kernels.vectors import load_four, store


@kernel
def add_slopes(
    starts: Array, terms: Array, weights: Array, solution: Array, residuals: Array, slopes: Array
) -> None:
    """Add X·solution to `residuals`, and then Xᵀ(weights · residuals) to `slopes`.

    Row i of X counts terms[starts[i]:starts[i + 1]]. The others have a multiple of four columns.
    """
    width = weights.shape[1]
    for row in range(len(weights)):
        for offset in range(0, width, 4):
            total = load_four(residuals, row * width + offset)
            for entry in range(starts[row], starts[row + 1]):
                total = total + load_four(solution, terms[entry] * width + offset)
            store(residuals, row * width + offset, total)
            total = total * load_four(weights, row * width + offset)
            for entry in range(starts[row], starts[row + 1]):
                place = terms[entry] * width + offset
                store(slopes, place, load_four(slopes, place) + total)
