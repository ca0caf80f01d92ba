"""Draw the charts of the performance page from docs/measurements.md, so that the two agree."""

from itertools import takewhile
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"


def read_table(start: str) -> list[list[str]]:
    page = (DOCS / "measurements.md").read_text("utf-8")
    lines = takewhile(bool, page[page.index(start) :].splitlines())
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def draw_peers(ax: Axes) -> None:
    header, _, *rows = read_table("| work | fastelm | hpelm |")
    for column, marker in zip(range(2, len(header)), "osD^v", strict=False):
        ratios = [float(row[column].rstrip("×")) for row in rows]
        ax.scatter(ratios, range(len(rows)), marker=marker, label=header[column], zorder=3)
    ax.axvline(1, color="black", label="fastelm")
    ax.set_xlabel("time, as a multiple of fastelm's")
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.invert_yaxis()


def draw_boosting(ax: Axes) -> None:
    _, _, *rows = read_table("| table | LightGBM's error |")
    rows = [row for row in rows if row[1]]  # the others sum up a group
    errors, times = (np.array([row[k : k + 4] for row in rows], float).T for k in (2, 7))
    for k, name in enumerate(("fastelm", "CatBoost", "ChimeraBoost", "scikit-learn")):
        ax.scatter(times[k], errors[k], marker="osD^"[k], alpha=0.8, label=name, zorder=6 - k)
    ax.axvline(1, color="black", label="LightGBM")
    ax.axhline(1, color="black")
    ax.set(xlabel="fit time, as a multiple of LightGBM's", ylabel="test error ÷ LightGBM's")


def main() -> None:
    for name, draw in (("peers", draw_peers), ("boosting", draw_boosting)):
        figure = Figure(figsize=(8, 4.2), layout="constrained")
        ax = figure.subplots(subplot_kw={"xscale": "log"})
        draw(ax)
        ax.set_xticks((1, 3, 10, 30, 100), ("1×", "3×", "10×", "30×", "100×"))
        ax.grid(color="0.9")
        figure.legend(loc="outside upper center", ncols=6, frameon=False, handletextpad=0.3)
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastelm"}):
            figure.savefig(DOCS / f"figures/{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
