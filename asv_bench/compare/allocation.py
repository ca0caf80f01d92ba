"""The α/V optimiser against the same steps in NumPy, and against a network trained by gradients."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.special import expit, logit
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, faster, race, require_close
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS
MARGIN, LOWEST = 0.1, 1e-3
ITERATIONS = (2, 5, 10, 20, 50, 100, 200, 500)


def numpy_allocation(X: np.ndarray, y: np.ndarray, n_hidden: int, rounds: int) -> np.ndarray:
    """Damped Gauss-Newton steps in log α, with V eliminated. Return the fitted classes."""
    A, targets = np.column_stack([X, np.ones(len(X))]), MARGIN + (1 - 2 * MARGIN) * y / y.max()
    inverse, ridge = np.linalg.pinv(A), np.diag([1e-6 * len(X)] * n_hidden + [0])

    def measure(alpha: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        H = np.column_stack([expit(A @ (inverse @ logit(np.outer(targets, alpha)))), A[:, -1]])
        V = np.linalg.solve(H.T @ H + ridge, H.T @ y)
        return np.sum((y - H @ V) ** 2) + V @ ridge @ V, alpha, H, V

    (loss, alpha, H, V), damping = measure(0.95 * (1 - np.arange(n_hidden) / n_hidden)), 1e-2
    for _ in range(rounds):
        rates = A @ (inverse @ (1 / (1 - np.outer(targets, alpha))))
        J = H[:, :-1] * (1 - H[:, :-1]) * rates * V[:-1]
        descent, shared = J.T @ (y - H @ V), H.T @ J
        free = ~(((alpha >= 1) & (descent > 0)) | ((alpha <= LOWEST) & (descent < 0)))
        system = (J.T @ J - shared.T @ np.linalg.solve(H.T @ H + ridge, shared)) * np.outer(
            free, free
        )
        sizes = np.diag(system.diagonal() + 1e-3 * system.max() + 1e-300)
        for _ in range(8):
            step = np.linalg.solve(system + damping * sizes, descent * free)
            trial = measure(np.clip(alpha * np.exp(step.clip(-3, 3)), LOWEST, 1))
            if trial[0] < loss:
                (loss, alpha, H, V), damping = trial, damping / 4
                break
            damping *= 8
    return np.rint(H @ V).clip(0, y.max())


def network_as_good(
    X: np.ndarray, y: np.ndarray, new: tuple, n_hidden: int, score: float
) -> MLPClassifier:
    """L-BFGS is its quickest way here. It gets the fewest iterations that reach the score."""
    for count in ITERATIONS:
        network = MLPClassifier(
            [n_hidden], "logistic", solver="lbfgs", max_iter=count, random_state=0
        )
        if network.fit(X, y).score(*new) >= score:
            break
    return network


def optimiser_alone(
    X: np.ndarray, y: np.ndarray, solver: fastelm.BackAllocation, n_hidden: int
) -> Callable[[], object]:
    """What NumPy's version does: no checks, probabilities or importances."""
    with mock.patch.object(
        type(solver), "_solve", autospec=True, side_effect=type(solver)._solve
    ) as solve:
        fastelm.fit(X, y, solver=solver, n_hidden=n_hidden)
    return partial(type(solver)._solve, *solve.call_args_list[0].args)


def compared(name: str, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Iterator[Row]:
    X, new, y, truth = train_test_split(scale(X), y, test_size=0.3, random_state=0, stratify=y)
    solver = fastelm.BackAllocation(range(3), margin=MARGIN, prune=False)
    model = (fit := partial(fastelm.fit, X, y, solver=solver, n_hidden=n_hidden))()
    network = network_as_good(X, y, (new, truth), n_hidden, score := model.score(new, truth))
    plain = partial(numpy_allocation, X, y, n_hidden, len(model.report.history))
    calls = {"fastelm": fit, "alone": optimiser_alone(X, y, solver, n_hidden), "NumPy": plain}
    calls["`MLPClassifier`"] = partial(network.fit, X, y)
    times, results = race(calls, 3, own=("fastelm", "alone"))
    require_close(name, model.score(X, y), np.mean(results["NumPy"] == y), 0.02)
    yield faster(f"{name}, {n_hidden} nodes: the optimiser", times, "NumPy", "alone")
    yield faster("the whole fit", times, "NumPy")
    yield faster(
        f"accuracy {score:.1%} against {network.score(new, truth):.1%}", times, "`MLPClassifier`"
    )


def rows(data: Path) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):
        yield from compared("iris", *load_iris(return_X_y=True), 3)
        yield from compared("wine", *load_wine(return_X_y=True), 10)
        yield from compared("10,000 rows", *inputs.ordered_classes(14_286), 10)
