"""Every name that `solver` takes, for the tests that hold for all of them."""

import numpy as np

from fastelm._solvers import FAMILIES, LOG_FAMILIES, SOLVERS

FOR_ANY_TARGET = ("auto", *SOLVERS)
FOR_CLASSES = (*FOR_ANY_TARGET, "logistic")
EVERY_SOLVER = (*FOR_ANY_TARGET, *FAMILIES)


def suited(y, solver):
    """Return numbers as they are, or as the classes or positive amounts that a GLM needs."""
    if solver == "logistic":
        return np.reshape(y, (len(y), -1))[:, 0] > 0
    return np.abs(y) + np.abs(y).mean() if solver in LOG_FAMILIES else y
