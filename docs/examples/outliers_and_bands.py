"""Fit through gross outliers, and draw a prediction band from two quantiles."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastelm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
out = parser.parse_args().out
rng = np.random.default_rng(0)


def draw(n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.sort(rng.uniform(0, 10, n_samples))
    return x[:, None], np.sin(x) + (0.1 + 0.05 * x) * rng.standard_normal(n_samples)


(X, y), (X_new, y_new) = draw(1000), draw(5000)
spoiled = y + 20 * (rng.random(len(y)) < 0.05)

figure = Figure(figsize=(11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
left.plot(X, spoiled, ".", color="lightgrey")
for solver in ("least_squares", "quantile"):
    model = fastelm.fit(X, spoiled, solver=solver, rng=0)
    left.plot(X_new, model.predict(X_new), label=solver)
    print(f"{solver}: R² on clean new rows {model.score(X_new, y_new):.3f}")
left.set(xlabel="x", ylabel="y", title="5% of the targets shifted by 20", yscale="asinh")
ticks = [-2, -1, 0, 1, 2, 5, 10, 20]
left.set_yticks(ticks, map(str, ticks))
left.legend()

low, median, high = (
    fastelm.fit(X, y, solver=fastelm.Quantile(quantile), rng=0).predict(X_new)
    for quantile in (0.1, 0.5, 0.9)
)
right.plot(X, y, ".", color="lightgrey", zorder=0)
right.fill_between(X_new[:, 0], low, high, alpha=0.3, label="10% to 90%")
right.plot(X_new, median, label="median")
right.set(xlabel="x", ylabel="y", title="A band that follows the noise")
right.legend()
print(f"The 80% band holds {np.mean((low < y_new) & (y_new < high)):.1%} of new rows")

out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "outliers_and_bands.png")
print(f"Wrote {(out / 'outliers_and_bands.png').resolve()}")
