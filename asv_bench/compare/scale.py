"""The default fit on many rows and on many columns. Each large fit has a process of its own."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import THREAD_COUNTS, Row, Times, duration, timed, within
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS


def large_table(n_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Twenty numbers and ten categories of up to 5,000 levels, and two classes."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(2).normal(0, 0.3, (10, 5000))
    X = pd.DataFrame(rng.standard_normal((n_rows, 20))).add_prefix("x")
    odds = np.cos(2 * X.x0) + X.x1 * X.x2 / 2 + 1.5 * ((X.x3 > 0) & (X.x4 < 0.5)) - X.x5.abs()
    for place, size in enumerate(np.geomspace(3, 5000, 10).astype(int)):
        codes = rng.integers(size, size=n_rows)
        X[f"c{place}"] = pd.Categorical.from_codes(codes, [f"k{code}" for code in range(size)])
        odds += effects[place, codes]
    return X, rng.logistic(odds) > 0


def report_fit(n_rows: int, lightgbm_threads: int) -> None:
    """Print the seconds, the log loss and the CPU seconds; of fastelm, given 0 threads."""
    fit = partial(fastelm.fit, rng=0)
    if lightgbm_threads:
        import lightgbm

        fit = lightgbm.LGBMClassifier(verbose=-1, n_jobs=lightgbm_threads).fit
    (new, truth), (X, y) = large_table(50_000, 1), large_table(n_rows, 0)
    fit(new, truth)
    cpu = time.process_time()
    model, seconds = timed(partial(fit, X, y))
    cpu = time.process_time() - cpu
    print(seconds, -np.log(model.predict_proba(new)[np.arange(len(new)), 1 * truth]).mean(), cpu)


def measured(n_rows: int, lightgbm_threads: int = 0) -> list[float]:
    code = f"from asv_bench.compare.scale import *; report_fit({n_rows}, {lightgbm_threads})"
    return harness.in_new_process(code)


def rows(data: Path) -> Iterator[Row]:
    ours, theirs = measured(10**6), min(measured(10**6, n) for n in THREAD_COUNTS)
    work, small = "1,000,000 raw rows", measured(10**5)
    times = Times({"fastelm": ours[0], "LightGBM": theirs[0], "100,000 rows": small[0]})
    yield within(work, times, "LightGBM")
    for name, form, place in (("log loss", "{:.4f}", 1), ("peak memory", "{:.2f} GB", 3)):
        own, other = ours[place], theirs[place]
        yield f"its {name}", form.format(own), "LightGBM", form.format(other), f"{own / other:.3f}×"
    yield within(work, times, "100,000 rows")
    idle = 1 - small[2] / small[0] / THREAD_COUNTS[-1]  # our threads sleep, so CPU time shows it
    yield "100,000 rows: share of the cores left idle", f"{idle:.0%}", "", "", ""
    for make, size, what in ((inputs.wide, 500, "columns"), (inputs.named_items, 10_000, "names")):
        fits = [partial(fastelm.fit, *make(n), rng=0) for n in (size, size, 10 * size)]
        _, few, many = (timed(fit)[1] for fit in fits)
        ratio = f"{many / few:.1f}× the time"
        yield f"{10 * size:,} {what}", duration(many), f"{size:,}", duration(few), ratio
