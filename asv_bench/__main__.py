"""Run the asv suite, and publish the dashboard to asv_bench/.asv/html."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def asv(*arguments: str, **environment: str) -> int:
    command = [sys.executable, "-m", "asv", *arguments]
    # asv looks on the PATH for the Python that it builds environments from.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return subprocess.run(command, cwd=HERE, env=os.environ | environment).returncode


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=HERE, text=True).strip()


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m asv_bench", description=__doc__, epilog="Other options go to `asv run`."
    )
    parser.add_argument(
        "--commits",
        metavar="RANGE",
        help="such as HEAD~5..HEAD, in environments that asv builds; by default the checkout",
    )
    arguments, options = parser.parse_known_args()
    saves, environment = "--dry-run" not in options, {}
    if arguments.commits:
        options.append(arguments.commits)
    else:
        options.append("--environment=existing")
        environment["ASV_PYTHONPATH"] = str(HERE.parent)
        if saves and git("status", "--short", "../fastelm"):
            parser.error("results are filed under HEAD, so commit the changes to fastelm/ first")
        if saves:  # without the hash, asv keeps nothing from an environment that it did not build
            options.append(f"--set-commit-hash={git('rev-parse', 'HEAD')}")
    if not (Path.home() / ".asv-machine.json").exists():
        asv("machine", "--yes")
    status = asv("run", "--show-stderr", *options, **environment)
    return (asv("publish") or status) if saves else status


if __name__ == "__main__":
    sys.exit(main())
