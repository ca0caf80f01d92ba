"""Replace a file whole, or not at all."""

import hashlib
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

if sys.platform != "win32":
    import fcntl

FilePath: TypeAlias = str | os.PathLike[str]


def check_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, got {type(path).__name__}")
    return Path(path)


def _is_at(file: BinaryIO, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _remove_if_abandoned(draft: Path) -> None:
    """A live writer holds a lock on its draft, and on Windows an open file cannot be removed."""
    with suppress(OSError):
        if sys.platform == "win32":
            draft.unlink()
        else:
            with draft.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _is_at(file, draft):
                    draft.unlink()


def _new_draft(target: Path) -> tuple[Path, BinaryIO]:
    """Its name follows from the target's, so the next save finds what a killed one has left."""
    stem = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    for slot in itertools.count():
        _remove_if_abandoned(draft := target.with_name(f".fastelm-{stem}-{slot}.tmp"))
        with suppress(FileExistsError):
            file = draft.open("xb")
            if sys.platform != "win32":
                with suppress(OSError):  # where there are no locks, no draft is ever removed
                    fcntl.flock(file, fcntl.LOCK_EX)
            if _is_at(file, draft):  # else it was taken for abandoned before it was locked
                break
            file.close()
    return draft, file


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of the one at `path` once it is complete."""
    if (given := check_path(path)).exists() and not given.is_file():
        error = IsADirectoryError if given.is_dir() else OSError
        raise error(f"cannot save to {path}: it is a folder, a pipe or a device, not a file")
    target = given.resolve()  # write through a symbolic link, not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: its folder does not exist")
    draft, file = _new_draft(target)
    try:
        yield file
        file.flush()
        os.fsync(file.fileno())
        with suppress(OSError):  # there is no such file yet, or the mount has no modes
            shutil.copymode(target, draft)
        if sys.platform == "win32":  # it renames no open file; elsewhere the lock must last
            file.close()
        os.replace(draft, target)
    except BaseException:
        if sys.platform == "win32":
            _close(file)
        if file.closed or _is_at(file, draft):
            draft.unlink(missing_ok=True)
        raise
    finally:
        _close(file)


def _close(file: BinaryIO) -> None:
    with suppress(OSError):  # after a failure, flushing the buffer may fail again
        file.close()
