"""Short text: its words, its amounts, and how they travel."""

import pickle
import unicodedata
from collections import Counter

import dask.dataframe as dd
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeCV

import fastelm
from fastelm._table.texts import texts_of
from fastelm._table.tokens import WITH_AMOUNTS, Tokens
from fastelm._table.word_scores import _solved, term_matrix
from fastelm.sklearn import ELMRegressor

SCRIPTS = {
    "latin": ("abcdefghiklmnoprstu", " "),
    "accents": ("éèöüßçñaeiklmrs", ", "),
    "cyrillic": ("абвгдежзиклмнопрст", " "),
    "hindi": (["का", "कि", "री", "मो", "ते", "सु", "नं"], " "),
    "chinese": ("山水火木金土日月天地人大小中米面茶酒肉菜鱼汤甜辣冷热红绿黑白", ""),
}


def menu(n_rows, script="latin", seed=0):
    """Names of four words out of 60, each with its own effect, and a size in one of two units."""
    rng, (letters, space) = np.random.default_rng(seed), SCRIPTS[script]
    words = np.unique(["".join(rng.choice(list(letters), 4 if space else 2)) for _ in range(60)])
    picks, size = rng.integers(len(words), size=(n_rows, 4)), rng.uniform(1, 900, n_rows).round(1)
    is_large = rng.random(n_rows) < 0.3
    truth = rng.normal(size=len(words))[picks].sum(axis=1) + np.where(is_large, -size, size) / 400
    table = {
        "name": [space.join(row).title() for row in words[picks]],
        "size": [f"{s}{' kg' if large else 'g'}" for s, large in zip(size, is_large, strict=True)],
    }
    return pd.DataFrame(table), truth + 0.3 * rng.standard_normal(n_rows)


X, Y = menu(3000)


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X[:2000], Y[:2000], rng=0)


@pytest.fixture(scope="module")
def session(model, tmp_path_factory):
    fastelm.onnx.export(model, path := tmp_path_factory.mktemp("words") / "model")
    return onnxruntime.InferenceSession(path)


def in_onnx(session, table):
    return session.run(None, {name: column.to_numpy(object) for name, column in table.items()})[0]


def feature(model, name, table):
    return model.hidden.encoder.transform(table)[:, model.hidden.feature_names.index(name)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Core i7-7700HQ, 2.8GHz", "core i7 7700 hq 2.8 ghz"),
        ("STRASSE/Straße -5°C", "strasse strasse -5 c"),
        ("17.3 km/kg", "17.3 km/kg"),
        ("新款iPhone手机", "新 款 iphone 手 机"),
        ("हिन्दी किताब।", "हिन्दी किताब"),
        ("C, C++ or C#: A+ to A- :( ⭐⭐", "c c++ or c# a+ to a- :( ⭐ ⭐"),
        ("E11.9,I07 $194.72", "e11.9 i07 $ 194.72"),
        ("학교에서", "학 교 에 서"),
        ("cafe\u0301\nnoir", "café noir"),
    ],
)
def test_text_is_cut_into_folded_words(text, words):
    tokens = Tokens.of(texts_of(["", text, "x"]), WITH_AMOUNTS)
    assert [tokens.words[kind] for kind in tokens.kinds[tokens.cells == 1]] == words.split()


def test_the_ridge_on_terms_is_scikit_learns(rng):
    terms = term_matrix(rng.integers(41, size=(300, 4)), 40)
    y, weights = rng.normal(size=(300, 4)), rng.integers(3, size=(300, 4))
    ridges = [2, 9, 0.5, 40]
    given = y, weights, terms.T @ weights, ridges, np.zeros((41, 4))
    found, _ = _solved(terms, *map(np.float32, given), 30)
    for lane, ridge in enumerate(ridges):
        oracle = Ridge(ridge, fit_intercept=False)
        oracle.fit(terms.toarray().astype(float), y[:, lane], weights[:, lane])
        assert_allclose(found[:, lane], oracle.coef_, atol=1e-6)  # it works in float32


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_are_learnt_in_any_script_and_case_and_go_to_onnx(script, tmp_path):
    table, y = menu(3000, script)
    model, new = fastelm.fit(table[:2000], y[:2000], rng=0), table[2000:]
    assert model.score(new, y[2000:]) > 0.88
    error = np.std(model.predict(new) - y[2000:])
    assert model.report.estimated_error == pytest.approx(error, rel=0.2)
    shouted = new.assign(name=new["name"].map(str.upper))
    assert_allclose(model.predict(shouted), model.predict(new))
    fastelm.onnx.export(model, path := tmp_path / "model")
    both = pd.concat([new, shouted])
    assert_allclose(in_onnx(onnxruntime.InferenceSession(path), both), model.predict(both))


