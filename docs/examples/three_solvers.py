"""Draw what each of the papers' three solvers does."""

import numpy as np
from matplotlib.figure import Figure

import fastelm

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (400, 2))
y = np.sin(X[:, 0] * X[:, 1]) + 0.05 * rng.standard_t(3, 400)
figure = Figure(figsize=(10, 2.9), layout="constrained")
growth, search, classes = figure.subplots(1, 3)

solver = fastelm.Incremental(early_stopping=False)
grown = fastelm.fit(X, y, solver=solver, n_hidden=60, rng=0)
growth.plot(np.arange(1, 61), grown.report.history)
growth.set(title="growth by QR", xlabel="nodes", ylabel="residual")

solver = fastelm.Genetic(generations=300, init="random")
evolved = fastelm.fit(X, y, solver=solver, n_hidden=8, rng=0)
exact = fastelm.fit(X, y, solver=fastelm.Quantile(ridge=0), hidden=evolved.hidden)
ratios = evolved.report.history / np.abs(y - exact.predict(X)).sum()
search.plot(ratios)
search.axhline(1, color="grey", linestyle=":")
search.set(title="L1 fit by a bit-string GA", xlabel="generations", ylabel="error ÷ optimum")

labels = X @ [1, 0.6] + rng.normal(0, 0.4, 400) > 0
tiny = fastelm.fit(X, labels, solver="back_allocation", n_hidden=2)
A, B = np.meshgrid(*[np.linspace(-2, 2, 50)] * 2)
chances = tiny.predict_proba(np.column_stack([A.ravel(), B.ravel()]))[:, 1]
classes.contourf(A, B, chances.reshape(A.shape), cmap="coolwarm", alpha=0.4)
classes.scatter(*X.T, c=labels, cmap="coolwarm", s=6)
classes.set(title="α/V, with two nodes", xticks=[], yticks=[])

figure.savefig("papers.png")
print(f"GA: {ratios[-1]:.3f} of the optimum; α/V: accuracy {tiny.score(X, labels):.2f}")
