"""Each loss against finite differences, and against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics

from fastelm._readout.losses import Binomial, Multinomial, Pinball, Squared, Tweedie

NUMBERS = np.random.default_rng(1).standard_normal((3, 20))
SIGNS, CLASSES = np.sign(NUMBERS), np.where(NUMBERS.max(axis=0) == NUMBERS, 1.0, -1.0)


def deviance(power):
    return lambda Y, S: metrics.mean_tweedie_deviance(Y[0], np.exp(S[0]), power=power) / 2


CASES = [
    (Squared(), NUMBERS, lambda Y, S: metrics.mean_squared_error(Y[0], S[0]) / 2),
    (Binomial(), SIGNS, lambda Y, S: metrics.log_loss(Y[0], expit(S[0]))),
    (Multinomial(), CLASSES, lambda Y, S: metrics.log_loss(Y.argmax(0), softmax(S, 0).T)),
    (Tweedie(1), np.floor(np.exp(NUMBERS)), deviance(1)),
    (Tweedie(1.3), np.floor(np.exp(NUMBERS)), deviance(1.3)),
    (Tweedie(2), np.exp(NUMBERS), deviance(2)),
    (Pinball(0.3, 1e-12), NUMBERS, lambda Y, S: metrics.mean_pinball_loss(Y[0], S[0], alpha=0.3)),
]
cases = pytest.mark.parametrize(("loss", "Y", "oracle"), CASES, ids=lambda c: type(c).__name__)


@cases
def test_the_loss_is_scikit_learns(loss, Y, oracle, rng):
    scores = rng.standard_normal(Y.shape)
    assert loss.losses(scores, Y)[0].mean() == pytest.approx(oracle(Y, scores))


@pytest.mark.parametrize(("loss", "Y"), [c[:2] for c in CASES] + [(Pinball(0.3, 0.5), NUMBERS)])
def test_slopes_and_curvatures_are_the_derivatives(loss, Y, rng):
    scores, nudge = rng.standard_normal((2, *Y.shape)), np.zeros(Y.shape)
    nudge[0] = 1e-5
    (high, high_slopes), (low, low_slopes) = (loss.terms(scores + s * nudge, Y) for s in (1, -1))
    assert_allclose(loss.terms(scores, Y)[1][:, 0], (high - low)[:, 0] / 2e-5, atol=1e-7)
    if not isinstance(loss, Pinball):
        bends = (high_slopes - low_slopes)[:, 0] / 2e-5
        assert_allclose(loss.curvatures(scores, Y)[:, 0], bends, atol=1e-7)


def test_the_pinballs_curvature_is_of_a_parabola_above_it(rng):
    loss, (scores, steps) = Pinball(0.8, 0.5), 2 * rng.standard_normal((2, 3, 20))
    losses, slopes = loss.terms(scores, NUMBERS)
    parabola = losses + slopes * steps + loss.curvatures(scores, NUMBERS) * steps**2 / 2
    assert (loss.losses(scores + steps, NUMBERS) <= parabola + 1e-12).all()


@cases
def test_no_constant_has_less_loss(loss, Y, oracle, rng):
    shares = rng.dirichlet(np.ones(20))
    constants = loss.constant(Y, shares) + np.vstack([np.zeros(3), rng.normal(0, 0.1, (30, 3))])
    assert (loss.losses(constants[:, :, None] + 0 * Y, Y) @ shares).sum(axis=1).argmin() == 0
