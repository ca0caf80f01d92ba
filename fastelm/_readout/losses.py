"""Losses. Outputs are (n_fits, n_outputs, n_rows), and targets (n_outputs, n_rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fastelm._kernels import lanes
from fastelm._kernels.arrays import Array
from fastelm._network.probabilities import normalise

_FLAT = 60.0  # beyond this, an exponential is as good as 0, and would soon be denormal


class Loss(ABC):
    code: int  # by which the kernels of grids know it
    power = 0.0  # under a log link, that of the mean to which the variance is proportional
    is_shift_free = False  # whether adding one number to all the outputs changes nothing

    @property
    def key(self) -> tuple[int, float]:
        return self.code, self.power

    @abstractmethod
    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        """Return each row's loss, (n_fits, n_rows), and its slopes. `outputs` may be destroyed."""

    @abstractmethod
    def curvatures(self, outputs: Array, Y: Array) -> Array:
        """Return the second derivative by each output."""

    def mean(self, scores: Array, Y: Array, weights: Array | None) -> float:
        """Return the weighted mean loss of one fit. Here both arrays are (n_rows, n_outputs)."""
        with np.errstate(over="ignore"):
            losses, _ = self.terms(scores.T[None].copy(), Y.T)
        return float(np.average(losses[0], weights=weights))

    def curvature_along(self, parts: Array, outputs: Array, Y: Array, weights: Array) -> Array:
        """Return the Hessian of one fit's total loss in the directions `parts`."""
        flat = parts.reshape(len(parts), -1)
        return np.asarray(flat * (self.curvatures(outputs, Y) * weights).ravel() @ flat.T)


class Squared(Loss):
    """½(η - y)², summed over the outputs."""

    code = lanes.SQUARED

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        errors = outputs - Y
        return np.square(errors).sum(axis=1) / 2, errors

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        return np.ones_like(outputs)


def _softplus(z: Array) -> tuple[Array, Array]:
    """Return log(1 + exp(z)) and its slope, the sigmoid."""
    tail = np.exp(np.maximum(-np.abs(z), -_FLAT))
    return np.maximum(z, 0) + np.log1p(tail), np.where(z > 0, 1, tail) / (1 + tail)


def _sigmoid_slope(z: Array) -> Array:
    tail = np.exp(np.maximum(-np.abs(z), -_FLAT))
    return np.asarray(tail / (1 + tail) ** 2)


class Binomial(Loss):
    """log(1 + exp(-y·η)) for y = ±1, summed over the outputs."""

    code = lanes.BINOMIAL

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        losses, slopes = _softplus(-Y * outputs)
        return losses.sum(axis=1), -Y * slopes

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        return _sigmoid_slope(outputs)


class Multinomial(Loss):
    """-log softmax(η) of the class whose target is +1."""

    code = lanes.MULTINOMIAL
    is_shift_free = True

    @staticmethod
    def _softmax(outputs: Array) -> tuple[Array, Array]:
        outputs -= outputs.max(axis=1, keepdims=True)
        odds, totals = normalise(np.maximum(outputs, -_FLAT))
        return odds, np.log(totals)

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        slopes, losses = self._softmax(outputs)
        own = (slice(None), Y.argmax(axis=0), np.arange(Y.shape[1]))
        slopes[own] -= 1
        return losses - outputs[own], slopes

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        probabilities, _ = self._softmax(outputs)
        return np.asarray(probabilities * (1 - probabilities))

    def curvature_along(self, parts: Array, outputs: Array, Y: Array, weights: Array) -> Array:
        probabilities, flat = self._softmax(outputs)[0][0], parts.reshape(len(parts), -1)
        means = np.einsum("jki,ki->ji", parts, probabilities)
        return np.asarray(
            flat * (probabilities * weights).ravel() @ flat.T - means * weights @ means.T
        )


class Poisson(Loss):
    """Half the deviance, μ - y + y·log(y / μ), for μ = exp(η); its terms need float64."""

    code, power = lanes.LOG, 1.0

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        slopes = np.exp(outputs, dtype=np.float64) - Y
        losses = slopes + Y * (np.log(np.where(Y > 0, Y, 1), dtype=np.float64) - outputs)
        return losses.sum(axis=1), slopes.astype(outputs.dtype)

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        return np.asarray(np.exp(outputs, dtype=np.float64))


class Gamma(Loss):
    """Half the deviance, y / μ - 1 - log(y / μ), for μ = exp(η)."""

    code, power = lanes.LOG, 2.0

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        logs = np.log(Y, dtype=np.float64) - outputs
        excess = np.expm1(logs)
        return (excess - logs).sum(axis=1), -excess.astype(outputs.dtype)

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        return np.asarray(np.exp(np.log(Y, dtype=np.float64) - outputs))


class Tweedie(Loss):
    """Half the deviance, for a power p between 1 and 2, and μ = exp(η)."""

    code = lanes.LOG

    def __init__(self, power: float) -> None:
        self.power = float(power)

    def _parts(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        """Return μ^(2 - p) and y·μ^(1 - p)."""
        logs = outputs.astype(np.float64)
        return np.exp((2 - self.power) * logs), Y * np.exp((1 - self.power) * logs)

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        (rising, falling), p = self._parts(outputs, Y), self.power
        least = Y.astype(np.float64) ** (2 - p)
        losses = (rising - least) / (2 - p) + (falling - least) / (p - 1)
        return losses.sum(axis=1), (rising - falling).astype(outputs.dtype)

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        rising, falling = self._parts(outputs, Y)
        return np.asarray((2 - self.power) * rising + (self.power - 1) * falling)


@dataclass(frozen=True)
class SmoothPinball(Loss):
    """max(τ·r, (τ - 1)·r) for r = y - η, with its corner rounded over about `width`."""

    quantile: float
    width: float

    def terms(self, outputs: Array, Y: Array) -> tuple[Array, Array]:
        excess = outputs - Y
        corners, steps = _softplus(excess / self.width)
        return (self.width * corners - self.quantile * excess)[:, 0], steps - self.quantile

    def curvatures(self, outputs: Array, Y: Array) -> Array:
        return _sigmoid_slope((outputs - Y) / self.width) / self.width
