"""Run the working tree's gates on two copies of the package, side by side."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.turns import VARIABLE

ROOT = Path(__file__).resolve().parents[2]
_GATES = "tests/benchmarks"
_PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--confcutdir", _GATES)
_ENVIRONMENT = {
    **os.environ,
    **{f"{pool}_NUM_THREADS": "1" for pool in ("NUMBA", "OPENBLAS", "OMP", "MKL")},
    "PYTEST_ADDOPTS": "",  # a filter would hide gates
}


class GateError(Exception):
    """The comparison could not be made."""


def _git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    if done.returncode:
        raise GateError(f"git {' '.join(arguments)}: {done.stderr.decode().strip()}")
    return done.stdout


def gate_names(tree):
    if not (tree / _GATES).is_dir():
        return set()
    done = subprocess.run(
        [*_PYTEST, "--collect-only", _GATES],
        cwd=tree,
        env=_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise GateError(f"the gates of {tree} cannot be collected:\n{done.stdout}{done.stderr}")
    return {line.partition("::")[2] for line in done.stdout.splitlines() if "::" in line}


def with_our_gates(tree):
    """Both sides must do the same work, whatever has happened to the gates between them."""
    for part in (_GATES, "asv_bench/suite"):
        shutil.rmtree(tree / part, ignore_errors=True)
        shutil.copytree(ROOT / part, tree / part, ignore=shutil.ignore_patterns("__pycache__"))
    return tree


def unpack(revision):
    """Return a folder with that revision, and the names of its own gates.

    The folder is kept, and with it the compiled kernels.
    """
    commit = _git("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()
    tree = ROOT / ".asv" / "gates" / commit
    listed = tree / "gate_names.json"
    if not listed.exists():
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=_git("archive", commit), cwd=tree, check=True)
        listed.write_text(json.dumps(sorted(gate_names(tree))))
    return with_our_gates(tree), set(json.loads(listed.read_text()))


def _start(tree, names, pipes, leads, folder):
    gates = [f"{_GATES}/test_gates.py::{name}" for name in sorted(names)]
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            [*_PYTEST, f"--benchmark-json={folder / 'json'}", *gates],
            cwd=tree,
            env=_ENVIRONMENT | {VARIABLE: f"{pipes[0]} {pipes[1]} {leads:d}"},
            pass_fds=pipes,
            stdout=log,
            stderr=log,
        )


def _read(tree, status, folder):
    if status:
        raise GateError(f"the gates failed to run in {tree}:\n{(folder / 'log').read_text()}")
    results = json.loads((folder / "json").read_text() or '{"benchmarks": []}')["benchmarks"]
    for package in {result["extra_info"]["package"] for result in results}:
        if Path(package).resolve().parents[1] != tree.resolve():
            raise GateError(f"the gates of {tree} measured another copy, {package}")
    return {result["name"]: result["stats"]["data"] for result in results}


def measure(trees, names):
    """Return, for each of two trees, the seconds of each round of each gate."""
    there, back = os.pipe(), os.pipe()
    ends = (back[0], there[1]), (there[0], back[1])
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        folders = Path(first), Path(second)
        runs = [_start(trees[side], names, ends[side], side == 0, folders[side]) for side in (0, 1)]
        for end in (*there, *back):
            os.close(end)
        return list(map(_read, trees, [run.wait() for run in runs], folders))
