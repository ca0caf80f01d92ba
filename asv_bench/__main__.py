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
    if not (arguments.commits or "--dry-run" in options) and git("status", "-s", "../fastelm"):
        parser.error("results are filed under HEAD, so commit the changes to fastelm/ first")
    if not (Path.home() / ".asv-machine.json").exists():
        asv("machine", "--yes")
    if arguments.commits:
        status = asv("run", "--show-stderr", *options, arguments.commits)
    else:
        # Without the hash, asv saves nothing from an environment that it did not build.
        here = ("--environment=existing", f"--set-commit-hash={git('rev-parse', 'HEAD')}")
        status = asv("run", "--show-stderr", *here, *options, ASV_PYTHONPATH=str(HERE.parent))
    return status if "--dry-run" in options else asv("publish") or status


if __name__ == "__main__":
    sys.exit(main())
