import tracemalloc

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.reference import hidden_matrix, random_layer, ridge_by_svd, smooth_data

LAYER = random_layer(4, 20)
X, Y = smooth_data(12_000, n_outputs=2)


@pytest.fixture(params=["memmap", "h5py", "zarr"])
def store(request, tmp_path, monkeypatch):
    """A function that puts an array on disk, where chunks are 1,000 rows."""
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 4000)
    names = map(str, range(99))
    with h5py.File(tmp_path / "data.h5", "w") as file:

        def put(array):
            name = next(names)
            if request.param == "h5py":
                return file.create_dataset(name, data=array)
            if request.param == "zarr":
                return zarr.array(array, chunks=(500, *array.shape[1:]), store=str(tmp_path / name))
            np.save(tmp_path / name, array)
            return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

        yield put


@pytest.mark.parametrize("ridge", [0, 1e-9, 1])
def test_regression_equals_the_fit_in_memory(store, ridge, capsys):
    weights = np.where(np.arange(12_000) < 2500, 0, np.arange(12_000) % 3)
    settings = {"hidden": LAYER, "solver": fastelm.LeastSquares(ridge)}
    model = fastelm.fit(store(X), store(Y), sample_weight=store(weights), progress=True, **settings)
    expected = fastelm.fit(X, Y, sample_weight=weights, **settings)
    assert_allclose(model.predict(store(X)), expected.predict(X), atol=1e-8, strict=True)
    assert model.score(store(X), store(Y)) == pytest.approx(expected.score(X, Y))
    assert "12000/12000" in capsys.readouterr().err


def test_a_class_in_one_row_of_the_last_chunk(store):
    y = np.append((Y[:-1, 0] > 0.5).astype(int), 7)
    settings = {"hidden": LAYER, "class_weight": "balanced", "solver": fastelm.LeastSquares(0.1)}
    model, expected = (fastelm.fit(data, y, **settings) for data in (store(X), X))
    assert model.classes.tolist() == [0, 1, 7]
    assert_allclose(model.decision_function(store(X)), expected.decision_function(X), atol=1e-8)
    assert_array_equal(model.predict(store(X)), expected.predict(X))


def test_automatic_choices_see_all_of_sorted_data(store):
    order, y = np.argsort(X[:, 0]), np.sin(2 * X[:, 0]) + X[:, 1]
    model = fastelm.fit(store(X[order].astype("f4")), y[order], n_hidden=100, rng=0)
    assert abs(model.hidden.center[0]) < 0.15
    assert model.score(X, y) > 0.99


def test_errors_name_the_row_of_the_whole_array(store):
    spoiled = X.copy()
    spoiled[7654, 2] = np.nan
    with pytest.raises(ValueError, match="row 7654, column 2"):
        fastelm.fit(store(spoiled), Y, hidden=LAYER)
    with pytest.raises(ValueError, match="row 7654, column 2"):
        fastelm.fit(X, Y, hidden=LAYER).predict(store(spoiled))
    with pytest.raises(ValueError, match="y has 11999 rows"):
        fastelm.fit(store(X), Y[1:])


def test_other_solvers_load_what_fits_and_refuse_the_rest(store, monkeypatch):
    settings = {"hidden": LAYER, "solver": "incremental", "rng": 0}
    expected = fastelm.fit(X, Y, **settings).output_weights
    assert_array_equal(fastelm.fit(store(X), store(Y), **settings).output_weights, expected)
    huge = zarr.zeros((10**11, 4), chunks=(1000, 4))
    with pytest.raises(fastelm.MemoryLimitError, match=r"Incremental .* 6,400\.0 GB"):
        fastelm.fit(huge, zarr.zeros(10**11), **settings)


def test_memory_does_not_grow_with_the_rows(store):
    A, b = smooth_data(300_000)
    stored = store(A), store(b)
    fastelm.fit(*stored, hidden=LAYER)
    tracemalloc.start()
    fastelm.fit(*stored, hidden=LAYER)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < b.nbytes


def test_classes_are_balanced_by_their_weight_in_all_chunks(store):
    y, weights = Y[:, 0] > 0.5, np.exp(Y[:, 0])
    settings = {"hidden": LAYER, "solver": fastelm.LeastSquares(1), "class_weight": "balanced"}
    model = fastelm.fit(store(X), y, sample_weight=weights, **settings)
    balanced = weights * weights.sum() / (2 * np.where(y, weights[y].sum(), weights[~y].sum()))
    H = hidden_matrix(LAYER, X)
    beta, offset = ridge_by_svd(H, 2.0 * y - 1, 1, balanced)
    assert_allclose(model.decision_function(X), H @ beta + offset, atol=1e-8)
