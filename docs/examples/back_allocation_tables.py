"""Reproduce the accuracies in Tables 2 and 3 of Liu and Tian (2018), over 20 splits of each set."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastelm

# The paper's node count, its test accuracy in % on one split, and its class order if not sorted.
PAPER = {
    "iris": (3, 98.33, None),
    "wine": (10, 98.3, None),
    "pima": (2, 79.57, None),
    "wisconsin": (1, 95.79, ["malignant", "benign"]),
    "heart": (2, 84.44, None),
    "balance": (3, 88.24, ["L", "B", "R"]),
    "haberman": (2, 78.43, None),
    "user_knowledge": (4, 98.62, ["very_low", "low", "middle", "high"]),
}


def data_sets(folder: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if folder is None:
        yield "iris", *load_iris(return_X_y=True)
        yield "wine", *load_wine(return_X_y=True)
        return
    for name in PAPER:
        table = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1, dtype=str)
        yield name, table[:, :-1].astype(float), table[:, -1]


def methods(n_hidden: int, order: list) -> dict[str, Callable]:
    def elm(**settings: object) -> Callable:
        return lambda X, y, seed: fastelm.fit(X, y, n_hidden=n_hidden, rng=seed, **settings)

    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    return {
        "literal": elm(solver=fastelm.BackAllocation.paper(class_order=order), intercept=False),
        "default": elm(solver="back_allocation"),
        "random ELM": elm(hidden="uniform", solver=fastelm.LeastSquares(ridge=0)),
        "logistic": lambda X, y, seed: logistic.fit(X, y),
    }


def accuracies(fit: Callable, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    splits = (train_test_split(X, y, test_size=0.3, stratify=y, random_state=s) for s in range(20))
    scores = [fit(A, a, seed).score(B, b) for seed, (A, B, a, b) in enumerate(splits)]
    return 100 * np.array(scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of the sets as CSV, the label last")
    print("Test accuracy in %: mean ± standard deviation (best) of 20 stratified 70/30 splits\n")
    print("| set (nodes) | paper | literal | default | random ELM | logistic | default ≥ paper |")
    print("|---" * 7 + "|")
    for name, X, y in data_sets(parser.parse_args().data):
        n_hidden, claimed, order = PAPER[name]
        fits = methods(n_hidden, order or np.unique(y).tolist())
        found = {method: accuracies(fit, X, y) for method, fit in fits.items()}
        cells = " | ".join(
            f"{a.mean():.1f} ± {a.std():.1f} ({a.max():.1f})" for a in found.values()
        )
        reached = np.count_nonzero(found["default"].round(2) >= claimed)
        print(f"| {name} ({n_hidden}) | {claimed} | {cells} | {reached} |")
