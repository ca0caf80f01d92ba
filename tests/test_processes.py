"""Every solver in awkward processes. Each case runs in an interpreter of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._kernels.targets import LEVELS, Target, own_target
from tests.solver_sweep import EVERY_SOLVER

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
PRELUDE = """
import sys, numba, numpy as np, fastelm
from fastelm._solvers import SOLVERS
from tests.solver_sweep import EVERY_SOLVER, suited
from threadpoolctl import threadpool_info

rng = np.random.default_rng(0)
X = rng.standard_normal((N_ROWS, 6))
y = np.sin(X[:, 0]) + 0.3 * rng.standard_normal(len(X))

def answers(_=None, names=EVERY_SOLVER):
    settings, quick = dict(n_hidden=N_HIDDEN, rng=0, n_threads=2), fastelm.Genetic(generations=20)
    models = [
        fastelm.fit(X, suited(y, name), solver=quick if name == "genetic" else name, **settings)
        for name in names
    ]
    return np.array([model.decision_function(X, n_threads=2) for model in models])

def thread_settings():
    blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return numba.get_num_threads(), blas

def compilations():
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("fastelm._kernels.")]
    found = [value for module in modules for value in vars(module).values()]
    for _ in range(2):
        found += [v for table in found if isinstance(table, dict) for v in table.values()]
    kernels = {k for k in found if isinstance(k, numba.core.dispatcher.Dispatcher)}
    assert len(kernels) > 20
    return sorted(k.py_func.__qualname__ for k in kernels if k.stats.cache_misses)
"""


def start(code, *, size=(6000, 24), cwd=None, **environment):
    script = f"N_ROWS, N_HIDDEN = {size}\n{PRELUDE}\n{code}"
    environment = {name: str(value) for name, value in environment.items()}
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])  # for `tests`; it follows `cwd`
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    inherited = {k: v for k, v in os.environ.items() if cwd is None or k != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=cwd, env=inherited | environment, **pipes
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run(code, **settings):
    return finish(start(code, **settings))


@pytest.fixture(autouse=True, scope="module")
def warm_cache():
    run("fastelm.warmup()", NUMBA_NUM_THREADS=2)


@pytest.fixture
def install(tmp_path):
    """A folder with a copy of the package and no compiled code."""
    source = Path(fastelm.__file__).parent
    shutil.copytree(source, tmp_path / "fastelm", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.fixture(params=["omp", "workqueue"])
def layer(request):
    if request.param == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    return {"NUMBA_THREADING_LAYER": request.param, "NUMBA_NUM_THREADS": 2}


def test_eight_threads_at_once(layer):
    code = """
from concurrent.futures import ThreadPoolExecutor
numba.set_num_threads(1)
before, expected = thread_settings(), answers()
with ThreadPoolExecutor(8) as pool:
    print(all((found == expected).all() for found in pool.map(answers, range(8))))
print(thread_settings() == before, numba.threading_layer())
"""
    assert run(code, **layer).split() == ["True", "True", layer["NUMBA_THREADING_LAYER"]]


@posix_only
def test_a_forked_child_after_a_parallel_fit(layer):
    code = """
import multiprocessing
expected = answers()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print((pool.apply_async(answers).get(120) == expected).all())
"""
    assert run(code, **layer) == "True"


def test_joblib_workers():
    code = """
from joblib import Parallel, delayed
found = Parallel(n_jobs=2)(delayed(answers)() for _ in range(2))
print(np.allclose(found, answers(), rtol=0, atol=1e-12))
"""
    assert run(code) == "True"


def test_a_thread_that_outlives_the_main_one():
    code = """
import threading
expected = answers()
late = lambda: (threading.main_thread().join(), print((answers() == expected).all()))
threading.Thread(target=late).start()
"""
    assert run(code) == "True"


def test_after_warmup_nothing_compiles_whatever_the_input():
    code = """