MARKS = [
    "1",
    "200",
    ",5",
    ".25",
    "-",
    "−",
    "e",
    "kg",
    "G",
    "gs",
    "n/a",
    *"éÉ山\n\t#'/ +:($\xa0\u0301\u2126ßが",
]
PIECES = [*X["name"][0].split(), *MARKS]
CELLS = st.lists(st.sampled_from([*PIECES, "x" * 990]), max_size=12).map("".join)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(CELLS, CELLS), min_size=9, max_size=12))
def test_any_cells_give_one_prediction_alone_in_a_batch_and_in_onnx(model, session, cells):
    table = pd.DataFrame(cells, columns=["name", "size"])
    expected = model.predict(table)
    assert_allclose([model.predict(row)[0] for row in table.to_dict("records")], expected)
    assert_allclose(in_onnx(session, table), expected, atol=1e-9)


def test_words_survive_files_pickles_and_other_frames(model, tmp_path):
    model.save(path := tmp_path / "model")
    for copy in (fastelm.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(pl.from_pandas(X)), model.predict(X))


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        ("{:,.1f} kmpl", {"1,234.5 KMPL": 1234.5, "-3kmpl": -3, "7 km/kg": None}),
        (
            "{:.2f} kg",
            {".5 kg": 0.5, "−5 kg": -5, "-.5kg": -0.5, "2.5E+1 kg": 25, "1 1/2 kg": None},
        ),
        ("{:.0f} miles", {"1 mile": 1, "1 200 miles": 1200, "3 feet": None}),
        ("german", {"1.234,5 m²": 1234.5, "7,25 m²": 7.25}),
    ],
)
def test_a_number_with_a_unit_gives_its_number(written, numbers, rng, tmp_path):
    values = rng.uniform(2, 3000, 400).round()
    cells = [written.format(value) for value in values]
    if written == "german":
        cells = [f"{value:,.1f} m²".translate({44: 46, 46: 44}) for value in values]
    model = fastelm.fit({"x": cells}, values + rng.normal(0, 10, 400), rng=0)
    name, new = model.hidden.feature_names[0], pd.DataFrame({"x": list(numbers)})
    line = np.polyfit(values, feature(model, name, {"x": cells}), 1)
    expected = [0 if number is None else np.polyval(line, number) for number in numbers.values()]
    assert_allclose(feature(model, name, new), expected, atol=1e-9)
    assert model.score({"x": cells}, values) > 0.999
    fastelm.onnx.export(model, path := tmp_path / "model")
    assert_allclose(in_onnx(onnxruntime.InferenceSession(path), new), model.predict(new))


@pytest.mark.parametrize("seed", range(4))
def test_a_new_or_misspelt_level_falls_back_on_its_words(seed):
    rng = np.random.default_rng(seed)
    ranks, jobs = ["Junior", "Senior", "Lead", "Chief"], ["Nurse", "Clerk", "Cook", "Porter", "Vet"]
    rank, job = rng.integers(4, size=2000), rng.integers(5, size=2000)
    titles = pd.DataFrame({"t": [f"{ranks[r]} {jobs[j]}" for r, j in zip(rank, job, strict=True)]})
    truth, is_new = 1.0 * rank + job, (rank == 1) & (job == 2)
    model = fastelm.fit(titles[~is_new], (truth + rng.normal(0, 0.3, 2000))[~is_new], rng=0)
    assert model.predict(titles[is_new]) == pytest.approx(3, abs=0.2)
    assert model.score(titles + " (temp.)", truth) > 0.95
    with pytest.warns(UserWarning, match="levels that training lacked"):
        model.predict({"t": ["Koch"] * 50})


def test_words_do_not_displace_a_rare_level_that_settles_y(rng):
    names = pd.DataFrame({"name": np.tile(X["name"][:300], 4)})
    y = np.tile(rng.normal(size=300), 4) + rng.normal(0, 0.05, 1200)
    assert fastelm.fit(names[:900], y[:900], rng=0).score(names[900:], y[900:]) > 0.9


def test_identifiers_stay_dropped(rng):
    y = np.sort(rng.normal(size=600))
    table = {
        "x": y + rng.normal(size=600),
        "hash": [rng.bytes(6).hex() for _ in y],
        "order": [f"Order number {row}" for row in range(600)],
        "id": [f"{row}A" for row in range(600)],
        "remark": X["name"][:600].tolist(),
    }
    with pytest.warns(UserWarning, match="'id' holds text like '0A'"):
        assert fastelm.fit(table, y, rng=0).hidden.feature_names == ("x",)


