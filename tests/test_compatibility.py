"""What has been released keeps working. Add to tests/fixtures, but never change what is there."""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._solvers import SOLVERS
from tests.reference import hidden_matrix, ridge_by_svd

FIXTURES = Path(__file__).parent / "fixtures"
MANUAL = "".join(page.read_text("utf-8") for page in FIXTURES.parents[1].glob("docs/**/*.md"))
FORMAT_1 = FIXTURES / "format_1"
with np.load(FORMAT_1 / "expected.npz") as file:
    EXPECTED = dict(file)
X, Y, LABELS = EXPECTED["X"], EXPECTED["y"], EXPECTED["labels"]


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "prune"])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_model_of_format_1_opens_whole(solver, task):
    name = f"model_{solver}_{task}"
    model = fastelm.load(FORMAT_1 / f"{name}.npz")
    outputs = model.predict(X) if task == "regression" else model.predict_proba(X)
    assert_allclose(outputs, EXPECTED[name], atol=1e-9, strict=True)
    with np.load(FORMAT_1 / f"{name}.npz") as stored:
        for entry in set(stored.files) - {"format", "format_version", "solver"}:
            value = model
            for attribute in entry.split("."):
                value = getattr(value, attribute)
            assert_array_equal(value, stored[entry], err_msg=entry)


@pytest.mark.parametrize(
    ("name", "ridge", "forgetting"),
    [("waiting", 0.1, 1), ("gram", 0.1, 0.99), ("factor", 0, 1), ("classes", 0.1, 1)],
)
def test_a_stream_of_format_1_goes_on(name, ridge, forgetting):
    """Each was saved after the first 40 rows."""
    stream = fastelm.Stream.load(FORMAT_1 / f"stream_{name}.npz")
    assert stream.n_samples == 40
    model = stream.update(X[40:], (LABELS if name == "classes" else Y)[40:]).model()
    targets = np.where(LABELS[:, None] == np.unique(LABELS), 1, -1) if name == "classes" else Y
    H, weights = hidden_matrix(model.hidden, X), forgetting ** np.arange(len(X))[::-1]
    beta, offset = ridge_by_svd(H, targets, ridge, weights)
    assert_allclose(model.decision_function(X), H @ beta + offset, atol=1e-8)


def _arguments(name, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name != "self":
            place = "*" if argument.kind == argument.KEYWORD_ONLY else position
            default = "" if argument.default is argument.empty else f"={argument.default!r}"
            yield f"{name}({place}: {argument.name}{default})"


def _is_ours(member):
    function = getattr(member, "fget", member)
    return getattr(function, "__module__", "").startswith("fastelm")


def _is_shown(pattern, *texts):
    return any(re.search(rf"\b{pattern}", text or "") for text in (MANUAL, *texts))


def public_interface():
    """Yield a line for each name, attribute and argument that the manual or its reference shows."""
    for module in (fastelm, fastelm.diagnostics, fastelm.onnx, fastelm.plots, fastelm.sklearn):
        for short_name in module.__all__:
            yield (name := f"{module.__name__}.{short_name}")
            value = getattr(module, short_name)
            is_called = "Parameters\n" in (value.__doc__ or "") or _is_shown(rf"{short_name}\(")
            is_called = is_called or module is fastelm.sklearn  # they refer to `fit`'s parameters
            if inspect.isfunction(value) or (_is_ours(value.__init__) and is_called):
                yield from _arguments(name, value)
            for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
                if re.search(rf"\b{field.name}\b", value.__doc__):
                    yield f"{name}.{field.name}"
            for attribute, member in inspect.getmembers(value) if inspect.isclass(value) else ():
                if attribute.startswith("_") or not _is_ours(member):
                    continue
                if member.__doc__ or _is_shown(rf"{attribute}\b", value.__doc__):
                    yield f"{name}.{attribute}"
                    if callable(member):
                        yield from _arguments(f"{name}.{attribute}", member)


def test_the_public_interface_is_the_listed_one():
    """A line that is gone breaks programs. A new line belongs in the list."""
    listed = (FIXTURES / "public_interface.txt").read_text("utf-8").splitlines()
    assert set(public_interface()) == set(listed)


def test_a_new_process_opens_the_model_of_a_solver_that_it_has_not_imported():
    code = "import sys, fastelm; print(type(fastelm.load(sys.argv[1]).report).__name__)"
    path = FORMAT_1 / "model_refine_regression.npz"
    assert subprocess.check_output([sys.executable, "-c", code, path]).strip() == b"RefineReport"