answers()
frozen = X[:300].copy(); frozen.flags.writeable = False
for data in (frozen, np.asfortranarray(X[:300]), X[:600:2, ::2], X[:300, :1], X[:300].astype("f4")):
    for solver in ("auto", *SOLVERS):
        for target, weights in ((y[:300] > 0, None), (X[:300, :2], frozen[:, 0] ** 2)):
            model = fastelm.fit(data, target, solver=solver, n_hidden=3, sample_weight=weights)
            model.predict(data), model.predict(data[:1]), model.transform(data)
    fastelm.Stream(n_hidden=5, warmup_rows=9).update(data, y[:300]).update(data, y[:300]).model()
    fastelm.Stream(n_hidden=5, precision="fast").update(data, y[:300], frozen[:, 0] ** 2).model()
    for ridge in (0, "auto"):
        fastelm.fit(data, y[:300], hidden="normal", n_hidden=5, solver=fastelm.LeastSquares(ridge))
    fastelm.fit(data, np.arange(300) % 70, task="classification", n_hidden=5)
    fastelm.IncrementalQR(y[:300]).add(data), fastelm.sigmoid(data)
print(compilations())
"""
    assert run(code, NUMBA_NUM_THREADS=2) == "[]"


FAST_FIT = """
stream = fastelm.Stream(hidden="uniform", n_hidden=70, ridge=1, precision="fast", rng=0)
print(stream.update(X, y).model().predict(X).tolist())
"""


def test_the_integer_kernels_run_as_generic_code_and_as_plain_python(tmp_path):
    settings = (
        {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": tmp_path},
        {"NUMBA_DISABLE_JIT": 1},
    )
    started = [start(FAST_FIT, size=(600, 3), **environment) for environment in settings]
    expected = json.loads(run(FAST_FIT, size=(600, 3)))
    for process in started:
        assert_allclose(json.loads(finish(process)), expected, rtol=0, atol=1e-3)


def test_a_small_default_fit_loads_none_of_the_other_routes_kernels():
    code = """
fastelm.fit(X, y > 0)
kernels = vars(sys.modules["fastelm._kernels.small_ridge"]).values()
print("fastelm._kernels.rounding" in sys.modules, any(getattr(k, "signatures", 0) for k in kernels))
"""
    assert run(code, size=(150, 3)) == "False False"


def test_a_default_fit_does_without_the_slow_parts_of_scipy():
    slow = {"scipy.optimize", "scipy.special", "scipy.stats"}
    assert run(f"fastelm.fit(X, y)\nprint({slow} & set(sys.modules))", size=(150, 3)) == "set()"


def test_the_modules_of_old_pickles_come_only_on_demand():
    code = """
import importlib
print("fastelm._core" in sys.modules, importlib.import_module("fastelm._core.nodes").RandomNodes)
"""
    assert run(code) == "False <class 'fastelm.RandomNodes'>"


def test_import_is_light():
    optional = {"sklearn", "matplotlib", "onnx", "dask", "tqdm"}
    code = f"from fastelm import *; print(compilations(), {optional} & set(sys.modules))"
    assert run(code) == "[] set()"


@pytest.mark.parametrize(
    ("extra", "package"), [("sklearn",) * 2, ("plots", "matplotlib"), ("onnx",) * 2]
)
def test_a_missing_extra_names_the_install_command(extra, package):
    code = (
        f"sys.modules[{package!r}] = None\ntry: fastelm.{extra}\nexcept ImportError as e: print(e)"
    )
    assert f'pip install ".[{extra}]"' in run(code)


# The cache treats all kernels alike, so a few show what a cold process does.
ANSWERS = """
import json
model = fastelm.fit(X, y, hidden="normal", n_hidden=3, solver=fastelm.LeastSquares(1), rng=0)
print(json.dumps([model.predict(X).tolist(), compilations() != []]))
"""
TINY = (60, 3)


def assert_usual_answers(output, usual, *, compiled):
    answers, has_compiled = json.loads(output)
    assert_allclose(answers, usual, rtol=0, atol=1e-9)
    assert has_compiled == compiled


@pytest.fixture(scope="module")
def usual():
    return json.loads(run(ANSWERS, size=TINY))[0]


def test_no_writable_cache(install, usual):
    # Files in the folders' places stop even root, whom permissions would not.
    for blocked in (install / "fastelm/_kernels/__pycache__", install / "home"):
        blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), install / "home")
    assert_usual_answers(run(ANSWERS, size=TINY, cwd=install, **homes), usual, compiled=True)
    assert not list(install.rglob("*.nbc"))


def test_cold_processes_at_once_then_an_upgrade_of_one_callee(install, usual):
    for process in [start(ANSWERS, size=TINY, cwd=install) for _ in range(3)]:
        assert_usual_answers(finish(process), usual, compiled=True)
    assert_usual_answers(run(ANSWERS, size=TINY, cwd=install), usual, compiled=False)

    probe = "print(fastelm.sigmoid(z := np.zeros(9), z)[0])"
    assert run(probe, cwd=install) == "0.5"
    callee = install / "fastelm/_kernels/elementary.py"
    callee.write_text(
        callee.read_text("utf-8").replace("return base / (", "return 2 * base / ("), "utf-8"
    )
    assert run(probe, cwd=install) == "1.0"


def test_helpers_compile_the_signatures_that_a_default_fit_uses():
    code = """
