"""Draw the chart of the performance page from the saved tables."""

import csv
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

FIGURES = Path(__file__).parents[2] / "docs" / "figures"


def _saved(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((FIGURES / f"{name}.csv").read_text("utf-8").splitlines()))


def draw() -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    each, means = figure.subplots(1, 2, subplot_kw={"xscale": "log"})
    points, markers = [], iter("osD^")
    for row in _saved("boosting"):
        if "geometric mean" in (name := row["table"]):
            label = name.partition(":")[0]
            each.scatter(*zip(*points, strict=True), marker=next(markers), alpha=0.8, label=label)
        else:  # a group's summary ends with its losses
            point = float(row["fit time"]), float(row["error"])
            points = [] if name.startswith("lost") else [*points, point]
    each.legend(frameon=False)
    for row in [*_saved("effort"), {"contender": "LightGBM", "fit time": "1", "error": "1"}]:
        point, name = (float(row["fit time"]), float(row["error"])), row["contender"]
        means.scatter(*point, color="C0" if name.startswith("Auto") else "black")
        means.annotate(name, point, (4, 4), textcoords="offset points")
    means.margins(0.2, 0.1)
    for ax, title, ticks in (
        (each, "the default, on each table", (0.25, 0.5, 1, 2, 4)),
        (means, "means over the TabArena tables", (0.5, 1, 3, 10, 30)),
    ):
        ax.axvline(1, color="grey", zorder=0)
        ax.axhline(1, color="grey", zorder=0)
        ax.set(xlabel="fit time ÷ LightGBM's", ylabel="test error ÷ LightGBM's", title=title)
        ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
        ax.minorticks_off()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastelm"}):
        figure.savefig(FIGURES / "boosting.svg", metadata={"Date": None, "Creator": None})
