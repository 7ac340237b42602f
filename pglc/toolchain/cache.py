"""Content-keyed directories that are built once, and that concurrent compiles may share."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from pglc.errors import PglcError
from pglc.support.files import cache_directory

PACKAGE = Path(__file__).parents[1]


def digest(parts: Iterable[str | bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()[:32]


def file_parts(paths: Iterable[Path]) -> list[str | bytes]:
    return [part for path in sorted(paths) for part in (path.name, path.read_bytes())]


def built_once(name: str, key: Iterable[str | bytes], build: Callable[[Path], None]) -> Path:
    """The directory that `build` fills. It appears whole or not at all."""
    finished = cache_directory().absolute() / f"{name}-{digest(key)}"
    if finished.is_dir():
        return finished
    try:
        finished.parent.mkdir(parents=True, exist_ok=True)
        lock = finished.with_name(f"{name}.lock").open("w")
    except OSError as error:
        raise PglcError(
            f"cannot write to {finished.parent} ({error.strerror}): set PGLC_CACHE_DIR to another place"
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # under make -j, one process builds and the others wait
        if not finished.is_dir():
            with tempfile.TemporaryDirectory(dir=finished.parent, prefix=".draft-") as scratch:
                draft = Path(scratch) / name
                draft.mkdir()
                build(draft)
                draft.rename(finished)
    return finished
