"""`pglc COMPILER ARGUMENTS`, as a build's compiler launcher.

The build's own compiler always runs, so its diagnostics, exit status and side files are what they were. An
object is then exchanged for pglc's only if that has regions and can stand in for it in any link. The build
knows nothing of the runtime, so the new object carries a copy.
"""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pglc.driver.build import build
from pglc.driver.compile import deliver_transformed, report, transforming
from pglc.driver.profiling.runs import with_profile
from pglc.driver.request import Request, parse
from pglc.ir.remarks import Remark
from pglc.support.files import is_stream
from pglc.toolchain import clang
from pglc.toolchain.clang import Job
from pglc.toolchain.eligibility import exclusion, left_alone
from pglc.toolchain.runtime import runtime_archive

# Clang accepts these, but serves them with other libraries and file formats than gcc's, or not at all.
_COMPILERS_OWN = re.compile(
    r"-f(profile|auto-profile|branch-probabilities|test-coverage|openmp$|openmp=|plugin|split-stack)"
    r"|--?(coverage|sysroot|specs)|-p$"
)
_WARNING = re.compile(r"-W(?![pal],)|--?pedantic|-w$")
_OWN_REMARK = re.compile(r"-R[\w-]+=.*pglc")
# What a compiler that is configured to harden all code defines, and how to ask clang for the same.
_DEFAULTS = {
    "__CET__": "-fcf-protection=full",
    "__SSP__": "-fstack-protector",
    "__SSP_STRONG__": "-fstack-protector-strong",
    "__SSP_ALL__": "-fstack-protector-all",
    "_FORTIFY_SOURCE": "-D_FORTIFY_SOURCE={}",
    "__ARM_FEATURE_BTI_DEFAULT": "-mbranch-protection=standard",
    "__linux__": "-fstack-clash-protection",  # which has no macro, and costs next to nothing
}


class _Unsuitable(Exception):
    """Why the compiler's own object stays."""


def launch(compiler: Sequence[str], arguments: Sequence[str]) -> int:
    request = parse(arguments)
    if request.emit:
        return build(request)
    theirs = [word for word in request.arguments if not _OWN_REMARK.match(word)]
    status = clang.run([*compiler, *theirs], start=len(compiler)).returncode
    if status or not request.enabled or "-c" not in request.arguments:
        return status if status >= 0 else 128 - status
    with tempfile.TemporaryDirectory(prefix="pglc-", ignore_cleanup_errors=True) as scratch:
        try:
            jobs = _jobs(compiler, request.arguments, Path(scratch))
        except _Unsuitable as why:
            if any(re.match(r"-Rpass-missed=.*pglc", word) for word in request.arguments):
                print(f"pglc: remark: left to {compiler[-1]}: {why} [-Rpass-missed=pglc]", file=sys.stderr)
            return 0
        request = with_profile(request)
        for job in jobs:
            try:
                remarks = _exchange(job, request, Path(tempfile.mkdtemp(dir=scratch)))
            except _Unsuitable as why:
                remarks = [left_alone(job.source, f"the object is {compiler[-1]}'s, since {why}")]
            report(job, remarks)
    return 0


def _jobs(compiler: Sequence[str], arguments: Sequence[str], scratch: Path) -> tuple[Job, ...]:
    """How clang would make the same objects."""
    if own := next(filter(_COMPILERS_OWN.match, arguments), None):
        raise _Unsuitable(f"{own} is the compiler's own business")
    # Warnings have been given. An attribute that clang would ignore may change the meaning of the code.
    flags = [word for word in arguments if not _WARNING.match(word)]
    plan = clang.plan([*_defaults(compiler), *flags, "-Werror=unknown-attributes"], scratch)
    if plan.status or plan.diagnostics:
        raise _Unsuitable(f"clang says: {plan.diagnostics.partition(chr(10))[0].removeprefix('pglc: ')}")
    for job in plan.jobs:
        if job.action != "-emit-obj" or job.language != "c":
            raise _Unsuitable("only a C file that is compiled straight to an object gets regions")
        if job.source == "-" or is_stream(Path(job.value("-o") or "")) or job.value("-o") == "-":
            raise _Unsuitable("it reads or writes a stream")
    return plan.jobs


def _defaults(compiler: Sequence[str]) -> list[str]:
    """The flags that the compiler takes for granted."""
    probe = clang.run(
        [*compiler, "-O2", "-E", "-dM", "-xc", "-"], input=b"#include <limits.h>\n", capture_output=True
    )
    macros = dict(re.findall(r"^#define (\w+) (.*)", os.fsdecode(probe.stdout), re.MULTILINE))
    is_native = f"__{clang.MACHINE}__" in macros and "__LP64__" in macros
    if not is_native or macros.get("__GLIBC_MINOR__") != str(clang.glibc_version()[1]):
        raise _Unsuitable("it does not compile for this machine and its C library")
    return [flag.format(macros[name]) for name, flag in _DEFAULTS.items() if name in macros]


def _exchange(job: Job, request: Request, scratch: Path) -> Sequence[Remark]:
    if excluded := exclusion(job, request.arguments):
        return [excluded]
    with transforming(job, request, scratch) as outcome:
        reader = Job(tuple(word for word in job.quiet().words if word not in ("-w", *clang.CODE_ACTIONS)))
        if clang.run(reader.with_flags("-fsyntax-only").words, capture_output=True).returncode:
            raise _Unsuitable("clang cannot compile this file")
        remarks, ours = outcome()
    if ours:
        _check_symbols(ours.read_bytes(), Path(job.value("-o") or ""))
        whole, runtime = ours.with_name("whole.o"), runtime_archive(request.arguments)
        clang.run_tool([str(clang.zig()), "ld.lld", "-r", "-o", str(whole), str(ours), str(runtime)])
        deliver_transformed(job, whole)
    return remarks


def _check_symbols(ours: bytes, theirs: Path) -> None:
    """The two must offer a link the same, and ask the same of it, but for what every link has."""
    from pglc.toolchain.symbols import symbols

    if not theirs.is_file() or theirs.read_bytes()[:20] != ours[:20]:  # the kind of ELF file, and its machine
        raise _Unsuitable("it wrote another kind of file")
    new, old = symbols(ours), symbols(theirs.read_bytes())
    libc, libm = ctypes.CDLL("libc.so.6"), ctypes.CDLL("libm.so.6")
    has_libm = any(
        not each.is_defined and hasattr(libm, each.name) and not hasattr(libc, each.name) for each in old
    )
    for each in sorted(new ^ old):
        is_given = not each.is_defined and hasattr(libm if has_libm else libc, each.name)
        if not is_given and not each.name.startswith(("pglc_", "__pglc", "_GLOBAL_OFFSET_TABLE_")):
            raise _Unsuitable(f"the two compilers disagree about the symbol {each.name}")
