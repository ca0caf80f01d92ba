import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm import LeastSquares, Stream
from tests.reference import (
    hidden_matrix,
    leave_one_out_error,
    random_layer,
    ridge_by_svd,
    smooth_data,
    weighted_design,
)

LAYER = random_layer(4, 25)
X, Y = smooth_data(900, n_outputs=2)
LABELS = np.array(["b", "c", "a"])[np.digitize(Y[:, 0], [-0.4, 0.4])]


@pytest.fixture(autouse=True, scope="module")
def small_buffer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastelm._stream.learner._FLUSH_ROWS", 20)
        yield


def fed(stream, X, y, size, weights=None):
    for start in range(0, len(X), size):
        rows = slice(start, start + size)
        stream.update(X[rows], y[rows], None if weights is None else weights[rows])
    return stream


def assert_same_outputs(found, expected, tolerance=1e-8):
    outputs = (model.decision_function(X) for model in (found, expected))
    assert_allclose(*outputs, rtol=0, atol=tolerance, strict=True)


@given(
    size=st.sampled_from([1, 7, 64, 900]),
    ridge=st.sampled_from([0, 1e-10, 1e-6, 1, "auto"]),
    gain=st.sampled_from([0.15, 1]),
    y=st.sampled_from([Y, Y[:, :1], Y[:, 0] + 1e3, LABELS, LABELS == "a"]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_equals_one_fit_for_any_batches_and_order(size, ridge, gain, y, intercept, weighted):
    settings = {"hidden": random_layer(4, 25, gain), "intercept": intercept}
    weights = np.random.default_rng(0).integers(0, 4, 900) if weighted else np.ones(900)
    order = np.argsort(Y[:, 0])  # sorted rows: the last class comes late
    stream = fed(
        Stream(ridge=ridge, warmup_rows=1, **settings), X[order], y[order], size, weights[order]
    )
    model = stream.model()
    assert stream.n_samples == np.count_nonzero(weights)
    fit = partial(fastelm.fit, X, y, sample_weight=weights, **settings)
    if ridge == "auto":  # each output has its own ridge, and classes' constants may be calibrated
        H = model.transform(X) - model.transform(X).mean(axis=0)
        for output, own in enumerate(np.broadcast_to(model.report.ridge, model.intercept.size)):
            gap = model.output_weights - fit(solver=LeastSquares(own)).output_weights
            assert_allclose(H @ gap.reshape(25, -1)[:, output], 0, atol=1e-3)
        return
    expected = fit(solver=LeastSquares(ridge))
    assert model.report.ridge == ridge
    assert_same_outputs(model, expected, 1e-8 if intercept else 1e-7)
    assert_array_equal(model.classes, expected.classes)
    assert model.sharpness == pytest.approx(expected.sharpness, rel=1e-4)


def test_an_automatic_ridge_is_that_of_fit():
    assert_same_outputs(
        fed(Stream(hidden=LAYER), X, Y, 50).model(), fastelm.fit(X, Y, hidden=LAYER)
    )


def test_a_well_conditioned_stream_returns_to_the_gram_matrix():
    tally = fed(
        Stream(hidden=random_layer(4, 6), ridge=0, warmup_rows=1), X, Y, 30
    )._state.learnt.tally
    assert tally.gram.n_rows > 10 * tally.factor.n_rows


@pytest.mark.parametrize("y", [Y * [1, 1e-3], LABELS])
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("warmup_rows", [1, 5000])
def test_merged_streams_equal_one_fit(y, ridge, warmup_rows):
    parts = np.array_split(np.argsort(Y[:, 0]), 3)
    first, *others = (
        fed(Stream(hidden=LAYER, ridge=ridge, warmup_rows=warmup_rows), X[p], y[p], 70)
        for p in parts
    )
    for other in (*others, Stream(hidden=LAYER, ridge=ridge)):
        first.merge(other)
    assert (first.n_samples, others[0].n_samples) == (900, 300)
    assert_same_outputs(first.model(), fastelm.fit(X, y, hidden=LAYER, solver=LeastSquares(ridge)))


def test_streams_that_do_not_belong_together_do_not_merge():
    stream = Stream(hidden=LAYER).update(X, Y)
    for other, message in (
        (Stream(hidden=random_layer(4, 25, seed=9)).update(X, Y), "different hidden layers"),
        (Stream(n_hidden=25, warmup_rows=10).update(X, Y), "different hidden layers"),
        (Stream(hidden=LAYER, ridge=1).update(X, Y), "ridge"),
        (Stream(hidden=LAYER).update(X, LABELS), "alike"),
    ):
        with pytest.raises(ValueError, match=message):
            stream.merge(other)
    assert stream.n_samples == 900


@pytest.mark.parametrize("size", [1, 33, 900])
@pytest.mark.parametrize(("forgetting", "ridge"), [(0.99, 0), (0.99, 0.1), (0.5, 0.1)])
def test_forgetting_is_a_weight_that_falls_with_each_row(size, forgetting, ridge):
    stream = Stream(hidden=LAYER, ridge=ridge, forgetting=forgetting, warmup_rows=1)
    weights = forgetting ** np.arange(900)[::-1]
    expected = fastelm.fit(X, Y, hidden=LAYER, solver=LeastSquares(ridge), sample_weight=weights)
    assert_same_outputs(fed(stream, X, Y, size).model(), expected)


def test_uneven_weights_count_for_an_automatic_ridge_as_in_fit(rng):
    weights = rng.lognormal(sigma=2, size=900)
    found = fed(Stream(hidden=LAYER), X, Y, 50, weights).model().report
    expected = fastelm.fit(X, Y, hidden=LAYER, sample_weight=weights).report
    assert_array_equal(found.ridge, expected.ridge)
    assert found.estimated_error == pytest.approx(expected.estimated_error)


def test_forgotten_rows_are_no_evidence_for_an_automatic_ridge():
    X, y = smooth_data(4000, noise=0.5)
    model = fed(Stream(hidden=LAYER, forgetting=0.98, warmup_rows=1), X, y, 500).model()
    H, weights = hidden_matrix(LAYER, X), 0.98 ** np.arange(4000)[::-1]
    expected = leave_one_out_error(H, y, model.report.ridge, weights) ** 0.5
    assert model.report.estimated_error == pytest.approx(expected, rel=1e-3)


def test_probabilities_forget_as_the_fit_does():
    stream = Stream(hidden=LAYER, ridge=0.1, forgetting=0.99, warmup_rows=1)
    found, weights = fed(stream, X, LABELS, 100).model(), 0.99 ** np.arange(900)[::-1]
    expected = fastelm.fit(X, LABELS, hidden=LAYER, solver=LeastSquares(0.1), sample_weight=weights)
    assert found.report.estimated_error == pytest.approx(expected.report.estimated_error)
    assert found.sharpness == pytest.approx(expected.sharpness, rel=1e-4)


def test_the_sample_of_a_forgetful_stream_holds_its_newest_rows():
    X, y = smooth_data(4000)
    stream = fed(Stream(hidden=LAYER, forgetting=0.99, warmup_rows=1, rng=0), X, y, 500)
    sample = stream._state.learnt.sample.rows.y
    assert len(sample) < 4000
    assert np.isin(y[-500:], sample).all()


def test_the_bound_on_the_least_eigenvalue_fades_with_the_rows():
    layer = random_layer(4, 6)
    tally = fed(Stream(hidden=layer, ridge=0, warmup_rows=1), X, Y, 30)._state.learnt.tally
    design, *_ = weighted_design(hidden_matrix(layer, X), Y, np.full(900, 1e-3))
    assert 0 < tally.faded(1e-3).least <= np.linalg.eigvalsh(design.T @ design)[0]


def test_a_tiny_first_batch_does_not_fix_the_scaling():
    stream = Stream(warmup_rows=500, rng=0).update(1e-3 * X[:2], [0.5, 0.7])
    assert stream.model().predict(X).shape == (900,)
    assert fed(stream, X, Y[:, 0], 100).model().score(X, Y[:, 0]) > 0.9


@pytest.mark.parametrize("shift", [50, -50])
def test_an_unrepresentative_start_warns_once(shift):
    frame = pd.DataFrame(X, columns=list("abcd"))
    stream = Stream(warmup_rows=100, n_hidden=10).update(frame, Y)
    with pytest.warns(UserWarning, match="column 'c' lie far outside") as caught:
        fed(stream, frame.assign(c=frame.c + shift)[list("dcba")], Y, 5)
    assert len(caught) == 1


def test_declared_classes_are_kept_and_enforced():
    stream = Stream(hidden=LAYER, classes=["c", "a", "b", "z"]).update(X, LABELS)
    assert stream.model().classes.tolist() == ["a", "b", "c", "z"]
    assert stream.model().score(X, LABELS) > 0.7
    with pytest.raises(ValueError, match="unknown class 'q'"):
        stream.update(X[:1], ["q"])


def test_a_wrong_guess_of_the_task_is_not_silent():
    stream = Stream(hidden=LAYER, warmup_rows=5).update(X[:6], np.arange(6) % 2)
    with pytest.raises(ValueError, match="task='regression'"):
        stream.update(X[:50], np.arange(50))
    with pytest.raises(ValueError, match="single class"):
        Stream().update(X[:3], [1, 1, 1]).model()
    with pytest.raises(ValueError, match="no rows"):
        Stream().model()


@pytest.mark.parametrize("size", [2, 100])
def test_a_rejected_or_interrupted_batch_changes_nothing(size, monkeypatch):
    stream = fed(Stream(hidden=random_layer(4, 9, activation="relu"), warmup_rows=1), X, Y, 100)
    before = pickle.dumps(stream)
    A, B = X[:size], Y[:size]
    for *bad, message in (
        (A * np.nan, B, "^X has a missing value"),
        (A, B * np.inf, "^y has .*infinity"),
        (A[:, :3], B, "^X has 3 columns"),
        (A, B[:, 0], "^y .*alike"),
        (A * 1e200, B, "overflows"),
        (A, B * 1e200, "^y has values vastly larger"),
    ):
        with pytest.raises(ValueError, match=message):
            stream.update(*bad)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("fastelm._operator.summary.RowSummary.merge", interrupt)
    with pytest.raises(KeyboardInterrupt):
        stream.update(X, Y)
    assert pickle.dumps(stream) == before


def test_the_callers_buffer_may_be_reused():
    stream, buffer = Stream(hidden=LAYER, ridge=1), np.empty((1, 4))
    for buffer[0], y in zip(X[:60], Y[:60], strict=True):
        stream.update(buffer, [y])
    assert_same_outputs(
        stream.model(), fastelm.fit(X[:60], Y[:60], hidden=LAYER, solver=LeastSquares(1))
    )


@pytest.mark.parametrize("saved_at", [0, 50, 310])
@pytest.mark.parametrize(("y", "ridge"), [(Y, 0), (LABELS, "auto")])
def test_saving_and_loading_goes_on_exactly(saved_at, y, ridge, tmp_path):
    stream = Stream(n_hidden=20, ridge=ridge, warmup_rows=200, forgetting=0.999, rng=0)
    fed(stream, X[:saved_at], y[:saved_at], 10).save(tmp_path / "stream")
    copies = (stream, Stream.load(tmp_path / "stream"), pickle.loads(pickle.dumps(stream)))
    first, *others = (fed(copy, X[saved_at:], y[saved_at:], 10).model() for copy in copies)
    for other in others:
        assert_same_outputs(other, first, 0)
        assert other.sharpness == first.sharpness
    with pytest.raises(fastelm.FileFormatError, match="not a fastelm model"):
        fastelm.load(tmp_path / "stream")


def test_a_stream_killed_while_saving_resumes_to_the_same_model(tmp_path):
    np.savez(tmp_path / "data.npz", X=X, Y=Y)
    Stream(hidden=LAYER, ridge=0.1, warmup_rows=1).save(tmp_path / "stream")
    script = """
import fastelm, numpy, time
data, stream = dict(numpy.load("data.npz")), fastelm.Stream.load("stream")
for row in range(900):
    stream.update(data["X"][row : row + 1], data["Y"][row : row + 1]).save("stream")
    print(flush=True)
time.sleep(60)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE
    ) as child:
        child.stdout.read(30)
        child.kill()
    stream = Stream.load(tmp_path / "stream")
    assert stream.n_samples >= 30
    fed(stream, X[stream.n_samples :], Y[stream.n_samples :], 100)
    assert_same_outputs(stream.model(), fastelm.fit(X, Y, hidden=LAYER, solver=LeastSquares(0.1)))


@pytest.mark.parametrize(
    "changes",
    [
        {"gram.spread": np.ones((3, 3))},
        {"sample.X": np.ones((2, 4))},
        {"unit": np.zeros(2)},
        {"gram.n_rows": -1},
    ],
)
def test_inconsistent_files(changes, tmp_path):
    Stream(hidden=LAYER, warmup_rows=1).update(X, Y).save(path := tmp_path / "stream.npz")
    with np.load(path) as file:
        entries = dict(file) | changes
    np.savez(path, **entries)
    with pytest.raises(fastelm.FileFormatError):
        Stream.load(path)


def merged_pair(ours, theirs, first_y, second_y):
    X, _ = smooth_data(len(first_y))
    layer = random_layer(4, 5)
    first = Stream(**{"hidden": layer} | ours).update(X, first_y)
    return first.merge(Stream(hidden=layer, **theirs).update(X, second_y))


@pytest.mark.parametrize("warmup_rows", [1, 5000])
def test_merged_streams_do_not_age_each_other(warmup_rows):
    settings = {"forgetting": 0.99, "ridge": 1, "task": "regression", "warmup_rows": warmup_rows}
    model = merged_pair(settings, settings, np.zeros(600), np.ones(600)).model()
    assert_allclose(model.predict(np.eye(4)), 0.5)


@pytest.mark.parametrize(
    ("ours", "first_y", "message"),
    [
        ({"task": "regression"}, np.linspace(0, 1, 40), "same task"),
        ({}, np.linspace(0, 1, 40), "taken for classes"),
        ({"hidden": "auto", "n_hidden": 50}, np.arange(40) % 2, "n_hidden=50"),
    ],
)
def test_a_merge_cannot_override_the_task_or_the_size(ours, first_y, message):
    with pytest.raises(ValueError, match=message):
        merged_pair(ours, {"warmup_rows": 1}, first_y, np.arange(40) % 2)


def test_a_merge_keeps_declared_classes(iris):
    other = Stream(hidden=random_layer(4, 5)).update(iris[0][:100], iris[1][:100])
    assert Stream(classes=[0, 1, 2]).merge(other).model().classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize("ours", ["drawn", "given", "settled"])
@pytest.mark.parametrize("swap", [False, True])
def test_a_stream_that_is_warming_up_merges_with_any_other(ours, swap):
    X, _ = smooth_data(300)
    y = np.rint(100 * X[:, 0]).astype(int)  # its first five values alone would pass for classes
    settings = {"forgetting": 0.99, "ridge": 1, "n_hidden": 8}
    extra = {"drawn": {}, "given": {"hidden": random_layer(4, 8)}, "settled": {"warmup_rows": 9}}
    pair = [
        Stream(**settings, **extra[ours]).update(X[5:], y[5:]),
        Stream(**settings).update(X[:5], y[:5]),
    ]
    model = pair[swap].merge(pair[not swap]).model()
    ages = np.r_[np.arange(5)[::-1], np.arange(295)[::-1]]
    H = hidden_matrix(model.hidden, X)
    beta, offset = ridge_by_svd(H, y, 1, 0.99**ages)
    assert_allclose(model.predict(X), H @ beta + offset, atol=1e-7)
