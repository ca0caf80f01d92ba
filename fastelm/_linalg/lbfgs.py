"""The memory of L-BFGS, and its two loops."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array


class _Secant(NamedTuple):
    step: Array
    change: Array  # of the gradient
    product: float
    solved: Array | None


class Memory:
    """The latest steps, which correct a first guess at the inverse curvature."""

    def __init__(self, size: int) -> None:
        self._secants = deque[_Secant](maxlen=size)

    def remember(self, step: Array, change: Array, solved: Array | None = None) -> None:
        """`solved` is the gradient's change under the first guess, if that stays the same."""
        is_convex = solved is None or np.vdot(change, solved) > 0
        if (product := float(np.vdot(step, change))) > 0 and is_convex:
            self._secants.append(_Secant(step, change, product, solved))

    def forget(self) -> None:
        self._secants.clear()

    def direction(self, gradient: Array, guess: Callable[[Array], Array] | Array) -> Array:
        """Apply the inverse curvature, starting from a multiple of the linear map `guess`.

        Where every step was remembered with `solved`, the map's value at `gradient` will do.
        """
        left, shares = gradient.copy(), []
        for secant in reversed(self._secants):
            shares.append(np.vdot(secant.step, left) / secant.product)
            left -= shares[-1] * secant.change
        if callable(guess):
            direction = guess(left)
        else:
            direction = guess.copy()
            for secant, share in zip(reversed(self._secants), shares, strict=True):
                direction -= share * np.asarray(secant.solved)
        if self._secants:
            _, change, product, solved = self._secants[-1]
            solved = guess(change) if callable(guess) else solved
            direction *= product / np.vdot(change, np.asarray(solved))
        for (step, change, product, _), share in zip(self._secants, reversed(shares), strict=True):
            direction += (share - np.vdot(change, direction) / product) * step
        return direction
