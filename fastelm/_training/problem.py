"""What a solver is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.folding import Folding
from fastelm._data.rows import AllRows, Rows
from fastelm._holdout.folds import given_fold
from fastelm._holdout.holdout import VALIDATION_ROWS, Holdout, folded_freely, holdout_of
from fastelm._holdout.metrics import error_rate, judged, label_error_rate, rmse
from fastelm._inputs.coding import Coding
from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.blind import BLIND_SCHEMES
from fastelm._layers.schemes import RandomNodes, default_size, is_adapted, node_source
from fastelm._layers.source import NodeSource
from fastelm._network.grids import Grids
from fastelm._network.layer import Layer, require_size
from fastelm._network.mapping import Mapper, require_finite_nodes
from fastelm._operator.protocol import Summable, summable
from fastelm._operator.summary import RowSummary
from fastelm._readout.losses import Loss
from fastelm._readout.ridge import policy
from fastelm._runtime import tuned
from fastelm._runtime.checks import Randomness
from fastelm._runtime.records import altered
from fastelm._training.report import Report

if TYPE_CHECKING:
    from fastelm._table.encoder import Encoder


class Drawn(NamedTuple):
    layer: Layer
    source: NodeSource | None

    @property
    def is_fitted(self) -> bool:
        """Whether the nodes were fitted to y, so that no row can be left out after the fact."""
        return bool(self.source and self.source.has_fitted_nodes)


@dataclass(frozen=True)
class Problem(Dataset):
    """Checked data and the settings that all solvers share.

    Where `all_rows` is set, the rows here are only a sample, for the automatic choices.
    """

    classes: Array | None
    flat: bool  # whether the model's output is 1-D
    hidden: RandomNodes | Layer
    n_hidden: int | None
    intercept: bool
    dtype: np.dtype[Any]
    randomness: Randomness
    tunes_ridge: bool  # whether a ridge will be chosen to suit whatever layer is drawn
    class_order: tuple[Any, ...] | None = None  # declared by an ordered categorical y
    all_rows: AllRows | None = None
    encoder: "Encoder | None" = None  # what has made X of a raw table
    dropped: Sequence[int] = ()  # without one, the columns that are 0 since they are identifiers
    is_multilabel: bool = False  # Y is then ±1, and there are no codes
    effort: float = 1.0
    wants_grids: bool = False
    signs: Array | None = None  # for each feature: 1 if outputs may not fall with it, -1, or 0
    blocks: Array | None = None  # (n_blocks, n_features): only those of one block may act together
    coding: Coding = Coding()  # noqa: RUF009
    judges: Dataset | None = None  # the user's validation rows

    @property
    def rng(self) -> np.random.Generator:
        return self.randomness.generator

    @property
    def n_samples(self) -> int:
        return (self.all_rows or self).n_rows

    @property
    def is_regression(self) -> bool:
        return self.classes is None and not self.is_multilabel

    @property
    def total_weight(self) -> float:
        return float((self.all_rows.totals if self.all_rows else self.all_weights()).sum())

    @property
    def rows(self) -> Rows:
        """All the rows that can be gone through."""
        return (self.all_rows and self.all_rows.for_passes) or self

    def in_proportion(self) -> Self:
        """A sample is topped up with rare classes. Return it weighted as all the rows are."""
        if not (self.all_rows and self.codes is not None):
            return self
        weights, totals = self.all_weights(), self.all_rows.totals
        found = np.bincount(self.codes, weights, len(totals))
        factors = (totals / totals.sum())[self.codes] * (found.sum() / found[self.codes])
        return altered(self, weights=read_only(weights * factors))

    def hidden_matrix(self, layer: Layer) -> Summable:
        """Return H on all the rows, wherever they are."""
        return summable(Mapper(layer, self.dtype), self.all_rows, self.rows)

    @property
    def draws_from_targets(self) -> bool:
        return isinstance(self.hidden, RandomNodes) and self.hidden.scheme in ("auto", "pairs")

    @property
    def is_open(self) -> bool:
        """Whether the user has left both the kinds of node and their number to the fit."""
        return is_adapted(self.hidden) and not self.n_hidden

    @property
    def is_additive(self) -> bool:
        columns = self.encoder._feature_columns[0] if self.encoder else np.arange(self.X.shape[1])
        return self.blocks is not None and not any(
            np.ptp(columns[b]) for b in self.blocks if b.any()
        )

    @property
    def is_constrained(self) -> bool:
        return self.signs is not None or self.blocks is not None

    @property
    def may_be_clean(self) -> bool:
        """Whether a trial could show that y has no noise."""
        is_moderate = self.n_rows >= tuned.CLEAN_ROWS and self.X.shape[1] <= tuned.CLEAN_FEATURES
        return self.is_regression and self.dtype == np.float64 and is_moderate

    @property
    def gets_grids(self) -> bool:
        return self.wants_grids and self.n_rows >= tuned.FEWEST_GRID_ROWS and self.can_be_binned

    def repays_rounding(self, n_hidden: int) -> bool:
        return policy.repays_rounding(self.n_samples, n_hidden, self.Y.shape[1])

    @property
    def usual_size(self) -> int:
        """The nodes for a readout with a ridge. Where grids follow, those do the fine work."""
        n_columns = self.Y.shape[1] if self.classifies else 1
        return default_size(self.n_samples, n_columns, self.effort, beside_grids=self.gets_grids)

    @property
    def blind_size(self) -> int | None:
        """The number of nodes, if neither it nor the nodes depend on single rows."""
        if isinstance(self.hidden, Layer):
            return self.hidden.n_hidden
        return self.n_hidden if self.hidden.scheme in BLIND_SCHEMES else None

    @property
    def has_links(self) -> bool:
        hidden = self.hidden
        return bool(hidden.n_direct) if isinstance(hidden, Layer) else hidden.direct

    def require_plain_nodes(self, solver: str, *, radial: bool = False) -> None:
        """Refuse direct links and, unless they are allowed, radial nodes."""
        kind = self.hidden.activation if isinstance(self.hidden, Layer) else self.hidden.scheme
        if self.has_links or (kind == "radial" and not radial):
            raise ValueError(
                f"the {solver} solver cannot use "
                f"{'direct links' if self.has_links else 'radial nodes'}; "
                "use other nodes, or solver='auto' or 'prune'"
            )

    @property
    def small_network_size(self) -> int:
        """The default size for solvers that tune their nodes."""
        return max(10, 2 * self.Y.shape[1])

    def require_float64(self, solver: str) -> None:
        if self.dtype != np.float64:
            raise ValueError(f"the {solver} solver works in float64 only; leave dtype out")

    def weighted_columns(self, layer: Layer) -> Array:
        """Return Hᵀ, whole, with each sample scaled by the root of its weight."""
        columns = Mapper(layer, self.dtype).transform(self.X, self.n_threads, transposed=True)
        with np.errstate(over="ignore"):
            if self.weights is not None:
                columns = columns * self.weight_roots()
            require_finite_nodes(np.asarray(np.vdot(columns, columns)))
        return columns

    def node_source(self, size: int) -> NodeSource:
        """Return a source of new nodes; they can join the given layer, if there is one."""
        return node_source(self.hidden, self, size, self.rng, self.tunes_ridge)

    def drawn(self, default_size: int) -> Drawn:
        if isinstance(self.hidden, RandomNodes):
            source = self.node_source(self.n_hidden or default_size)
            return Drawn(source.draw(self.n_hidden or source.best_size), source)
        require_size(self.hidden, self.n_hidden)
        return Drawn(self.hidden, None)

    def layer(self, default_size: int) -> Layer:
        """Return the given layer, or draw one. Y must be of unit size."""
        return self.drawn(default_size).layer

    def validation(self, size: int = VALIDATION_ROWS, *, copies: bool = False) -> Holdout:
        """Return the rows on which fits are judged, and probabilities calibrated."""
        return holdout_of(
            self, size, self.all_rows.totals if self.all_rows else None, copies=copies
        )

    def held_rows(self, size: int = VALIDATION_ROWS, *, copies: bool = False) -> Holdout:
        """Return about `size` rows that get out-of-sample outputs: with folds, of the held ones."""
        if not self.folding:
            return self.validation(size, copies=copies)
        return self.take(np.flatnonzero(self.is_held())).validation(size)

    def error_of(self, outputs: Array, rows: Dataset, shares: Array | None) -> float:
        """Return what a report calls the error, on those of the rows whose outputs are not NaN."""
        if self.classifies:
            return error_rate(outputs, rows.codes, shares)
        measure = label_error_rate if self.is_multilabel else rmse
        return measure(*judged(outputs, rows.Y, shares))

    def folded(self, least_held: int, most_held: int) -> Self:
        """Return the problem with the user's folds, or else with some of which few are held out."""
        if self.folding:
            return self
        if self.judges:
            return self._with_folds(np.arange(self.n_rows), given_fold(0))
        return self._with_folds(*folded_freely(self, self.n_samples, least_held, most_held))

    def holding(self, most_held: int) -> Self:
        """Return the problem with only its first held folds, and at least one that is not held."""
        assert self.folding is not None
        held = self.folding.held[: min(most_held, self.folding.n_folds - 1)]
        return self._with_folds(self.groups, self.folding._replace(held=held))

    def _with_folds(self, groups: Array | None, folding: Folding) -> Self:
        all_rows = self.all_rows and altered(self.all_rows, folding=folding)
        return altered(self, groups=groups, folding=folding, all_rows=all_rows)


