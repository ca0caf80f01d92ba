"""What a solver is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.folding import Folding
from fastelm._data.rows import AllRows, Rows
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer, require_size
from fastelm._network.mapping import Mapper, require_finite_nodes
from fastelm._nodes.blind import BLIND_SCHEMES
from fastelm._nodes.schemes import RandomNodes, node_source
from fastelm._nodes.source import NodeSource
from fastelm._operator.protocol import Summable, summable
from fastelm._operator.summary import RowSummary
from fastelm._runtime.checks import Randomness
from fastelm._runtime.records import altered
from fastelm._training.report import Report
from fastelm._validation.held_rows import VALIDATION_ROWS, Validation, folded_freely, validation_of

if TYPE_CHECKING:
    from fastelm._inputs.tables.encoder import Encoder


class Drawn(NamedTuple):
    """A layer, and what its readout must respect where nodes were chosen on some of the rows."""

    layer: Layer
    source: NodeSource | None
    held_apart: tuple[Array | None, Folding] | None = None  # labels and folds of the unseen rows
    least_ridge: float = 0.0  # as least squares on unit targets measures it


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

    def hidden_matrix(self, layer: Layer) -> Summable:
        """Return H on all the rows, wherever they are."""
        return summable(Mapper(layer, self.dtype), self.all_rows, self.rows)

    @property
    def draws_from_targets(self) -> bool:
        return isinstance(self.hidden, RandomNodes) and self.hidden.scheme in ("auto", "pairs")

    def n_choices(self, source: NodeSource | None) -> int:
        """What the search for nodes has fitted to y: each feature's relevance, or far more."""
        if source and source.has_fitted_nodes:
            return self.n_rows
        return int(self.X.shape[1]) * self.draws_from_targets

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
        tuned_on = self.rows if self.tunes_ridge else None
        return node_source(self.hidden, self, size, self.rng, tuned_on)

    def drawn(self, default_size: int) -> Drawn:
        if isinstance(self.hidden, RandomNodes):
            source = self.node_source(self.n_hidden or default_size)
            return Drawn(source.draw(self.n_hidden or source.best_size), source)
        require_size(self.hidden, self.n_hidden)
        return Drawn(self.hidden, None)

    def layer(self, default_size: int) -> Layer:
        """Return the given layer, or draw one. Y must be of unit size."""
        return self.drawn(default_size).layer

    def validation(self, size: int = VALIDATION_ROWS, *, copies: bool = False) -> Validation:
        """Return the rows on which fits are judged, and probabilities calibrated."""
        return validation_of(
            self, size, self.all_rows.totals if self.all_rows else None, copies=copies
        )

    def held_rows(self, size: int = VALIDATION_ROWS, *, copies: bool = False) -> Validation:
        """Return about `size` rows that get out-of-sample outputs: with folds, of the held ones."""
        if not self.folding:
            return self.validation(size, copies=copies)
        held = self.take(np.flatnonzero(np.isin(self.folds(), self.folding.held)))
        return held.validation(size)

    def folded(self, most_held: int) -> Self:
        """Return the problem with the user's folds, or else with some of which few are held out."""
        if self.folding:
            return self
        return self.with_folds(*folded_freely(self, self.n_samples, most_held))

    def with_folds(self, groups: Array | None, folding: Folding) -> Self:
        all_rows = self.all_rows and altered(self.all_rows, folding=folding)
        return altered(self, groups=groups, folding=folding, all_rows=all_rows)


class HeldOut(NamedTuple):
    """Rows of a regression, and their predictions from fits that have not seen them; else NaN."""

    X: Any
    Y: Array
    predicted: Array
    shares: Array
    groups: Array | None = None


class Solution(NamedTuple):
    """The readout is finite and read-only, since the model takes it as it is."""

    hidden: Layer
    output_weights: Array  # (n_hidden, n_outputs)
    intercept: Array  # (n_outputs,)
    report: Report
    left_out: Array | None = None  # held-out scores of the validation rows, for classes
    n_parameters: int = 0  # fitted for each output, and not allowed for by those scores
    summary: RowSummary | None = None  # of [H | unit targets], from which a stream can go on
    sharpness: float | None = None  # None where it is still to be calibrated
    link: str = "identity"
    held_out: HeldOut | None = None  # in the caller's units
