"""Reproduce Example 3 and Fig. 6 of Fu et al. (2014), with the exact optimum drawn in."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

import fastelm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
out = parser.parse_args().out

X, y = load_iris(return_X_y=True)
X, y = X[:, :3], y + 1  # the paper has three inputs, and no intercept
settings = {"task": "regression", "intercept": False}
exact_l1 = fastelm.Quantile(ridge=0)
exact = [
    fastelm.fit(X, y, solver=exact_l1, n_hidden=4, hidden="uniform", rng=seed, **settings)
    for seed in range(12)
]

medians = {}
figure = Figure(figsize=(10, 4), layout="constrained")
print("Final L1 error over the exact optimum: median (worst) of 12 draws")
for axes, init in zip(figure.subplots(1, 2), ("random", "least_squares"), strict=True):
    for name, make in (("literal", fastelm.Genetic.paper), ("default", fastelm.Genetic)):
        curves = []
        for seed, best in enumerate(exact):
            model = fastelm.fit(
                X, y, solver=make(init=init), hidden=best.hidden, rng=seed, **settings
            )
            curves.append(model.report.history / np.abs(y - best.predict(X)).sum())
        low, median, high = np.percentile(curves, [0, 50, 100], axis=0)
        medians[name, init] = median
        generations = np.arange(len(median)) + 1
        axes.loglog(generations, median, label=f"{name}: median and range")
        axes.fill_between(generations, low, high, alpha=0.2)
        print(f"  {name}, init={init!r}: {median[-1]:.3f} ({high[-1]:.3f})")
    axes.axhline(1, color="black", linestyle=":", label="exact optimum")
    axes.set(xlabel="generation", ylabel="best L1 error / optimum", title=f"init={init!r}")
    axes.legend()

out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "figure_6.png")
seeded, unseeded = medians["literal", "least_squares"], medians["literal", "random"]
verdict = "Reproduces" if (seeded < unseeded).all() else "Does not reproduce"
print(f"{verdict}: seeding keeps the literal algorithm ahead in every generation.")
print(f"Seeded, it ends {seeded[-1] - 1:.1%} above the optimum.")
print(f"Wrote {(out / 'figure_6.png').resolve()}")
