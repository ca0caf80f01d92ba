"""Cut Dask collections into runs of rows, so that X, y and the weights stay paired."""

import math
from collections.abc import Iterable
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunks import slice_rows
from fastelm._kernels.arrays import Array


def as_dask(data: Any) -> Any:
    """Return the Dask array or frame that `data` is or, like an xarray, holds; else None."""
    if not hasattr(type(data), "__dask_graph__"):
        return None
    return data if hasattr(type(data), "to_delayed") else as_dask(getattr(data, "data", None))


def delayed(value: Any, **options: Any) -> Any:
    return import_module("dask").delayed(value, **options)


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


def count_rows(block: Any) -> int:
    return int(block.shape[0] if hasattr(block, "shape") else len(block))


class Blocks(NamedTuple):
    """Delayed runs of rows, and their lengths: NaN where Dask does not know."""

    parts: list[Any]
    lengths: tuple[float, ...]

    @classmethod
    def of(cls, data: Any) -> "Blocks":
        # Further optimisation would merge partitions by the share of columns read, and make X and
        # y each recompute a source that they share.
        if is_frame(data):
            parts = data.simplify().to_delayed(optimize_graph=False)
            return cls(parts, (math.nan,) * len(parts))
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return cls(list(np.ravel(data.to_delayed(optimize_graph=False))), data.chunks[0])

    def may_match(self, other: "Blocks") -> bool:
        """Unknown lengths are taken to match if they are as many, and are checked once computed."""
        is_as_many = len(self.parts) == len(other.parts)
        return is_as_many and not (np.abs(np.subtract(self.lengths, other.lengths)) > 0).any()

    def edges(self) -> Array:
        lengths = self.lengths
        if np.isnan(lengths).any():
            lengths = import_module("dask").compute(*map(delayed(count_rows), self.parts))
        return np.cumsum([0, *lengths])

    def cut(self, own_edges: Array, edges: list[int]) -> list[Any]:
        """Return the runs between `edges`, which include all of its own."""
        runs = []
        for start, stop in pairwise(edges):
            position = int(np.searchsorted(own_edges[:-1], start, side="right")) - 1
            first, last = own_edges[position : position + 2].tolist()
            part, rows = self.parts[position], slice(start - first, stop - first)
            runs.append(part if (start, stop) == (first, last) else delayed(slice_rows)(part, rows))
        return runs


def _bundle(*parts: Any) -> Any:
    return import_module("pandas").Series([parts])


def _unbundle(bundle: Any, position: int) -> Any:
    return bundle.iloc[0][position]


def _blocks_of(lazy: dict[str, Any]) -> dict[str, Blocks]:
    """Frames that are partitioned alike become one expression, and so share their shuffles."""
    X, blocks = lazy["X"], {}
    alike = {
        n: d
        for n, d in lazy.items()
        if is_frame(X) and is_frame(d) and d.npartitions == X.npartitions
    }
    if len(alike) > 1:
        options = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
        bundles = Blocks.of(X.map_partitions(_bundle, *list(alike.values())[1:], **options))
        for position, name in enumerate(alike):
            parts = [delayed(_unbundle)(bundle, position) for bundle in bundles.parts]
            blocks[name] = bundles._replace(parts=parts)
    return {name: blocks.get(name) or Blocks.of(data) for name, data in lazy.items()}


def _shuffles(collection: Any) -> frozenset[str]:
    """The barriers of its shuffles, after which each computation orders the rows anew."""
    names = (key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__())
    return frozenset(name for name in names if "barrier" in str(name))


def _unpaired(names: Iterable[str]) -> ValueError:
    return ValueError(
        f"{' and '.join(names)} cannot be paired: a merge, shuffle, sort or set_index that they "
        "do not share gives rows in a new order each time; cut them all from one Dask frame "
        "and pass them as frames, or call .persist() on that frame first"
    )


def aligned(given: dict[str, Any]) -> dict[str, list[Any]]:
    """Return X and whatever goes with it, all cut at the same rows."""
    lazy = {name: data for name, value in given.items() if (data := as_dask(value)) is not None}
    blocks = _blocks_of(lazy)
    if (
        len({_shuffles(blocks[name].parts[0]) if name in blocks else frozenset() for name in given})
        > 1
    ):
        raise _unpaired(given)
    unlike = [
        name for name in given if name not in blocks or not blocks[name].may_match(blocks["X"])
    ]
    if not unlike:
        return {name: blocks[name].parts for name in given}
    own_edges = dict.fromkeys(blocks, blocks["X"].edges())
    for name in unlike:
        own_edges[name] = (
            blocks[name].edges() if name in blocks else np.array([0, count_rows(given[name])])
        )
        if own_edges[name][-1] != own_edges["X"][-1]:
            raise ValueError(
                f"{name} has {own_edges[name][-1]} rows, but X has {own_edges['X'][-1]}"
            )
    further = np.setdiff1d(np.concatenate(list(own_edges.values())), own_edges["X"])
    edges = sorted([*own_edges["X"].tolist(), *further.tolist()])  # X keeps its empty chunks
    return {
        name: blocks[name].cut(own_edges[name], edges)
        if name in blocks
        else [
            delayed([slice_rows(data, slice(*run))], traverse=False)[0] for run in pairwise(edges)
        ]
        for name, data in given.items()
    }


def compute_together(given: dict[str, Any]) -> dict[str, Any]:
    """Return the values in memory. Computed apart, their rows could come in different orders."""
    lazy = {name: data for name, value in given.items() if (data := as_dask(value)) is not None}
    # A frame's barriers get new names in each graph, so only their number can be compared.
    shuffles = {name: _shuffles(lazy[name]) if name in lazy else frozenset() for name in given}
    if (
        len({len(found) if found and is_frame(lazy[n]) else found for n, found in shuffles.items()})
        > 1
    ):
        raise _unpaired(given)
    return given | dict(zip(lazy, import_module("dask").compute(*lazy.values()), strict=True))
