import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import svdvals

import fastelm
from fastelm import plots
from tests.reference import smooth_data

X, Y = smooth_data()


@pytest.fixture
def ax():
    return Figure().subplots()


def test_growth_curve(ax):
    model = fastelm.fit(X, Y, solver="incremental", rng=0)
    training, validation, kept = plots.growth_curve(model, ax).lines
    assert_array_equal(training.get_ydata(), model.report.training_rmse)
    assert_array_equal(validation.get_ydata(), model.report.validation_rmse)
    assert kept.get_xdata()[0] == model.n_hidden
    with pytest.raises(ValueError, match="ridge='auto'"):
        plots.ridge_path(model)


def test_ridge_path(ax):
    model = fastelm.fit(X, Y, rng=0)
    path, chosen = plots.ridge_path(model, ax).lines
    assert min(path.get_ydata()) == model.report.ridge_criterion.min()
    criterion = dict(zip(model.report.ridges, model.report.ridge_criterion, strict=True))
    assert_array_equal(path.get_ydata(), [criterion[ridge] for ridge in path.get_xdata()])
    assert chosen.get_xdata()[0] == model.report.ridge
    with pytest.raises(ValueError, match="incremental"):
        plots.growth_curve(model)


def test_singular_values(ax, iris):
    model = fastelm.fit(*iris, hidden="uniform", n_hidden=200, rng=0)
    values, rank = plots.singular_values(model, iris[0], ax).lines
    assert_allclose(np.square(values.get_ydata()).sum(), np.square(model.transform(iris[0])).sum())
    assert rank.get_xdata()[0] == 149
    assert_allclose(values.get_ydata(), svdvals(model.transform(iris[0])), atol=1e-11)


def test_convergence_on_a_new_figure():
    matplotlib.use("agg")
    model = fastelm.fit(X, Y, solver="refine", rng=0)
    ax = plots.convergence(model)
    assert_array_equal(ax.lines[0].get_ydata(), model.report.history)
    pyplot.close(ax.figure)
