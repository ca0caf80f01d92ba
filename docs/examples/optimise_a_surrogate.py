"""Find the minimum of an expensive function from 150 runs of it, with a surrogate's gradient."""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

import fastelm

BOUNDS = [(-2, 2), (-1, 1)]


def simulate(X):
    """The six-hump camel, whose least value is -1.0316285."""
    a, b = X.T
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


X = qmc.scale(qmc.Halton(2, seed=0).random(150), *np.transpose(BOUNDS))
y = simulate(X)
model = fastelm.fit(X, y, rng=0)
print(f"{model.report.nodes} nodes, with an estimated error of {model.report.estimated_error:.1e}")

# A surrogate is only good among its points, so the search keeps within the bounds.
found = minimize(
    lambda x: model.predict(x[None])[0],
    X[y.argmin()],
    jac=lambda x: model.gradient(x[None])[0],
    bounds=BOUNDS,
)
print(f"best run {y.min():.6f}; at the surrogate's minimum {simulate(found.x):.6f}")
