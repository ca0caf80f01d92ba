"""The map from a readout's outputs to predicted values."""

import numpy as np

from fastelm._kernels.jit import Array

LINKS = ("identity", "log")


def linked(outputs: Array, link: str) -> Array:
    """Return the means that outputs stand for, in their place."""
    if link == "log":
        with np.errstate(over="ignore", under="ignore"):  # callers name the row
            np.exp(outputs, out=outputs)
    return outputs
