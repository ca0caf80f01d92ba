"""Growth by QR update, against SciPy's updates and against one solve at full size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import REGRESSION, read, rmse, split
from asv_bench.compare.harness import Row, faster, race, require_close, within
from asv_bench.compare.least_squares import fit_lstsq
from asv_bench.suite import inputs, workloads

COLUMNS = harness.COLUMNS


def qr_insert_path(columns: np.ndarray, y: np.ndarray) -> list[float]:
    Q, R = scipy.linalg.qr(columns[:1].T, mode="economic")
    residual = y - Q[:, 0] * (Q[:, 0] @ y)
    norms = [np.linalg.norm(residual)]
    for position, column in enumerate(columns[1:], 1):
        Q, R = scipy.linalg.qr_insert(Q, R, column, position, "col", check_finite=False)
        residual -= Q[:, -1] * (Q[:, -1] @ residual)
        norms.append(np.linalg.norm(residual))
    return norms


def speed_rows() -> Iterator[Row]:
    X, y = inputs.regression(20_000, 20)
    columns, _ = inputs.hidden_columns(20_000, 400)
    contenders = {
        "fastelm": partial(workloads.grow, X, y, 400),
        "single": partial(workloads.add_one_at_a_time, columns, y),
        "qr_insert": partial(qr_insert_path, columns, y),
        "expit + lstsq": partial(fit_lstsq, X, y, inputs.uniform_layer(20, 400)),
    }
    times, results = race(contenders, 3, own=("fastelm", "single"))
    require_close("path", results["fastelm"].report.history, results["qr_insert"], 1e-10)
    require_close("single columns", results["single"], results["qr_insert"], 1e-10)
    require_close("weights", results["fastelm"].output_weights, results["expit + lstsq"], 1e-9)
    work = "the 400-step path, 20,000 × 20"
    yield faster(work, times, "qr_insert")
    yield within(work, times, "expit + lstsq")
    yield faster("400 separate `add` calls", times, "qr_insert", "single")


def scaling_rows() -> Iterator[Row]:
    sizes = {"fastelm": 200_000, "20,000 rows": 20_000}
    runs = {n: partial(workloads.grow, *inputs.regression(s, 20), 400) for n, s in sizes.items()}
    yield within("the path on 200,000 rows", race(runs, 3, own=runs)[0], "20,000 rows")
    large, small = (harness.traced_bytes(run) / 1e6 for run in runs.values())
    figures = (f"{large:.0f} MB", "20,000 rows", f"{small:.0f} MB", f"{large / small:.1f}×")
    yield ("its peak allocation", *figures)


def nodes_to_match(X: np.ndarray, y: np.ndarray, seed: int) -> float:
    """The fewest selected nodes whose held-out error is that of 200 plain nodes."""
    X_train, X_test, y_train, y_test = split(X, y, seed)
    fit = partial(fastelm.fit, X_train, y_train, task="regression", n_hidden=200, rng=seed)
    plain, selected = (
        fit(solver=fastelm.Incremental(early_stopping=False, candidates=k)) for k in (1, 8)
    )
    goal = rmse(plain.predict(X_test), y_test)
    H, H_test = selected.transform(X_train), selected.transform(X_test)
    H, H_test = H - H.mean(axis=0), H_test - H.mean(axis=0)
    gram, cross = H.T @ H + selected.report.ridge * np.eye(200), H.T @ y_train
    for size in range(1, 201):
        weights = np.linalg.solve(gram[:size, :size], cross[:size])
        if rmse(H_test[:, :size] @ weights + y_train.mean(), y_test) <= goal:
            return size
    return np.inf


def rows(data: Path | None) -> Iterator[Row]:
    yield from speed_rows()
    yield from scaling_rows()
    if data:
        sets = [read(data, name) for name in REGRESSION]
        median = np.median(
            [np.median([nodes_to_match(*s, seed) for seed in range(3)]) for s in sets]
        )
        work = "`candidates=8`: nodes for the same held-out error, median of 8 sets"
        figures = (f"{median:g}", "plain nodes", "200", f"{median / 200:.2f}×")
        yield (work, *figures)
