"""Versioned .npz files of plain arrays: written atomically, read without trusting them."""

import io
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeVar

import numpy as np

from fastelm._runtime.arrays import Array
from fastelm._runtime.memory import require_memory

FORMAT_VERSION = 1

FilePath: TypeAlias = str | os.PathLike[str]
Content = TypeVar("Content")


class FileFormatError(ValueError):
    """A file is damaged, was not written by fastelm, or needs a newer release."""


def _check_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, got {type(path).__name__}")
    return Path(path)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a file that replaces the one at `path` whole, or not at all."""
    target = _check_path(path).resolve()  # write through a symbolic link, not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: its folder does not exist")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_archive(path: FilePath, kind: str, entries: Mapping[str, Any]) -> None:
    """Write the entries that are not None."""
    entries = {"format": kind, "format_version": FORMAT_VERSION, **entries}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in entries.items():
            if value is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, value, allow_pickle=False)


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Read one member, allocating for the bytes that it holds and never for a stated shape."""
    require_memory(archive.getinfo(name).file_size, f"its entry {name}", "the file may be damaged")
    content = archive.read(name)
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name} has an unknown array header")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufUS" or dtype.itemsize == 0:
        raise ValueError(f"{name} holds {dtype} data, not a plain array")
    n_bytes = len(content) - stream.tell()
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != n_bytes:
        raise ValueError(f"{name} states the shape {shape} but holds {n_bytes} bytes")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran_order else "C")


def read_archive(
    path: FilePath, kind: str, build: Callable[[dict[str, Array]], Content]
) -> Content:
    """Return build(entries). Whatever is wrong with the content raises FileFormatError."""
    with _check_path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                if "format.npy" not in names or str(_read_array(archive, "format.npy")) != kind:
                    raise FileFormatError(f"{path} is not a {kind} file")
                version = _read_array(archive, "format_version.npy").item()
                if not isinstance(version, int) or version < 1:
                    raise ValueError(f"its format version is {version!r}")
                if version > FORMAT_VERSION:
                    raise FileFormatError(
                        f"{path} has format version {version}, newer than this release reads "
                        f"({FORMAT_VERSION}); upgrade fastelm"
                    )
                return build({n.removesuffix(".npy"): _read_array(archive, n) for n in names})
        except FileFormatError:
            raise
        except Exception as error:  # damaged bytes surface from zipfile and NumPy as many types
            cause = f"the entry {error} is missing" if isinstance(error, KeyError) else error
            raise FileFormatError(
                f"{path} is truncated, damaged or not a {kind} file: {cause}"
            ) from error


def prefixed(prefix: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in entries.items()}


def entries_under(prefix: str, entries: Mapping[str, Array]) -> dict[str, Any]:
    """Undo `prefixed`, with 0-d arrays as Python scalars."""
    return {
        name.removeprefix(f"{prefix}."): array.item() if array.ndim == 0 else array
        for name, array in entries.items()
        if name.startswith(f"{prefix}.")
    }
