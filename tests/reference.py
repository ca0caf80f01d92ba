"""Slow, obvious NumPy oracles, and small data to feed them."""

import math

import numpy as np
from scipy.linalg import orth
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.special import expit

import fastelm

ACTIVATIONS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "sine": np.sin,
    "gaussian": lambda z: np.exp(-z * z),
}


def smooth_data(n_samples=200, n_features=4, n_outputs=None, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, n_features))
    shape = (n_features,) if n_outputs is None else (n_features, n_outputs)
    signal = np.sin(X @ rng.standard_normal(shape) / np.sqrt(n_features) * 1.5)
    return X, signal + noise * rng.standard_normal(signal.shape)


def random_layer(n_features, n_hidden, gain=1.0, activation="sigmoid", seed=1):
    rng = np.random.default_rng(seed)
    weights = gain * rng.uniform(-1, 1, (n_features, n_hidden))
    return fastelm.HiddenLayer(weights, rng.uniform(-1, 1, n_hidden), activation)


def hidden_matrix(layer, X):
    Z, count = (X - layer.center) / layer.scale, layer.n_hidden - layer.n_direct
    H = Z @ layer.weights + layer.bias
    if layer.activation == "radial":
        H[:, :count] = np.exp(
            -layer.bias[:count] * cdist(Z, layer.weights.T[:count], "sqeuclidean")
        )
    else:
        H[:, :count] = ACTIVATIONS[layer.activation](H[:, :count])
    return H


def grid_sums(grids, X):
    first, second = grids.pairs.T
    columns, (n_grids, depth) = X[:, first] + grids.factors * X[:, second], grids.columns.shape
    cells = (columns[:, grids.columns] > grids.thresholds) @ 2 ** np.arange(depth)[::-1]
    runs = np.searchsorted(grids.starts, cells + 2**depth * np.arange(n_grids), side="right") - 1
    return grids.values[runs].sum(axis=1, dtype=float)


def board_data(n_samples, seed=0):
    """Return X, and a function of it that is ±1 on the squares of a board, plus a slope."""
    X = np.random.default_rng(seed).uniform(-1, 1, (n_samples, 4))
    return X, np.sign(np.sin(5 * X[:, :2])).prod(axis=1) + 0.5 * X[:, 2]


def sharp_data(n_samples, seed=0):
    """Return X, and a function of it: ±1 by a rule on three columns, plus a slope in the other."""
    X = np.random.default_rng(seed).uniform(-1, 1, (n_samples, 4)).round(1)
    a, b, c, d = X.T
    return X, np.where(((a > 0.35) ^ (abs(b) < 0.45)) & ((d > -0.55) | (a < -0.55)), 1, -1) + c / 2


def weighted_design(H, y, weights=None, intercept=True):
    """Return the centred, weighted H and y, and the two means."""
    h_mean, y_mean = (intercept * np.average(a, axis=0, weights=weights) for a in (H, y))
    roots = np.ones(len(H)) if weights is None else np.sqrt(weights)
    return (H - h_mean) * roots[:, None], ((y - y_mean).T * roots).T, h_mean, y_mean


def ridge_by_svd(H, y, ridge, weights=None, intercept=True):
    """Return the output weights and the intercept. `ridge` may be one for each output."""
    if np.ndim(ridge):
        fits = [ridge_by_svd(H, y[:, i], r, weights, intercept) for i, r in enumerate(ridge)]
        return np.column_stack([beta for beta, _ in fits]), np.array([c for _, c in fits])
    design, targets, h_mean, y_mean = weighted_design(H, y, weights, intercept)
    U, s, Vt = np.linalg.svd(design, full_matrices=False)
    keep = s > 1e-13 * np.linalg.norm(H)
    beta = (Vt[keep].T * (s[keep] / (s[keep] ** 2 + ridge))) @ (U[:, keep].T @ targets)
    return beta, y_mean - h_mean @ beta


def held_out_by_refitting(H, y, ridge, splits, weights=None, intercept=True, per_row=False):
    """Return the mean squared error of the unseen rows, over pairs (seen, unseen) of masks."""
    weights = np.ones(len(y)) if weights is None else weights
    total = weight = 0
    for seen, unseen in splits:
        share = weights[seen].sum() / weights.sum() if per_row else 1
        beta, offset = ridge_by_svd(H[seen], y[seen], ridge * share, weights[seen], intercept)
        total += weights[unseen] @ (y - H @ beta - offset)[unseen] ** 2
        weight += weights[unseen].sum()
    return total / weight


def leave_one_out_error(H, y, ridge, weights=None):
    """By the hat matrix, for where refitting would be slow."""
    design, targets, _, _ = weighted_design(H, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    solved = np.linalg.solve(design.T @ design + ridge * np.eye(H.shape[1]), design.T)
    free = 1 - np.einsum("ij,ji->i", design, solved) - weights / weights.sum()
    return np.sum(((targets - design @ (solved @ targets)) / free) ** 2) / weights.sum()


def prefix_residuals(A, y):
    prefixes = (A[:, :size] for size in range(1, A.shape[1] + 1))
    return np.array([np.linalg.norm(y - P @ np.linalg.lstsq(P, y)[0]) for P in prefixes])


def leave_one_out_rmse(H, y, ridge):
    errors = []
    for row in range(len(H)):
        beta, offset = ridge_by_svd(np.delete(H, row, 0), np.delete(y, row, 0), ridge)
        errors.append(y[row] - H[row] @ beta - offset)
    return np.sqrt(np.mean(np.square(errors)))


def pinball(residuals, quantile=0.5, weights=1):
    return np.sum(weights * np.maximum(quantile * residuals, (quantile - 1) * residuals).T)


def quantile_optimum(H, y, quantile=0.5, weights=None, intercept=True):
    """The least pinball loss, by HiGHS on the dual linear programme."""
    weights = np.ones(len(y)) if weights is None else weights
    basis = orth(np.c_[H, np.ones(len(y))] if intercept else H)
    bounds = np.outer(weights, [quantile - 1, quantile])
    return -linprog(-y, A_eq=basis.T, b_eq=np.zeros(basis.shape[1]), bounds=bounds).fun


def shapley_values(output, rows, background):
    """By every coalition of columns, with the others from each row of the background."""
    n_rows, n_columns = rows.shape
    pairs = np.indices((n_rows, len(background))).reshape(2, -1)
    is_frame = hasattr(rows, "iloc")
    own, other = (part.take(p, axis=0) for part, p in zip((rows, background), pairs, strict=True))
    worth = []
    for coalition in range(2**n_columns):
        is_in = (coalition >> np.arange(n_columns) & 1).astype(bool)
        if is_frame:
            mixed = other.assign(**{name: own[name].to_numpy() for name in own.columns[is_in]})
        else:
            mixed = np.where(is_in, own, other)
        outputs = output(mixed)
        worth.append(outputs.reshape(n_rows, -1, *outputs.shape[1:]).mean(axis=1))
    values = np.zeros((n_columns, *worth[0].shape))
    for coalition, column in np.ndindex(2**n_columns, n_columns):
        if not coalition >> column & 1:
            orders = n_columns * math.comb(n_columns - 1, coalition.bit_count())
            values[column] += (worth[coalition | 1 << column] - worth[coalition]) / orders
    return np.moveaxis(values, 0, 1)
