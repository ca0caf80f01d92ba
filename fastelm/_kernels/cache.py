"""Keep machine code on disk, for every processor that can run it.

Numba's own cache serves one model of processor, is read only where it can be written, and misses
changes to a kernel's callees. Here a folder is named by all that the code depends on, and has a
subfolder for each `Target`.
"""

import functools
import hashlib
import json
import os
import pickle
import platform
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from fastelm._kernels.targets import Target, own_target

_HERE = Path(__file__).parent
PACKAGED, TARGET_FILE = _HERE / "compiled", "target.json"  # the former is in some wheels
HELPERS: dict[str, Any] = {}  # the processes that are compiling kernels, by the names of those
_LONGEST_WAIT = 20  # seconds, for one that has stalled
_SETTINGS = (
    "BOUNDSCHECK",
    "OPT",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def folder_name() -> str:
    sources = [path.read_bytes() for path in sorted(_HERE.glob("*.py"))]
    versions = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    system = sys.platform, platform.machine(), getattr(sys, "abiflags", "")
    settings = [str(getattr(numba.config, name, None)) for name in _SETTINGS]
    return f"fastelm-{_digest(sources, versions, system, settings)}"


def _roots() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR)]
    return [_HERE / "__pycache__", Path(user_cache_dir("numba", False))]


@functools.cache
def _target_in(folder: Path) -> Target:
    return Target(*json.loads((folder / TARGET_FILE).read_bytes()))


def folders() -> Iterator[tuple[Path, Target]]:
    for root in (*_roots(), PACKAGED):
        with suppress(OSError):
            for folder in sorted((root / folder_name()).iterdir()):
                with suppress(OSError, TypeError, ValueError):
                    yield folder, _target_in(folder)


_can_run = functools.cache(lambda target: own_target().can_run(target))


def _write(path: Path, content: bytes) -> None:
    """Other processes see the whole file or none, and other users may read it."""
    temporary = path.with_suffix(f".{os.getpid()}.{os.urandom(4).hex()}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def writable_folder() -> Path | None:
    for root in _roots():
        with suppress(OSError):
            (folder := root / folder_name() / _digest(own_target())).mkdir(
                parents=True, exist_ok=True
            )
            tempfile.TemporaryFile(dir=folder).close()
            if not (folder / TARGET_FILE).exists():
                _write(folder / TARGET_FILE, json.dumps(own_target()).encode())
            return folder
    return None


def someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@functools.cache
def announce_compiling() -> None:
    if someone_is_watching():
        how_often = (
            "once for this machine" if writable_folder() else "with no folder to keep them in"
        )
        print(f"fastelm is compiling its kernels, {how_often}.", file=sys.stderr, flush=True)


class KernelCache(NullCache):  # type: ignore[misc]
    """A file holds its checksum, the kernel's name and signature, and then the code."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _file_name(self, signature: Any) -> str:
        return f"{self.name.rpartition('.')[2]}-{_digest(self.name, list(map(str, signature)))}.nbc"

    def entry(self, signature: Any) -> tuple[str, Any, bytes] | None:
        for folder, target in folders():
            with suppress(OSError):
                if _can_run(target) and (entry := read_entry(folder / self._file_name(signature))):
                    return entry
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        helper, due = HELPERS.pop(self.name, None), time.monotonic() + _LONGEST_WAIT
        while True:
            is_coming = helper and helper.poll() is None and time.monotonic() < due
            if entry := self.entry(signature):
                # Numba would also load all its implementations, which only compiling needs.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(entry[2]))
            announce_compiling()
            if not is_coming:
                return None
            time.sleep(0.02)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals and (folder := writable_folder()):
            content = dumps((self.name, signature, dumps(result._reduce())))
            with suppress(OSError):  # a full disk
                _write(
                    folder / self._file_name(signature), hashlib.sha256(content).digest() + content
                )


def read_entry(path: Path) -> tuple[str, Any, bytes] | None:
    """Return None if the file is damaged."""
    checksum, content = (whole := path.read_bytes())[:32], whole[32:]
    return pickle.loads(content) if hashlib.sha256(content).digest() == checksum else None
