"""Explanations of a fitted model, and its rank and stability (Fu et al. 2014, sections 3 to 5).

The inputs A become S = A·W, which cannot raise the rank or lower the residual, and then
H = activation(S + bias), which can.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from fastelm._data.storage import gather
from fastelm._inputs.coding import code_like
from fastelm._inputs.features import check_dense_features
from fastelm._inputs.numbers import check_columns
from fastelm._kernels.arrays import Array
from fastelm._linalg.svd import noise_floor, thin_svd
from fastelm._model.model import Model, require_model
from fastelm._network.mapping import Mapper
from fastelm._runtime.checks import check_number, check_rng
from fastelm._runtime.memory import require_memory
from fastelm._tools.effects import Effect, Interactions, effect, interactions
from fastelm._tools.importance import Importance, importance

__all__ = [
    "Diagnosis",
    "Effect",
    "Importance",
    "Interactions",
    "Stability",
    "Stage",
    "diagnose",
    "effect",
    "importance",
    "interactions",
    "numerical_rank",
    "stability",
]

_FLAT_SHARE = 0.95
_FLAT_PARTS: dict[
    str, Callable[[Array], Array]
] = {  # where the slope is below about 1% of its largest
    "sigmoid": lambda z: np.abs(z) > 6,
    "tanh": lambda z: np.abs(z) > 3,
    "gaussian": lambda z: np.abs(z) > 2.5,
    "relu": lambda z: z <= 0,
    "radial": lambda z: z < -6,
    "sine": lambda z: np.zeros(z.shape, dtype=bool),
}


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One of A, S and H: its shape, numerical rank and least-squares residual norm."""

    shape: tuple[int, int]
    rank: int
    residual: float


@dataclass(frozen=True, kw_only=True)
class Stability:
    """How far β = H⁺b moves when H and b are perturbed, beside Fu et al.'s Proposition 6.

    Attributes
    ----------
    rank, perturbed_rank : int
        The first hypothesis is that these are equal.
    delta : float
        Δ = ‖H⁺‖·‖δH‖ in the spectral norm. The second hypothesis is Δ < 1.
    bound : float or None
        ‖H⁺‖/(1 - Δ) · (2‖δH‖‖β‖ + ‖δb‖ + Δ‖r‖/(1 - Δ)); None if a hypothesis fails.
    movement : float
        The measured ‖δβ‖.
    solution_norm : float
        ‖β‖.
    """

    rank: int
    perturbed_rank: int
    delta: float
    bound: float | None
    movement: float
    solution_norm: float

    def __str__(self) -> str:
        moved = f"β (norm {self.solution_norm:.3g}) moves by {self.movement:.3g}"
        if self.bound is not None:
            return f"{moved}; the bound is {self.bound:.3g} (Δ = {self.delta:.3g}, rank kept)"
        causes = [f"Δ = {self.delta:.3g} is not below 1"] if self.delta >= 1 else []
        if self.rank != self.perturbed_rank:
            causes.append(f"the rank changes from {self.rank} to {self.perturbed_rank}")
        return f"{moved}; no bound holds, because {' and '.join(causes)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis:
    """The result of `diagnose`. It prints as a summary with advice.

    Attributes
    ----------
    A, S, H : Stage
        A is X after the layer's scaling. Residuals have no ridge, and allow a constant term if
        the model has one.
    singular_values : ndarray
        Those of H, descending.
    condition : float
        The largest of them over the smallest.
    distinct_rows : int
        The rank of H cannot exceed this.
    saturated_nodes : ndarray
        The nodes for which at least 95% of the rows lie on a flat part of the activation.
    stability : Stability
        Of H⁺y, under a random perturbation of H.
    """

    A: Stage
    S: Stage
    H: Stage
    singular_values: Array
    condition: float
    distinct_rows: int
    saturated_nodes: Array
    stability: Stability

    @property
    def advice(self) -> list[str]:
        """What to change, one sentence for each finding."""
        n_hidden, n_saturated = self.H.shape[1], len(self.saturated_nodes)
        attainable = min(n_hidden, self.distinct_rows)
        mostly_saturated = n_saturated > n_hidden / 2
        findings = [
            (
                self.A.rank < min(self.A.shape[1], self.distinct_rows - 1),
                f"Only {self.A.rank} of {self.A.shape[1]} features are independent; the constant "
                "or collinear ones can go.",
            ),
            (
                self.S.rank < self.A.rank,
                f"The nodes see only {self.S.rank} of {self.A.rank} input directions; add nodes.",
            ),
            (
                n_hidden > self.distinct_rows,
                f"There are {n_hidden} nodes for {self.distinct_rows} distinct rows, so further "
                "nodes cannot lower the residual; keep a ridge, or use fewer nodes.",
            ),
            (
                mostly_saturated,
                f"{n_saturated} of {n_hidden} nodes are saturated; standardise the inputs or use "
                "smaller weights.",
            ),
            (
                self.H.rank < attainable and not mostly_saturated,
                f"H has numerical rank {self.H.rank} of a possible {attainable}; use fewer nodes, "
                "or larger and more varied weights.",
            ),
            (
                self.condition > 1e8,
                "H is ill-conditioned, so without a ridge small changes in the data move the "
                "output weights far; use ridge='auto'.",
            ),
        ]
        return [sentence for found, sentence in findings if found]

    def __repr__(self) -> str:
        stages = (("A (inputs)", self.A), ("S = AW", self.S), ("H", self.H))
        return "\n".join(
            [
                f"{'stage':<12}{'shape':>14}{'rank':>7}{'residual':>12}",
                *(f"{n:<12}{s.shape!s:>14}{s.rank:>7}{s.residual:>12.5g}" for n, s in stages),
                f"condition number of H: {self.condition:.3g}",
                f"distinct rows: {self.distinct_rows}",
                f"saturated nodes: {len(self.saturated_nodes)}",
                f"perturbed: {self.stability}",
                *(f"- {sentence}" for sentence in self.advice or ["Nothing needs changing."]),
            ]
        )


