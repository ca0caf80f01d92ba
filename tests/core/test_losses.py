"""Each loss against finite differences, and squared error against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastelm._readout.losses import Binomial, Gamma, Multinomial, Poisson, SmoothPinball, Squared

NUMBERS = np.random.default_rng(1).standard_normal((3, 20))
CASES = [
    (Squared(), NUMBERS),
    (Binomial(), np.sign(NUMBERS)),
    (Multinomial(), np.where(NUMBERS.max(axis=0) == NUMBERS, 1.0, -1.0)),
    (Poisson(), np.floor(np.exp(NUMBERS))),
    (Gamma(), np.exp(NUMBERS)),
    (SmoothPinball(0.3, 0.5), NUMBERS[:1]),
]


@pytest.mark.parametrize(("loss", "Y"), CASES, ids=lambda case: type(case).__name__)
def test_slopes_and_curvatures_are_the_derivatives(loss, Y, rng):
    outputs, nudge = rng.standard_normal((1, *Y.shape)), np.zeros((1, *Y.shape))
    nudge[0, 0] = 1e-5
    (high, high_slopes), (low, low_slopes) = (loss.terms(outputs + s * nudge, Y) for s in (1, -1))
    assert_allclose(loss.terms(outputs.copy(), Y)[1][:, 0], (high - low) / 2e-5, atol=1e-7)
    bends = (high_slopes - low_slopes)[:, 0] / 2e-5
    assert_allclose(loss.curvatures(outputs.copy(), Y)[:, 0], bends, atol=1e-7)


def test_the_mean_of_squared_error(rng):
    scores, weights = rng.standard_normal((20, 3)), rng.random(20)
    expected = weights @ np.square(scores - NUMBERS.T).sum(axis=1) / weights.sum() / 2
    assert Squared().mean(scores, NUMBERS.T, weights) == pytest.approx(expected)
