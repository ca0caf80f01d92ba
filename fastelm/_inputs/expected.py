"""What a hidden layer expects of X, which is all that reading X knows of one."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from fastelm._table.encoder import Encoder


class Expected(Protocol):
    @property
    def encoder(self) -> "Encoder | None": ...

    @property
    def feature_names(self) -> tuple[str, ...] | None: ...

    @property
    def n_features(self) -> int: ...

    @property
    def n_inputs(self) -> int: ...

    @property
    def _columns(self) -> tuple[tuple[str, ...] | None, tuple[int, ...]]: ...
