"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, package: str) -> Iterator[None]:
    """Turn a failed import into an error with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"fastelm.{extra} needs {package}; install it with: pip install {package} "
            f'(or, in a clone of fastelm, pip install ".[{extra}]")',
            name=error.name,
        ) from error
