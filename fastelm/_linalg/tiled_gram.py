"""The Gram matrix of rows that are made on the fly, a tile of samples at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._linalg import lapack
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_SAMPLES = 1000


def tiled_gram(
    fill: Callable[[slice, Array], None], size: int, n_samples: int, n_threads: int
) -> Array:
    """Return the upper triangle of A·Aᵀ; fill(samples, tile) puts A[:, samples] in a corner."""
    padded = size + -size % 4  # BLAS is slower on a ragged edge than on rows of zeros

    n_threads = useful_threads(n_threads, n_samples * size * (size + 30))
    tiles = split_rows(n_samples, _TILE_SAMPLES, n_threads)

    def work(run: Iterator[slice]) -> Array:
        gram, tile = np.zeros((padded, padded)), np.zeros((padded, tiles[0].stop))
        for samples in run:
            fill(samples, tile)
            lapack.add_gram(tile[:, : samples.stop - samples.start], gram)
        return gram[:size, :size]

    return np.asarray(sum(share_out(work, tiles, n_threads)))
