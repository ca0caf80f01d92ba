"""The member of grids: one loop, or with more effort the mean of several."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.straight import Core
from fastelm._grids.bins import Binning
from fastelm._grids.loop import Loop
from fastelm._grids.result import with_grids
from fastelm._grids.style import styles_for
from fastelm._readout.fit import Fit
from fastelm._runtime.balance import on_demand


def grown_grids(arena: Arena, core: Core, base: Fit, meanwhile: Iterator[None]) -> Fit | None:
    """Run the loops side by side, and beside each of their rounds one step of `meanwhile`."""
    problem, objective, monitor = arena.problem, arena.objective, arena.problem.monitor
    if not problem.gets_grids or monitor.has_stopped or objective.rows.is_held().all():
        return None
    spreads, signs = arena.ground.blank.scale, problem.signs
    sizes = problem.n_samples, len(base.scores), 0 if signs is None else int(np.abs(signs).sum())
    styles = [s.for_rows(*sizes) for s in styles_for(problem.effort)]
    strengths = core.strengths() if signs is None else np.where(signs, -1, core.strengths())
    if (blocks := problem.blocks) is not None:
        styles = [style.within_blocks(problem.is_additive) for style in styles]
    binning = Binning.of(problem.X, strengths, spreads, styles[0].n_paired, problem.n_threads)
    binning = binning.within(blocks)
    if not (len(binning.counts) and np.isfinite(base.scores).all()):
        return None
    with ExitStack() as held_open:
        loops = [
            Loop(objective, base, binning, style, signs, rng, arena.all_rows, held_open)
            for style, rng in zip(styles, problem.rng.spawn(len(styles)), strict=True)
        ]
        monitor.begin(sum(style.steps().size for style in styles), "grid")
        n_grids = 0
        while tasks := [task for loop in loops for task in loop.tasks()]:
            on_demand(
                lambda task: task(), [lambda: next(meanwhile, None), *tasks], problem.n_threads
            )
            if n_more := sum(loop.n_grids for loop in loops) - n_grids:
                n_grids += n_more
                arena.wins[:] = loops[0].wins(len(arena.wins))
                monitor.advance(n_more)
                if arena.should_stop(sum(loop.losses[-1] for loop in loops) / len(loops)):
                    break
    return with_grids(base, loops, spreads)
