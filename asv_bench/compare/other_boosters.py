"""On text: CatBoost, and LightGBM with TF-IDF, as ratios to LightGBM. Each fit is timed once."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from asv_bench.compare.harness import THREAD_COUNTS, Row, summaries, timed
from asv_bench.compare.tables import RawTable, tables

_NAMES = ("fastelm's", "CatBoost's", "TF-IDF's")
COLUMNS = ("table", *(f"{name} {what}" for what in ("error", "time") for name in _NAMES))
_COMPONENTS = 30


def for_catboost(table: RawTable) -> pd.DataFrame:
    """It takes no blank in a category. A column of text is both a category and words."""
    coded = table.for_lightgbm()
    levels = {n: coded[n].cat.codes.astype("category") for n in coded.select_dtypes("category")}
    return coded.assign(**levels, **{f"{n} words": table.X[n].fillna("") for n in table.texts})


def fit_catboost(
    table: RawTable, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int, **more: Any
) -> Any:
    kind = catboost.CatBoostRegressor if table.task == "regression" else catboost.CatBoostClassifier
    quiet = {"verbose": 0, "allow_writing_files": False}
    model = kind(random_seed=seed, thread_count=n_threads, **quiet, **more)
    texts = [f"{name} words" for name in table.texts]
    return model.fit(X, y, list(X.select_dtypes("category")), texts or None)


def with_components(table: RawTable, train: np.ndarray) -> pd.DataFrame:
    """Character n-grams of each text column, reduced as skrub's StringEncoder does."""
    parts = [table.for_lightgbm()]
    for place, name in enumerate(table.texts):
        texts, words = (
            table.X[name].fillna(""),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)),
        )
        svd = TruncatedSVD(_COMPONENTS, random_state=0).fit(words.fit_transform(texts.iloc[train]))
        parts.append(pd.DataFrame(svd.transform(words.transform(texts))).add_prefix(f"t{place}_"))
    return pd.concat(parts, axis=1)


def measure(table: RawTable) -> np.ndarray:
    train, test = table.split(0)

    def tried(fit: Any, X: pd.DataFrame, before: float = 0) -> tuple[float, float]:
        model, seconds = timed(partial(fit, X.iloc[train], table.y.iloc[train]))
        return table.error(model, X.iloc[test], table.y.iloc[test]), before + seconds

    def lightgbm(X: pd.DataFrame, before: float = 0) -> np.ndarray:
        fits = (partial(table.fit_lightgbm, seed=0, n_threads=n) for n in THREAD_COUNTS)
        return np.min([tried(fit, X, before) for fit in fits], axis=0)

    found = [tried(partial(table.fit_ours, seed=0), table.X)]
    theirs = partial(fit_catboost, table, seed=0, n_threads=THREAD_COUNTS[-1])
    found.append(tried(theirs, for_catboost(table)))
    found.append(lightgbm(*timed(partial(with_components, table, train))))
    return np.ravel((np.array(found) / lightgbm(table.for_lightgbm())).T)


def rows(data: Path) -> Iterator[Row]:
    found = []
    for table in tables(data, "text"):
        with warnings.catch_warnings(action="ignore"):
            found.append(measure(table))
        yield table.name, *map("{:.2f}".format, found[-1])
    yield from summaries("text", found)
