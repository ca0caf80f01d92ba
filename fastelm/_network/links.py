"""The map from a readout's outputs to predicted values."""

import numpy as np

from fastelm._kernels.arrays import Array

LINKS = ("identity", "log", "logit")  # the last is for a 0-or-1 matrix of labels


def linked(outputs: Array, link: str) -> Array:
    """Return the values that outputs stand for, in their place. Labels keep their scores."""
    if link == "log":
        with np.errstate(over="ignore", under="ignore"):  # callers name the row
            np.exp(outputs, out=outputs)
    return outputs
