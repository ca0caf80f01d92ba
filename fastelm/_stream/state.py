"""Everything that a stream has learnt. States are immutable, so a failed step changes nothing."""

from dataclasses import dataclass, replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.sample import Sample
from fastelm._holdout.holdout import VALIDATION_ROWS
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._kernels.arrays import Array, read_only
from fastelm._network.layer import Layer, same_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.tallied import TalliedRows
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.records import altered
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.tally import Tally
from fastelm._stream.watch import Range


@dataclass(frozen=True)
class Learnt:
    """The rows that have been summarised, on a layer that is now fixed.

    The tally's outputs are y / unit, or one 0-or-1 column for each class, in sorted order.
    """

    layer: Layer
    classes: Array | None
    unit: Array
    tally: Tally
    sample: Sample | None = None  # for calibration, and the outputs' units

    @property
    def uses_features(self) -> bool:
        return bool(self.layer.weights[:, 0].any() or self.layer.weights.any())

    @property
    def _n_labels(self) -> int:
        """The sample keeps some rows of every class, however rare."""
        return 0 if self.classes is None else 2**31

    def in_tally_columns(self, data: Dataset) -> Dataset:
        """A class may come late, so each has its own column, which is 0 in all earlier rows."""
        Y = data.Y / self.unit if self.classes is None else np.eye(len(self.classes))[data.codes]
        return altered(data, Y=read_only(Y))

    def all_rows(self, n_threads: int) -> TalliedRows:
        """Return the tallied rows, with the targets that `Coding` gives."""
        both = self.tally.gram, self.tally.factor
        parts = [part for part in both if part]
        if self.classes is None:
            total = np.array([sum(part.weight for part in parts)])
            return TalliedRows(*both, np.diag(self.unit), 0 * self.unit, total, False, n_threads)
        totals = np.sum([part.weight * part.mean[self.layer.n_hidden :] for part in parts], axis=0)
        signs = 2 * np.eye(len(self.classes))[:, int(len(self.classes) == 2) :]
        return TalliedRows(
            *both, signs, -np.ones(signs.shape[1]), np.maximum(totals, 1e-300), True, n_threads
        )

    def with_classes(self, labels: Array) -> "Learnt":
        assert self.classes is not None
        classes = np.union1d(self.classes, labels)
        if len(classes) == len(self.classes):
            return self
        places = (self.classes[:, None] == classes).astype(float)
        return replace(
            self, classes=classes, tally=self.tally.recoded(places, np.zeros(len(classes)))
        )

    def absorb(
        self,
        rows: Batch,
        forgetting: float,
        solver: LeastSquares,
        rng: np.random.Generator,
        n_threads: int,
    ) -> "Learnt":
        learnt = self if self.classes is None else self.with_classes(rows.y)
        tally, sample, keys = learnt.tally, learnt.sample, rng.standard_exponential(len(rows.y))
        if forgetting < 1:
            shares = forgetting ** np.arange(len(keys), -1.0, -1)
            tally = tally.faded(float(shares[0]))
            recent = shares[1:] > 1e-100
            rows = rows._replace(weights=rows.all_weights * shares[1:]).take(recent)
            keys = keys[recent] / shares[1:][recent]  # old rows leave the sample as they fade
            sample = _faded(sample, float(shares[0]))
        data = learnt.in_tally_columns(
            Dataset.of(rows, Coding(learnt.classes), n_threads, Monitor())
        )
        new = Sample(rows, keys).trim(VALIDATION_ROWS, self._n_labels)
        return replace(
            learnt,
            tally=tally.add(Mapper(learnt.layer), data, solver._fixed_ridge, solver._is_fast),
            sample=sample.merge(new).trim(VALIDATION_ROWS, self._n_labels) if sample else new,
        )

    def after_idling(self, idle: "Learnt") -> "Learnt":
        """Take over rows that were all the same, and so have one row of H on any layer."""
        assert idle.sample is not None
        nodes = Mapper(self.layer).tile(idle.sample.rows.X[:1])[:, 0]
        parts = (
            part and part.with_constant_nodes(idle.layer.n_hidden, nodes)
            for part in (idle.tally.gram, idle.tally.factor)
        )
        tally = Tally(next(parts), next(parts))
        if idle.classes is None:
            tally = tally.recoded(np.diag(idle.unit / self.unit), 0 * self.unit)
        return replace(self, classes=idle.classes, tally=tally, sample=idle.sample)

    def require_layer(self, hidden: object) -> None:
        if isinstance(hidden, Layer) and not same_nodes(self.layer, hidden):
            raise ValueError(
                "the streams have different hidden layers; give both the same one with hidden=, "
                "such as that of a model fitted on a sample"
            )

    def require_task(self, classifies: bool) -> None:
        if classifies != (self.classes is not None):
            raise ValueError(
                "one stream takes y as classes and the other as numbers; give both the same task="
            )

    def merge(self, other: "Learnt") -> "Learnt":
        self.require_layer(other.layer)
        self.require_task(other.classes is not None)
        if self.classes is not None and other.classes is not None:
            first, tally = self.with_classes(other.classes), other.with_classes(self.classes).tally
        else:
            first, tally = self, other.tally.recoded(np.diag(other.unit / self.unit), 0 * self.unit)
        assert first.sample is not None
        assert other.sample is not None
        sample = first.sample.merge(other.sample).trim(VALIDATION_ROWS, self._n_labels)
        return replace(first, tally=first.tally.merge(tally), sample=sample)


def _faded(sample: Sample | None, share: float) -> Sample | None:
    if sample is None or not (alive := sample.keys < 1e100 * share).any():
        return None
    rows = sample.rows.take(alive)
    return Sample(
        rows._replace(weights=read_only(rows.all_weights * share)), sample.keys[alive] / share
    )


@dataclass(frozen=True)
class StreamState:
    pending: tuple[Batch, ...] = ()  # checked, and waiting to be summarised together
    n_pending: int = 0
    n_seen: int = 0
    template: Batch | None = None  # no rows, but the names, shapes and types that all must share
    learnt: Learnt | None = None
    range: Range | None = None

    def described(self, batch: Batch) -> Batch:
        """Return the rows of `batch` with the names and the form of y that the stream has."""
        assert self.template is not None
        return self.template._replace(X=batch.X, y=batch.y, weights=batch.weights)