class HeldOut(NamedTuple):
    """Rows of a regression, and their predictions from fits that have not seen them; else NaN."""

    X: Any
    Y: Array
    predicted: Array
    shares: Array
    groups: Array | None = None
    weights: Array | None = None  # the rows' own, which are part of their shares
    offsets: Array | None = None

    @classmethod
    def of(cls, rows: Dataset, predicted: Array, shares: Array) -> Self:
        return cls(rows.X, rows.Y, predicted, shares, rows.groups, rows.weights, rows.offsets)

    def errors(self) -> Array:
        """Return each output's RMSE."""
        predicted, Y, shares = judged(self.predicted, self.Y, self.shares)
        return np.array([rmse(predicted[:, [i]], Y[:, [i]], shares) for i in range(Y.shape[1])])


class Solution(NamedTuple):
    """The readout is finite and read-only, since the model takes it as it is."""

    hidden: Layer
    output_weights: Array  # (n_hidden, n_outputs)
    intercept: Array  # (n_outputs,)
    report: Report
    left_out: Array | None = None  # held-out scores of the validation rows, for classes
    n_parameters: int = 0  # fitted for each output, and not allowed for by those scores
    summary: RowSummary | None = None  # of [H | unit targets], from which a stream can go on
    sharpness: float | Array | None = None  # None where it is still to be calibrated
    link: str = "identity"
    held_out: HeldOut | None = None  # in the caller's units
    held_scores: HeldOut | None = None  # training rows, with the readout's outputs
    held_classes: HeldOut | None = None  # with codes for Y, and probabilities
    loss: Loss | None = None  # unless it is squared error
    grids: Grids | None = None  # their columns follow the nodes in `output_weights`
