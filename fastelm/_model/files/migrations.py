"""Bring the entries of a file or a pickle from any released format to the current one."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from fastelm._model.files import formats
from fastelm._model.files.schema import Entries
from fastelm._network.intervals import NEVER
from fastelm._runtime.records import public
from fastelm._runtime.version import VERSION

Content = TypeVar("Content")


def _add_precision(kind: str, entries: Entries) -> None:
    """Format 2 also lists its entries, so that the loss of an optional one is noticed."""
    if kind == formats.STREAM:
        entries["settings.precision"] = "exact"
    elif str(entries.get("solver")) == "least_squares":
        entries["report.precision"] = "exact"
    entries["entries"] = list(entries)


def had_trend(layer: Mapping[str, Any]) -> bool:
    """Before format 3, a trend showed only in a first node that was straight and gentle."""
    straightest = {"sigmoid": 0.0, "tanh": 0.0, "sine": 0.0, "gaussian": -0.7, "relu": 1.0}
    is_straight = layer["bias"][0] == straightest.get(str(layer["activation"]))
    return bool(is_straight and 0 < np.linalg.norm(layer["weights"][:, 0]) < 0.05)


def _record_decisions(kind: str, entries: Entries) -> None:
    entries["fastelm_version"] = "0.1.0"
    _name_zones(entries)
    if "intervals.quantiles" in entries:
        _floor_intervals(entries)
    if kind == formats.STREAM:
        entries["keeps_row_numbers"] = True
    for prefix in ("hidden", "layer", "given"):
        layer = {
            name: entries.get(f"{prefix}.{name}") for name in ("weights", "bias", "activation")
        }
        if all(part is not None for part in layer.values()):
            entries[f"{prefix}.follows_trend"] = had_trend(layer)


def _floor_intervals(entries: Entries) -> None:
    """In format 2, bounds stopped at 0 under a log link, or if a y never below it was clipped."""
    stops = np.full(np.shape(entries["intervals.quantiles"])[1], str(entries.get("link")) == "log")
    if entries.get("is_clipped") and "target_range" in entries:
        stops |= entries["target_range"][0] >= 0
    entries["intervals.floored_from"] = np.where(stops, -NEVER, NEVER)


def _name_zones(entries: Entries) -> None:
    """In format 2, waiting rows could have a zone of no known name, which then meant UTC."""
    if "forms" not in entries:
        return
    from fastelm._table.clocks import zone_named  # a model of numbers opens without it

    for form in (forms := json.loads(bytes(entries["forms"]))):
        try:
            zone_named(form[2] or "UTC")
        except ValueError:
            form[2] = "UTC"
    entries["forms"] = np.frombuffer(json.dumps(forms).encode(), np.uint8)


def _describe_quantile_fit(kind: str, entries: Entries) -> None:
    """Before format 4, every one was exact."""
    if str(entries.get("solver")) == "quantile":
        if lost := {"report.duality_gap", "report.rank"} - entries.keys():
            raise ValueError(f"the entry {min(lost)!r} is missing")
        known = {"nodes": "not recorded", "method": "interior_point", "precision": "exact"}
        entries.update({f"report.{name}": value for name, value in known.items()})


# MIGRATIONS[v - 1] changes the entries of a kind from format v to v + 1, in place.
MIGRATIONS: tuple[Callable[[str, Entries], None], ...] = (
    _add_precision,
    _record_decisions,
    _describe_quantile_fit,
)
FORMAT_VERSION = len(MIGRATIONS) + 1
HEADER = ("format", "format_version", "fastelm_version")


@public
class FileFormatError(ValueError):
    """A file is damaged, was not written by fastelm, or needs a newer release."""


def with_header(kind: str, entries: Entries) -> Entries:
    header = zip(HEADER, (kind, FORMAT_VERSION, VERSION), strict=True)
    return {**dict(header), "entries": list(entries), **entries}


@contextmanager
def blaming(source: object, kind: str) -> Iterator[None]:
    """Turn whatever is wrong with the content into FileFormatError."""
    try:
        yield
    except FileFormatError:
        raise
    except Exception as error:  # damaged bytes surface from zipfile and NumPy as many types
        raise FileFormatError(
            f"{source} is truncated, damaged or not a {kind} file: {error}"
        ) from error


def version_of(entries: Entries, source: object, kind: str) -> int:
    if str(entries.get("format")) != kind:
        raise FileFormatError(f"{source} is not a {kind} file")
    version = np.asarray(entries.get("format_version")).tolist()
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise FileFormatError(
            f"{source} has format version {version}, but fastelm {VERSION} reads up to "
            f"{FORMAT_VERSION}; upgrade fastelm to "
            f"{entries.get('fastelm_version', 'the release')}, which saved it"
        )
    return version


def restore(
    entries: Entries, source: object, kind: str, build: Callable[[Entries], Content]
) -> Content:
    """Return build(entries), once they are in the current format and without the header."""
    with blaming(source, kind):
        version = version_of(entries, source, kind)
        entries = {name: value for name, value in entries.items() if name not in HEADER[:2]}
        for migrate in MIGRATIONS[version - 1 :]:
            migrate(kind, entries)
        if lost := {"entries", "fastelm_version", *entries.get("entries", ())} - set(entries):
            raise ValueError(f"the entry {str(min(lost))!r} is missing")
        del entries["entries"]
        if (saved_by := np.asarray(entries.pop("fastelm_version"))).ndim:
            raise ValueError(f"its release is {saved_by}")
        return build(entries)
