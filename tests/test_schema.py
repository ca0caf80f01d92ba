"""A file holds the declared entries: no more, and no fewer."""

import dataclasses

import numpy as np
import pytest

import fastelm
from fastelm._model.files.formats import model_schema
from fastelm._solvers import SOLVERS, report_type
from tests.test_compatibility import FORMAT_1

FILES = sorted([*FORMAT_1.glob("model_*.npz"), *FORMAT_1.glob("stream_*.npz")])
# In format 1, the absence of one of these cannot be told from a value of None.
OPTIONAL = {
    "feature_names",
    "hidden.feature_names",
    "layer.feature_names",
    "given.feature_names",
    "settings.n_hidden",
    "settings.classes",
    *(f"report.{name}" for name in ("feature_relevance", "estimated_error", "rank", "ridges")),
    *(
        f"report.{name}"
        for name in ("ridge_criterion", "validation", "validation_rmse", "class_order")
    ),
}


def load_as(original, entries, folder):
    np.savez(folder / "file.npz", **entries)
    return (fastelm.Stream.load if "stream" in original.name else fastelm.load)(folder / "file.npz")


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def original(request):
    return request.param


@pytest.fixture
def entries(original):
    with np.load(original) as file:
        return dict(file)


def test_a_missing_entry_is_refused(original, entries, tmp_path):
    for name in entries.keys() - OPTIONAL:
        with pytest.raises(fastelm.FileFormatError):
            load_as(original, {k: v for k, v in entries.items() if k != name}, tmp_path)


@pytest.mark.parametrize("name", ["extra", "report.extra", "hidden.extra", "settings.rng"])
def test_an_unknown_entry_is_refused(original, entries, name, tmp_path):
    with pytest.raises(fastelm.FileFormatError, match=f"unknown entry '{name}'"):
        load_as(original, entries | {name: 1}, tmp_path)


def test_an_entry_of_another_shape_is_refused(original, entries, tmp_path):
    for name, value in entries.items():
        with pytest.raises(fastelm.FileFormatError):
            load_as(original, entries | {name: value[None, None]}, tmp_path)


def test_a_stream_that_has_lost_one_of_its_two_summaries_is_refused(rng, tmp_path):
    stream = fastelm.Stream(n_hidden=3, hidden="normal", ridge=0, warmup_rows=1, rng=0)
    for _ in range(4):
        stream.update(rng.normal(size=(50, 3)), rng.normal(size=50)).model()
    stream.save(path := tmp_path / "stream.npz")
    with np.load(path) as file:
        assert {"gram.mean", "factor.mean"} <= set(file)
        entries = {name: file[name] for name in file if not name.startswith("factor.")}
    del entries["entries"], entries["settings.precision"]  # format 1 has no list to check against
    entries["format_version"] = 1
    with pytest.raises(fastelm.FileFormatError, match="seen 200 rows, but accounts for 150"):
        load_as(path, entries, tmp_path)


@pytest.mark.parametrize("solver", [*SOLVERS, "glm"])
def test_every_field_of_a_report_is_declared(solver):
    fields = {field.name for field in dataclasses.fields(report_type(solver))}
    assert fields == set(model_schema(solver, "regression")["report"])


def test_no_entry_of_the_current_format_is_lost_unnoticed(original, tmp_path):
    load = fastelm.Stream.load if "stream" in original.name else fastelm.load
    load(original).save(tmp_path / "current")
    with np.load(tmp_path / "current") as file:
        entries = dict(file)
    assert entries["format_version"] == 4
    if "stream" in original.name or "least_squares" in original.name:
        assert (
            entries["settings.precision" if "stream" in original.name else "report.precision"]
            == "exact"
        )
    for name in entries:
        with pytest.raises(fastelm.FileFormatError):
            load_as(original, {k: v for k, v in entries.items() if k != name}, tmp_path)
