"""Derivatives of hidden nodes with respect to all their weights."""

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel


@kernel
def fill_derivatives(slopes: Array, inputs: Array, start: int, width: int, tile: Array) -> None:
    """Set tile[i · n_inputs + j, :width] to slopes[i] · inputs[j], for samples from `start` on."""
    for node in range(slopes.shape[0]):
        slope = slopes[node, start:]
        for feature in range(inputs.shape[0]):
            values, out = inputs[feature, start:], tile[node * inputs.shape[0] + feature]
            for i in range(width):
                out[i] = slope[i] * values[i]
