import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._solvers import SOLVERS
from tests.reference import ACTIVATIONS, smooth_data

X, Y = smooth_data(150, n_outputs=2)
X = 40 * X + 1000
CODES = np.digitize(Y[:, 0], [-0.3, 0.3])
TARGETS = [Y[:, 0], Y[:, :1], Y, CODES == 1, 10 * CODES, np.array(["é", "b", "c"])[CODES]]
NETWORKS = [
    (s, a) for s in SOLVERS for a in ACTIVATIONS if s != "back_allocation" or a == "sigmoid"
]


def run(model, path, X, **settings):
    fastelm.onnx.export(model, path, **settings)
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(
        None, {"X": X}
    )


@pytest.mark.parametrize(("solver", "activation"), NETWORKS)
def test_onnxruntime_gives_the_models_answers(solver, activation, tmp_path):
    nodes = fastelm.RandomNodes(activation=activation)
    for y in TARGETS:
        model = fastelm.fit(X, y, solver=solver, hidden=nodes, n_hidden=3, rng=0)
        first, *rest = run(model, tmp_path / "model.onnx", X)
        if model.classes is None:
            assert_allclose(first, model.predict(X), atol=1e-9, strict=True)
        else:
            assert first.tolist() == model.predict(X).tolist()
            assert_allclose(*rest, model.predict_proba(X), atol=1e-9)


def test_float32_input(tmp_path):
    model, single = fastelm.fit(X, Y, rng=0), X.astype(np.float32)
    (found,) = run(model, tmp_path / "model.onnx", single, input_dtype=np.float32)
    assert_allclose(found, model.predict(single), atol=1e-9)
    with pytest.raises(TypeError, match="model_"):
        fastelm.onnx.export("model", tmp_path / "model.onnx")


@pytest.mark.parametrize("dtype", [">i4", ">u2", ">f8", ">U1", "f2", "g"])
def test_labels_in_any_byte_order_and_width(dtype, iris, tmp_path):
    X, y = iris[0], iris[1].astype(dtype)
    model = fastelm.fit(X, y, n_hidden=20, task="classification", rng=0)
    fastelm.onnx.export(model, path := tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert session.run(None, {"X": X})[0].tolist() == model.predict(X).tolist()
