"""Compare fastelm with its peers side by side, and print the Markdown tables of the docs."""

import argparse
import importlib
import platform
from importlib.metadata import version
from pathlib import Path

import numba
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threads are limited)
from threadpoolctl import threadpool_info

from asv_bench.compare.harness import print_table

TABLES = (
    "peers",
    "floors",
    "least_squares",
    "fast",
    "fast_accuracy",
    "wide",
    "shapes",
    "threads",
    "boosting",
    "effort",
    "defaults",
    "raw_tables",
    "small_tables",
    "logistic",
    "counts",
    "intervals",
    "importance",
    "surrogates",
    "gradient",
    "prune",
    "awkward",
    "incremental",
    "genetic",
    "quantile",
    "back_allocation",
    "refine",
    "large_data",
    "start_up",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m asv_bench.compare", description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; default: all")
    parser.add_argument(
        "--data", type=Path, help="a folder with paper/, tabular/, raw/ and tabarena/ CSV files"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"unknown tables: {', '.join(sorted(unknown))}")

    n_threads = numba.config.NUMBA_NUM_THREADS
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    kernels = {pool.get("architecture") or pool["internal_api"] for pool in threadpool_info()}
    print(f"{n_threads} cores, Python {platform.python_version()}, {libraries}, BLAS {kernels}")
    for name in arguments.tables or TABLES:
        table = importlib.import_module(f"asv_bench.compare.{name}")
        print(f"\n### {name}\n")
        print_table(table.COLUMNS, table.rows(arguments.data))


if __name__ == "__main__":
    main()
