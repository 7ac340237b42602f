"""Completes clang's link job with the runtime and with whatever this machine lacks."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from pglc.errors import PglcError
from pglc.toolchain.cache import built_once
from pglc.toolchain.clang import LLVM_MAJOR, SYSTEM_LLVM, SYSTEM_RESOURCES, Job, bundled_library, zig
from pglc.toolchain.runtime import inert_libraries, runtime_libraries

_NO_MAIN = re.compile(r"undefined (symbol: main$|reference to .main')", re.MULTILINE)
# Clang names a start-up file without a directory when it has not found it.
_MISSING_START_FILE = re.compile(r"S?crt(1|i|n|begin[ST]?|endS?)\.o")
_CLANG_LIBRARY = re.compile(r"libclang_rt\.(\w+?)(?:-\w+)?(\.[\w.]+)")
_LIBC = re.compile(r"-lc|(.*/|-l:)?libc\.(a|so(\.6)?)")
_EXPORTS = Path(__file__).with_name("exports.list")


def completed(
    job: Job, jobs: Sequence[Job], arguments: Sequence[str] = (), objects: Sequence[str] = ()
) -> Job:
    """One of the `jobs` that the driver made of `arguments`. It gets some more `objects` too."""
    if not job.machine or {"-r", "--relocatable"} & set(job.words):
        return job
    words = [_clang_library(word, job.machine) for word in job.words]
    if job.is_bundled_link:  # as in GNU ld, a version script may name symbols that are not there
        words.insert(2, "--undefined-version")
    is_program = not {"-shared", "--shared", "-Bshareable"} & set(words)
    if libc := [at for at, word in enumerate(words) if _LIBC.fullmatch(word)]:
        # A linker that reads archives in order needs these after the user's inputs and before libc.
        has_cxx = any(each.action and each.language.startswith("c++") for each in jobs)
        cxx_library = _cxx_library(words, arguments) if has_cxx else []
        words[libc[-1] : libc[-1]] = [*objects, *cxx_library, *runtime_libraries(arguments)]
    else:
        words += [*objects, *inert_libraries(arguments, is_program)]
    if libc and is_program and "-static" not in words:
        words.append(f"--dynamic-list={_EXPORTS}")
    return Job(tuple(_with_openmp(_with_stand_ins(words)) if job.is_native else words))


def lacks_libc(arguments: Sequence[str]) -> bool:
    """Whether a command line is for code that will be linked without the C library."""
    words = [word for each in arguments for word in each.split(",")]
    omitted = {"-nostdlib", "-nodefaultlibs", "-nolibc"} & set(words)
    return bool(omitted) and not any(map(_LIBC.fullmatch, words))


def linker_program(job: Job) -> str:
    """A program that does what the linker of `job` does, for builds that probe it or call it themselves."""
    if not job.is_bundled_link:
        return job.words[0]
    script = f'#!/bin/sh\nexec {shlex.quote(str(zig()))} ld.lld --undefined-version "$@"\n'

    def build(into: Path) -> None:
        (into / "ld.lld").write_text(script)
        (into / "ld.lld").chmod(0o755)

    return str(built_once("linker", [script], build) / "ld.lld")


def _cxx_library(words: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """What pglc++ would have added, unless the command line has made another choice."""
    choices = {"-lstdc++", "-lc++", "-stdlib=libc++", "-nostdlib++", "-nostdlib", "-nodefaultlibs"}
    if choices & {*words, *arguments} or not _finds(words, "libstdc++.so"):
        return []
    return ["--push-state", "--as-needed", "-lstdc++", "-lm", "--pop-state"]


def _finds(words: Sequence[str], *libraries: str) -> bool:
    folders = [word[2:] for word in words if word.startswith("-L")] + Job(tuple(words)).values("-L")
    return any(Path(folder, name).exists() for folder in folders for name in libraries)


def lacks_main(diagnostics: str) -> bool:
    return _NO_MAIN.search(diagnostics) is not None


def _with_stand_ins(words: list[str]) -> list[str]:
    missing = {word for word in words if _MISSING_START_FILE.fullmatch(word) and not Path(word).exists()}
    absent = {
        name
        for name in ("c", "gcc")
        if f"-l{name}" in words and not _finds(words, f"lib{name}.so", f"lib{name}.a")
    }
    if not missing and not absent:
        return words
    if "-static" in words and ("crti.o" in missing or "c" in absent):
        raise PglcError("a static link needs the system's C library: install libc6-dev or glibc-static")
    from pglc.toolchain.libc import stand_ins

    directory = stand_ins()
    return [*(str(directory / word) if word in missing else word for word in words), f"-L{directory}"]


def _with_openmp(words: list[str]) -> list[str]:
    if "-lomp" not in words:
        return words
    words = [*words, f"-L{SYSTEM_LLVM / 'lib'}"]
    if not _finds(words, "libomp.so", "libomp.a"):
        raise PglcError(
            f"-fopenmp needs LLVM's OpenMP library: install libomp-{LLVM_MAJOR}-dev or libomp-devel"
        )
    return words


def _clang_library(word: str, machine: str) -> str:
    """The system's copy of a sanitizer or profiling library, since the bundled clang has none."""
    if not word.startswith(str(bundled_library())) or not (
        match := _CLANG_LIBRARY.fullmatch(Path(word).name)
    ):
        return word
    path = SYSTEM_RESOURCES / "lib" / "linux" / f"libclang_rt.{match[1]}-{machine}{match[2]}"
    if not path.exists():
        raise PglcError(f"this link needs clang's {match[1]} library: install libclang-rt-{LLVM_MAJOR}-dev")
    return str(path)
