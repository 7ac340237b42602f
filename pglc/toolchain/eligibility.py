"""The compiles that get no regions, whatever their loops are."""

from collections.abc import Sequence
from pathlib import Path

from pglc.ir.llvm.scans import declares_variable, is_sanitised, triple_of
from pglc.ir.remarks import Location, Obstacle, Remark
from pglc.toolchain.clang import Job, machine_in
from pglc.toolchain.link import lacks_libc

_LANGUAGES = ("c", "cpp-output", "c++", "c++-cpp-output", "ir")
# Each of these watches or rewrites every access, branch or call, and region code would escape it.
_INSTRUMENTATION = (
    "-fsanitize=",
    "-fsanitize-coverage",
    "-fprofile-instrument=",
    "-coverage-notes-file",
    "-coverage-data-file",
    "-finstrument-function",
    "-fmemory-profile",
    "-fxray-instrument",
    "-pg",
)
_INSTRUMENTED = (
    "sanitizers, coverage and profiling must see every access and branch",
    "compile this file without instrumentation",
)
_FOREIGN = "regions need x86-64 or AArch64 Linux with glibc, not {}"


def left_alone(source: str, reason: str, hint: str | None = None) -> Remark:
    return Remark(Location(source, 0, 0, ""), (), reason, Obstacle.DISABLED, hint)


def exclusion(job: Job, arguments: Sequence[str] = ()) -> Remark | None:
    """Why a compile that writes code is left wholly to clang, if it is. `arguments` are the driver's."""

    def because(reason: str, hint: str | None = None) -> Remark:
        return left_alone(job.source, reason, hint)

    if job.language not in _LANGUAGES:
        return because("the driver makes regions only from C, C++ and LLVM IR")
    if not job.machine:
        return because(_FOREIGN.format(job.value("-triple")))
    if job.joined("-O") in ("0", None):
        return because("-O0 turns regions off", "compile with -O1 or higher")
    if "-disable-llvm-passes" in job.words:
        return because("-disable-llvm-passes turns regions off")
    if job.joined("-flto=") is not None and not job.is_for_lto:
        return because("with -flto, only a bitcode object gets regions", "compile this file with -fno-lto")
    if (
        "-ffreestanding" in job.words
        or lacks_libc(arguments)
        or job.joined("-mcmodel=") in ("kernel", "large")
    ):
        return because("regions need a hosted C library and the usual code model")
    if any(word.startswith(_INSTRUMENTATION) for word in job.words):
        return because(*_INSTRUMENTED)
    if any(Path(name).is_fifo() for name in (job.source, *job.values("-include"), *job.values("-imacros"))):
        return because("a named pipe can be read only once", "compile from a file")
    return None


def module_exclusion(name: str, llvm: str) -> Remark | None:
    """The same, for what shows in the module itself."""
    if (triple := triple_of(llvm)) and not machine_in(triple):
        return left_alone(name, _FOREIGN.format(triple))
    if declares_variable(llvm, "@pglc_enter_always"):
        return left_alone(name, "pglc has already given this module its regions")
    if is_sanitised(llvm):
        return left_alone(name, *_INSTRUMENTED)
    return None
