"""Seeded random tables, each with one or two faults that real ones have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

N_TEST_ROWS = 1000


class Table(NamedTuple):
    """The last N_TEST_ROWS rows are for testing."""

    X: np.ndarray
    y: np.ndarray


def clean_table(rng: np.random.Generator) -> Table:
    n_rows, n_features = rng.choice([100, 300, 1000, 3000]) + N_TEST_ROWS, rng.integers(3, 25)
    X = rng.standard_normal((n_rows, n_features))
    a, b, c = X.T[rng.permutation(n_features)[:3]]
    terms = np.array([a, np.sin(2 * b), a * c, np.abs(b), c > 0.5, X.sum(axis=1) / n_features**0.5])
    y = (rng.standard_normal(len(terms)) * (rng.random(len(terms)) < 0.7)) @ terms
    noise = rng.choice([0.02, 0.3, 1.0]) * (y.std() or 1)
    return Table(X, y + noise * rng.standard_normal(n_rows))


def heavy_tails(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> Table:
    columns = rng.random(X.shape[1]) < 0.5
    X[:, columns] = rng.choice([np.exp, np.sinh])(rng.uniform(1, 3) * X[:, columns])
    if rng.random() < 0.5:
        y = np.exp(y / y.std()) + 0.3 * rng.standard_t(2.5, len(y))
    return Table(X, y)


def copies(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> Table:
    n_train = len(y) - N_TEST_ROWS
    originals = rng.integers(n_train // rng.integers(2, 6), size=n_train)
    jitter = rng.choice([0, 1e-7, 1e-3]) * rng.standard_normal((n_train, X.shape[1]))
    X[:n_train], y[:n_train] = X[originals] * (1 + jitter), y[originals]
    return Table(X, y)


def codes(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> Table:
    X[rng.random(X.shape) < rng.choice([0.002, 0.03, 0.15])] = rng.choice([-999, 9999, -1e9])
    return Table(X, y)


def rare_levels(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> Table:
    levels = np.minimum(rng.zipf(1.6, len(y)), n_levels := rng.integers(10, 80)) - 1
    effects = y.std() * rng.standard_normal(n_levels)
    return Table(np.column_stack([X, np.eye(n_levels)[levels]]), y + effects[levels])


def drift(rng: np.random.Generator, X: np.ndarray, y: np.ndarray) -> Table:
    """A column counts the rows, y follows it a little, and another column moves with it."""
    time = np.arange(len(y)) / (len(y) - N_TEST_ROWS)
    X[:, rng.integers(X.shape[1])] += rng.choice([0, 1, 3]) * time
    return Table(np.column_stack([X, time]), y + rng.choice([0, 0.3, 1]) * y.std() * time)


FAULTS: tuple[Callable[..., Table], ...] = (heavy_tails, codes, rare_levels, copies, drift)


def awkward_table(rng: np.random.Generator) -> tuple[Table, list[str]]:
    table = clean_table(rng)
    chosen = sorted(rng.choice(len(FAULTS), rng.integers(1, 3), replace=False))
    for index in chosen:
        table = FAULTS[index](rng, *table)
    return table, [FAULTS[index].__name__ for index in chosen]
