"""Back-allocation: its accuracy, and its speed against a plain NumPy alternation."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.datasets import load_digits

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import PAPER_SETS, read, split
from asv_bench.compare.harness import Row, faster, race
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS
MARGIN = 0.1
MOST_ROUNDS, MOST_SECONDS = 200, 10  # where NumPy gives up, the ratio is a lower bound


def numpy_alternation(X: np.ndarray, codes: np.ndarray, n_hidden: int, goal: float) -> float:
    """Alternate L-BFGS-B on α with ridge on V, from fastelm's start, until the loss is `goal`."""
    y = codes / codes.max()
    t, ridge = (MARGIN + (1 - 2 * MARGIN) * y)[:, None], 1e-6 * len(y)
    Q = np.linalg.qr(np.column_stack([X, np.ones(len(X))]))[0]

    def squares(alpha: np.ndarray, V: np.ndarray, offset: float) -> tuple[float, np.ndarray]:
        H = expit(Q @ (Q.T @ logit(t * alpha)))
        residual = H @ V + offset - y
        rates = Q @ (Q.T @ (1 / (alpha * (1 - t * alpha))))
        return residual @ residual, 2 * V * (residual @ (H * (1 - H) * rates))

    alpha = 0.95 * (1 - np.arange(n_hidden) / n_hidden)
    deadline = time.perf_counter() + MOST_SECONDS
    for _ in range(MOST_ROUNDS):
        H = expit(Q @ (Q.T @ logit(t * alpha)))
        centred = H - H.mean(axis=0)
        V = np.linalg.solve(centred.T @ centred + ridge * np.eye(n_hidden), centred.T @ y)
        offset = y.mean() - H.mean(axis=0) @ V
        loss = np.sum((H @ V + offset - y) ** 2) + ridge * V @ V
        if loss <= goal or time.perf_counter() > deadline:
            break
        bounds = [(1e-3, 1)] * n_hidden
        alpha = minimize(squares, alpha, (V, offset), "L-BFGS-B", jac=True, bounds=bounds).x
    return loss


def speed_row(name: str, X: np.ndarray, codes: np.ndarray, n_hidden: int, rounds: int) -> Row:
    solver = fastelm.BackAllocation(range(codes.max() + 1), margin=MARGIN, prune=False)
    ours = partial(fastelm.fit, X, codes, solver=solver, n_hidden=n_hidden)
    goal = ours().report.objective * (1 + solver.rtol)
    peer = "NumPy alternation"
    times, results = race(
        {"fastelm": ours, peer: partial(numpy_alternation, X, codes, n_hidden, goal)}, rounds
    )
    short = " (NumPy stops short of it)" if results[peer] > goal else ""
    return faster(f"{name}, {n_hidden} nodes, to the same loss within `rtol`{short}", times, peer)


def accuracy(X: np.ndarray, y: np.ndarray, n_hidden: int) -> tuple[float, float]:
    """Mean test accuracy in % over 20 splits, and the largest output weight."""
    scores, largest = [], 0.0
    for seed in range(20):
        X_train, X_test, y_train, y_test = split(X, y, seed)
        model = fastelm.fit(X_train, y_train, solver="back_allocation", n_hidden=n_hidden, rng=0)
        scores.append(model.score(X_test, y_test))
        largest = max(largest, np.abs(model.output_weights).max())
    return 100 * np.mean(scores), largest


def percent(work: str, value: float) -> Row:
    return (work, f"{value:.2f}%", "", "", "")


def paper_rows(data: Path) -> Iterator[Row]:
    found = {n: accuracy(*read(data, n, labels=True), size) for n, (size, _) in PAPER_SETS.items()}
    yield percent(
        "the eight sets, no order given: mean accuracy", np.mean([a for a, _ in found.values()])
    )
    gap, name = min((found[name][0] - peer, name) for name, (_, peer) in PAPER_SETS.items())
    figures = (f"{found[name][0]:.1f}%", "NumPy, order given", f"{PAPER_SETS[name][1]}%")
    yield (f"the worst set, {name}", *figures, f"{gap:+.1f} points")
    yield (
        "the largest output weight",
        f"{max(weight for _, weight in found.values()):.3g}",
        "",
        "",
        "",
    )

    X, y = read(data, "user_knowledge", labels=True)
    solver = fastelm.BackAllocation(["very_low", "low", "middle", "high"], margin=0.2)
    score = fastelm.fit(X[:258], y[:258], solver=solver, n_hidden=4).score(X[258:], y[258:])
    yield percent("user knowledge, own split, 4 nodes, order given, `margin=0.2`", 100 * score)
    X, y = read(data, "pima")
    yield speed_row("pima", X, y.astype(int), 2, 5)


def rows(data: Path | None) -> Iterator[Row]:
    if data:
        yield from paper_rows(data)
    yield speed_row("100,000 × 20, 3 classes", *inputs.ordered_classes(100_000), 10, 1)
    X, y = load_digits(return_X_y=True)
    yield percent("digits, 20 nodes", accuracy(X, y.astype(str), 20)[0])
