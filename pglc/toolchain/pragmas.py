"""Reads `#pragma pglc` from clang's preprocessed output, in which macros and `#if` have had their say.

OpenMP's pragmas are read from the files as they are, since many programs hide them behind `#ifdef _OPENMP`.
"""

import codecs
import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping

from pglc.ir.llvm.pragmas import ORDERS, Pragma, with_loops_marked

_MARKER = re.compile(rb'# (\d+) "(.*)"')
_PRAGMA = re.compile(rb"\s*#\s*pragma\s+pglc\b(.*)")
_OPENMP = re.compile(rb"(?s)#[ \t]*pragma[ \t]+omp[ \t]+(?:parallel[ \t]+)?for\b.*?\n[ \t]*for\b")
_LOOP = re.compile(rb"\b(for|while|do)\b")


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
    file, line, pending = "", 0, list[tuple[Pragma, str]]()
    for text in preprocessed.split(b"\n"):
        if marker := _MARKER.match(text):
            file, line = os.fsdecode(codecs.escape_decode(marker[2])[0]), int(marker[1])
            continue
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
        line += 1
    return found


def _warn(place: str, message: str) -> None:
    print(f"{place}: warning: {message}; it is ignored", file=sys.stderr, flush=True)
