"""Solve u_xx + u_yy = f on the unit square, with u given on its edge, by collocation.

u is H @ weights, so the equation at each point is linear in the weights.
"""

import numpy as np

import fastelm


def solution(points):
    x, y = points.T
    return np.sin(np.pi * x) * np.sin(2 * np.pi * y) + np.exp(x * y)


def source(points):
    x, y = points.T
    return -5 * np.pi**2 * np.sin(np.pi * x) * np.sin(2 * np.pi * y) + (x * x + y * y) * np.exp(
        x * y
    )


rng = np.random.default_rng(0)
layer = fastelm.HiddenLayer(
    rng.uniform(-1, 1, (2, 400)), rng.uniform(-1, 1, 400), "tanh", [0.5, 0.5], [0.5, 0.5]
)

ticks = np.linspace(0, 1, 30)
grid = np.reshape(np.meshgrid(ticks, ticks), (2, -1)).T
edge = grid[((grid == 0) | (grid == 1)).any(axis=1)]
laplacian = layer.transform(grid, derivative=(0, 0)) + layer.transform(grid, derivative=(1, 1))

equations = np.vstack([laplacian, layer.transform(edge)])
weights = np.linalg.lstsq(equations, np.append(source(grid), solution(edge)), rcond=1e-15)[0]

points = rng.random((5000, 2))
print(f"largest error {np.abs(layer.transform(points) @ weights - solution(points)).max():.1e}")
