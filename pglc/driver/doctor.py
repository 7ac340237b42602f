"""Checks that each part of the installation works, by using it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pglc.errors import PglcError
from pglc.report.stats import read_stats
from pglc.toolchain import clang
from pglc.toolchain.runtime import runtime_archive

_PROGRAM = """\
#include <stdio.h>
static double a[300][300], b[300][300];
int main(int argc, char **argv) {
    for (int i = 0; i < 300; i++)
        for (int j = 0; j < 300; j++)
            a[i][j] = (i + argc) / (j + 1.0);
    for (int i = 0; i < 300; i++)
        for (int j = 0; j < 300; j++)
            for (int k = 0; k < 300; k++)
                b[i][j] += a[i][k] * a[k][j];
    fwrite(b, sizeof b, 1, stdout);
}
"""


@dataclass(frozen=True)
class Finding:
    """`required` is false for what only some uses need."""

    subject: str
    works: bool
    detail: str
    required: bool


def examine() -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[], str], bool]] = [
        ("packages", _packages, True),
        ("clang", lambda: _first_line(clang.clang_command(["--version"])), True),
        ("linker", lambda: _first_line([str(clang.zig()), "ld.lld", "--version"]), True),
        ("C library", _c_library, True),
        ("runtime", lambda: str(runtime_archive()), True),
        ("test program", _test_program, True),
        ("OpenMP", lambda: _system_file("include/omp.h", "libomp"), False),
        ("sanitizers", lambda: _system_file("lib/linux", "libclang-rt"), False),
        ("pass plugin", lambda: _system_file("../../../include/llvm", "llvm"), False),
    ]
    for subject, check, required in checks:
        try:
            yield Finding(subject, True, check(), required)
        except (PglcError, OSError, ImportError) as error:
            yield Finding(subject, False, str(error), required)


def _packages() -> str:
    return ", ".join(
        f"{name} {version(name)}" for name in ("pglc", "ziglang", "llvmlite", "torch-mlir", "islpy")
    )


def _first_line(command: list[str]) -> str:
    return clang.run_tool(command).decode().splitlines()[0]


def _c_library() -> str:
    (job,) = clang.compile_jobs(["-c", "-x", "c", os.devnull])
    bundled = any("generic-glibc" in word for word in job.words)
    return "glibc {}.{}, with {} headers".format(
        *clang.glibc_version(), "bundled" if bundled else "the system's"
    )


def _system_file(name: str, package: str) -> str:
    path = (clang.SYSTEM_RESOURCES / name).resolve()
    if not path.exists():
        raise PglcError(f"install {package}-{clang.LLVM_MAJOR}-dev to use this")
    return str(path)


def _test_program() -> str:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        Path(scratch, "test.c").write_text(_PROGRAM)
        environment = {**os.environ, "PGLC_STRICT": "1", "PGLC_DEVICE": "cpu", "PGLC_STATS": "stats"}

        def run(*command: str) -> bytes:
            result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True)
            if result.returncode:
                raise PglcError(f"exit status {result.returncode}: {os.fsdecode(result.stderr).strip()}")
            return result.stdout

        run(sys.executable, "-m", "pglc", "test.c", "-fno-pglc", "-o", "plain")
        run(sys.executable, "-m", "pglc", "test.c", "-fno-pglc-cache", "-o", "fast")
        if run("./plain") != run("./fast"):
            raise PglcError("its results differ from clang's")
        stats = Path(scratch, "stats")
        if not stats.exists() or not any(row.device == "cpu" for row in read_stats(stats)):
            raise PglcError("none of its loops ran as a region")
    return "its regions ran, with the same results as clang's code"