from fastelm._kernels.ahead import slow_kernels
fastelm.fit(X, np.sign(X[:, 0]) * np.sign(X[:, 1]) + y / 9, rng=0).predict(X)
print([kernel.signatures == [signature] for kernel, signature in slow_kernels()])
"""
    assert run(code, size=(1000, 3)) == "[True, True, True]"


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_kernel_comes_from_its_helper_or_else_is_compiled(is_killed, tmp_path):
    code = f"""
from fastelm._kernels import ahead, cache
kernel, signature = ahead.slow_kernels()[-1]
ahead._missing = lambda: [2]
ahead.compile_ahead(2)
(helper,) = cache.HELPERS.values()
if {is_killed}:
    helper.kill()
kernel.compile(signature)
import gc
print(compilations(), gc.isenabled())
"""
    expected = ["sum_grids"] * is_killed
    assert run(code, NUMBA_CACHE_DIR=tmp_path) == f"{expected} True"


@posix_only
def test_ctrl_c_ends_each_long_fit_and_the_next_fit_works():
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
before, expected = thread_settings(), dict(zip(EVERY_SOLVER, answers()))
A, b = rng.standard_normal((300_000, 6)), rng.standard_normal(300_000)
long_fits = {
    "auto": ("auto", 3000),
    "least_squares": (fastelm.LeastSquares(0), 1500),
    "incremental": (fastelm.Incremental(1, early_stopping=False), 1000),
    "quantile": (fastelm.Quantile(ridge=1), 400),
    "genetic": (fastelm.Genetic(generations=10**6), 20),
    "back_allocation": (fastelm.BackAllocation(method="alternation", rtol=0, max_rounds=10**6), 20),
    "refine": (fastelm.Refine(decay=1e-3, rtol=0, max_rounds=10**6), 20),
    "prune": (fastelm.Prune(), 1500),
    **{family: (family, 2000) for family in ("logistic", "poisson", "gamma", "tweedie")},
    "huber": ("huber", 2000),
}
for name in EVERY_SOLVER:
    solver, size = long_fits[name]
    try:
        print("started", flush=True)
        fastelm.fit(A, suited(b, name), solver=solver, n_hidden=size)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        is_same = (answers(names=[name]) == expected[name]).all()
        print(is_same and thread_settings() == before, flush=True)
"""
    with start(code) as process:
        try:
            for _ in EVERY_SOLVER:
                assert process.stdout.readline() == "started\n"
                time.sleep(0.7)
                process.send_signal(signal.SIGINT)
                assert [process.stdout.readline() for _ in range(2)] == ["interrupted\n", "True\n"]
        finally:
            process.kill()


def test_the_kernels_run_as_plain_python():
    plain, compiled = (
        json.loads(run("print(answers().tolist())", size=TINY, NUMBA_DISABLE_JIT=flag))
        for flag in (1, 0)
    )
    assert_allclose(plain, compiled, rtol=0, atol=1e-6)


