"""How back-allocation turns y into targets for its nodes, and its readout back into outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._solvers.back_allocation.allocation import Projection
from fastelm._training.problem import Problem


@dataclass(frozen=True)
class TargetCoding:
    """Node targets by level, in [0, 1], and the map from the fitted columns to the model's outputs.

    `name` is "regression", "ordered" (classes as one number) or "per_class".
    """

    name: str
    margin: float
    profiles: Array  # (n_profiles, n_levels); the nodes take these in turn
    order: Array | None = None  # of the classes: by rank, or by the turn in which they get nodes

    def node_targets(self, n_hidden: int) -> Array:
        profiles = self.profiles[np.arange(n_hidden) % len(self.profiles)]
        return np.ascontiguousarray(self.margin + (1 - 2 * self.margin) * profiles)

    def _ordered_values(self) -> Array:
        """The squashed targets, stretched back to a range of 1 so that margins compare."""
        return np.asarray(self.profiles[0] + self.margin / (1 - 2 * self.margin))

    def fitted_columns(self, problem: Problem) -> Array:
        if self.name == "ordered":
            return np.asarray(self._ordered_values()[problem.codes, None])
        # Columns in the classes' own turn, so that no sum depends on their names.
        return problem.Y if self.order is None or len(self.order) == 2 else problem.Y[:, self.order]

    def outputs(self, readout: Array) -> Array:
        """Turn a readout, with its intercept as the last row, into the model's."""
        if self.order is None or (self.name == "per_class" and len(self.order) == 2):
            return readout
        if self.name == "per_class":
            return readout[:, np.argsort(self.order)]
        # The nearest value v maximises 2·v·f - v², which is linear in the output f.
        values = self._ordered_values()
        centred, middle = values - values.mean(), values.mean()
        scores = 2 * readout * centred
        scores[-1] -= centred * (centred + 2 * middle)
        return np.asarray(np.diff(scores) if len(values) == 2 else scores)


def ordered_coding(order: Array, margin: float) -> TargetCoding:
    return TargetCoding("ordered", margin, np.argsort(order)[None] / (len(order) - 1), order)


def per_class_coding(order: Array, margin: float) -> TargetCoding:
    return TargetCoding("per_class", margin, np.eye(len(order))[order], order)


def regression_levels(Y: Array) -> tuple[Array, Array]:
    """Return each row's level, and each output's values by level, scaled to [0, 1]."""
    if Y.shape[1] == 1:  # much faster than sorting rows
        values, levels = np.unique(Y[:, 0], return_inverse=True)
    else:
        values, levels = np.unique(Y, axis=0, return_inverse=True)
    values = values.reshape(len(values), -1) - values.min(axis=0)
    return levels.reshape(-1), (values / np.maximum(values.max(axis=0), 1e-300)).T


def found_order(projection: Projection) -> Array:
    """Sort the classes along the direction of X that separates them best."""
    shares = projection.fits[:, -1]
    means = projection.fits[:, :-1] / shares[:, None]
    _, first_rows = np.unique(projection.levels, return_index=True)
    by_appearance = np.argsort(first_rows)  # breaks ties without looking at the names
    positions = np.zeros(len(shares))
    if means.size:
        spread = (np.sqrt(shares)[:, None] * means)[by_appearance]
        direction = np.linalg.svd(spread, full_matrices=False)[2][0]
        positions = np.round(means[by_appearance] @ direction, 9)
    return by_appearance[np.argsort(positions, kind="stable")]


def given_order(class_order: tuple[Any, ...], classes: Array) -> Array:
    positions = {label: code for code, label in enumerate(classes.tolist())}
    order = [positions[label] for label in class_order if label in positions]
    if sorted(order) != list(range(len(classes))):
        raise ValueError(
            f"class_order must name each class of y once: {classes.tolist()}; "
            f"got {list(class_order)}"
        )
    return np.array(order)
