"""Compare fastelm with its peers side by side. A run of all the tables rewrites the manual's."""

import argparse
import csv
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
    "allocation",
    "kernels",
)
ON_REQUEST = ("other_boosters",)
CHARTED = "boosting", "effort"
PAGE = chart.FIGURES.parent / "measurements.md"
PACKAGES = (
    "numpy",
    "scipy",
    "numba",
    "lightgbm",
    "catboost",
    "chimeraboost",
    "interpret-core",
    "hpelm",
)


def machine() -> str:
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    return (
        f"{numba.config.NUMBA_NUM_THREADS} cores (BLAS kernels: {', '.join(sorted(kernels))}), "
        f"Python {platform.python_version()}, {', '.join(f'{p} {version(p)}' for p in PACKAGES)}."
    )


def write_manual(name: str, text: str) -> None:
    """A part stands between two comments that have its name. Single tables go to a CSV file."""
    lines = text.splitlines()
    summary = [line for line in lines if re.match(r"\| (\*\*|median |worst |lost, )", line)]
    if summary or name in CHARTED:
        with (chart.FIGURES / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            cells = (re.sub("[*`]", "", line)[2:-2].split(" | ") for line in lines[:1] + lines[2:])
            csv.writer(file, lineterminator="\n").writerows(cells)
    if summary:
        text = "\n".join([*lines[:2], *summary, "", f"[Each table](figures/{name}.csv)"])
    before, _, after = PAGE.read_text("utf-8").split(mark := f"<!-- {name} -->")
    PAGE.write_text(f"{before}{mark}\n\n{text}\n\n{mark}{after}", "utf-8")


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
    print(machine())
    saves = arguments.save or not arguments.tables
    for name in arguments.tables or TABLES:
        table = importlib.import_module(f"asv_bench.compare.{name}")
        print(f"\n### {name}\n")
        text = printed_table(table.COLUMNS, table.rows(arguments.data))
        if saves and name not in ON_REQUEST:
            write_manual(name, text)
            write_manual("machine", machine())
    if saves and set(CHARTED) & set(arguments.tables or TABLES):
        chart.draw()


if __name__ == "__main__":
    main()
