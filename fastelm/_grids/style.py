"""The settings of one run of the loop. More effort buys several runs that are unlike each other."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array

GRIDS_A_ROUND = 6  # their cuts are chosen at once, a round ahead, on threads of their own
_PLENTY = 100_000  # rows; from here on, patience grows, and steps shorten to fit less noise
_ROWS_A_CUT_ROW = 25  # beside a pass over many rows, a larger sample costs nothing
_MEMBERS_AN_EFFORT = 0.8
_MANY_PAIRED = 12  # several outputs share the cost of their bins
_MOST_SHALLOWER = 4
_BLOCK_DEPTHS, _BLOCK_STEP = (8, 4), 0.15
_DEPTHS = 12, 9, 6, 10  # equal on average, but each table has its own best


class Style(NamedTuple):
    depth: int = 12  # one more gains nothing, and doubles the model
    n_paired: int = 8  # features, whose sums and differences give slanted cuts
    cut_rows: int = 8000  # twice as many gain 0.3%, at twice the cost of choosing
    most_grids: int = 300
    patience: float = 30
    first_step: float = (
        0.045  # a fit that ends early is limited by noise, which short steps average
    )
    last_step: float = 0.3  # a fit that is still gaining halfway can afford long steps

    def for_rows(self, n_samples: int, n_outputs: int, n_constrained: int) -> "Style":
        """Outputs share a grid, whose cost and size go with its cells times those.

        So does the cost of holding it monotone in each of its constrained features.
        """
        plenty = max(n_samples / _PLENTY, 1)
        shallower = round(math.log2(n_outputs)) + min(n_constrained // 2, _MOST_SHALLOWER)
        depth = min(self.depth, Style().depth - shallower, n_samples.bit_length())
        return self._replace(
            depth=max(depth, 4),
            n_paired=self.n_paired if n_outputs == 1 else _MANY_PAIRED,
            cut_rows=max(self.cut_rows, n_samples // _ROWS_A_CUT_ROW),
            patience=self.patience * plenty**0.5,  # the judged rows cannot show the small gains
            last_step=max(self.last_step / plenty**0.3, self.first_step),
        )

    def within_blocks(self, is_additive: bool) -> "Style":
        """A grid then has few columns to cut, and each of them waits long for its turn."""
        return self._replace(
            depth=min(self.depth, _BLOCK_DEPTHS[is_additive]),
            n_paired=0 if is_additive else self.n_paired,
            patience=2 * self.patience,
            first_step=_BLOCK_STEP,
        )

    def steps(self) -> Array:
        """Return each grid's share of a Newton step, by round."""
        places = np.arange(math.ceil(self.most_grids / GRIDS_A_ROUND) * GRIDS_A_ROUND)
        steps = (
            self.first_step
            + (self.last_step - self.first_step) * np.minimum(2 * places / len(places), 1) ** 2
        )
        return np.reshape(np.minimum(steps, 1), (-1, GRIDS_A_ROUND))


def styles_for(effort: float) -> list[Style]:
    usual = Style()
    if effort <= 1:
        gain = effort**-0.5
        return [
            usual._replace(
                most_grids=math.ceil(usual.most_grids * effort),
                patience=usual.patience / gain,
                first_step=usual.first_step * gain,
                last_step=usual.last_step * gain,
            )
        ]
    thorough = usual._replace(n_paired=12, cut_rows=20_000, most_grids=600, patience=40)
    depths = np.resize(_DEPTHS, math.ceil(_MEMBERS_AN_EFFORT * effort))
    return [thorough._replace(depth=depth) for depth in depths.tolist()]
