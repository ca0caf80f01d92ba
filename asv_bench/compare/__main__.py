"""Compare fastelm with its peers side by side. A run of all the tables rewrites the manual's."""

import argparse
import importlib
import platform
import re
from importlib.metadata import version
from pathlib import Path

import numba
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threads are limited)
from threadpoolctl import threadpool_info

from asv_bench.compare import chart
from asv_bench.compare.harness import printed_table

TABLES = (
    "boosting",
    "steadiness",
    "quantiles",
    "scale",
    "sign_off",
    "additive",
    "intervals",
    "forecasts",
    "counts",
    "given_nodes",
    "start_up",
    "small_tables",
    "effort",
    "surrogates",
    "large_data",
    "papers",
)
ON_REQUEST = ("other_boosters",)  # it takes longer than all of those together
PACKAGES = ("numpy", "scipy", "numba", "lightgbm", "hpelm")


def machine() -> str:
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    return (
        f"{numba.config.NUMBA_NUM_THREADS} cores (BLAS kernels: {', '.join(sorted(kernels))}), "
        f"Python {platform.python_version()}, {', '.join(f'{p} {version(p)}' for p in PACKAGES)}."
    )


def write_manual(parts: dict[str, str]) -> None:
    """Each part stands between two comments that have its name."""
    page = chart.PAGE.read_text("utf-8")
    for name, text in parts.items():
        mark = f"<!-- {name} -->"
        before, _, after = re.split(mark, page)
        page = f"{before}{mark}\n\n{text}\n\n{mark}{after}"
    chart.PAGE.write_text(page, "utf-8")
    if "boosting" in parts:
        chart.draw(parts["boosting"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m asv_bench.compare", description=__doc__)
    parser.add_argument(
        "tables", nargs="*", help=f"print only some of {', '.join(TABLES + ON_REQUEST)}"
    )
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder with tabular/, raw/, tabarena/ and text/"
    )
    parser.add_argument("--save", action="store_true", help="write those into the manual too")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - {*TABLES, *ON_REQUEST}:
        parser.error(f"unknown tables: {', '.join(sorted(unknown))}")
    parts = {"machine": machine()}
    print(parts["machine"])
    for name in arguments.tables or TABLES:
        table = importlib.import_module(f"asv_bench.compare.{name}")
        print(f"\n### {name}\n")
        parts[name] = printed_table(table.COLUMNS, table.rows(arguments.data))
    if arguments.save or not arguments.tables:
        write_manual({name: text for name, text in parts.items() if name not in ON_REQUEST})


if __name__ == "__main__":
    main()
