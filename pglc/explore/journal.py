"""A study's file: one JSON record a line, appended as the work is done, so that a kill loses nothing."""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pglc.errors import PglcError

_FORMAT, _VERSION = "pglc study", 1
_PARTIAL = ("architecture",)  # of which earlier releases stored more


class Journal:
    """Without a file, the records are kept in memory only."""

    def __init__(self, file: IO[bytes] | None = None, records: list[dict[str, Any]] | None = None) -> None:
        self._file = file
        self._records = records or []

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [record for record in self._records if record["kind"] == kind]

    def append(self, kind: str, **fields: Any) -> None:
        self._records.append({"kind": kind, **fields})
        if self._file:
            _write(self._file, self._records[-1])


@contextmanager
def open_journal(path: Path | None, settings: Mapping[str, Any]) -> Iterator[Journal]:
    """Start the study at `path`, or resume it if it has the same settings."""
    if path is None:
        yield Journal()
        return
    try:
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise PglcError(f"cannot open the study {path}: {error.strerror}") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PglcError(f"the study {path} is in use by another process") from None
        header = json.loads(json.dumps({"format": _FORMAT, "version": _VERSION, "settings": settings}))
        journal = Journal(file, _resume(path, file, header))
        yield journal


def _write(file: IO[bytes], record: Mapping[str, Any]) -> None:
    line = json.dumps(record).encode() + b"\n"
    try:
        while line:
            line = line[file.write(line) :]
    except OSError as error:
        raise PglcError(f"cannot write to the study {file.name}: {error.strerror}") from error


def _resume(path: Path, file: IO[bytes], header: dict[str, Any]) -> list[dict[str, Any]]:
    file.seek(0)
    content = file.read()
    whole, newline, torn = content.rpartition(b"\n")
    if not newline and json.dumps(header).encode().startswith(torn):
        file.truncate(0)
        _write(file, header)
        return []
    lines = [(number, line) for number, line in enumerate(whole.splitlines(), start=1) if line.strip()]
    stored, *records = [_record(path, number, line) for number, line in lines] or [{}]
    if stored.get("format") != _FORMAT or not isinstance(stored.get("settings"), dict):
        raise PglcError(f"{path} is not a study, and was left as it is")
    if stored.get("version") != _VERSION:
        raise PglcError(f"{path} has version {stored.get('version')}, and this pglc reads version {_VERSION}")
    for key, value in header["settings"].items():
        if not _agrees(stored["settings"].get(key), value, is_partial=key in _PARTIAL):
            raise PglcError(
                f"the study {path} was started with another {key}, "
                f"{json.dumps(stored['settings'].get(key))}; repeat its options or name a new study"
            )
    if not all("kind" in record for record in records):
        raise PglcError(f"the study {path} is damaged: a record has no kind")
    file.truncate(len(whole) + 1)  # a kill may have cut the last line short
    return records


def _agrees(stored: Any, value: Any, is_partial: bool) -> bool:
    if is_partial and isinstance(stored, dict) and isinstance(value, dict):
        return all(_agrees(stored.get(key), each, True) for key, each in value.items())
    return bool(stored == value)


def _record(path: Path, number: int, line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        raise PglcError(f"{path}:{number} is not a study's record; the file was left as it is") from None
