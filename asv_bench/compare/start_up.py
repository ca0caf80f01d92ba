"""Whole-process time, over that of importing Numba and SciPy."""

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

COLUMNS = harness.COLUMNS
FLOOR = "import numba, scipy.linalg"
FIT = "import fastelm, numpy; fastelm.fit(**numpy.load('iris.npz'))"


def run(code: str, folder: str, *, cold: bool = False) -> None:
    """Bytecode is cached, as it is in an installed package; a cold run has no Numba cache."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty if cold else folder, "PYTHONPYCACHEPREFIX": folder}
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        X, y = load_iris(return_X_y=True)
        np.savez(Path(folder, "iris.npz"), X=X, y=y)
        floor = partial(run, FLOOR, folder)
        for work, code, cold, rounds in (
            ("`import fastelm`", "import fastelm", False, 5),
            ("import and fit iris", FIT, False, 3),
            ("the same, with an empty cache", FIT, True, 1),
        ):
            times, _ = race(
                {"fastelm": partial(run, code, folder, cold=cold), FLOOR: floor},
                rounds,
                warm_up=not cold,
                own=("fastelm", FLOOR),
                paired=True,
            )
            yield within(work, times, FLOOR)
