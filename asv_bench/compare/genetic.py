"""The genetic algorithm, against NumPy and PyGAD on the same orthonormal basis."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pygad
from sklearn.datasets import load_iris

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import read
from asv_bench.compare.harness import Row, faster, race, require_close
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS
BITS = 16


class BitSearch:
    """What both peers share: the basis, seeds, Gray code and batched fitness, in NumPy."""

    def __init__(self, X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, size: int) -> None:
        H = fastelm.sigmoid(X @ layer.weights + layer.bias)
        self.basis, self.y = np.linalg.qr(np.column_stack([np.ones(len(X)), H]))[0].T.copy(), y
        fit = self.basis @ y
        reach = np.linalg.norm(y - fit @ self.basis)
        self.low, high = np.minimum(fit, 0) - reach, np.maximum(fit, 0) + reach
        self.step = (high - self.low) / (2**BITS - 1)
        self.rng = np.random.default_rng(0)
        genes = self.rng.uniform(self.low, high, (size, len(fit)))
        genes[::2] = fit + self.rng.normal(0, reach / np.sqrt(4 * len(y)), genes[::2].shape)
        levels = np.rint((genes - self.low) / self.step).astype(int)
        digits = (levels ^ (levels >> 1))[..., None] >> np.arange(BITS)[::-1] & 1
        self.strings = digits.reshape(size, -1).astype(np.uint8)
        self.powers = 2.0 ** np.arange(BITS)[::-1]
        self.buffer = np.empty((size, len(y)))

    def errors(self, strings: np.ndarray) -> np.ndarray:
        digits = np.bitwise_xor.accumulate(strings.reshape(len(strings), -1, BITS), axis=2)
        genes = self.low + digits @ self.powers * self.step
        fitted = np.matmul(genes, self.basis, out=self.buffer[: len(strings)])
        fitted -= self.y
        return np.abs(fitted, out=fitted).sum(axis=1)


def numpy_ga(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, size: int, generations: int
) -> float:
    search = BitSearch(X, y, layer, size)
    strings, rng = search.strings, search.rng
    errors, length = search.errors(strings), strings.shape[1]
    positions = np.arange(length)
    for _ in range(generations):
        first, second = rng.integers(size, size=(2, size))
        pairs = strings[np.where(errors[first] <= errors[second], first, second)].reshape(
            2, -1, length
        )
        cuts = np.where(rng.random(size // 2) < 0.9, rng.integers(1, length, size // 2), length)
        children = np.where(positions < cuts[:, None], pairs, pairs[::-1]).reshape(size, length)
        children ^= rng.random(children.shape, np.float32) < 1 / length
        children[0] = strings[errors.argmin()]
        strings, errors = children, search.errors(children)
    return errors.min()


def pygad_ga(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, size: int, generations: int
) -> float:
    search = BitSearch(X, y, layer, size)
    rate = 1 / search.strings.shape[1]
    ga = pygad.GA(
        num_generations=generations,
        num_parents_mating=size,
        fitness_func=lambda ga, strings, indices: -search.errors(np.asarray(strings, np.uint8)),
        fitness_batch_size=size,
        initial_population=search.strings,
        gene_type=np.uint8,
        parent_selection_type="tournament",
        K_tournament=2,
        crossover_probability=0.9,
        mutation_type=lambda children, ga: (
            children.astype(np.uint8) ^ (search.rng.random(children.shape) < rate)
        ),
        random_seed=0,
        suppress_warnings=True,
    )
    ga.run()
    return -max(ga.best_solutions_fitness)


def ours(
    X: np.ndarray,
    y: np.ndarray,
    layer: fastelm.HiddenLayer,
    size: int,
    generations: int,
    n_threads: int | None = None,
) -> float:
    solver = fastelm.Genetic(size, generations)
    settings = {"task": "regression", "rng": 0, "n_threads": n_threads}
    return fastelm.fit(X, y, hidden=layer, solver=solver, **settings).report.objective


def worst_over_optimum(work: str, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Row:
    ratios = []
    for seed in range(12):
        found = fastelm.fit(
            X, y, solver="genetic", n_hidden=n_hidden, hidden="uniform", task="regression", rng=seed
        )
        exact = fastelm.fit(
            X, y, solver=fastelm.Quantile(ridge=0), hidden=found.hidden, task="regression"
        )
        errors = [np.abs(y - model.predict(X)).sum() for model in (found, exact)]
        ratios.append((errors[0] / errors[1], *errors))
    ratio, error, optimum = max(ratios)
    figures = (f"{error:.6g}", "exact optimum", f"{optimum:.6g}", f"{ratio:.5f}×")
    return (f"error on {work}, worst of 12 seeds", *figures)


def rows(data: Path | None) -> Iterator[Row]:
    X, y = load_iris(return_X_y=True)
    example = (X[:, :3], y + 1.0, inputs.uniform_layer(3, 4), 50, 1000)
    peers = {"fastelm": ours, "NumPy": numpy_ga, "PyGAD": pygad_ga}
    times, errors = race({name: partial(run, *example) for name, run in peers.items()}, 7)
    for peer in ("NumPy", "PyGAD"):
        require_close("Example 3", errors["fastelm"], errors[peer], 0.01)
        yield faster("Example 3", times, peer)

    large = (*inputs.heavy_tailed(10_000, 32), 200, 100)
    peers = {"fastelm": ours, "NumPy": numpy_ga, "one thread": partial(ours, n_threads=1)}
    times, errors = race(
        {name: partial(run, *large) for name, run in peers.items()},
        11,
        own=("fastelm", "one thread"),
    )
    work = "10,000 rows, 32 nodes, population 200, 100 generations"
    for peer, tolerance in (("NumPy", 0.01), ("one thread", 0)):
        require_close(work, errors["fastelm"], errors[peer], tolerance)
        yield faster(work, times, peer)

    yield worst_over_optimum("Example 3", *example[:2], 4)
    if data:
        yield worst_over_optimum("concrete, 32 nodes", *read(data, "concrete"), 32)
