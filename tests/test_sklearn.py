import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_regression
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastelm
from fastelm._solvers import SOLVERS
from fastelm.sklearn import ELMClassifier, ELMRegressor, HiddenLayerTransformer
from tests.reference import random_layer, smooth_data

QUICK = [
    fastelm.Genetic(generations=50) if name == "genetic" else name for name in list(SOLVERS)[1:]
]


LOG_LINKED = [ELMRegressor(16, solver=family) for family in ("poisson", "gamma")]


@pytest.fixture
def positive_outputs(estimator, monkeypatch):
    """The check of several outputs overlooks the tag `positive_only`, which the others heed."""

    def positive_regression(**settings):
        X, Y = make_regression(**settings)
        return X, Y - Y.min() + 1

    if get_tags(estimator).target_tags.positive_only:
        monkeypatch.setattr("sklearn.utils.estimator_checks.make_regression", positive_regression)


@pytest.mark.usefixtures("positive_outputs")
@pytest.mark.filterwarnings("ignore")  # the checks provoke warnings, and look for those they want
@parametrize_with_checks(
    [
        ELMRegressor(),
        ELMClassifier(),
        HiddenLayerTransformer(),
        *LOG_LINKED,
        *(make(16, solver=solver) for make in (ELMRegressor, ELMClassifier) for solver in QUICK),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_estimator_is_the_model_of_fit(iris):
    expected = fastelm.fit(*iris, rng=3).predict_proba(iris[0])
    assert_array_equal(ELMClassifier(random_state=3).fit(*iris).predict_proba(iris[0]), expected)


def test_a_search_reaches_the_settings_of_solvers_and_nodes():
    X, y = smooth_data(300)
    grid = [
        {"solver__ridge": [1e-3, 1e9], "hidden__activation": ["tanh"]},
        {"solver": ["quantile"], "solver__quantile": [0.01]},
    ]
    search = GridSearchCV(ELMRegressor(30, random_state=0), grid, cv=3).fit(X, y)
    model = search.best_estimator_.model_
    assert (model.report.ridge, model.hidden.activation) == (1e-3, "tanh")
    assert search.best_estimator_.get_params()["solver__ridge"] == 1e-3
    with pytest.raises(ValueError, match="no setting 'alpha'"):
        ELMRegressor().set_params(solver__alpha=1)


@pytest.mark.parametrize(
    ("make", "same"),
    [(ELMRegressor, fastelm.LeastSquares(0.5)), (ELMClassifier, fastelm.GLM("logistic", 0.5))],
)
def test_a_ridge_on_the_default_keeps_its_readout(make, same, iris):
    estimator = make(20, random_state=0).set_params(solver__ridge=0.5).fit(*iris)
    expected = make(20, solver=same, random_state=0).fit(*iris)
    assert estimator.solver == fastelm.Auto(0.5)
    assert_array_equal(estimator.model_.output_weights, expected.model_.output_weights)
    assert estimator.partial_fit(*iris).model_.report.ridge == 0.5
    with pytest.raises(ValueError, match="Auto has no setting 'precision'"):
        make().set_params(solver__precision="fast")


@pytest.mark.parametrize("first_call", ["fit", "partial_fit"])
@pytest.mark.parametrize("ridge", [0, 0.5])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_partial_fit_equals_one_fit(first_call, ridge, n_classes):
    X, y = smooth_data(600)
    y = np.digitize(y, [0, 0.5][: n_classes - 1]) if n_classes else 30 * y + 7
    estimator = (ELMClassifier if n_classes else ELMRegressor)(
        20, solver=fastelm.LeastSquares(ridge)
    )
    getattr(estimator, first_call)(X[:200], y[:200])
    model = estimator.partial_fit(X[200:201], y[200:201]).partial_fit(X[201:], y[201:]).model_
    expected = fastelm.fit(X, y, hidden=model.hidden, solver=estimator.solver)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-7)
    assert not hasattr(ELMRegressor(solver="refine"), "partial_fit")


def test_feature_names(iris):
    frame = pd.DataFrame(iris[0], columns=list("abcd"))
    transformer = HiddenLayerTransformer(3).set_output(transform="pandas").fit(frame)
    assert transformer.transform(frame).columns[-1] == "hiddenlayertransformer2"
    with pytest.raises(ValueError, match="feature names"):
        ELMClassifier().fit(frame, iris[1]).predict(frame[list("dcba")])


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_the_model_and_a_given_layer_match_columns_by_name(call):
    X, y = smooth_data()
    frame = pd.DataFrame(X, columns=list("abcd"))
    shuffled = frame[list("cadb")]
    model = getattr(ELMRegressor(20, random_state=0), call)(frame, y).model_
    assert_allclose(model.predict(shuffled), model.predict(X), atol=1e-10)
    refitted = getattr(ELMRegressor(hidden=model.hidden), call)(shuffled, y)
    assert_allclose(refitted.predict(shuffled), model.predict(X), atol=1e-7)
    transformer = HiddenLayerTransformer(hidden=model.hidden).fit(shuffled)
    assert_allclose(transformer.transform(shuffled), model.transform(X), atol=1e-12)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "change", [{"solver__ridge": 9}, {"n_hidden": 3}, {"hidden": "normal"}, {"intercept": False}]
)
def test_partial_fit_refuses_a_changed_setting(iris, call, change):
    estimator = getattr(ELMClassifier(5), call)(*iris).set_params(**change)
    with pytest.raises(ValueError, match="has changed"):
        estimator.partial_fit(*iris)


