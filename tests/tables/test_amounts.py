"""Numbers as people type them."""

import decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastelm._table.numbers import amount_in
from tests.tables.columns import assert_read_as, by_level, encoder_of, features, fit

AMOUNTS = np.random.default_rng(0).lognormal(6.5, 2.5, 200).round(2) * np.resize([1, 1, -1], 200)


def marked(text, group, decimal):
    return text.translate(str.maketrans({",": group, ".": decimal}))


SPELLINGS = {
    "commas": lambda a: f"{a:,.2f}",
    "points": lambda a: marked(f"{a:,.2f}", ".", ","),
    "decimal comma": lambda a: marked(f"{a}", "", ","),
    "spaces": lambda a: marked(f"{a:,.2f}", " ", ","),
    "narrow spaces": lambda a: marked(f"{a:,.2f} €", "\u202f", ","),
    "apostrophes": lambda a: marked(f"CHF {a:,.2f}", "'", "."),
    "dollars": lambda a: f" ${a:,.2f} ",
    "sign first": lambda a: f"{'−+'[int(a > 0)]}£{abs(a):,.2f}",
    "brackets": lambda a: f"${a:,.2f}" if a > 0 else f"(${-a:,.2f})",
    "sign last": lambda a: f"{abs(a):.2f}{'-' * int(a < 0)}",
    "reais": lambda a: marked(f"R$ {a:,.2f}", ".", ","),
    "rupees": lambda a: f"Rs. {a:,.2f}",
    "crowns": lambda a: marked(f"{a:,.2f}", ".", ",") + " kr.",
    "powers": lambda a: marked(f"{a:.12E}", "", ","),
    "full width": lambda a: "".join(chr(ord(c) + 0xFEE0) for c in f"{a:,.2f}"),
    "percent": lambda a: f"{a} %",
    "both marks": lambda a: marked(f"{a:.2f}", "", ".,"[int(a) % 2]),
    "some as numbers": lambda a: a if int(a) % 2 else marked(f"{a:,.2f}", ".", ","),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_typed_amount_gives_the_clean_result(spelling):
    assert_read_as([SPELLINGS[spelling](a) for a in AMOUNTS.tolist()], AMOUNTS)


@given(st.integers(-(10**14), 10**14), st.integers(0, 4), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_reads_back(digits, places, marks):
    text = f"{digits / 10**places:,.{places}f}"
    assert amount_in(marked(text, *marks), marks[1]).value == float(text.replace(",", ""))


@pytest.mark.parametrize("text", ["1,2,3", "1,20.5", "12 kg", "1_000", "3+", "1 - 5", "A12", "--5"])
def test_what_is_no_amount(text):
    assert amount_in(text, ".") is None


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (["950", "1,208", "12,000"], [950, 1208, 12000]),
        (["950", "1.208", "12.000"], [950, 1208, 12000]),
        (["1,208", "2,500"], [1208, 2500]),
        (["1.208", "2.500", "3"], [1.208, 2.5, 3]),
        (["1,208", "0,500"], [1.208, 0.5]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["12.5", "12.50", "7", "07"], [12.5, 12.5, 7, 7]),
    ],
)
def test_the_column_settles_what_a_mark_means(typed, clean):
    assert_read_as(typed * 21, clean * 21)


@pytest.mark.parametrize("cells", [["950", "1.208"], ["5", "2,125"]])
def test_or_else_it_is_an_error(cells):
    with pytest.raises(ValueError, match=f"column 'a' is ambiguous: '{cells[1]}'.*decimal="):
        encoder_of(cells * 20)


@pytest.mark.parametrize(
    ("trained", "later"),
    [([1.5, 2.0], "1,208"), (["1.5", "2"], "1,5"), (["$1", "$2"], "€1"), ([0.1, 0.2], "10%")],
)
def test_a_later_amount_in_another_notation_is_refused(trained, later):
    with pytest.raises(ValueError, match=f"column 'a' held numbers.*{later}"):
        features(encoder_of(trained * 20), [later])


