"""Versioned .npz files of plain arrays: written atomically, read without trusting them."""

import io
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from fastelm._files.migrations import HEADER, Content, blaming, restore, version_of
from fastelm._files.schema import Entries
from fastelm._runtime.arrays import Array
from fastelm._runtime.memory import require_memory

FilePath: TypeAlias = str | os.PathLike[str]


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


def write_archive(path: FilePath, entries: Mapping[str, Any]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in entries.items():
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


def read_archive(path: FilePath, kind: str, build: Callable[[Entries], Content]) -> Content:
    """Return build(entries), as `restore` does."""
    with (
        _check_path(path).open("rb") as file,
        blaming(path, kind),
        zipfile.ZipFile(file) as archive,
    ):
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}

        def read(names: Iterable[str]) -> Entries:
            return {name: _read_array(archive, members[name]) for name in names}

        version_of(read(members.keys() & HEADER), path, kind)  # a foreign file may be vast
        return restore(read(members), path, kind, build)
