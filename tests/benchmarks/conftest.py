import os

import pytest

import fastelm
from tests.benchmarks.turns import Turns

ROUNDS = 40


@pytest.fixture(scope="session")
def turns():
    return Turns.from_environment(os.environ)


@pytest.fixture
def gate(benchmark, turns):
    """Time `calls` calls a round, taking turns with the other revision if there is one."""
    benchmark.extra_info["package"] = fastelm.__file__

    def run(call, calls=1):
        def one_round():
            for _ in range(calls):
                result = call()
            return result

        return benchmark.pedantic(one_round, setup=turns.wait, rounds=ROUNDS, warmup_rounds=2)

    return run
