"""Whole-process time, over that of importing Numba and SciPy."""

import os
import shutil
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
from fastelm._kernels.targets import own_target

COLUMNS = harness.COLUMNS
FLOOR = "import numba, scipy.linalg"
FIT = "import fastelm, numpy; fastelm.fit(**numpy.load('iris.npz'))"


def run(code: str, folder: str, *, cold: bool = False, **more: str) -> None:
    """Bytecode is cached, as it is in an installed package; a cold run has no Numba cache."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty if cold else folder, "PYTHONPYCACHEPREFIX": folder}
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""} | more
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)


def unpacked_wheel(folder: Path) -> str:
    script = Path(__file__).parents[2] / ".ci" / "wheel"
    subprocess.check_output(
        [sys.executable, script, folder, "--levels", own_target().level], stderr=subprocess.STDOUT
    )
    shutil.unpack_archive(next(folder.glob("*.whl")), folder, "zip")
    return str(folder)


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        X, y = load_iris(return_X_y=True)
        np.savez(Path(folder, "iris.npz"), X=X, y=y)
        floor, fit = partial(run, FLOOR, folder), partial(run, FIT, folder)
        wheel = unpacked_wheel(Path(folder, "wheel"))
        for work, call, rounds in (
            ("`import fastelm`", partial(run, "import fastelm", folder), 5),
            ("import and fit iris", fit, 3),
            ("the same, with an empty cache", partial(fit, cold=True), 1),
            ("that, from a wheel with kernels", partial(fit, cold=True, PYTHONPATH=wheel), 3),
        ):
            calls = {"fastelm": call, FLOOR: floor}
            times, _ = race(calls, rounds, warm_up=rounds > 1, own=calls, paired=True)
            yield within(work, times, FLOOR)
