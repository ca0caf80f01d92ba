"""The exact L1 fit. Peers are handed the finished design matrix; fastelm's time includes H."""

import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import linprog
from statsmodels.regression.quantile_regression import QuantReg

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import read, split
from asv_bench.compare.harness import Row, faster, race, require_close, within
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS
R_SERVER = """
suppressMessages(library(quantreg))
table <- matrix(readBin("{path}", "double", {size}), ncol = {columns})
design <- table[, -1]; y <- table[, 1]; requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {{
  residuals <- rq.fit(design, y, method = "fn")$residuals
  cat(sprintf("%.17g\\n", sum(abs(residuals)) / 2)); flush(stdout())
}}
"""


def ours(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> fastelm.Model:
    return fastelm.fit(X, y, hidden=layer, solver=fastelm.Quantile(ridge=0))


def highs_dual(design: np.ndarray, y: np.ndarray) -> float:
    return -linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(-0.5, 0.5)).fun


def statsmodels_fit(design: np.ndarray, y: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        return np.abs(QuantReg(y, design).fit().resid).sum() / 2


@contextmanager
def r_quantreg(design: np.ndarray, y: np.ndarray) -> Iterator[harness.Threaded | None]:
    """Yield a contender that has a running R process fit the data; None without R's quantreg."""
    probe = ["Rscript", "-e", "library(quantreg)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        table, path = np.vstack([y, design.T]), Path(folder, "table")
        table.tofile(path)
        script = Path(folder, "server.R")
        script.write_text(
            R_SERVER.format(path=path.as_posix(), size=table.size, columns=len(table))
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with ExitStack() as stack:  # a process for each thread count, which R's BLAS reads at start
            servers = {}
            for count in harness.THREAD_COUNTS:
                limits = {f"{pool}_NUM_THREADS": str(count) for pool in ("OMP", "OPENBLAS", "MKL")}
                server = subprocess.Popen(["Rscript", script], env=os.environ | limits, **pipes)
                servers[count] = stack.enter_context(server)

            def fit(n_threads: int) -> float:
                print(file=servers[n_threads].stdin, flush=True)
                return float(servers[n_threads].stdout.readline())

            yield harness.Threaded(fit)


def speed_rows() -> Iterator[Row]:
    X, y, _ = small = inputs.heavy_tailed(10_000, 50)
    design = np.column_stack([np.ones(len(X)), ours(*small).transform(X)])
    with r_quantreg(design, y) as fit_in_r:
        contenders = {
            "fastelm": partial(ours, *small),
            "statsmodels": partial(statsmodels_fit, design, y),
            "HiGHS, dual form": partial(highs_dual, design, y),
        }
        times, results = race(contenders | ({"R quantreg": fit_in_r} if fit_in_r else {}), 3)
    objective = np.abs(y - results["fastelm"].predict(X)).sum() / 2
    work = "`Quantile(ridge=0)`, 10,000 rows, 50 nodes"
    for peer in ("statsmodels", "HiGHS, dual form", "R quantreg"):
        if peer in times:
            require_close(work, objective, results[peer], 1e-6)
            yield faster(work, times, peer)
    optimum = results["HiGHS, dual form"]
    gap = abs(objective / optimum - 1)
    figures = (f"{objective:.10g}", "HiGHS", f"{optimum:.10g}", f"{gap:.0e} apart")
    yield ("its objective", *figures)

    large = inputs.heavy_tailed(100_000, 50)
    times, _ = race(
        {"fastelm": partial(ours, *large), "10,000 rows": partial(ours, *small)},
        own=("fastelm", "10,000 rows"),
    )
    yield within("the same on 100,000 rows", times, "10,000 rows")


def outlier_row(data: Path, name: str) -> Row:
    errors = []
    for seed in range(3):
        X, X_test, y, y_test = split(*read(data, name), seed)
        spoiled = y.copy()
        spoiled[np.random.default_rng(seed).choice(len(y), len(y) // 20, replace=False)] += (
            20 * y.std()
        )
        models = (fastelm.fit(X, target, solver="quantile", rng=seed) for target in (spoiled, y))
        errors.append([np.abs(model.predict(X_test) - y_test).mean() for model in models])
    dirty, clean = np.mean(errors, axis=0)
    figures = (f"{dirty:.3g}", "clean targets", f"{clean:.3g}", f"{dirty / clean:.2f}×")
    return (f"test MAE on {name}, 5% of targets shifted by 20 sd", *figures)


def rows(data: Path | None) -> Iterator[Row]:
    yield from speed_rows()
    if data:
        yield from (outlier_row(data, name) for name in ("concrete", "airfoil", "power_plant"))
