"""Versioned .npz files of plain arrays: written atomically, read without trusting them."""

import io
import math
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._model.files.atomic import FilePath, check_path, replacing
from fastelm._model.files.migrations import HEADER, Content, blaming, restore, version_of
from fastelm._model.files.schema import Entries
from fastelm._runtime.memory import require_memory

_COUNT_FROM_END = 12  # bytes from a zip file's count of members to its closing comment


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


def _require_whole_directory(archive: zipfile.ZipFile, file: BinaryIO) -> None:
    """No checksum covers the list of members, and a wrong length in it can swallow later ones."""
    file.seek(-_COUNT_FROM_END - len(archive.comment), os.SEEK_END)
    stated, names = int.from_bytes(file.read(2), "little"), archive.namelist()
    if stated != len(set(names)):
        raise ValueError(f"it lists {len(set(names))} of its {stated} entries")


def read_archive(path: FilePath, kind: str, build: Callable[[Entries], Content]) -> Content:
    """Return build(entries), as `restore` does."""
    with (
        check_path(path).open("rb") as file,
        blaming(path, kind),
        zipfile.ZipFile(file) as archive,
    ):
        _require_whole_directory(archive, file)
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}

        def read(names: Iterable[str]) -> Entries:
            return {name: _read_array(archive, members[name]) for name in names}

        version_of(read(members.keys() & HEADER), path, kind)  # a foreign file may be vast
        return restore(read(members), path, kind, build)
