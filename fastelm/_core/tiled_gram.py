"""The Gram matrix of rows that are made on the fly, a tile of samples at a time."""

from collections.abc import Callable

import numpy as np

from fastelm._core import lapack
from fastelm._core.arrays import Array
from fastelm._core.threads import by_parts

_TILE_SAMPLES = 1000


def tiled_gram(
    fill: Callable[[slice, Array], None], size: int, n_samples: int, n_threads: int
) -> Array:
    """Return the upper triangle of A·Aᵀ; fill(samples, tile) puts A[:, samples] in a corner."""
    padded = size + -size % 4  # BLAS is slower on a ragged edge than on rows of zeros

    def work(part: slice) -> Array:
        gram = np.zeros((padded, padded))
        tile = np.zeros((padded, min(_TILE_SAMPLES, part.stop - part.start)))
        for start in range(part.start, part.stop, _TILE_SAMPLES):
            stop = min(start + _TILE_SAMPLES, part.stop)
            fill(slice(start, stop), tile)
            lapack.add_gram(tile[:, : stop - start], gram)
        return gram[:size, :size]

    return np.asarray(sum(by_parts(work, n_samples, size * (size + 30), n_threads)))