def _count_above_noise(values: Array, matrix: Array) -> int:
    n_rows, n_columns = matrix.shape
    return int(np.count_nonzero(values > noise_floor(values[0], n_rows, n_columns, matrix.dtype)))


def _norm(array: Array) -> float:
    return float(scipy.linalg.norm(array.ravel()))  # 1-D, so that it cannot overflow


def numerical_rank(matrix: Any) -> int:
    """Count the singular values above rounding error, by the rule that ``ridge=0`` uses."""
    matrix, _ = check_columns("matrix", matrix)
    return _count_above_noise(scipy.linalg.svdvals(matrix), matrix)


def _least_squares(matrix: Array, targets: Array) -> tuple[Array, float, Array]:
    """Return the minimum-norm solution, its residual norm and the singular values above noise."""
    U, s, Vt = thin_svd(matrix.astype(np.float64, copy=False))
    rank = _count_above_noise(s, matrix)
    rotated = U[:, :rank].T @ targets
    solution = Vt[:rank].T @ (rotated / s[:rank, None])
    return solution, _norm(targets - U[:, :rank] @ rotated), s[:rank]


def stability(H: Any, b: Any, delta_H: Any, delta_b: Any = None) -> Stability:
    """Perturb the system Hβ = b, and compare the movement of H⁺b with Proposition 6's bound.

    Parameters
    ----------
    H, delta_H : arrays of shape (n_samples, n_hidden)
    b, delta_b : arrays of shape (n_samples,) or (n_samples, n_outputs)
        `delta_b` is 0 if omitted. For several outputs, β, b and r are measured in the Frobenius
        norm, for which the bound holds too.
    """
    H, b = check_columns("H", H)[0], check_columns("b", b)[0]
    delta_H = check_columns("delta_H", delta_H)[0]
    delta_b = np.zeros_like(b) if delta_b is None else check_columns("delta_b", delta_b)[0]
    if len(b) != len(H) or delta_H.shape != H.shape or delta_b.shape != b.shape:
        raise ValueError(
            "H and b must have the same rows, and each perturbation the shape of its matrix; got "
            f"H {H.shape}, delta_H {delta_H.shape}, b {b.shape}, delta_b {delta_b.shape}"
        )
    solution, residual, values = _least_squares(H, b)
    moved, _, moved_values = _least_squares(H + delta_H, b + delta_b)
    inverse_norm = 1 / float(values[-1]) if len(values) else 0.0
    size = float(scipy.linalg.svdvals(delta_H)[0])
    delta, bound = inverse_norm * size, None
    if delta < 1 and len(values) == len(moved_values):
        terms = 2 * size * _norm(solution) + _norm(delta_b) + delta * residual / (1 - delta)
        bound = inverse_norm / (1 - delta) * terms
    movement = _norm(moved - solution)
    return Stability(
        rank=len(values),
        perturbed_rank=len(moved_values),
        delta=delta,
        bound=bound,
        movement=movement,
        solution_norm=_norm(solution),
    )


def diagnose(
    model: Model,
    X: Any,
    y: Any,
    *,
    perturbation: float = 1e-9,
    rng: int | np.random.Generator | None = 0,
) -> Diagnosis:
    """Analyse a model's hidden layer on some data. H is held whole, and rows count equally.

    Parameters
    ----------
    model : Model
    X, y : array-like
        As for `fit`. Classes are coded as ±1 columns, as they are in fitting.
    perturbation : float
        The spectral norm of the random perturbation of H, relative to that of H.
    rng : int or numpy.random.Generator
        Draws the perturbation.
    """
    check_number("perturbation", perturbation, 0)
    layer = require_model(model).hidden
    rows, y, _ = gather(X, y, None)
    X, _ = check_dense_features(rows, layer)
    Y = code_like(y, len(X), model.task, model.classes)
    require_memory(64.0 * len(X) * layer.n_hidden, "the diagnosis", "pass a sample of the rows")
    H = model.transform(rows if layer.encoder else X)[:, : layer.n_hidden]  # grids know y
    A = (X - layer.center) / layer.scale
    mapper = Mapper(layer)
    S = mapper.node_inputs(X).T

    def stage(matrix: Array) -> tuple[Stage, Array]:
        values = scipy.linalg.svdvals(matrix.astype(np.float64, copy=False))
        design = matrix
        if model.intercept.any():  # a constant column of the matrix's own size
            constant = (values[0] or 1) / math.sqrt(len(X))
            design = np.column_stack([matrix, np.full(len(X), constant, matrix.dtype)])
        shape = (len(matrix), matrix.shape[1])
        rank, residual = _count_above_noise(values, matrix), _least_squares(design, Y)[1]
        return Stage(shape=shape, rank=rank, residual=residual), values

    last, values = stage(H)
    noise = check_rng(rng).standard_normal(H.shape)
    noise *= perturbation * values[0] / scipy.linalg.svdvals(noise)[0]
    flat_share = _FLAT_PARTS[layer.activation](S + mapper.bias).mean(axis=0)[: mapper.n_activated]
    return Diagnosis(
        A=stage(A)[0],
        S=stage(S)[0],
        H=last,
        singular_values=values,
        condition=float(values[0]) / float(values[-1]) if values[-1] else math.inf,
        distinct_rows=len(np.unique(X, axis=0)),
        saturated_nodes=np.flatnonzero(flat_share >= _FLAT_SHARE),
        stability=stability(H, Y, noise),
    )
