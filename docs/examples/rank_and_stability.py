"""Draw the rank and residual curves and Fig. 5 of Fu et al. (2014), and say what reproduces."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

import fastelm
from fastelm.diagnostics import diagnose, stability

Claims = dict[str, bool]


def growth_figure() -> tuple[Figure, Claims]:
    X, y = load_iris(return_X_y=True)
    settings = {"hidden": "uniform", "task": "regression", "rng": 0}
    sizes = [1, 2, 3, 4, 6, *range(10, 201, 10)]
    found = [diagnose(fastelm.fit(X, y + 1, n_hidden=m, **settings), X, y + 1) for m in sizes]
    solver = fastelm.Incremental(ridge=0, early_stopping=False)
    report = fastelm.fit(X, y + 1, n_hidden=200, solver=solver, **settings).report

    figure = Figure(figsize=(10, 4), layout="constrained")
    ranks, residuals = figure.subplots(1, 2)
    for stage, style in (("A", "-"), ("S", "--"), ("H", "o")):
        stages = [getattr(diagnosis, stage) for diagnosis in found]
        ranks.plot(sizes, [s.rank for s in stages], style, label=stage, markersize=4)
        residuals.plot(sizes, [s.residual for s in stages], style, label=stage, markersize=4)
    ranks.axhline(found[0].distinct_rows, color="grey", linestyle=":", label="distinct rows")
    residuals.plot(np.arange(len(report.history)) + 1, report.history, "k", label="H, by QR update")
    ranks.set(xlabel="nodes", ylabel="numerical rank", title="Rank on iris")
    residuals.set(xlabel="nodes", ylabel="residual norm", title="Residual on iris", yscale="symlog")
    residuals.set_ylim(bottom=-0.05)
    ranks.legend()
    residuals.legend()
    print(last := found[-1], end="\n\n")
    wide = [diagnosis for diagnosis in found if diagnosis.S.shape[1] >= X.shape[1]]
    return figure, {
        "with enough nodes, S = AW keeps the rank and residual of A": all(
            d.S.rank == d.A.rank and np.isclose(d.S.residual, d.A.residual) for d in wide
        ),
        "the sigmoid raises the rank to the number of distinct rows": last.H.rank
        == last.distinct_rows,
        "it takes the residual to zero": last.H.residual < 1e-4 * last.A.residual,
        "a new node never raises the residual": (np.diff(report.history) <= 0).all(),
    }


def stability_figure() -> tuple[Figure, Claims]:
    rng = np.random.default_rng(0)
    targets = {
        "classification": np.eye(3)[rng.integers(3, size=150)],
        "regression": rng.random(150),
    }
    dense = rng.standard_normal((150, 100))
    dense *= 1e-3 / np.linalg.norm(dense, 2)
    ranks = np.arange(1, 101)
    patterns = [np.eye(150, 100) * (np.arange(100) < rank) for rank in ranks]

    claims = {}
    figure = Figure(figsize=(12, 7), layout="constrained")
    for (name, b), (left, middle, right) in zip(
        targets.items(), figure.subplots(2, 3), strict=True
    ):
        norms, curves = [], []
        for delta, style in ((-0.1, "-"), (0.1, "--")):  # β is monotone in δ: the ends suffice
            solutions = [np.linalg.pinv((0.9 + delta) * P) @ b for P in patterns]
            squares = [
                np.sum((b - (0.9 + delta) * P @ beta) ** 2)
                for P, beta in zip(patterns, solutions, strict=True)
            ]
            left.plot(ranks, squares, style, label=f"δ = {delta}")
            curves.append(squares)
            norms.append([np.linalg.norm(beta) for beta in solutions])
        middle.fill_between(ranks, *norms)
        movements = np.array([stability(0.9 * P, b, dense).movement for P in patterns])
        right.semilogy(ranks, movements, ".")
        left.set(xlabel="rank", ylabel="‖b - Hβ‖²", title=f"{name}: residual, as described")
        middle.set(xlabel="rank", ylabel="‖β‖ over δ", title="solutions, as described")
        right.set(xlabel="rank", ylabel="‖δβ‖", title="dense perturbation of norm 1e-3")
        left.legend()
        band = np.abs(np.subtract(*norms))
        short, full = movements[-2:]
        claims |= {
            f"Fig. 5, {name}: the residual falls as the rank rises": (np.diff(curves) < 0).all(),
            f"Fig. 5, {name}: the residual depends on delta": not np.allclose(*curves),
            f"Fig. 5, {name}: the band of solutions narrows with the rank": band[-1] < band[0],
            f"its point, {name}: a dense perturbation moves beta less at full rank "
            f"({full:.3g}) than one short of it ({short:.3g})": full < short,
        }
    return figure, claims


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the pictures")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for draw, name in ((growth_figure, "rank_and_residual"), (stability_figure, "figure_5")):
        figure, claims = draw()
        figure.savefig(out / f"{name}.png")
        for claim, holds in claims.items():
            print(f"{'Reproduces' if holds else 'Does not reproduce'}: {claim}.")
    print(f"Wrote rank_and_residual.png and figure_5.png to {out.resolve()}")