def test_partial_fit_holds_to_the_classes(iris):
    X, y = iris
    with pytest.raises(ValueError, match="y has 2"):
        ELMClassifier(5).fit(X[:100], y[:100]).partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="class_weight has 7"):
        ELMClassifier(5, class_weight={7: 3}).partial_fit(X, y, classes=[0, 1, 2])


def test_partial_fit_takes_an_equal_layer_as_unchanged(iris):
    estimator = ELMClassifier(hidden=random_layer(4, 5), solver=fastelm.LeastSquares(0)).fit(*iris)
    before = estimator.decision_function(iris[0])
    estimator.set_params(hidden=random_layer(4, 5)).partial_fit(*iris)
    assert_allclose(estimator.decision_function(iris[0]), before, atol=1e-8)
    assert estimator._stream.n_samples == 300


@pytest.mark.parametrize("absent", [[1], [0, 2]])
@pytest.mark.parametrize("by", ["sample_weight", "class_weight"])
def test_a_class_that_weighs_nothing_stays_and_is_never_predicted(iris, absent, by):
    X, y = iris
    kept = ~np.isin(y, absent)
    estimator = ELMClassifier(10, random_state=0)
    if by == "class_weight":
        estimator.set_params(class_weight=dict.fromkeys(absent, 0))
    probabilities = estimator.fit(X, y, kept if by == "sample_weight" else None).predict_proba(X)
    assert estimator.classes_.tolist() == [0, 1, 2]
    assert_allclose(probabilities[:, absent], 0, atol=1e-15)
    assert {estimator.predict(1e3 * row[None])[0] for row in X} <= set(y[kept])
    if len(absent) == 1:
        without = ELMClassifier(10, random_state=0).fit(X[kept], y[kept])
        assert_allclose(probabilities[:, [0, 2]], without.predict_proba(X), atol=1e-9)
        assert estimator.partial_fit(X[:3], y[:3]).predict_proba(X).shape == (150, 3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bagging_with_a_class_that_some_bags_lack(iris, n_classes):
    rows = np.r_[: 50 * (n_classes - 1), 149]
    bag = BaggingClassifier(ELMClassifier(10), 12, random_state=0).fit(iris[0][rows], iris[1][rows])
    assert any(len(rows) - 1 not in drawn for drawn in bag.estimators_samples_)
    assert bag.score(iris[0][rows[:-1]], iris[1][rows[:-1]]) == 1


def test_class_weight_may_name_a_class_that_the_fold_lacks(iris):
    X, y = iris[0][:100], iris[1][:100]
    found = ELMClassifier(5, class_weight={0: 1, 1: 3, 2: 9}, random_state=0).fit(X, y)
    expected = fastelm.fit(X, y, n_hidden=5, class_weight={1: 3}, rng=0)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-12)
    for bad, message in (({"0": 2, "1": 1}, "class_weight"), ({0: -1}, "at least 0")):
        with pytest.raises(ValueError, match=message):
            ELMClassifier(5, class_weight=bad).fit(X, y)


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize("make", [ELMRegressor, ELMClassifier])
def test_one_number_weighs_every_row(iris, make, call):
    layer = random_layer(4, 5)
    weighted = getattr(make(hidden=layer, solver=fastelm.LeastSquares(4)), call)(
        *iris, sample_weight=2
    )
    plain = getattr(make(hidden=layer, solver=fastelm.LeastSquares(2)), call)(*iris)
    assert_allclose(weighted.model_.output_weights, plain.model_.output_weights, atol=1e-10)


def test_a_numpy_integer_is_the_same_seed(iris):
    first, second = (ELMRegressor(5, random_state=s).fit(*iris) for s in (3, np.int64(3)))
    assert_array_equal(first.predict(iris[0]), second.predict(iris[0]))


def test_nothing_private_is_imported_from_scikit_learn():
    paths = Path(fastelm.sklearn.__file__).parent.glob("*.py")
    tree = ast.parse("".join(path.read_text("utf-8") for path in paths))
    imports = [
        n
        for n in ast.walk(tree)
        if isinstance(n, ast.ImportFrom) and n.module.startswith("sklearn")
    ]
    names = [f"{node.module}.{alias.name}" for node in imports for alias in node.names]
    assert names
    assert [name for name in names if "._" in name] == []
