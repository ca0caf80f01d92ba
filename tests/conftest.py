import gc

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_iris

import fastelm

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(50_000)  # a full collection walks all the tests and libraries


def pytest_sessionstart(session):
    if session.config.getoption("numprocesses", None):  # or each worker would compile every kernel
        fastelm.warmup()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def small_samples(request, monkeypatch):
    """A sample that holds every row is fitted in memory, and would leave the passes untested."""
    if "large" in request.path.parts:
        monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 500)
