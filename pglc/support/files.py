"""Where pglc writes, and how: whole files or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pglc.errors import PglcError


def cache_directory() -> Path:
    """The directory for what can be rebuilt: PGLC_CACHE_DIR, else the user's cache."""
    if chosen := os.environ.get("PGLC_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pglc"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # /dev/null or a pipe must not be renamed over
        yield path
        return
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pglc-") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        draft.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file that the user has named."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise PglcError(f"cannot write {path}: {error.strerror}") from None


def check_writable(path: Path) -> None:
    """Before long work, so that it is not lost to a bad path. Makes the folder."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PglcError(f"cannot write {path}: {error.strerror}") from None
