"""What pglc would do with each loop, without building anything."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pglc.driver.decisions import decide
from pglc.driver.profiling.runs import with_profile
from pglc.driver.request import Request, parse
from pglc.ir.remarks import Obstacle, Remark
from pglc.pipeline.analysis import Analysis
from pglc.report.remarks import whole_file
from pglc.toolchain.clang import Job, compile_jobs, unoptimised_llvm
from pglc.toolchain.eligibility import exclusion


def explain(*files: str | os.PathLike[str], flags: Sequence[str] = ()) -> list[Remark]:
    """One remark for each loop of `files`, as they would be compiled under a C compiler's `flags`.

    Raises `PglcError`, with clang's diagnostics, if a file does not compile.
    """
    request = with_profile(parse([*flags, *(os.fspath(file) for file in files)]))
    return [remark for remarks, _ in analysed(request) for remark in remarks]


def analysed(request: Request) -> Iterator[tuple[Sequence[Remark], Analysis | None]]:
    """Each file's remarks, and its analysis if it has regions."""
    return (_analysed(job, request) for job in compile_jobs(request.arguments))


def _analysed(job: Job, request: Request) -> tuple[Sequence[Remark], Analysis | None]:
    if job.language == "cl":
        from pglc.driver.opencl.compile import kernel_remarks

        return kernel_remarks(job, request.options), None
    llvm = unoptimised_llvm(job)
    if not request.enabled:
        return [whole_file(job.source, Obstacle.DISABLED, "-fno-pglc turns regions off")], None
    if excluded := exclusion(job, request.arguments):
        return [excluded], None
    options = replace(request.options, optimiser_flags=job.optimiser_flags)
    return decide(job.source, llvm, options, lambda analysis: analysis)
