"""The runtime library, compiled from its sources on first use."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pglc.toolchain.cache import PACKAGE, built_once, file_parts
from pglc.toolchain.clang import (
    MACHINE,
    Job,
    bundled_libc_flags,
    compile_jobs,
    glibc_version,
    machine_in,
    run_tool,
    triple_for,
    zig,
)

_SOURCES = PACKAGE / "runtime"
_FLAGS = ("-c", "-O2", "-fPIC", "-std=gnu11", "-ffunction-sections", f"-ffile-prefix-map={_SOURCES}=pglc")
_HOOKS = ("-Datexit=pglc_atexit", "-Dpthread_atfork=pglc_atfork")  # see hooks.c
# What distributions ask of all code. It is always on, since a link need not repeat its objects' flags.
_BRANCH_PROTECTION = {"x86_64": "-fcf-protection=full", "aarch64": "-mbranch-protection=standard"}
_HARDENING = (
    "-fstack-protector-strong",
    "-fstack-clash-protection",
    "-D_FORTIFY_SOURCE=3",
    "-fno-omit-frame-pointer",
    "-mno-omit-leaf-frame-pointer",
    "-fno-delete-null-pointer-checks",
    "-fno-plt",
)
# These cost time or need symbols of the user's, so a command line that has them gets a runtime of its own.
_FURTHER_HARDENING = re.compile(
    r"-f(stack-protector-all|trivial-auto-var-init=|zero-call-used-regs=)"
    r"|-m(no-)?(retpoline|function-return=|indirect-branch|harden-sls=|speculative-load-hardening|lvi-|seses"
    r"|branch-protection=)"
)
_ARCHIVE = "libpglc_rt.a"


def hardening(machine: str) -> list[str]:
    return [_BRANCH_PROTECTION[machine], *_HARDENING]


def runtime_archive(arguments: Sequence[str] = ()) -> Path:
    """For a command line's machine and hardening. Its symbols are weak, so a link may hold several copies."""
    machine = machine_in(triple_for(arguments)) or MACHINE
    flags = [*_FLAGS, *_HOOKS, *hardening(machine), *filter(_FURTHER_HARDENING.match, arguments)]
    if machine != MACHINE:  # whose headers may be in any sysroot, or in none
        headers = (word for flag in bundled_libc_flags(machine) for word in ("-Xclang", flag))
        flags += [f"--target={machine}-linux-gnu", "-nostdlibinc", *headers]
    sources = file_parts([Path(__file__), *_SOURCES.glob("*.[ch]"), *_SOURCES.glob("inert/*.c")])
    key = [machine, str(glibc_version()), *flags, *sources]
    return built_once("runtime", key, lambda into: _build(into, flags)) / _ARCHIVE


def inert_libraries(arguments: Sequence[str], is_program: bool) -> list[str]:
    """They stand in for the runtime where there is no C library: every loop runs as it was written."""
    names = ("entries", "helpers") if is_program else ("entries",)
    return [str(runtime_archive(arguments).with_name(f"libpglc_{name}.a")) for name in names]


def runtime_libraries(arguments: Sequence[str] = ()) -> list[str]:
    """What a link needs for the runtime. An archive costs nothing unless it is referenced."""
    separate_libraries = ["-lpthread", "-ldl"] if glibc_version() < (2, 34) else []
    return [str(runtime_archive(arguments)), *separate_libraries]


def _build(into: Path, flags: Sequence[str]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from pglc.toolchain.symbols import symbols, weakened

    def compiled(job: Job) -> Path:
        path = into / f"{Path(job.source).stem}.o"
        path.write_bytes(weakened(run_tool(job.with_value("-o", "-").words)))
        return path

    def archive(name: str, sources: Iterable[Path], *more: str) -> list[Path]:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:  # a build's other links wait for this
            objects = list(pool.map(compiled, compile_jobs([*flags, *more, *map(str, sorted(sources))])))
        run_tool([str(zig()), "ar", "rcsD", str(into / name), *map(str, objects)])
        return objects

    # An OpenCL kernel has no original loop to fall back on, so what launches one is left undefined.
    objects = [each for each in archive(_ARCHIVE, _SOURCES.glob("*.c")) if "ndrange" not in each.name]
    shared = [symbol for each in objects for symbol in symbols(each.read_bytes())]
    functions = sorted(each.name for each in shared if each.is_function and each.name.startswith("pglc_"))
    entries = " ".join(f"X({name})" for name in functions)
    for source in _SOURCES.glob("inert/*.c"):
        archive(
            f"libpglc_{source.stem}.a",
            [source],
            "-ffreestanding",
            "-fno-stack-protector",
            f"-DENTRIES(X)={entries}",
        )
