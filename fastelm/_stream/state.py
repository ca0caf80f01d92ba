"""Everything that a stream has learnt. States are immutable, so a failed step changes nothing."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._inputs.rows import Batch, Rows, Sample
from fastelm._kernels.moments import column_range
from fastelm._network.hidden import HiddenLayer, same_nodes
from fastelm._network.mapping import Mapper
from fastelm._ridge.path import Request
from fastelm._ridge.result import RidgeFit
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.monitor import Monitor
from fastelm._solvers.protocol import CALIBRATION_ROWS
from fastelm._stream.tally import Tally

_STRAY_ROWS, _STRAY_SHARE = 10, 0.02


@dataclass(frozen=True)
class Learnt:
    """The rows that have been summarised, on a layer that is now fixed.

    The tally's outputs are y / unit, or one 0-or-1 column for each class, in sorted order.
    """

    layer: HiddenLayer
    classes: Array | None
    unit: Array
    tally: Tally
    sample: Sample | None = None  # for calibration, and the outputs' units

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
        rows: Rows,
        forgetting: float,
        ridge: float | None,
        rng: np.random.Generator,
        n_threads: int,
    ) -> "Learnt":
        learnt = self if self.classes is None else self.with_classes(rows.y)
        tally, sample, keys = learnt.tally, learnt.sample, rng.standard_exponential(len(rows.y))
        if forgetting < 1:
            shares = forgetting ** np.arange(len(keys), -1.0, -1)
            tally = tally.faded(float(shares[0]))
            recent = shares[1:] > 1e-100
            rows = Rows(rows.X, rows.y, rows.weights * shares[1:]).take(recent)
            keys = keys[recent] / shares[1:][recent]  # old rows leave the sample as they fade
            sample = _faded(sample, float(shares[0]))
        if learnt.classes is None:
            Y = rows.y.reshape(len(keys), -1) / learnt.unit
        else:
            Y = (rows.y[:, None] == learnt.classes).astype(float)
        data = Dataset(rows.X, read_only(Y), rows.uneven_weights, None, None, n_threads, Monitor())
        new = Sample(rows, keys).trim(CALIBRATION_ROWS)
        return replace(
            learnt,
            tally=tally.add(Mapper(learnt.layer), data, ridge),
            sample=sample.merge(new).trim(CALIBRATION_ROWS) if sample else new,
        )

    def require_layer(self, hidden: object) -> None:
        if isinstance(hidden, HiddenLayer) and not same_nodes(self.layer, hidden):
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
        sample = first.sample.merge(other.sample).trim(CALIBRATION_ROWS)
        return replace(first, tally=first.tally.merge(tally), sample=sample)


def _faded(sample: Sample | None, share: float) -> Sample | None:
    if sample is None or not (alive := sample.keys < 1e100 * share).any():
        return None
    rows = sample.rows.take(alive)
    return Sample(
        rows._replace(weights=read_only(rows.weights * share)), sample.keys[alive] / share
    )


@dataclass(frozen=True)
class TalliedRows:
    """A stream's rows, as the least-squares solver sees data that it does not hold."""

    learnt: Learnt
    forgetting: float
    effective_share: float  # of the sample

    @property
    def n_rows(self) -> int:
        return self.learnt.tally.n_rows

    def fit(
        self, mapper: Mapper, center: Array, scale: Array, ridge: float | None, intercept: bool
    ) -> RidgeFit:
        classes = self.learnt.classes
        if classes is None:
            matrix, offset = np.diag(self.learnt.unit / scale), -center / scale
        else:
            matrix, offset = 2 * np.eye(len(classes))[:, -len(center) :], -np.ones(len(center))
        memory = math.inf if self.forgetting == 1 else (1 + self.forgetting) / (1 - self.forgetting)
        request = Request.of(
            mapper,
            classes is not None,
            ridge,
            intercept,
            min(memory, self.n_rows * self.effective_share),
        )
        return self.learnt.tally.recoded(matrix, offset).solve(request)


@dataclass(frozen=True)
class Range:
    """The range that the layer was scaled for, widened by half, and the rows seen outside it."""

    low: Array
    high: Array
    strays: Array  # by column; -1 once the user has been told

    @classmethod
    def of(cls, X: Array) -> "Range":
        low, high = X.min(axis=0), X.max(axis=0)
        margin = high / 2 - low / 2 + 1e-12 * np.abs(high)
        return cls(low - margin, high + margin, np.zeros(len(low), np.int64))

    def watch(self, X: Array, n_rows: int, names: Any) -> "Range":
        low, high = self.low.copy(), self.high.copy()
        column_range(X, low, high)
        if not (watched := ((low < self.low) | (high > self.high)) & (self.strays >= 0)).any():
            return self
        strays = self.strays + watched * ((self.low > X) | (self.high < X)).sum(axis=0)
        if (many := strays >= max(_STRAY_ROWS, _STRAY_SHARE * n_rows)).any():
            column = int(many.argmax())
            warnings.warn(
                f"{strays[column]:,} rows of column {repr(names[column]) if names else column} lie "
                "far outside the range of the rows that fixed this stream's hidden layer, so they "
                "will be fitted badly; shuffle the stream, raise warmup_rows, or pass as hidden= "
                "the layer of a model fitted on a representative sample",
                stacklevel=4,
            )
        return replace(self, strays=np.where(many, -1, strays))


@dataclass(frozen=True)
class StreamState:
    pending: tuple[Rows, ...] = ()  # checked, and waiting to be summarised together
    n_pending: int = 0
    n_seen: int = 0
    template: Rows | None = None  # no rows, but the shapes and types that all must share
    feature_names: tuple[str, ...] | None = None
    flat: bool = True
    categorical: bool = False
    learnt: Learnt | None = None
    range: Range | None = None

    def batch(self, rows: Rows) -> Batch:
        return Batch(rows, self.feature_names, self.flat, self.categorical)
