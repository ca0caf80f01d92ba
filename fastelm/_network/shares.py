"""Share a network's outputs out among its features, against the rows of a baseline.

Both kinds of node go from a baseline's row to their own in a random order of the columns, which is
a sample of Shapley values. Grids take one column at a time. Smooth nodes take a few stages, and
within each get integrated gradients, which one hidden layer gives in closed form.
"""

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.paths import add_path_changes
from fastelm._network.grids import Grids
from fastelm._network.mapping import Mapper, Network
from fastelm._runtime import tuned

_TILE_VALUES = 50_000
_ORDERS = 1024  # half are the reverse of the others


class _Paths:
    """Each grid goes from a few of the baseline's rows, each time in another order."""

    def __init__(self, grids: Grids, baseline: Array, players: Array) -> None:
        (n_grids, depth), rng = grids.columns.shape, np.random.default_rng(0)
        paths = np.arange(n_grids * tuned.PATHS_A_GRID).reshape(n_grids, -1, 1)
        first, second = np.moveaxis(grids.pairs[grids.columns][:, None], -1, 0)
        factor, threshold = grids.factors[grids.columns][:, None], grids.thresholds[:, None]
        held = baseline[paths % len(baseline), first], baseline[paths % len(baseline), second]
        bits = 1 << np.arange(depth)[::-1]
        self._starts, self._values = (held[0] + factor * held[1] > threshold) @ bits, grids._table
        self.base = self._values[paths[:, :1, 0] // tuned.PATHS_A_GRID, self._starts]
        self.base = self.base.mean(axis=1, dtype=np.float64).sum(axis=0)
        times = rng.random((_ORDERS // 2, players.max() + 1), np.float32)
        times, orders = np.vstack([times, -times]), rng.integers(_ORDERS, size=paths.shape)
        when = times[orders, players[first]], times[orders, players[second]]
        # A cut on two features is met twice, at first with the other still as in the baseline.
        waits = (when[0] <= when[1]) & (factor != 0), when[0] > when[1]
        halves = [
            (
                first,
                bits,
                first,
                second,
                1,
                factor * ~waits[0],
                threshold - factor * held[1] * waits[0],
            ),
            (
                second,
                bits * (factor != 0),
                first,
                second,
                ~waits[1],
                factor,
                threshold - held[0] * waits[1],
            ),
        ]
        table = np.concatenate([np.stack(np.broadcast_arrays(*h), -1) for h in halves], axis=2)
        order = np.argsort(np.concatenate(when, axis=2), axis=2, kind="stable")
        table = np.take_along_axis(table, order[..., None], axis=2)
        self._steps, self._cuts = table[..., :4].astype(np.intp), table[..., 4:].copy()

    def shares(self, X: Array) -> Array:
        found = np.zeros((X.shape[1], self._values.shape[2], len(X)))
        add_path_changes(X.T.copy(), self._starts, self._steps, self._cuts, self._values, found)
        return np.asarray(found.transpose(2, 0, 1) / tuned.PATHS_A_GRID)


def _stages(players: Array, n_paths: int, count: int) -> Array:
    """Return which features have moved after each stage but the last, (n, n_paths, n_features)."""
    distinct, places = np.unique(players, return_inverse=True)
    ranks = np.random.default_rng(0).random((n_paths, len(distinct))).argsort(axis=1)
    ranks[1::2] = len(distinct) - 1 - ranks[:-1:2]  # an order and its reverse cancel their errors
    count = min(count, len(distinct))
    return np.asarray(
        ranks[:, places] * count // len(distinct) < np.arange(1, count)[:, None, None]
    )


class Shares:
    """Features that have one number in `players` move together, as those of a column do."""

    def __init__(self, network: Network, intercept: Array, baseline: Array, players: Array) -> None:
        self._mapper, self._grid_weights = Mapper(network.mapper.layer), network.grid_weights
        self._baseline, self._first = baseline, self._mapped(baseline)
        readout = network.output_weights
        self._slopes = (self._mapper.weights[:, :, None] * readout[:, None]).reshape(
            len(readout), -1
        )
        self.base = self._first[1].mean(axis=1) @ readout + intercept
        self._stages = self._enough_stages(players)
        self._paths = network.grids and _Paths(network.grids, baseline, players)
        if self._paths:
            self.base = self.base + self._paths.base @ self._grid_weights

    def _mapped(self, X: Array) -> tuple[Array, Array, Array]:
        """Return the nodes' inputs and values, and the scaled features, with the rows last."""
        inputs = self._mapper.node_inputs(X := read_only(X))
        return inputs, self._mapper.activate(inputs.copy()), self._mapper.scaled(X).T

    def _enough_stages(self, players: Array) -> Array:
        """Double them until the shares settle.

        A stage passes between a category's levels, where no row has held the nodes back.
        """
        rows, last = self._baseline[: tuned.STAGE_ROWS], None
        for count in tuned.STAGES:
            stages = _stages(players, len(self._baseline), count)
            shares = np.zeros((players.max() + 1, len(rows), len(self.base)))
            np.add.at(shares, players, self._smooth(rows, stages).swapaxes(0, 1))
            slack = tuned.SETTLED_SHARES * np.linalg.norm(shares)
            if last and np.linalg.norm(shares - last[1]) <= slack:
                return last[0]
            last = stages, shares
        return stages

    def _smooth(self, X: Array, stages: Array) -> Array:
        (n_rows, n_features), n_outputs = X.shape, len(self.base)
        shares, last = np.zeros((n_features, n_outputs, n_rows)), [p[:, None] for p in self._first]
        for is_own in (*stages, None):
            rows = X if is_own is None else np.where(is_own, X[:, None], self._baseline)
            mapped = self._mapped(rows.reshape(-1, n_features))
            here = [part.reshape(len(part), n_rows, -1) for part in mapped]
            runs, secants, moves = (new - old for new, old in zip(here, last, strict=True))
            runs[runs == 0] = 1
            secants /= runs
            slopes = self._slopes.T @ secants.reshape(len(runs), -1)
            slopes = slopes.reshape(-1, n_outputs, *runs.shape[1:])
            shares += np.einsum("fkib,fib->fki", slopes[:n_features], moves)
            if self._mapper.is_radial:
                shares += np.einsum("kib,fib->fki", slopes[-1], moves * (here[2] + last[2]))
            last = here
        return np.asarray(shares.transpose(2, 0, 1) / len(self._baseline))

    def __call__(self, X: Array) -> Array:
        """Return them as (n_rows, n_features, n_outputs)."""
        step = max(_TILE_VALUES // (len(self._baseline) * max(self._slopes.shape)), 4)
        shares = np.vstack(
            [self._smooth(X[i : i + step], self._stages) for i in range(0, len(X), step)]
        )
        return shares + self._paths.shares(X) @ self._grid_weights if self._paths else shares
