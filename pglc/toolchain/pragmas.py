"""Reads pragmas from clang's preprocessed output, in which macros and `#if` have had their say.

OpenMP's pragmas are read from the files as they are, since many programs hide them behind `#ifdef _OPENMP`.
"""

import codecs
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pglc.ir import hls
from pglc.ir.llvm.pragmas import ORDERS, Pragma, with_loops_marked

_MARKER = re.compile(rb'# (\d+) "(.*)"')
_PRAGMA = re.compile(rb"\s*#\s*pragma\s+pglc\b(.*)")
_OPENMP = re.compile(rb"(?s)#[ \t]*pragma[ \t]+omp[ \t]+(?:parallel[ \t]+)?for\b.*?\n[ \t]*for\b")
_LOOP = re.compile(rb"\b(for|while|do)\b")
_SYNTHESIS = re.compile(rb"\s*#\s*pragma\s+(accel|hls)\s+(\w+)(.*)", re.IGNORECASE)
_OPTION = re.compile(r"(auto\s*\{[^}]*\})|(\w+)(?:\s*=\s*(auto\s*\{[^}]*\}|\S+))?")


class PlacedPragma(NamedTuple):
    pragma: hls.Pragma
    file: Path
    next_loop_line: int | None


def with_pragmas(llvm: str, preprocessed: bytes, texts: Mapping[str, bytes]) -> str:
    """A pragma applies to the loops that start on the next line of code. A useless one gets a warning."""
    found = _pragmas(preprocessed)
    for file, text in texts.items():
        for each in _OPENMP.finditer(text):
            found[os.path.realpath(file), text.count(b"\n", 0, each.end()) + 1].append(Pragma.HINT)
    if not found:
        return llvm
    return with_loops_marked(llvm, lambda loop: found.get((os.path.realpath(loop.file), loop.line), ()))


def _pragmas(preprocessed: bytes) -> dict[tuple[str, int], list[Pragma]]:
    found: dict[tuple[str, int], list[Pragma]] = defaultdict(list)
    pending = list[tuple[Pragma, str]]()
    for file, line, text in _lines(preprocessed):
        if pragma := _PRAGMA.match(text):
            if order := next((it for it in ORDERS if it.value.encode() == pragma[1].strip()), None):
                pending.append((order, f"{file}:{line}"))
            else:
                _warn(f"{file}:{line}", "#pragma pglc takes `off` or `reorder`")
        elif pending and text.strip() and not text.lstrip().startswith(b"#"):
            if not _LOOP.search(text):
                _warn(pending[0][1], "#pragma pglc must come just before a for, while or do loop")
            found[os.path.realpath(file), line] += [each for each, _ in pending]
            pending = []
    return found


def synthesis_pragmas(preprocessed: bytes) -> list[PlacedPragma]:
    """Merlin's `ACCEL` and Vitis's `HLS`. A placeholder that stands alone is the option `mode`."""
    found, waiting = list[PlacedPragma](), 0
    for file, line, text in _lines(preprocessed):
        if pragma := _SYNTHESIS.match(text):
            words = _OPTION.findall(pragma[3].decode(errors="replace"))
            options = {name.lower() or "mode": alone or value for alone, name, value in words}
            name = b" ".join(pragma.group(1, 2)).decode().lower()
            found.append(PlacedPragma(hls.Pragma(name, options, line), Path(file).resolve(), None))
        elif waiting < len(found) and _LOOP.search(text):
            found[waiting:] = [each._replace(next_loop_line=line) for each in found[waiting:]]
            waiting = len(found)
    return found


def _lines(preprocessed: bytes) -> Iterator[tuple[str, int, bytes]]:
    file, line = "", 0
    for text in preprocessed.split(b"\n"):
        if marker := _MARKER.match(text):
            file, line = os.fsdecode(codecs.escape_decode(marker[2])[0]), int(marker[1])
        else:
            yield file, line, text
            line += 1


def _warn(place: str, message: str) -> None:
    print(f"{place}: warning: {message}; it is ignored", file=sys.stderr, flush=True)
