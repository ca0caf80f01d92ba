"""Draw the chart of the performance page from the table against LightGBM."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[2] / "docs" / "measurements.md"


def draw(table: str) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    ax, points, markers = figure.subplots(subplot_kw={"xscale": "log"}), [], iter("osD^")
    for line in table.splitlines()[2:]:
        name, error, time, *_ = line.strip("| ").split(" | ")
        if "geometric mean" in name:
            label = name.strip("*").partition(":")[0]
            ax.scatter(*zip(*points, strict=True), marker=next(markers), alpha=0.8, label=label)
        else:  # a group's summary ends with its losses
            points = [] if name.startswith("lost") else [*points, (float(time), float(error))]
    ax.axvline(1, color="black")
    ax.axhline(1, color="black")
    ax.set(xlabel="fit time ÷ LightGBM's", ylabel="test error ÷ LightGBM's")
    ax.set_xticks((0.5, 1, 2, 4), ("0.5×", "1×", "2×", "4×"))
    ax.minorticks_off()
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastelm"}):
        figure.savefig(
            PAGE.parent / "figures/boosting.svg", metadata={"Date": None, "Creator": None}
        )
