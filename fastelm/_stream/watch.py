"""Warn when a stream's rows leave the range that its layer was made for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.moments import column_range
from fastelm._runtime.messages import column_names, warn
from fastelm._table.encoder import Encoder
from fastelm._table.table import Table

_STRAY_ROWS, _STRAY_SHARE = 10, 0.02
_REMEDY = (
    "shuffle the stream, raise warmup_rows, or pass as hidden= the layer of a model fitted on a "
    "representative sample with solver='least_squares'"
)


@dataclass(frozen=True)
class Range:
    """The range that the layer was scaled for, widened by half, and the rows seen outside it."""

    low: Array
    high: Array
    strays: Array  # by column, fading as the rows do; -1 once the user has been told

    @classmethod
    def of(cls, X: Array) -> "Range":
        low, high = X.min(axis=0), X.max(axis=0)
        margin = high / 2 - low / 2 + 1e-12 * np.abs(high)
        return cls(low - margin, high + margin, np.zeros(len(low)))

    def with_unwatched(self, n_features: int) -> "Range":
        """Return the range with further features, up to so many."""
        more = 0, n_features - len(self.low)
        strays = np.pad(self.strays, more, constant_values=-1)
        return Range(np.pad(self.low, more), np.pad(self.high, more), strays)

    def watch(
        self, X: Array, n_rows: int, forgetting: float, names: Sequence[str] | None
    ) -> "Range":
        low, high = self.low.copy(), self.high.copy()
        column_range(X, low, high)
        strays = self.strays
        if forgetting < 1:
            strays = np.where(strays > 0, strays * forgetting ** len(X), strays)
        if not (watched := ((low < self.low) | (high > self.high)) & (strays >= 0)).any():
            return self if strays is self.strays else replace(self, strays=strays)
        shares = forgetting ** np.arange(len(X) - 1.0, -1, -1)
        strays = strays + watched * (shares @ ((self.low > X) | (self.high < X)))
        remembered = n_rows if forgetting == 1 else (1 - forgetting**n_rows) / (1 - forgetting)
        is_unused = self.high - self.low <= 4e-12 * np.abs(self.high)
        least = max(min(_STRAY_ROWS, remembered / 2), _STRAY_SHARE * remembered)
        if (many := (strays >= least) | (watched & is_unused)).any():
            listed = column_names(np.flatnonzero(many)[:5], names)
            problem = (
                f"there is now variation in {listed}, but was none in the rows that fixed this "
                "stream's hidden layer, which therefore cannot use it"
                if is_unused[many].all()
                else f"{strays[many].max():,.0f} rows of {listed} lie far outside the range "
                "of the rows that fixed this stream's hidden layer, so they will be fitted badly"
            )
            warn(f"{problem}; {_REMEDY}")
        return replace(self, strays=np.where(many, -1, strays))


def warn_of_filled_columns(encoder: Encoder, table: Table) -> None:
    empty = [column for column, reader in enumerate(encoder._readers) if reader.kind == "empty"]
    if filled := [column for column in empty if not np.isnan(table.values[column]).all()]:
        warn(
            f"there are now values in {column_names(filled[:5], table.names)}, but none were in "
            f"the rows that fixed this stream's encoder, which therefore cannot use them; {_REMEDY}"
        )
