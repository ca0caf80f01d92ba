"""Radial nodes, a scale on the weights, and direct links."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.inspection import permutation_importance

import fastelm
from fastelm import RandomNodes
from fastelm.sklearn import ELMRegressor
from tests.reference import hidden_matrix, ridge_by_svd, smooth_data
from tests.test_onnx import run

X, Y = smooth_data(1600)
X = 30 * X + 500
OPTIONS = {
    "radial": RandomNodes("radial"),
    "direct": RandomNodes("normal", "tanh", scale=1.5, direct=True),
    "both": RandomNodes("radial", direct=True),
}
options = pytest.mark.parametrize("nodes", OPTIONS.values(), ids=OPTIONS)


@options
@pytest.mark.parametrize("n_rows", [30, 1600])
def test_every_route_gives_the_oracles_fit(nodes, n_rows, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
    x, y = X[:n_rows], Y[:n_rows]
    layer, exact = (
        fastelm.fit(x, y, hidden=nodes, n_hidden=40, rng=0).hidden,
        fastelm.LeastSquares(0.01),
    )
    assert layer.n_hidden == 40 + 4 * nodes.direct
    H = hidden_matrix(layer, x)
    assert_allclose(layer.transform(x), H, atol=1e-12)
    beta, offset = ridge_by_svd(H, y, 0.01)
    fits = [
        (fastelm.fit(x, y, hidden=layer, solver=exact), 1e-8),
        (fastelm.fit(csr_array(x), y, hidden=layer, solver=exact), 1e-8),
        (fastelm.fit(da.from_array(x, (500, 4)), y, hidden=layer, solver=exact), 1e-8),
        (fastelm.Stream(hidden=layer, ridge=0.01).update(x, y).model(), 1e-8),
        (fastelm.fit(x, y, hidden=layer, solver=exact, dtype="float32"), 1e-3),
        (
            fastelm.fit(x, y, hidden=layer, solver=fastelm.LeastSquares(0.01, precision="fast")),
            5e-3,
        ),
    ]
    for model, tolerance in fits:
        for rows in (slice(None), slice(1)):
            assert_allclose(model.predict(x[rows]), (H @ beta + offset)[rows], atol=tolerance)
    assert n_rows < 40 or fits[-1][0].report.precision == "fast"


@options
@pytest.mark.filterwarnings("ignore:.*far outside")  # shuffled rows are unusual
def test_they_travel(nodes, tmp_path):
    estimator = ELMRegressor(30, hidden=nodes, random_state=0).fit(X, Y)
    estimator.model_.save(tmp_path / "model")
    expected = estimator.predict(X)
    assert_array_equal(fastelm.load(tmp_path / "model").predict(X), expected)
    assert_allclose(*run(estimator.model_, tmp_path / "model.onnx", X), expected, atol=1e-8)
    found = fastelm.diagnostics.importance(estimator.model_, X, Y).importances
    assert_allclose(
        found, permutation_importance(estimator, X, Y, random_state=0).importances, atol=1e-4
    )
    assert fastelm.diagnostics.diagnose(estimator.model_, X, Y).H.rank == estimator.model_.n_hidden
    stream = fastelm.Stream(hidden=nodes, n_hidden=30, warmup_rows=500, rng=0)
    for part in (slice(300), slice(300, 900)):  # during the warm-up, and after it
        copy = pickle.loads(pickle.dumps(stream.update(X[part], Y[part])))
        assert_array_equal(copy.model().predict(X), stream.model().predict(X))


@options
@pytest.mark.parametrize(
    "solver", ["auto", "quantile", "prune", "incremental", "genetic", "refine", "back_allocation"]
)
def test_a_solver_uses_them_or_says_so(nodes, solver):
    settings = {"hidden": nodes, "solver": solver, "n_hidden": 20, "rng": 0}
    if solver in ("refine", "back_allocation") or (solver == "incremental" and nodes.direct):
        with pytest.raises(
            ValueError, match=f"{solver} solver cannot use (direct links|radial nodes)"
        ):
            fastelm.fit(X, Y, **settings)
    else:
        assert fastelm.fit(X[:400], Y[:400], **settings).score(X, Y) > 0.5
        assert fastelm.fit(X[:400], Y[:400] > 0, **settings).score(X, Y > 0) > 0.7


def test_radial_nodes_sit_on_rows_and_find_the_features_that_count(rng):
    x = np.c_[rng.uniform(-2, 2, (1500, 8)), np.full(1500, 7.0)]
    y = np.exp(-4 * np.square(x[:, :2]).sum(axis=1))
    model = fastelm.fit(x[:1000], y[:1000], hidden="radial", n_hidden=200, rng=0)
    assert_allclose(model.transform(x[:1000]).max(axis=0), 1)
    x[:, -1] = 9
    assert model.score(x[1000:], y[1000:]) > 0.99
    grown = fastelm.fit(
        x,
        y,
        hidden=model.hidden,
        n_hidden=210,
        solver=fastelm.Incremental(early_stopping=False),
        rng=0,
    )
    assert_allclose(grown.transform(x)[:, 200:].max(axis=0), 1)


@pytest.mark.parametrize("scheme", ["auto", "uniform", "radial"])
@pytest.mark.parametrize("n_rows", [40, 1600])
@pytest.mark.filterwarnings("ignore:.*far outside")
def test_direct_links_fit_a_linear_target_at_any_distance(scheme, n_rows):
    model = fastelm.fit(
        X[:n_rows],
        X[:n_rows] @ [1, -2, 0, 3] + 4,
        hidden=RandomNodes(scheme, direct=True),
        n_hidden=100,
        rng=0,
    )
    assert_allclose(model.predict(1e6 * X), 1e6 * X @ [1, -2, 0, 3] + 4, rtol=1e-8)


@pytest.mark.parametrize("scheme", ["uniform", "auto", "radial"])
def test_scale_is_a_factor_on_the_nodes_inputs(scheme):
    plain, steep = (
        fastelm.fit(X, Y, hidden=RandomNodes(scheme, scale=s), n_hidden=10, rng=0).hidden
        for s in (1, 3)
    )
    if scheme == "radial":
        assert_allclose(steep.transform(X), plain.transform(X) ** 9, atol=1e-12)
    else:
        assert_allclose(
            np.vstack([steep.weights, steep.bias]), 3 * np.vstack([plain.weights, plain.bias])
        )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RandomNodes("radial", "tanh"), "own activation"),
        (lambda: RandomNodes(activation="radial"), r"RandomNodes\('radial'\)"),
        (lambda: RandomNodes(scale=0), "scale must be"),
        (lambda: fastelm.HiddenLayer([[1]], [-1], "radial"), "must be positive"),
        (lambda: fastelm.HiddenLayer([[1]], [1], n_direct=2), "n_direct must be"),
    ],
)
def test_bad_options_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_radial_nodes_in_raw_units_survive_an_offset():
    model = fastelm.fit(
        X + 1.7e9, Y, hidden=RandomNodes("radial", standardize=False), n_hidden=60, rng=0
    )
    assert model.score(X + 1.7e9, Y) > 0.8
