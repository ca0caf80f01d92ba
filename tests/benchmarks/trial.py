"""Try the gates in a clone of HEAD: unchanged code must pass, and each slowed kernel must fail."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.revisions import ROOT

# The kernel's file, the statement that slows it, and the gate that must notice.
SLOWDOWNS = {
    "sigmoid mapping": (
        "activations.py",
        'ACTIVATE["sigmoid"][8] = _slowed(ACTIVATE["sigmoid"][8])',
        "test_sigmoid_mapping",
    ),
    "QR update": ("orthogonalize.py", "sweep = _slowed(sweep)", "test_qr_update"),
    "GA": ("evolution.py", "evolve_serially = _slowed(evolve_serially)", "test_genetic"),
    "α/V": ("allocation.py", "add_moments = _slowed(add_moments)", "test_back_allocation"),
}
_SLOWED = """
def _slowed(function):
    from time import perf_counter

    def call(*arguments):
        start = perf_counter()
        result = function(*arguments)
        end = start + 1.5 * (perf_counter() - start)
        while perf_counter() < end:
            pass
        return result

    return call

"""


def run_gates(title, clone):
    """Return the exit status and the gates that failed."""
    command = [sys.executable, "-m", "tests.benchmarks", "HEAD"]
    done = subprocess.run(command, cwd=clone, stdout=subprocess.PIPE, text=True)
    print(f"{title}: exit status {done.returncode}\n{done.stdout}", flush=True)
    lines = done.stdout.splitlines()
    return done.returncode, {line.split()[1] for line in lines if line.startswith("FAIL")}


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.trial", description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="on unchanged code")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        passed = sum(run_gates(f"unchanged, run {i + 1}", clone)[0] == 0 for i in range(runs))
        caught = 0
        for title, (name, statement, gate) in SLOWDOWNS.items():
            path = Path(clone, "fastelm", "_kernels", name)
            source = path.read_text()
            path.write_text(source + _SLOWED + statement + "\n")
            status, failed = run_gates(f"{title} 1.5× slower", clone)
            caught += status == 1 and gate in failed
            path.write_text(source)
    print(
        f"{passed} of {runs} unchanged runs passed; {caught} of {len(SLOWDOWNS)} slowdowns caught"
    )
    return 0 if (passed, caught) == (runs, len(SLOWDOWNS)) else 1


if __name__ == "__main__":
    sys.exit(main())
