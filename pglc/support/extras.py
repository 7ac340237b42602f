"""Optional packages."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from pglc.errors import PglcError


def _missing(package: str | None, extra: str) -> PglcError:
    return PglcError(f"this needs the package {package}: pip install 'pglc[{extra}]'")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs the package."""
    try:
        yield
    except ImportError as error:
        raise _missing(error.name, extra) from error


def check_extra(extra: str, *packages: str) -> None:
    """For packages that are imported only after much work."""
    for package in packages:
        if not importlib.util.find_spec(package):
            raise _missing(package, extra)