@pytest.mark.parametrize("way", ["copies", "groups", "stream"])
def test_words_of_one_item_do_not_give_its_y_away(way, rng):
    codes = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(1000)]
    items = X[:1000].assign(name=X["name"][:1000] + " " + codes)
    y = Y[:1000] + rng.normal(0, 2, 1000)
    twice, y_twice = pd.concat([items, items], ignore_index=True), np.tile(y, 2)
    if way == "groups":
        twice.loc[1000:, "name"] += " again"
    if way == "stream":
        model = fastelm.Stream(n_hidden=60, rng=0).update(twice, y_twice).model()
    else:
        groups = np.tile(np.arange(1000), 2) if way == "groups" else None
        model = fastelm.fit(twice, y_twice, groups=groups, rng=0)
    assert model.report.estimated_error > 2
    assert model.score(X[1000:], Y[1000:]) > 0.6


def test_many_common_words_do_not_flatter_the_estimate(rng):
    words = np.unique(["".join(rng.choice(list("abcdefghiklm"), 5)) for _ in range(300)])
    picks = rng.integers(len(words), size=(4000, 20))
    texts = pd.DataFrame({"text": [" ".join(row) for row in words[picks]]})
    y = rng.normal(size=len(words))[picks].sum(axis=1) + rng.normal(0, 3, 4000)
    model = fastelm.fit(texts[:1000], y[:1000], rng=0)
    error = np.sqrt(np.mean((model.predict(texts[1000:]) - y[1000:]) ** 2))
    assert error < 0.8 * y.std()
    assert model.report.estimated_error > 0.95 * error


def test_a_model_holds_no_word_of_one_row_and_reads_a_bounded_text():
    table = pd.concat([X[:500], X[:400].assign(size="5g"), X[500:600]], ignore_index=True)
    table.loc[950, "name"] = "Zanzibar zanzibar " + "very " * 10**6
    model = fastelm.fit(table, np.r_[Y[:500], Y[:400], Y[500:600]], rng=0)
    assert b"anzibar" not in pickle.dumps(model)
    assert model.hidden.encoder._readers[0].n_words == 8


def test_the_vocabulary_is_the_commonest_words_up_to_its_cap(monkeypatch):
    monkeypatch.setattr("fastelm._runtime.tuned.MOST_TERMS", 40)
    reader = fastelm.fit(X, Y, n_hidden=5, rng=0).hidden.encoder._readers[0]
    rows = Counter(word for name in X["name"] for word in set(name.lower().split()))
    assert [rows[word] for word in reader.words] == [n for _, n in rows.most_common(20)]
    assert len(reader.pairs) == 20


def test_the_report_and_importance_speak_of_the_column(rng):
    is_spicy = rng.random(1000) < 0.2
    table = X[:1000].assign(name=X["name"][:1000] + np.where(is_spicy, " spicy", ""))
    model = fastelm.fit(table, y := 3 * is_spicy + rng.normal(size=1000), rng=0)
    assert "the strongest spicy (+)" in model.report.columns[0]
    name, size = fastelm.diagnostics.importance(model, table, y).importances_mean
    shuffled = table.assign(name=rng.permutation(table["name"]))
    assert name == pytest.approx(model.score(table, y) - model.score(shuffled, y), rel=0.15)
    assert abs(size) < 0.05


