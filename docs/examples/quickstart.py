"""Fit scikit-learn's digits and diabetes data in one call each, and score on held-out rows."""

import time

from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split

import fastelm

for name, loader, measure in (
    ("digits", load_digits, "accuracy"),
    ("diabetes", load_diabetes, "R²"),
):
    X_train, X_test, y_train, y_test = train_test_split(*loader(return_X_y=True), random_state=0)
    seconds = []
    for _ in range(2):  # the first call compiles the kernels, or loads them from the cache
        started = time.perf_counter()
        model = fastelm.fit(X_train, y_train, rng=0)
        seconds.append(time.perf_counter() - started)
    print(
        f"{name}: held-out {measure} {model.score(X_test, y_test):.3f}, {model.n_hidden} nodes; "
        f"fitted {len(X_train)} rows in {1e3 * seconds[1]:.1f} ms (first call {seconds[0]:.2f} s)"
    )