@posix_only
@pytest.mark.parametrize("held", ["compiler", "blas", "property"])
def test_a_fork_while_another_thread_holds_a_lock(held):
    code = f"""
import os, signal, threading, time
from numba.core.compiler_lock import global_compiler_lock
from fastelm._runtime.blas_threads import serial_blas
inside = threading.Event()
def linger():
    inside.set(), time.sleep(0.5)
def hold():
    if {held!r} == "property":
        sys.setprofile(lambda frame, event, _: frame.f_code.co_name == "_network" and linger())
        return fastelm.fit(X, y, n_hidden=3).predict(X)
    with global_compiler_lock if {held!r} == "compiler" else serial_blas.lock:
        linger()
threading.Thread(target=hold).start()
assert inside.wait(60)
if not os.fork():
    signal.alarm(60)
    fastelm.fit(X, y, n_hidden=3).predict(X)
    os._exit(0)
print(os.wait()[1])
"""
    assert run(code, size=TINY) == "0"


@posix_only
def test_a_fork_after_the_users_own_parallel_code(layer):
    code = """
import os, numba, numpy as np, fastelm
numba.njit(parallel=True)(lambda a: (2 * a).sum())(np.ones(1000))
if not os.fork():
    X = np.random.default_rng(0).random((2000, 3))
    fastelm.fit(X, X.sum(1), solver=fastelm.Genetic(generations=2), n_hidden=8, n_threads=2)
    os._exit(0)
print(os.wait()[1])
"""
    environment = os.environ | {name: str(value) for name, value in layer.items()}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"0"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce it")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_ulimit_is_heeded(limit):
    code = f"""
import resource
resource.setrlimit(resource.{limit}, (3 << 30, 3 << 30))
vast = np.broadcast_to(0.0, (10**8, 6))
try: fastelm.fit(X, y, hidden="normal", n_hidden=5, n_threads=1).transform(vast)
except fastelm.MemoryLimitError as error: print(error)
"""
    assert re.search(
        r"4\.8 GB of memory, but only [0-3]\.\d GB", run(code, size=TINY, OPENBLAS_NUM_THREADS=1)
    )


@posix_only
def test_compiling_is_announced_once_and_only_to_a_person(tmp_path):
    code = """
import io
sys.stderr = type("Screen", (io.StringIO,), {"isatty": lambda self: IS_TERMINAL})()
fastelm.sigmoid(np.zeros(3)), fastelm.sigmoid(np.zeros(3, "f4"))
print(sys.stderr.getvalue().count("compiling"))
"""
    runs = (False, "log"), (True, "screen"), (True, "screen")
    found = [run(f"IS_TERMINAL = {own}{code}", NUMBA_CACHE_DIR=tmp_path / to) for own, to in runs]
    assert found == ["0", "1", "0"]


@pytest.mark.skipif(not own_target().level, reason="wheels carry kernels for x86-64 levels")
def test_a_wheel_carries_its_kernels_to_a_place_that_cannot_be_written(tmp_path, usual):
    script = Path(__file__).parents[1] / ".ci" / "wheel"
    subprocess.run([sys.executable, script, tmp_path, "--levels", own_target().level], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    for blocked in (tmp_path / "fastelm/_kernels/__pycache__", tmp_path / "home"):
        blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), tmp_path / "home")
    assert_usual_answers(run(ANSWERS, size=TINY, cwd=tmp_path, **homes), usual, compiled=False)

    probe = "print(fastelm.sigmoid(z := np.zeros(9), z)[0], compilations() != [])"
    assert run(probe, cwd=tmp_path, NUMBA_CPU_NAME="generic", **homes) == "0.5 True"
    (source := tmp_path / "fastelm/_kernels/rows.py").write_bytes(source.read_bytes() + b"\n")
    assert run(probe, cwd=tmp_path, **homes) == "0.5 True"


def test_code_runs_only_where_all_its_instructions_are():
    avx2, avx512, vnni = LEVELS.values()
    zen = Target("znver3", f"{avx2.features},+sse4a,+sha,-avx512f")
    haswell = Target("haswell", f"{avx2.features},+aes,-sse4a,-avx512f")
    assert [zen.can_run(other) for other in (avx2, haswell, avx512)] == [True, True, False]
    assert [haswell.can_run(other) for other in (avx2, zen, Target("znver3", ""))] == [
        True,
        False,
        False,
    ]
    assert [avx512.can_run(other) for other in (avx512, vnni)] == [True, False]
