"""Where pglc writes, and how: whole files or nothing."""

import atexit
import fcntl
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from pglc.errors import PglcError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)|/dev/std(in|out|err)")


def cache_directory() -> Path:
    """The directory for what can be rebuilt: PGLC_CACHE_DIR, else the user's cache if it can be written."""
    if chosen := os.environ.get("PGLC_CACHE_DIR"):
        return Path(chosen)
    with suppress(OSError, RuntimeError):  # the second is for a user who has no home at all
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pglc"
        usual.mkdir(parents=True, exist_ok=True)
        if os.access(usual, os.W_OK):
            return usual
    return _temporary_cache()


def config_directory() -> Path:
    """The directory for what `pglc calibrate` has measured. It may not exist."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111, since a user may have no home
    return Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "pglc"


@cache
def _temporary_cache() -> Path:
    """What it holds is linked into programs, so it is used only if nobody else can have written there."""
    path = Path(tempfile.gettempdir(), f"pglc-cache-{os.geteuid()}")
    with suppress(FileExistsError):
        path.mkdir(0o700)
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077:
        return path
    own = tempfile.mkdtemp(prefix="pglc-cache-")
    atexit.register(shutil.rmtree, own, ignore_errors=True)
    return Path(own)


def make_rereadable(words: Iterable[str]) -> None:
    """Swap each input pipe that a command line names, as bash's `<(...)` does, for a copy of its contents."""
    for number, stream in (found for word in words for found in _DESCRIPTOR.findall(word)):
        descriptor = int(number) if number else ("in", "out", "err").index(stream)
        with suppress(OSError, OverflowError):  # the tool that opens it will say that it is not there
            is_input = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if not (is_input and stat.S_ISFIFO(os.fstat(descriptor).st_mode)):
                continue
            with (
                os.fdopen(os.dup(descriptor), "rb") as pipe,
                os.fdopen(os.memfd_create("input"), "wb") as copy,
            ):
                shutil.copyfileobj(pipe, copy)
                copy.seek(0)
                os.dup2(copy.fileno(), descriptor)


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor must be written through, and not replaced."""
    return bool(_DESCRIPTOR.fullmatch(str(path))) or (path.exists() and not path.is_file())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    if is_stream(path):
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
    if is_stream(path):
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PglcError(f"cannot write {path}: {error.strerror}") from None
