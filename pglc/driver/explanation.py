"""What pglc would do with each loop, without building anything."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pglc.driver.decisions import decide
from pglc.driver.linking.plan import bound
from pglc.driver.linking.revisit import gains, lent, news, settled
from pglc.driver.profiling.runs import with_profile
from pglc.driver.request import Request, parse
from pglc.driver.units import Unit, as_compiled, record_of, updated, wanted
from pglc.ir.remarks import Obstacle, Remark
from pglc.passes.program.waiting import Bindings, optimistic
from pglc.pipeline.analysis import Analysis
from pglc.report.remarks import whole_file
from pglc.toolchain.clang import Job, compile_jobs, plan, unoptimised_llvm
from pglc.toolchain.eligibility import exclusion
from pglc.toolchain.records import Record
from pglc.toolchain.resolution import is_opaque

Analysed = tuple[Sequence[Remark], Analysis | None]


def explain(*files: str | os.PathLike[str], flags: Sequence[str] = ()) -> list[Remark]:
    """One remark for each loop of `files`, as they would be compiled under a C compiler's `flags`.

    Raises `PglcError`, with clang's diagnostics, if a file does not compile.
    """
    request = with_profile(parse([*flags, *(os.fspath(file) for file in files)]))
    return [remark for remarks, _ in analysed(request) for remark in remarks]


def analysed(request: Request) -> Iterator[Analysed]:
    """Each file's remarks, and its analysis if it has regions."""
    request = replace(request, options=replace(request.options, explains=True))
    jobs = compile_jobs(request.arguments)
    units: dict[Job, Unit] = {}
    found = {job: _analysed(job, request, units) for job in jobs}
    for job, (remarks, analysis) in _linked(units, request):
        is_replaced = gains(units[job].loops, remarks)
        remarks = updated(found[job][0], news(units[job], remarks, is_replaced))
        found[job] = remarks, analysis if is_replaced else found[job][1]
    return iter(found.values())


def _linked(by_job: dict[Job, Unit], request: Request) -> Iterator[tuple[Job, Analysed]]:
    """The files that their link would look at again."""
    units = list(by_job.values())
    owners = optimistic(each.summary for each in units).owners
    if not wanted(units, Bindings(owners)):
        return
    with TemporaryDirectory(prefix="pglc-") as scratch:
        last = plan(["-Qunused-arguments", *request.arguments], Path(scratch)).jobs[-1]
    if last.is_link and is_opaque(last):
        return
    bindings = bound(units, owners, last) if last.is_link else Bindings(owners)
    for at, imports in lent(units, settled(units, bindings, request), request, map).modules.items():
        job, options = list(by_job)[at], units[at].options(request.options)
        assert options
        yield job, decide(job.source, units[at].record.llvm, replace(options, imports=imports), lambda it: it)


def _analysed(job: Job, request: Request, units: dict[Job, Unit]) -> Analysed:
    if job.language == "cl":
        from pglc.driver.opencl.compile import kernel_remarks

        return kernel_remarks(job, request.options), None
    llvm = unoptimised_llvm(job)
    if not request.enabled:
        return [whole_file(job.source, Obstacle.DISABLED, "-fno-pglc turns regions off")], None
    if excluded := exclusion(job, request.arguments):
        return [excluded], None
    options = replace(request.options, optimiser_flags=job.optimiser_flags)
    remarks, analysis = decide(job.source, llvm, options, lambda analysis: analysis)
    if record := record_of(job, llvm, options, remarks):
        units[job] = Unit(Record.alone(record))
    return as_compiled(job, remarks), None if job.is_for_lto else analysis
