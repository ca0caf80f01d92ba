"""The L1 fit by a bit-string genetic algorithm (Fu et al. 2014, section 6).

In the orthonormal basis, with up to 20 bits, individuals are ranked in float32 by their distance
from the least-squares fit. Each generation's best is measured again in float64, and only those
figures enter the history. Targets over 30 median absolute residuals away are clipped for the seeds
and the range, but not in the loss.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.evolution import Rules
from fastelm._runtime.checks import check_choice, check_flag, check_integer, check_number
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import public
from fastelm._solvers.genetic.population import Population
from fastelm._solvers.genetic.search_space import SearchSpace
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.report import Report
from fastelm._training.robust import RobustTargets, without_outliers

_DEFAULT_NODES = 32
_OPERATIONS_BETWEEN_CHECKS = 4e9  # about 0.05 s; Ctrl-C, progress and callbacks wait that long
_MOST_GENERATIONS_BETWEEN_CHECKS = 2000
_FLOAT32_BITS = 20  # finer genes than this need float64 to be told apart


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneticReport(Report):
    """The report of `Genetic`. ``history[g]`` is the best Σ|y - Hβ - c| after g + 1 generations.

    `stop_reason` is "generations", "patience" or "callback".

    Attributes
    ----------
    initial_objective : float
        The best error in the first population.
    chromosomes : ndarray of shape (n_outputs, n_words)
        The winning bit strings, in uint64 words with the first bit highest.
    """

    solver: ClassVar[str] = "genetic"

    initial_objective: float
    chromosomes: Array


@public
@dataclass(frozen=True)
class Genetic(Solver):
    """Minimise Σ|y - Hβ - c| with a genetic algorithm, one population for each output.

    `Quantile` finds the exact optimum of this objective, usually sooner. One seed gives one result
    on any number of threads.

    Parameters
    ----------
    population, generations : int
    crossover : float
        The probability that a pair exchanges tails.
    mutation : float, optional
        The probability that a bit flips; by default 1 / (bits in a string).
    bits : int
        Bits for each weight, from 1 to 52.
    init : {"least_squares", "random"}
        Seed half of the population with least-squares fits on the first k nodes and their
        perturbations, or draw all of it uniformly.
    selection : {"tournament", "none"}
        Parents win binary tournaments, or everyone is paired at random.
    elite : bool
        Carry the best string over unchanged.
    gray : bool
        Gray code, in which neighbouring values differ by one bit, or plain binary.
    orthonormal : bool
        Search Rβ, where H = QR, so that genes act independently; or search β itself.
    bounds : (float, float), optional
        The range of each weight, widened where a seed lies outside. Needs ``orthonormal=False``.
        By default the range is taken from the least-squares fits.
    tail : int, optional
        The number of bits exchanged; by default the cut is random.
    patience : int, optional
        Stop after this many generations without improvement.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Genetic(), n_hidden=8, rng=0).score(X, y) > 0.9
    True
    """

    population: int = 50
    generations: int = 1000
    crossover: float = 0.9
    mutation: float | None = None
    bits: int = 16
    init: Literal["least_squares", "random"] = "least_squares"
    _: KW_ONLY
    selection: Literal["tournament", "none"] = "tournament"
    elite: bool = True
    gray: bool = True
    orthonormal: bool = True
    bounds: tuple[float, float] | None = None
    tail: int | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        check_integer("population", self.population, 2)
        check_integer("generations", self.generations, 1)
        check_number("crossover", self.crossover, 0, 1)
        check_integer("bits", self.bits, 1, 52)
        check_choice("init", self.init, ("least_squares", "random"))
        check_choice("selection", self.selection, ("tournament", "none"))
        for name in ("elite", "gray", "orthonormal"):
            check_flag(name, getattr(self, name))
        for name in ("tail", "patience"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), 1)
        if self.mutation is not None:
            check_number("mutation", self.mutation, 0, 1)
        if self.bounds is not None:
            if np.shape(self.bounds) != (2,):
                raise TypeError(f"bounds must be a pair (low, high), got {self.bounds!r}")
            low = check_number("bounds[0]", self.bounds[0], -math.inf)
            check_number("bounds[1]", self.bounds[1], low, strict=True)
            if self.orthonormal:
                raise ValueError("bounds limit the weights themselves; pass orthonormal=False too")

    @classmethod
    def paper(cls, **settings: Any) -> "Genetic":
        """The literal algorithm: no selection, no elite, binary code, β in ±50, mutation 0.1.

        Any setting of `Genetic` may be overridden.
        """
        literal = cls(
            mutation=0.1,
            selection="none",
            elite=False,
            gray=False,
            orthonormal=False,
            bounds=(-50.0, 50.0),
        )
        return replace(literal, **settings)

    def _rules(self, n_genes: int) -> Rules:
        length = n_genes * self.bits
        if self.tail is not None and self.tail >= length:
            raise ValueError(f"tail must be below the {length} bits of a string, got {self.tail}")
        rate = 1 / length if self.mutation is None else self.mutation
        mean_gap = math.inf if rate == 0 else 0.0 if rate == 1 else -1 / math.log1p(-rate)
        return Rules(
            int(self.bits),
            bool(self.gray),
            self.selection == "tournament",
            bool(self.elite),
            float(self.crossover),
            int(self.tail or 0),
            mean_gap,
        )

    def _cross_validates(self) -> bool:
        return False

    def _solve(self, problem: Problem) -> Solution:
        serial = replace(problem, n_threads=1)  # sums must not depend on the thread count
        targets = RobustTargets.of(problem)
        guide = without_outliers(serial, targets) if problem.draws_from_targets else serial
        layer = guide.layer(min(_DEFAULT_NODES, max(1, len(problem.X) // 5)))
        require_memory(
            self.population * (20.0 * self.bits * layer.n_hidden + len(problem.X) / 16 + 4000),
            f"a population of {self.population:,}",
            "use a smaller population",
        )
        coarse = self.orthonormal and self.bits <= _FLOAT32_BITS
        space = SearchSpace(
            serial, layer, targets, self.orthonormal, np.float32 if coarse else np.float64
        )
        rules = self._rules(len(space.design))
        populations = [
            space.populate(
                output, self.population, self.init == "least_squares", self.bounds, rules
            )
            for output in range(problem.Y.shape[1])
        ]
        winners, history, stop_reason = self._evolve(problem, populations, targets.scale)
        genes = np.vstack(
            [p.coding.decode(w[None]) for p, w in zip(populations, winners, strict=True)]
        )
        report = GeneticReport(
            stop_reason=stop_reason,
            objective=history[-1],
            history=np.array(history[1:]),
            initial_objective=history[0],
            chromosomes=winners,
        )
        return Solution(
            layer, *targets.restore(*space.readout(genes)), report, n_parameters=layer.n_hidden
        )

    def _evolve(
        self, problem: Problem, populations: list[Population], scales: Array
    ) -> tuple[Array, list[float], str]:
        """Return the best strings, the best total error from generation 0 on, and why it ended."""
        operations = sum(population.operations for population in populations)
        stride = int(
            min(_MOST_GENERATIONS_BETWEEN_CHECKS, 1 + _OPERATIONS_BETWEEN_CHECKS / operations)
        )
        history: list[float] = []
        records, winners = np.full(len(populations), np.inf), {}
        problem.monitor.begin(self.generations + 1, "generation")
        stop_reason = None
        while stop_reason is None:
            count = min(stride, self.generations + 1 - len(history))
            results = [population.advance(count, problem.n_threads) for population in populations]
            errors = np.array([errors for _, errors in results])
            best_so_far = np.minimum(np.minimum.accumulate(errors, axis=1), records[:, None])
            used, stop_reason = self._record(
                problem, history, (scales[:, None] * best_so_far).sum(axis=0)
            )
            for output in np.flatnonzero(best_so_far[:, used - 1] < records):
                winners[output] = results[output][0][errors[output, :used].argmin()]
            records = best_so_far[:, used - 1]
            problem.monitor.advance(used)
        return np.array([winners[output] for output in sorted(winners)]), history, stop_reason

    def _record(
        self, problem: Problem, history: list[float], totals: Array
    ) -> tuple[int, str | None]:
        """Extend the history up to the first reason to stop; return the count and the reason."""
        if not (self.patience or problem.monitor.callback):
            history += totals.tolist()
        else:
            for used, total in enumerate(totals.tolist(), 1):
                history.append(total)
                generation, wait = len(history) - 1, self.patience
                if generation and problem.monitor.should_stop(generation, total):
                    return used, "callback"
                if wait and generation >= wait and history[-1 - wait] == total:
                    return used, "patience"
        return len(totals), "generations" if len(history) > self.generations else None
