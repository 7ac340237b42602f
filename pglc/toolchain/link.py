"""Completes clang's link job with the runtime and with whatever this machine lacks."""

import re
from pathlib import Path

from pglc.errors import PglcError
from pglc.toolchain.clang import LLVM_MAJOR, MACHINE, SYSTEM_LLVM, SYSTEM_RESOURCES, Job, bundled_library
from pglc.toolchain.runtime import runtime_libraries

_NO_MAIN = re.compile(r"undefined (symbol: main$|reference to .main')", re.MULTILINE)
# Clang names a start-up file without a directory when it has not found it.
_MISSING_START_FILE = re.compile(r"S?crt(1|i|n|begin[ST]?|endS?)\.o")
_CLANG_LIBRARY = re.compile(r"libclang_rt\.(\w+?)(?:-\w+)?(\.[\w.]+)")


def completed(job: Job) -> Job:
    if not job.is_native or "-r" in job.words:
        return job
    words = [_clang_library(word) for word in job.words]
    # A linker that reads archives in order needs the runtime after the user's inputs and before libc.
    at = next((at for at, word in enumerate(words) if word == "-lgcc"), len(words))
    words[at:at] = runtime_libraries()
    if words[1] == "ld.lld":  # so that the libraries which a program opens later share its thread pool
        words.append("--export-dynamic-symbol=pglc_shared_pool_*")
    return Job(tuple(_with_openmp(_with_stand_ins(words))))


def lacks_main(diagnostics: str) -> bool:
    return _NO_MAIN.search(diagnostics) is not None


def _with_stand_ins(words: list[str]) -> list[str]:
    missing = {word for word in words if _MISSING_START_FILE.fullmatch(word) and not Path(word).exists()}
    if not missing:
        return words
    if "-static" in words and "crti.o" in missing:
        raise PglcError("a static link needs the system's C library: install libc6-dev or glibc-static")
    from pglc.toolchain.libc import stand_ins

    directory = stand_ins()
    return [*(str(directory / word) if word in missing else word for word in words), f"-L{directory}"]


def _with_openmp(words: list[str]) -> list[str]:
    if "-lomp" not in words:
        return words
    words = [*words, f"-L{SYSTEM_LLVM / 'lib'}"]
    if not any(word.startswith("-L") and any(Path(word[2:]).glob("libomp.[sa]*")) for word in words):
        raise PglcError(
            f"-fopenmp needs LLVM's OpenMP library: install libomp-{LLVM_MAJOR}-dev or libomp-devel"
        )
    return words


def _clang_library(word: str) -> str:
    """The system's copy of a sanitizer or profiling library, since the bundled clang has none."""
    if not word.startswith(str(bundled_library())) or not (
        match := _CLANG_LIBRARY.fullmatch(Path(word).name)
    ):
        return word
    path = SYSTEM_RESOURCES / "lib" / "linux" / f"libclang_rt.{match[1]}-{MACHINE}{match[2]}"
    if not path.exists():
        raise PglcError(f"this link needs clang's {match[1]} library: install libclang-rt-{LLVM_MAJOR}-dev")
    return str(path)
