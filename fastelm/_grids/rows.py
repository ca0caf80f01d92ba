"""The binned rows of the loop: those that guide its cuts, those that judge it, and all of them."""

from typing import NamedTuple, Self

import numpy as np

from fastelm._data.kept import Kept, KeptHere
from fastelm._grids.judge import Judge
from fastelm._grids.shards import Grid, Shard, Start
from fastelm._runtime import tuned
from fastelm._runtime.threads import useful_threads
from fastelm._training.problem import Problem

_ROW_OPERATIONS = 100  # what a row and an output cost in a pass, counted in BLAS operations


class BinnedRows(NamedTuple):
    guide: Shard
    judge: Judge
    kept: Kept[Shard]
    shards: list[Shard]  # of the problem's own rows
    is_sample: bool  # whether those are copies of some kept rows, rather than the kept rows

    @classmethod
    def of(cls, problem: Problem, start: Start, judge: Judge) -> Self:
        is_held = problem.is_held()
        free = problem.rng.permutation(np.flatnonzero(~is_held))
        guide = start.shard(problem.in_proportion().take(free[: tuned.GUIDE_ROWS]))
        shards = [guide, judge.shard]
        if many := problem.all_rows and problem.all_rows.for_passes:
            return cls(guide, judge, many.keep(start.shard), shards, True)
        unjudged = np.delete(np.flatnonzero(is_held), judge.rows.rows)
        if len(rest := np.append(free[tuned.GUIDE_ROWS :], unjudged)):
            shards.append(start.shard(problem.take(rest)))
        n_threads = useful_threads(problem.n_threads, _ROW_OPERATIONS * problem.Y.size)
        return cls(guide, judge, KeptHere(shards, n_threads), shards, False)

    def caught_up(self, grids: list[Grid]) -> Grid:
        """The kept rows have all but the last of a round's grids. Return what they still lack."""
        for shard in self.shards:
            for grid in grids if self.is_sample else grids[-1:]:
                shard.add(grid)
        return grids[-1] if self.is_sample else grids[-1].emptied()
