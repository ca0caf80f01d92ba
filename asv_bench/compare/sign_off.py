"""Contributions against Shapley values by brute force, and what monotone fits cost."""

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from asv_bench.compare.harness import THREAD_COUNTS, Row, timed
from asv_bench.compare.tables import RawTable, numeric_tables, tables
from tests.reference import shapley_values

COLUMNS = ("figure", "tables", "median", "best", "worst")
# Made-up truths that never fall with the first two features.
TRUTHS = (
    lambda a, b, c, d: np.tanh(a) + np.maximum(b, 0) ** 1.5 + np.sin(2 * c),
    lambda a, b, c, d: expit(2 * a) * np.exp(b / 2) * (1 + np.cos(c) ** 2) + d,
    lambda a, b, c, d: 2.0 * ((a > 0) & (b > -0.5) & (c < 0.5)) + c * d / 2,
)
SIGNS = {
    "california_housing": {"x7": 1},
    "concrete": {"x0": 1, "x7": 1},
    "power_plant": {"x0": -1, "x1": -1},
    "king_county": {"sqft_living": 1, "grade": 1},
    "adult": {"education_num": 1},
}


def spread(title: str, values: list[float], is_loss: bool = True) -> Row:
    ends = sorted((min(values), max(values)), reverse=not is_loss)
    return title, str(len(values)), *map("{:.3f}".format, (np.median(values), *ends))


def contribution_rows(data: Path) -> Iterator[Row]:
    correlations, times = [], []
    for table in numeric_tables(data):
        if table.X.shape[1] <= 10:
            train, test = table.split(0)
            X, y, new = table.X.iloc[train], table.y.iloc[train], table.X.iloc[test[:300]]
            ours, theirs = table.fit_ours(X, y, 0), table.fit_lightgbm(X, y, 0, 1)
            found = ours.contributions(new).values[:10]
            exact = shapley_values(ours.decision_function, new.to_numpy()[:10], X.to_numpy()[:100])
            correlations.append(np.corrcoef(found.ravel(), exact.ravel())[0, 1])
            peer = partial(theirs.predict, new, pred_contrib=True)
            best = min(timed(partial(peer, num_threads=n))[1] for n in THREAD_COUNTS)
            times.append(timed(partial(ours.contributions, new))[1] / best)
    yield spread("contributions: correlation with Shapley values", correlations, False)
    yield spread("their time ÷ LightGBM's `pred_contrib`", times)


def made_up() -> Iterator[tuple[RawTable, dict[str, int]]]:
    for truth, n_rows, is_binary in itertools.product(TRUTHS, (3000, 15_000), (False, True)):
        rng = np.random.default_rng(n_rows)
        X = pd.DataFrame(rng.standard_normal((n_rows, 8))).add_prefix("x")
        f = truth(*X.to_numpy().T[:4])
        y = rng.logistic(2 * (f - f.mean())) > 0 if is_binary else rng.normal(f, 0.4)
        task = "classification" if is_binary else "regression"
        yield RawTable("", X, pd.Series(y), task, []), {"x0": 1, "x1": 1}


def monotone_ratios(table: RawTable, signs: dict[str, int]) -> list[float]:
    (train, test), coded = table.split(0), table.for_lightgbm()
    y, truth = table.y.iloc[train], table.y.iloc[test]
    fit = partial(table.fit_ours, table.X.iloc[train], y, 0)
    (free, quick), (held, slow) = timed(fit), timed(partial(fit, monotone=signs))
    listed = [signs.get(name, 0) for name in coded]
    peer = table.fit_lightgbm(
        coded.iloc[train], y, 0, THREAD_COUNTS[-1], monotone_constraints=listed
    )
    own, other = (table.error(model, table.X.iloc[test], truth) for model in (held, free))
    return [own / other, own / table.error(peer, coded.iloc[test], truth), slow / quick]


def rows(data: Path) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):
        found = list(contribution_rows(data))
        real = [
            (t, SIGNS[t.name]) for t in (*numeric_tables(data), *tables(data)) if t.name in SIGNS
        ]
        monotone_ratios(*real[0])  # which loads its imports
        for kind, group in (("made-up", made_up()), ("real", real)):
            ratios = np.transpose(list(itertools.starmap(monotone_ratios, group))).tolist()
            titles = f"monotone, {kind}: error ÷ the free fit's", "÷ constrained LightGBM's"
            found += map(spread, (*titles, "time ÷ the free fit's"), ratios)
    yield from found