def test_words_come_from_dask_streams_and_estimators(monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._LARGE_SAMPLE_ROWS", 1200)
    lazy = dd.from_pandas(X[:2000].assign(y=Y[:2000]), 3)
    stream = fastelm.Stream(warmup_rows=1200, n_hidden=100, rng=0)
    stream = pickle.loads(pickle.dumps(stream.update(X[:1200], Y[:1200])))
    for fitted in (
        fastelm.fit(lazy[["name", "size"]], lazy["y"], solver="least_squares", rng=0),
        stream.update(X[1200:2000], Y[1200:2000]).model(),
        ELMRegressor(random_state=0, ordered=True).fit(X[:2000], Y[:2000]),
    ):
        assert fitted.score(X[2000:], Y[2000:]) > 0.85


def unexplained(cells, truth, tmp_path=None):
    """Return the test error as a share of the truth's spread; given a folder, check ONNX too."""
    table, n_rows = pd.DataFrame({"cell": cells}), len(cells) * 2 // 3
    y = truth + 0.1 * truth.std() * np.random.default_rng(1).normal(size=len(truth))
    model, new = fastelm.fit(table[:n_rows], y[:n_rows], rng=0), table[n_rows:]
    found = model.predict(new)
    assert_allclose([model.predict(row)[0] for row in new[:30].to_dict("records")], found[:30])
    if tmp_path:
        fastelm.onnx.export(model, path := tmp_path / "model")
        assert_allclose(in_onnx(onnxruntime.InferenceSession(path), new), found, atol=1e-9)
    return np.sqrt(np.mean((found - truth[n_rows:]) ** 2)) / truth.std()


FILLERS = ("good", "table", "lamp", "fast", "order", "item", "came", "box", "nice")


def filler(rng, n_words):
    return " ".join(rng.choice(FILLERS, n_words))


@pytest.mark.parametrize(
    "marks", [[":(", "👎", ":-)", "★★★"], ["C", "C++", "C#"], ["A+", "A", "A-"], ["?", "!", "⭐"]]
)
def test_symbols_carry_meaning(marks, rng, tmp_path):
    kinds = rng.integers(len(marks), size=1200)
    cells = [f"{filler(rng, 3)} {marks[kind]} {filler(rng, 2)}" for kind in kinds]
    assert unexplained(cells, 1.0 * kinds, tmp_path) < 0.1


@pytest.mark.parametrize(
    ("stems", "letters", "form"),
    [
        (["schrank", "lampe", "tür", "stuhl"], "bdeiklmnoru", "{1}{0}"),
        (["schrank", "lampe", "tisch", "stuhl"], "bdeiklmnoru", "Neue {1}{0}{1}"),
        (["학교", "병원", "학원", "공항"], "에서는은이가을를로도만의", "{0}{1}"),
    ],
)
def test_compounds_and_particles_share_their_parts(stems, letters, form, rng, tmp_path):
    kinds = rng.integers(4, size=1500)
    cells = [form.format(stems[kind], "".join(rng.choice(list(letters), 5))) for kind in kinds]
    assert unexplained(cells, 1.0 * kinds, tmp_path) < 0.3


@pytest.mark.parametrize(
    ("form", "joint"), [("E{}", " "), ("{}", ","), ("{}", " "), ("t-{}", ", ")]
)
def test_listed_codes_add_up_as_in_a_ridge_whatever_stands_before_them(form, joint, rng):
    lists, effects = rng.random((3000, 150)).argsort(axis=1)[:, :3], rng.normal(size=150)
    cells = [joint.join(form.format(100 + 3 * code) for code in codes) for codes in lists]
    counts, truth = np.eye(150)[lists].sum(axis=1), effects[lists].sum(axis=1)
    y = truth + 0.1 * truth.std() * np.random.default_rng(1).normal(size=3000)
    oracle = RidgeCV(np.logspace(-2, 1, 7)).fit(counts[:2000], y[:2000]).predict(counts[2000:])
    error = unexplained(cells, truth)
    assert error < 1.3 * np.std(oracle - truth[2000:]) / truth.std()
    prefixed = [f"the codes of this visit {cell}" for cell in cells]
    assert unexplained(prefixed, truth) == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("form", ["${:.2f}", "weight: {:.2f}", "€ {:,.0f}", "{:.1f}"])
def test_an_amount_inside_a_title_is_read(form, rng, tmp_path):
    amounts = rng.uniform(5, 3000, 900).round(2)
    cells = [f"{filler(rng, 2)} {form.format(amount)} {filler(rng, 2)}" for amount in amounts]
    assert unexplained(cells, amounts, tmp_path) < 0.05


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_onnx_folds_every_form_of_a_text(rng, tmp_path):
    towns, ohms = (
        np.array(["São Paulo", "がっこう", "Straße", "학교", "Ёлки"]),
        rng.integers(1, 900, 400),
    )
    kinds, words = rng.integers(5, size=(2, 400))
    table = pd.DataFrame({"town": towns[kinds], "part": [f"{ohm} kΩ" for ohm in ohms]})
    table["note"] = [f"{filler(rng, 3)} {town}" for town in towns[words]]
    model = fastelm.fit(table, kinds + words + ohms / 300 + rng.normal(0, 0.1, 400), rng=0)
    fastelm.onnx.export(model, path := tmp_path / "model")
    session, expected = onnxruntime.InferenceSession(path), model.predict(table)
    for respell in (
        str.upper,
        lambda cell: unicodedata.normalize("NFD", cell),
        lambda cell: unicodedata.normalize("NFD", cell.upper()),
        lambda cell: cell.replace("\u03a9", "\u2126"),
        lambda cell: f"\xa0{cell}\t".replace(" ", "\u202f "),
    ):
        assert_allclose(model.predict(table.map(respell)), expected)
        assert_allclose(in_onnx(session, table.map(respell)), expected)


def test_onnx_casts_only_digits_so_that_no_locale_matters(tmp_path):
    table = X[:600].assign(code=np.tile(["7", "12", "other"], 200))
    fastelm.onnx.export(fastelm.fit(table, Y[:600], n_hidden=5, rng=0), path := tmp_path / "model")
    graph = onnx.load(path)
    sources = [node.input[0] for node in graph.graph.node if node.op_type == "Cast"]
    graph.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, set(sources)))
    cells = {name: column.to_numpy(object) for name, column in table.assign(code="7.00").items()}
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, cells)
    texts = {text for array in found if array.dtype == object for text in array.ravel()}
    assert len(texts) > 100
    assert all(map(str.isdecimal, texts))
