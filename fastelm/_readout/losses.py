"""Losses. Scores are (..., n_outputs, n_rows), and targets (n_outputs, n_rows)."""

from abc import ABC, abstractmethod

import numpy as np

from fastelm._kernels import lanes
from fastelm._kernels.arrays import Array

_FLAT = 60.0  # beyond this, an exponential is as good as 0, and would soon be denormal
_SHARP = 1e-9
_FARTHEST = 20.0  # times a large loss; outliers beyond it would hide all other rows from a judge


class Loss(ABC):
    code: int  # by which the kernels of grids know it; negative if they do not
    parameters = 0.0, 0.0  # which they get beside it
    link = "identity"
    sharpness = 1.0  # the factor on the scores in a model's softmax
    is_joint = False  # whether the outputs share one loss, which a shift of them all leaves alone
    is_quadratic = has_classes = False
    stride = 1.0  # the factor by which Newton's step falls short
    is_robust = False  # whether it has a corner, which must suit the residuals
    is_delicate = False  # whether it needs y in float64
    predicts_y = True  # whether its predictions lie in the range of y
    describes_y = True  # whether they are the middle of y, around which intervals can stand

    @property
    def key(self) -> tuple[int, float, float]:
        return self.code, *self.parameters

    @abstractmethod
    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        """Return the losses and their slopes. A joint loss has one output."""

    @abstractmethod
    def curvatures(self, scores: Array, Y: Array) -> Array:
        """Return the second derivative by each score."""

    @abstractmethod
    def constant(self, Y: Array, shares: Array) -> Array:
        """Return the scores of a model that knows no feature."""

    def losses(self, scores: Array, Y: Array) -> Array:
        return self.terms(scores, Y)[0]

    def derivatives(self, scores: Array, Y: Array) -> tuple[Array, Array, Array]:
        return *self.terms(scores, Y), self.curvatures(scores, Y)

    def mean(self, losses: Array, shares: Array) -> Array:
        """Return what a fit is judged by."""
        return np.asarray(losses @ shares)

    def floors(self, Y: Array) -> Array | None:
        """Return each row's least loss, unless that is 0."""
        return None

    def suited(self, scores: Array, Y: Array) -> "Loss":
        """Return the loss to take steps by, near a fit with these scores."""
        return self

    def tamed(self) -> "Loss":
        """Return one with the same slopes, in whose total no outlier can hide the others' gains."""
        return self

    def in_given_units(self) -> "Loss":
        return self

    def ridge_unit(self, scale: float) -> float:
        """Return the user's λ for a ridge of 1 on targets that were divided by `scale`."""
        return 1.0

    def curvature_along(self, parts: Array, scores: Array, Y: Array, weights: Array) -> Array:
        """Return the Hessian of one fit's total loss in the directions `parts`."""
        flat = parts.reshape(len(parts), -1)
        return np.asarray(flat * (self.curvatures(scores, Y) * weights).ravel() @ flat.T)


class Squared(Loss):
    """½(η - y)²."""

    code, is_quadratic = lanes.SQUARED, True

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        errors = scores - Y
        return errors * errors / 2, errors

    def curvatures(self, scores: Array, Y: Array) -> Array:
        return np.ones_like(scores)

    def constant(self, Y: Array, shares: Array) -> Array:
        return np.asarray(Y @ shares)


def _rates(Y: Array, shares: Array) -> Array:
    """A label that no row has, or every row, keeps finite odds."""
    rates, doubt = (Y > 0) @ shares, 0.5 / (len(shares) + 1)
    return np.where((Y > 0).all(axis=1), 1 - doubt, np.where(rates > 0, rates, doubt))


class Binomial(Loss):
    """log(1 + exp(-y·η)) for y = ±1. The score s stands for the pair of classes (-s, s) / 2."""

    code, sharpness, has_classes = lanes.BINOMIAL, 0.5, True

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        against = np.maximum(scores * -Y, -_FLAT)
        capped = np.minimum(against, _FLAT)
        odds = np.exp(capped)
        totals = 1 + odds
        return np.log(totals) + (against - capped), odds / totals * -Y

    def curvatures(self, scores: Array, Y: Array) -> Array:
        tail = np.exp(np.maximum(-np.abs(scores), -_FLAT))
        return np.asarray(tail / np.square(1 + tail))

    def constant(self, Y: Array, shares: Array) -> Array:
        return np.asarray(np.log(_rates(Y, shares)) - np.log(_rates(-Y, shares)))


class Multinomial(Loss):
    """-log softmax(η) of the class whose target is positive."""

    code, is_joint, has_classes = lanes.MULTINOMIAL, True, True

    @staticmethod
    def _softmax(scores: Array) -> tuple[Array, Array]:
        """Also return the log of the sum of exponentials."""
        top = scores.max(axis=-2, keepdims=True)
        odds = scores - top
        np.exp(np.maximum(odds, -_FLAT, out=odds), out=odds)
        totals = odds.sum(axis=-2, keepdims=True)
        odds /= totals
        return odds, top + np.log(totals)

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        (slopes, logs), is_own = self._softmax(scores), (Y > 0).astype(scores.dtype)
        slopes -= is_own
        return logs - np.einsum("...ki,ki->...i", scores, is_own)[..., None, :], slopes

    def curvatures(self, scores: Array, Y: Array) -> Array:
        probabilities, _ = self._softmax(scores)
        return np.asarray(probabilities * (1 - probabilities))

    def curvature_along(self, parts: Array, scores: Array, Y: Array, weights: Array) -> Array:
        probabilities, flat = self._softmax(scores)[0], parts.reshape(len(parts), -1)
        means = np.einsum("jki,ki->ji", parts, probabilities)
        return np.asarray(
            flat * (probabilities * weights).ravel() @ flat.T - means * weights @ means.T
        )

    def constant(self, Y: Array, shares: Array) -> Array:
        logs = np.log(_rates(Y, shares))
        return np.asarray(logs - logs.mean())


