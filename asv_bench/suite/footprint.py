"""Start-up time and peak memory, each of a whole process."""

import subprocess
import sys

import fastelm

from . import inputs, workloads

_FIT = """
import numpy, fastelm
X = numpy.random.default_rng(0).random((150, 4))
fastelm.fit(X, (3 * X[:, 0]).astype(int), rng=0)
"""
_EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""


class StartUp:
    timeout = 300
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup_cache(self) -> None:
        subprocess.run([sys.executable, "-c", _FIT], check=True)

    def timeraw_import(self) -> str:
        return "import fastelm"

    def timeraw_fit_with_warm_cache(self) -> str:
        return _FIT

    def timeraw_fit_with_empty_cache(self) -> tuple[str, str]:
        return _FIT, _EMPTY_CACHE


class Memory:
    """With 200 nodes. H would take 80 MB and 800 MB; X takes 8 MB and 80 MB."""

    param_names = ("n_samples",)
    params = ((50_000, 500_000),)
    timeout = 300

    def setup_cache(self) -> None:
        """Compile in another process, since that takes more memory than the work does."""
        workloads.fit((5000, 20, 200))
        workloads.streaming(2, 1000)
        workloads.growth(1000)

    def setup(self, n_samples: int) -> None:
        self.X, self.y = inputs.regression(n_samples, 20)
        self.layer = inputs.uniform_layer(20, 200)

    def peakmem_fit_and_predict(self, n_samples: int) -> None:
        solver = fastelm.LeastSquares(workloads.RIDGE)
        fastelm.fit(self.X, self.y, hidden=self.layer, solver=solver).predict(self.X)

    def peakmem_stream(self, n_samples: int) -> None:
        workloads.stream(self.X, self.y, self.layer, 1000)

    def peakmem_incremental(self, n_samples: int) -> None:
        """On a tenth of the rows, because Q is as large as H."""
        workloads.grow(self.X[::10], self.y[::10], 200)


class RawMemory:
    """A default fit of 500,000 raw rows."""

    timeout = 300

    def setup_cache(self) -> None:
        workloads.raw_table(50_000)

    def peakmem_fit(self) -> None:
        fastelm.fit(*inputs.raw_table(500_000), rng=0)
