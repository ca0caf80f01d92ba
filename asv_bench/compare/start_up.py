"""Whole-process time, over that of importing Numba and SciPy's linear algebra."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from asv_bench.compare import harness
from asv_bench.compare.harness import Row, race, within
from fastelm._solvers import SOLVERS

COLUMNS = harness.COLUMNS
FLOOR = "import numba, scipy.linalg"
FIT = "import fastelm, numpy; fastelm.fit(**numpy.load('iris.npz'), solver={!r})"


def run(code: str, folder: str, *, cold: bool = False) -> None:
    """Bytecode is cached, as it is in an installed package; a cold run has no Numba cache."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty if cold else folder, "PYTHONPYCACHEPREFIX": folder}
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        X, y = load_iris(return_X_y=True)
        np.savez(Path(folder, "iris.npz"), X=X, y=y)
        floor, default_fit = partial(run, FLOOR, folder), FIT.format("least_squares")
        for work, code, cold, rounds, target in (
            ("`import fastelm`", "import fastelm", False, 9, 1.2),
            ("import and fit iris, warm cache", default_fit, False, 7, 2),
            ("the same, empty cache", default_fit, True, 3, 6),
            *(
                (f"`{name}`, empty cache", FIT.format(name), True, 2, 15)
                for name in list(SOLVERS)[1:]
            ),
        ):
            times, _ = race(
                {"fastelm": partial(run, code, folder, cold=cold), FLOOR: floor},
                rounds,
                warm_up=not cold,
            )
            yield within(work, times, FLOOR, target)
