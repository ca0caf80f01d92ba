"""Nothing that is saved holds a training row, or a name that only one row has."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fastelm
from fastelm._solvers import SOLVERS
from fastelm.sklearn import ELMClassifier, ELMRegressor


def customers(n_rows):
    rng = np.random.default_rng(n_rows)
    names = np.array(["".join(rng.choice(list("bcdfghjklmnp"), 9)) for _ in range(n_rows)])
    who = np.where(np.arange(n_rows) % 2, np.arange(n_rows), 2 * rng.integers(3, size=n_rows))
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"]).assign(
        email=[f"{name}@example.org" for name in names[who]],
        note=[f"{'good' if row % 3 else 'bad'} client {names[row]}" for row in range(n_rows)],
        account=[f"0{7654321 + 17 * person}" for person in who],
        shop=pd.Categorical(np.char.upper(names[who])),
    )
    y = table.a + np.sin(table.b) + (np.arange(n_rows) % 3 > 0) + 0.1 * rng.normal(size=n_rows)
    return table, np.exp(y / 3), [*names[1::2], *table.account[1::2].str[1:]]


def saved(fitted, folder):
    """Return the bytes of its pickle, file, report and graph."""
    model = getattr(fitted, "model_", fitted)
    model.save(folder / "model")
    fastelm.onnx.export(model, folder / "graph")
    with np.load(folder / "model") as file:
        arrays = [file[name] for name in file]
    parts = [pickle.dumps(fitted), repr(model.report).encode(), (folder / "graph").read_bytes()]
    return b"".join(parts + [array.tobytes() for array in arrays])


def n_rows_in(data, X):
    """Count the rows of which every number is there, to the last bit."""
    return sum(all(value.tobytes() in data for value in row) for row in np.asarray(X))


@pytest.mark.parametrize("solver", sorted(SOLVERS))
@pytest.mark.parametrize("n_rows", [14, 200])
def test_no_solver_saves_a_row_or_a_single_name(solver, n_rows, tmp_path):
    table, y, singles = customers(n_rows)
    has_classes = solver in ("logistic", "back_allocation")
    estimator = (ELMClassifier if has_classes else ELMRegressor)(solver=solver, random_state=0)
    y = y > y.median() if has_classes else y
    with warnings.catch_warnings(action="ignore"):
        data = saved(estimator.fit(table, y), tmp_path)
        text = data.replace(b"\0", b"").lower()
        assert [name for name in singles if name.encode() in text] == []
        features = estimator.model_.hidden.encoder.transform(table)[:, :2]
        assert n_rows_in(data, features) <= 2  # the ends of both ranges may meet in a row
        assert (
            n_rows_in(saved(estimator.fit(table[["a", "b"]], y), tmp_path), table[["a", "b"]]) <= 2
        )


def test_what_the_user_asks_for_is_kept_and_the_search_finds_it(tmp_path):
    table, y, singles = customers(200)
    model = fastelm.fit(table[["a", "email"]], y, categorical=["email"], n_hidden=5, rng=0)
    assert singles[0].encode() in saved(model, tmp_path)
    estimator = ELMRegressor(5).partial_fit(X := table[["a", "b"]], y)
    assert n_rows_in(saved(estimator, tmp_path), X) == 200


def test_the_default_draws_radial_nodes_near_the_rows_and_not_on_them(rng):
    X = rng.uniform(-1, 1, (500, 3))
    y = np.exp(-6 * (X**2).sum(axis=1)) + np.exp(-6 * ((X - 0.5) ** 2).sum(axis=1))
    layer = fastelm.fit(X, y, rng=0).hidden
    assert layer.activation == "radial"
    to_nodes = cdist(X, layer.weights.T * layer.scale + layer.center).min(axis=1)
    assert np.median(to_nodes) > 0.4 * np.median(np.sort(cdist(X, X))[:, 1])
    assert to_nodes.min() > 1e-3


@pytest.mark.parametrize("n_rows", [4, 12, 40, 600])
def test_the_baseline_is_no_row_even_of_flags(n_rows, rng):
    X = np.column_stack([rng.normal(size=n_rows), rng.integers(2, size=(n_rows, 30))])
    baseline = fastelm.fit(X, X[:, 0], rng=0).baseline
    assert cdist(X[:, :1], baseline[:, :1]).min() > 0
    assert cdist(X[:, 1:], baseline[:, 1:]).min() > 1


def test_a_small_table_of_copies_keeps_its_levels():
    model = fastelm.fit({"town": ["Ely", "Hull", "York"] * 4}, [1.5, 2.5, 7.5] * 4, rng=0)
    assert model.hidden.feature_names == ("town=ely", "town=hull", "town=york")


def test_a_pickled_estimator_keeps_its_importances():
    table, y, _ = customers(200)
    estimator = ELMRegressor(random_state=0).fit(table[["a", "b"]], y)
    twin = pickle.loads(pickle.dumps(estimator))
    assert twin.feature_importances_.tolist() == estimator.feature_importances_.tolist()
