"""Draw peers.svg from the table of peers in docs/measurements.md, so that the two agree."""

from itertools import takewhile
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"


def read_table() -> list[list[str]]:
    page = (DOCS / "measurements.md").read_text("utf-8")
    lines = takewhile(bool, page[page.index("| work | fastelm | hpelm |") :].splitlines())
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def draw() -> Figure:
    header, _, *rows = read_table()
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for column, marker in zip(range(2, len(header)), "osD^v", strict=False):
        ratios = [float(row[column].rstrip("×")) for row in rows]
        ax.scatter(ratios, range(len(rows)), marker=marker, label=header[column], zorder=3)
    ax.axvline(1, color="black", label="fastelm")
    ax.set(xscale="log", xlabel="time, as a multiple of fastelm's")
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.set_xticks((1, 3, 10, 30, 100), ("1×", "3×", "10×", "30×", "100×"))
    ax.invert_yaxis()
    ax.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=6, frameon=False, handletextpad=0.3)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastelm"}):
        draw().savefig(DOCS / "figures/peers.svg", metadata={"Date": None, "Creator": None})
