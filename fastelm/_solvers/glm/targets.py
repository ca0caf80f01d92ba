"""The targets that a log link can fit."""

import numpy as np

from fastelm._linalg.scaling import center_and_spread
from fastelm._training.problem import Problem


def require_positive(problem: Problem, name: str, power: float) -> None:
    Y, allows_zero = problem.Y, power < 2  # a sample of rows on disk has the least y of all
    if (least := Y.min()) < 0 or (least == 0 and not allows_zero):
        count = np.count_nonzero(Y < 0 if allows_zero else Y <= 0)
        needs = "counts or rates of at least 0" if allows_zero else "positive amounts"
        remedy = "'poisson', which allows 0 as 'tweedie' does" if least == 0 else "'least_squares'"
        raise ValueError(
            f"the {name} solver needs {needs}, but y has {least:g}"
            f"{f' among {count:,} such values' * int(count > 1)}; drop those rows, or use "
            f"solver={remedy}"
        )
    mean, _ = center_and_spread(Y, problem.weights)
    if not (Y.any(axis=0).all() and 1e-100 < mean.min() <= Y.max() < 1e100):
        raise ValueError(
            f"the {name} solver needs a positive mean for each output, and values between "
            f"1e-100 and 1e100, but y has a mean of {mean.min():g} and reaches {Y.max():g}"
        )
