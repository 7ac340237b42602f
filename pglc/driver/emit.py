"""--emit and --print-passes: what the pipeline makes of one file, in place of an object."""

import sys
from typing import TYPE_CHECKING

from pglc.driver.compile import deliver
from pglc.driver.decisions import decide, emitted
from pglc.driver.request import Request
from pglc.driver.targets import targets_for
from pglc.errors import PglcError
from pglc.ir.remarks import Remark
from pglc.pipeline.options import Options
from pglc.report.remarks import requested
from pglc.toolchain import clang
from pglc.toolchain.eligibility import exclusion

if TYPE_CHECKING:
    from pglc.pipeline.analysis import Analysis


def emit(request: Request, form: str) -> None:
    """Write the form to -o, or else to standard output."""
    (job,) = clang.compile_jobs(["-S", "-o", "-", *request.arguments])  # clang refuses several files
    if job.language == "cl":
        from pglc.driver.opencl.compile import emitted_kernels

        deliver(emitted_kernels(job, form).encode(), job.value("-o") or "-")
        return
    llvm = clang.unoptimised_llvm(job, sys.stdin.buffer.read() if job.source == "-" else None)

    def render(analysis: "Analysis | None") -> str:
        if form == "llvm":
            return emitted(analysis).linked_llvm() if analysis else llvm
        if form == "mlir":
            return emitted(analysis).mlir() if analysis else "module {\n}\n"
        targets = targets_for(request.options)
        listings = (it.listing(analysis.plans(it.device.name) if analysis else (), form) for it in targets)
        return next(each for each in listings if each is not None)

    remarks: tuple[Remark, ...] = ()
    text = None
    if request.enabled and (excluded := exclusion(job, request.arguments)):
        remarks = (excluded,)
    elif request.enabled:
        remarks, text = decide(job.source, llvm, request.options, render)
    deliver((render(None) if text is None else text).encode(), job.value("-o") or "-")
    sys.stderr.write(requested(job.words, remarks))


def passes_for(options: Options) -> list[str]:
    """The passes that these options run. Raises an error if --print-after names another."""
    from pglc.pipeline.analysis import pass_names

    names = list(pass_names(targets_for(options)))
    if options.print_after not in (None, *names):
        raise PglcError(f"--print-after takes one of {', '.join(names)}, not '{options.print_after}'")
    return names
