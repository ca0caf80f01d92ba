"""Which cells are one level, and which are two."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import fastelm
from fastelm._inputs.contrasts import _statistics, differing
from tests.tables.columns import assert_read_as, by_level, encoder_of, features, fit, n_apart

ALIKE = [
    ["AA", "Aa", "aa"],
    ["7", "07", "007"],
    ["1.5", "1.50", "2"],
    ["straße", "strasse", "b"],
    ["St Ives", "St \xa0Ives", "b"],
]


@pytest.mark.parametrize("levels", [*ALIKE, ["1_12", "11_2", "112"], ["1e3", "1000", "10E2"]])
@pytest.mark.parametrize("categorical", [None, ["a"]])
@pytest.mark.parametrize("as_classes", [False, True])
def test_spellings_that_differ_in_y_are_levels(levels, categorical, as_classes):
    cells, y = by_level(levels)
    y = y.round().astype(int).astype(str) if as_classes else y
    assert n_apart(encoder_of(cells, y, categorical=categorical), levels) == 3


@pytest.mark.parametrize("levels", ALIKE)
def test_spellings_that_do_not_are_one(levels, rng):
    assert n_apart(encoder_of(levels * 200, rng.normal(size=600)), levels[:2]) == 1


def test_each_level_is_judged_by_itself(rng):
    cells, y = by_level(["mA", "MA", "Ely"], 900)
    cells = ["ELY" if cell == "Ely" and rng.random() < 0.5 else cell for cell in cells]
    encoder = encoder_of(cells, y)
    assert encoder.columns == ("'a': category of 3 levels; 'MA' and 'mA' differ",)
    assert n_apart(encoder, ["Ely", "ELY", "ely "]) == n_apart(encoder, ["ma", "new"]) == 1


def test_many_small_differences_count_together():
    levels = [f"{case}{number}" for case in "aA" for number in range(150)]
    assert n_apart(encoder_of(*by_level(levels, 1200)), levels) == 300


@pytest.mark.parametrize("n_groups", [1, 30, 1000])
@pytest.mark.parametrize("target", ["normal", "heavy", "rare"])
def test_chance_alone_splits_nothing(n_groups, target, rng):
    for _ in range(30):
        groups = rng.integers(n_groups, size=2000)
        variants, y = 2 * groups + (rng.random(2000) < 0.1), rng.normal(size=(2000, 1))
        y = {"normal": y, "heavy": np.exp(3 * y), "rare": 1.0 * (y > 2.3)}[target]
        assert not len(differing(groups, variants, y))


def test_the_statistic_is_the_lesser_of_two_usual_ones(rng):
    variants = rng.integers(4, size=300)
    y = rng.random(300) < 0.2 + 0.1 * variants
    table = pd.crosstab(variants, y)
    pearson, ratio = (chi2_contingency(table, lambda_=power).statistic for power in (1, 0))
    assert_allclose(
        _statistics(0 * variants, variants, y), [[min(pearson * 299 / 300, ratio)], [3]]
    )


def test_padded_numbers_are_codes_unless_y_follows_them_smoothly(rng):
    numbers = rng.choice(rng.choice(3000, 150, replace=False), 900)
    cells, noise = [f"{number:04}" for number in numbers], rng.normal(0, 0.1, 900)
    codes = encoder_of(cells, np.sin(numbers**2) + noise)
    assert "category" in codes.columns[0]
    assert features(codes, numbers).equals(features(codes, cells))
    assert encoder_of(cells, numbers / 1000 + noise).columns == ("'a': number, from text",)
    assert_read_as([f"{number:06}" for number in range(0, 900, 9)], np.arange(0, 900, 9))


LONG = [2**62 + 1, 2**62 + 2, 2**62 + 3, None]
LONG_FORMS = {
    "nullable": pd.DataFrame({"a": pd.array(LONG * 20, "Int64")}),
    "objects": pd.DataFrame({"a": pd.array(LONG * 20, object)}),
    "arrow types": pd.DataFrame({"a": pd.array(LONG * 20, "uint64[pyarrow]")}),
    "categories": pd.DataFrame({"a": pd.Categorical.from_codes([0, 1, 2, -1] * 20, LONG[:3])}),
    "text": pd.DataFrame({"a": [code and str(code) for code in LONG * 20]}),
    "decimals": pd.DataFrame({"a": [code and Decimal(code) for code in LONG * 20]}),
    "polars": pl.DataFrame({"a": LONG * 20}),
    "polars decimals": pl.DataFrame({"a": LONG * 20}).cast(pl.Decimal(22, 2)),
    "arrow": pa.table({"a": LONG * 20}),
}


@pytest.mark.parametrize("form", LONG_FORMS)
@pytest.mark.parametrize("categorical", [None, ["a"]])
def test_long_codes_pass_through_no_float(form, categorical):
    encoder = fit(LONG_FORMS[form], categorical=categorical).hidden.encoder
    for X in LONG_FORMS.values():
        for rows in (X, X[:4]):
            assert_allclose(encoder.transform(rows)[:4, :4], np.eye(4)[[1, 2, 3, 0]])
    with pytest.raises(ValueError, match="has lost digits of its code"):
        features(encoder, np.array(LONG, float))


GRADES = ["poor", "fair", "absent", "good", "fine"]
ORDERED = pd.DataFrame(
    {"a": pd.Categorical(["good", "poor", None, "fine", "fair"] * 40, GRADES, ordered=True)}
)


@pytest.mark.parametrize(
    "X",
    [
        ORDERED,
        pl.from_pandas(ORDERED).cast(pl.String).cast(pl.Enum(GRADES)),
        pa.Table.from_pandas(ORDERED),
        pa.Table.from_pandas(ORDERED).to_pandas(types_mapper=pd.ArrowDtype),
        dd.from_pandas(ORDERED, npartitions=3),
    ],
)
def test_an_ordered_category_keeps_its_order(X):
    ranks = features(fit(X, np.arange(200) % 7 + 0.5).hidden.encoder, [*GRADES, None])["a rank"]
    assert_allclose(ranks, [*(np.arange(5) - 2) / np.std([0, 1, 3, 4]), 0])


def test_a_stream_keeps_the_order_while_it_waits(tmp_path):
    fastelm.Stream(n_hidden=5).update(ORDERED[:2], [0.5, 1]).save(tmp_path / "stream")
    stream = fastelm.Stream.load(tmp_path / "stream").update(ORDERED, np.arange(200) / 9)
    assert features(stream.model().hidden.encoder, GRADES)["a rank"].is_monotonic_increasing


def test_a_batch_of_new_levels_gets_a_warning_unless_those_are_usual(rng):
    encoder = encoder_of(*by_level(["yes", "no", "maybe"]))
    features(encoder, ["y"] * 3)
    features(encoder, ["yes", "no", "y"] * 100)
    with pytest.warns(UserWarning, match="column 'a' has levels that training lacked.* 200 of its"):
        features(encoder, ["y", "n"] * 100 + ["maybe"] * 20)
    names = [f"name {chr(0x4E00 + number)}" for number in rng.integers(2000, size=1200)]
    features(encoder_of(names[:600]), names[600:])


@pytest.mark.parametrize(
    "form",
    ["PEN-1{}", "CUP10{}", "TOP {}", "{}-", "5:1{}", "192.168.100.18{}", "796 437 48{}", "2003-{}"],
)
def test_lookalikes_are_codes_where_y_jumps(form, rng):
    steps = rng.choice(np.arange(1, 10), 600, p=np.arange(1, 10) / 45)
    cells, noise = [form.format(step) for step in steps], rng.normal(0, 0.1, 600)
    assert "category of 9" in encoder_of(cells, steps * 4 % 9 + noise).columns[0]
    for smooth in (steps, (steps - 5) ** 2):
        assert "from text" in encoder_of(cells, smooth + noise).columns[0]


@pytest.mark.parametrize("form", ["${}", "{},5", "0{}:30", "2003-0{}", "1{} Jun 2022"])
def test_what_is_plainly_a_measure_stays_one_where_y_jumps(form):
    assert "from text" in encoder_of(*by_level([form.format(n) for n in range(1, 10)])).columns[0]


def test_an_effect_lists_an_ordered_category_in_its_order():
    effect = fastelm.diagnostics.effect(fit(ORDERED), ORDERED[:8], "a")
    assert effect.values.tolist() == ["poor", "fair", "good", "fine", "(blank)"]
    assert_allclose(effect.shares, np.array([2, 1, 2, 1, 2]) / 8)
