"""Whatever the shapes, types and scales: a model that holds together, or a clear error."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastelm
from tests.reference import hidden_matrix
from tests.solver_sweep import EVERY_SOLVER

scales = st.sampled_from([1e-150, 1e-8, 1, 1e8, 1e150])


@settings(max_examples=400)
@given(
    solver=st.sampled_from(EVERY_SOLVER),
    shape=st.tuples(st.sampled_from([1, 2, 3, 11, 70]), st.sampled_from([1, 2, 13])),
    n_hidden=st.sampled_from([1, 2, 9, 33]),
    kind=st.sampled_from(["float", "float32", "int8", "bool"]),
    target=st.sampled_from(["one", "two", "classes"]),
    x_scale=scales,
    y_scale=scales,
    intercept=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_small_problem(
    solver, shape, n_hidden, kind, target, x_scale, y_scale, intercept, weighted, seed
):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape)
    X = {"float": X * x_scale, "bool": X > 0}.get(kind, (2 * X).astype(kind))
    numbers = y_scale * rng.standard_normal((len(X), 2)) + 0.5 * (y_scale == 1)
    if solver in ("poisson", "gamma", "tweedie", "huber"):  # for quantities, within 1e±100
        numbers, target = np.abs(numbers) ** 0.5, target.replace("classes", "one")
    target = "classes" if solver == "logistic" else target
    y = {"one": numbers[:, 0], "two": numbers, "classes": rng.integers(3, size=len(X))}[target]
    task = "classification" if target == "classes" else "regression"
    weights = rng.lognormal(size=len(X)) if weighted else None
    options = {"n_hidden": n_hidden, "intercept": intercept, "sample_weight": weights, "task": task}
    try:
        model = fastelm.fit(X, y, solver=solver, rng=seed, **options)
    except ValueError as error:
        complaint = str(error)
    else:
        H = hidden_matrix(model.hidden, X.astype(float))
        size = np.abs(model.output_weights).sum() + np.abs(model.intercept).sum()
        expected = H @ model.output_weights + model.intercept
        assert_allclose(model.decision_function(X), expected, rtol=0, atol=1e-9 * size)
        assert not np.isnan(model.report.history).any()
        return
    if "on 1 sample" in complaint:  # a GLM has nothing to choose its ridge on
        assert len(X) == 1
    else:
        assert "single class" in complaint
        assert len(set(y)) == 1