@pytest.mark.parametrize("placeholders", [["?"], ["-", "N/A"], ["not measured", "refused"]])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_placeholders_are_blanks_however_common(placeholders, share, rng):
    is_blank = rng.random(200) < share
    typed = np.where(is_blank, np.resize(placeholders, 200), AMOUNTS.astype(str))
    assert_read_as(typed, np.where(is_blank, np.nan, AMOUNTS))


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        [*map(str, range(2, 11)), *"JQKA"],
        ["none", "1", "2", "unknown"],
        ["true", "false", "unknown"],
        [*"12345678", "none", "unknown"],
        [*"12345678", "INF"],
    ],
)
def test_numbers_among_other_levels_are_levels(levels):
    assert f"category of {len(levels)}" in encoder_of(*by_level(levels)).columns[0]


@pytest.mark.parametrize("stray", ["?", "ask", "3,5"])
def test_a_stray_that_the_sample_misses(stray, monkeypatch, rng):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 10)
    frame = pd.DataFrame({"y": rng.normal(size=6000).round(3)})
    frame["a"] = np.where(frame.index == 4321, stray, frame["y"].astype(str))
    lazy = dd.from_pandas(frame, npartitions=3)
    with pytest.warns(UserWarning, match="in 1 of its rows") as caught:
        model = fit(lazy[["a"]], lazy["y"])
    assert [repr(stray) in str(warning.message) for warning in caught] == [True]
    assert model.score(frame[["a"]], frame["y"]) > 0.99


def test_a_batch_that_is_unreadable_gets_a_warning():
    with pytest.warns(UserWarning, match="taken as blank"):
        encoder = encoder_of([*map(str, AMOUNTS), "ask"])
    features(encoder, ["ask"] * 3 + ["1"] * 20)
    with pytest.warns(
        UserWarning, match="column 'a' has unreadable text, such as '1 kg', in 20 of"
    ):
        features(encoder, ["1 kg"] * 20)


WHOLE = np.random.default_rng(0).lognormal(7.5, 1, 200).round()
PADDED = np.random.default_rng(0).uniform(1, 20, 200).round(3)
GERMAN = [marked(f"{a:,.0f}", ".", ",") for a in WHOLE]


@pytest.mark.parametrize("form", ["CHF {}.-", "Fr. {}.–"])
def test_a_dash_stands_for_no_cents(form):
    assert_read_as([form.format(f"{a:,.0f}") for a in WHOLE], WHOLE)


@pytest.mark.parametrize(
    ("typed", "clean", "odd", "meaning"),
    [
        (GERMAN, WHOLE, ["12.5"], np.nan),
        (GERMAN, WHOLE, ["12.5", "3.25", "7.5", "0.5", "1.5"], np.nan),
        ([f"{a:.3f}" for a in PADDED], PADDED, ["100"], 100),
        ([f"{a:.3f}" for a in PADDED], PADDED, ["3,5"], np.nan),
        ([f"{a:,.0f}" for a in 1000 * PADDED], (1000 * PADDED).round(), ["3,5"], np.nan),
        ([marked(str(a), "", ",") for a in AMOUNTS], AMOUNTS, ["3.5"], np.nan),
        ([str(a % 90) for a in range(200)], np.arange(200) % 90, ["1,200"], np.nan),
        ([str(a) for a in range(200)], np.arange(200), ["1.208"], 1.208),
    ],
)
def test_a_few_odd_cells_leave_the_others_their_meaning(typed, clean, odd, meaning):
    assert_read_as(typed + odd, np.r_[clean, [meaning] * len(odd)])


def test_amounts_in_a_categorical_are_read_but_not_its_plain_numbers():
    assert_read_as(pd.Categorical([f"{a:,.2f}" for a in AMOUNTS]), AMOUNTS)
    for levels in (["950", "1.208", *"1234"], [f"PEN-{n}" for n in range(6)], ["$1", "$2"]):
        assert "category" in encoder_of(pd.Categorical(levels * 20)).columns[0]


def test_long_digits_do_not_depend_on_the_decimal_context():
    with decimal.localcontext(prec=3, traps=[decimal.Inexact, decimal.FloatOperation]):
        assert amount_in("$" + ",".join(["123"] * 10) + ".25", ".").value == float("123" * 10)