class Tweedie(Loss):
    """Half the deviance, for μ = exp(η) and a variance of μ^p: Poisson's at p = 1, gamma's at 2.

    Its terms need float64.
    """

    code, link = lanes.LOG, "log"

    def __init__(self, power: float) -> None:
        self.power, self.parameters = float(power), (float(power), 0.0)

    def _parts(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        """Return μ^(2 - p) and y·μ^(1 - p)."""
        logs, p = scores.astype(np.float64), self.power
        rising = np.exp((2 - p) * logs) if p < 2 else np.ones(1)
        return rising, Y * np.exp((1 - p) * logs) if p > 1 else Y

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        Y, p = Y.astype(np.float64, copy=False), self.power
        rising, falling = self._parts(scores, Y)
        if 1 < p < 2:
            least = Y ** (2 - p)
            losses = (rising - least) / (2 - p) + (falling - least) / (p - 1)
        else:
            excess = np.log(np.where(Y > 0, Y, 1)) - scores
            losses = rising - Y + Y * excess if p == 1 else falling - 1 - excess
        return losses, (rising - falling).astype(scores.dtype)

    def curvatures(self, scores: Array, Y: Array) -> Array:
        rising, falling = self._parts(scores, Y)
        return np.asarray((2 - self.power) * rising + (self.power - 1) * falling)

    def constant(self, Y: Array, shares: Array) -> Array:
        return np.asarray(np.log(Y @ shares))

    def ridge_unit(self, scale: float) -> float:
        return float(scale ** (2 - self.power))


class Pinball(Loss):
    """max(τ·r, (τ - 1)·r) for r = y - η, with a parabola within `width` of its corner.

    The curvature is that of the parabola which touches the loss from above, so that Newton's step
    is one of reweighted least squares. Fits are judged with the corner sharp.
    """

    code, is_robust, describes_y = lanes.PINBALL, True, False
    stride = 2.0
    corner = 0.4  # in typical residuals; a wider one is quicker, but pulls towards the mean

    def __init__(self, quantile: float, width: float = _SHARP, reach: float = np.inf) -> None:
        self._reach = reach
        self.quantile, self.width = self.parameters = float(quantile), float(width)

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        excess, tilt = scores - Y, 0.5 - self.quantile
        half = np.clip(excess, -self.width, self.width) * (0.5 / self.width)
        slopes = half + tilt
        excess = np.clip(excess, -self._reach, self._reach)
        return slopes * excess - self.width * (half * half - tilt * tilt), slopes

    def curvatures(self, scores: Array, Y: Array) -> Array:
        return np.asarray(0.5 / np.maximum(np.abs(scores - Y), self.width))

    def constant(self, Y: Array, shares: Array) -> Array:
        return np.quantile(Y, self.quantile, axis=1, weights=shares, method="inverted_cdf")

    def mean(self, losses: Array, shares: Array) -> Array:
        large = int((1 - min(self.quantile, 1 - self.quantile) / 2) * losses.shape[-1])
        most = _FARTHEST * np.partition(losses, large)[..., large, None]
        return np.asarray(np.minimum(losses, np.where(most > 0, most, np.inf)) @ shares)

    def suited(self, scores: Array, Y: Array) -> "Pinball":
        """Where half of the residuals are 0, the larger ones give the size."""
        sizes = np.abs(scores - Y).ravel()
        places = len(sizes) // 2, len(sizes) * 3 // 4
        median, large = np.partition(sizes, places)[list(places)]
        size = max(median, large / _FARTHEST) or sizes.mean()
        return type(self)(
            self.quantile, max(self.corner * size, 1e-7 * np.abs(scores).mean(), 1e-30)
        )

    def tamed(self) -> "Pinball":
        return type(self)(self.quantile, self.width, _FARTHEST * self.width / self.corner)

    def ridge_unit(self, scale: float) -> float:
        return 0.5 / scale


class Huber(Pinball):
    """½r² within `width` of 0, and straight beyond: the median's pinball loss times 2·width."""

    describes_y, stride = True, 1.0
    corner = 2.0  # 1.345 standard deviations of normal noise, of which it loses 5% of the worth

    def terms(self, scores: Array, Y: Array) -> tuple[Array, Array]:
        losses, slopes = super().terms(scores, Y)
        return 2 * self.width * losses, 2 * self.width * slopes

    def curvatures(self, scores: Array, Y: Array) -> Array:
        return 2 * self.width * super().curvatures(scores, Y)

    def ridge_unit(self, scale: float) -> float:
        return 1.0
