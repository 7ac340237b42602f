"""A C compiler's command line, from start to finish. Each kind of job imports only what it needs."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pglc.driver.request import Request
from pglc.errors import PglcError
from pglc.ir.remarks import Remark
from pglc.toolchain import clang, link
from pglc.toolchain.clang import Job
from pglc.toolchain.inputs import Input, inputs
from pglc.toolchain.records import Record
from pglc.toolchain.status_register import with_status_reads


def build(request: Request) -> int:
    """Do what a command line asks, and return the exit status."""
    if request.print_passes or request.options.print_after is not None:
        from pglc.driver.emit import passes_for

        names = passes_for(request.options)
        if request.print_passes:
            print(*names, sep="\n")
            return 0
    if request.profiling:
        from pglc.driver.profiling.runs import with_profile

        request = with_profile(request)
    if request.emit:
        from pglc.driver.emit import emit

        emit(request, request.emit)
        return 0
    with tempfile.TemporaryDirectory(prefix="pglc-", ignore_cleanup_errors=True) as scratch:
        colour = ["-fcolor-diagnostics"] if sys.stderr.isatty() and not os.environ.get("NO_COLOR") else []
        quiet_colour = ["--start-no-unused-arguments", *colour, "--end-no-unused-arguments"]
        plan = clang.plan([*quiet_colour, *request.arguments], Path(scratch))
        if not plan.jobs and not plan.status:
            return _ask_clang(request)
        sys.stderr.write(plan.diagnostics)
        if plan.status:
            return 1
        if any(word.startswith("-MJ") for word in request.arguments):  # the driver itself writes this file
            clang.run_tool(clang.clang_command(["-fdriver-only", *request.arguments]))
        return _run_jobs(plan.jobs, request, Path(scratch))


def _ask_clang(request: Request) -> int:
    """A command line with nothing to run is a question, such as -dumpmachine, or it has no input."""
    result = clang.run(clang.clang_command(request.arguments), stderr=subprocess.PIPE)
    sys.stderr.write(clang.under_own_name(os.fsdecode(result.stderr)))
    return result.returncode


def _run_jobs(jobs: tuple[Job, ...], request: Request, scratch: Path) -> int:
    failed: set[str | None] = set()  # the outputs that were not made
    unreported: dict[Job, Sequence[Remark]] = {}  # since the link may know better
    if len(jobs) > 2 and jobs[-1].is_link and not request.cached:
        request = replace(request, shelf=scratch)
    for number, job in enumerate(jobs):
        if failed.intersection(job.words):
            failed.add(job.value("-o"))
            continue
        if job.is_link:
            job = link.completed(job, jobs, request.arguments)
        if "-v" in request.arguments or "-###" in request.arguments:
            # CMake finds the implicit libraries in the line that starts with a linker's name.
            print("", clang.quoted(job.words[job.is_bundled_link :]), file=sys.stderr, flush=True)
        if "-###" in request.arguments:
            continue
        if job.is_link:
            (scratch / str(number)).mkdir()
            files = inputs(job) if request.enabled and job.machine else []
            job = _revised(_marked(job, files, request), files, request, unreported, scratch / str(number))
            _report(unreported)
            status = _link(job, [other.source for other in jobs if other.action])
        elif job.action and job.language == "cl":
            from pglc.driver.opencl.compile import compile_opencl

            (scratch / str(number)).mkdir()
            status = compile_opencl(job, request.options, scratch / str(number))
        elif job.action and request.enabled:
            from pglc.driver.compile import compile_source

            (scratch / str(number)).mkdir()
            status, unreported[job] = compile_source(job, request, scratch / str(number))
            if not jobs[-1].is_link:
                _report(unreported)
        else:
            status = clang.run(job.words).returncode
        if status < 0 and status != -signal.SIGPIPE:
            print(f"pglc: error: {job.words[1]} was stopped: {signal.strsignal(-status)}", file=sys.stderr)
        if status:
            failed.add(job.value("-o"))
    _report(unreported)
    return 1 if failed else 0


def _report(unreported: dict[Job, Sequence[Remark]]) -> None:
    for job in list(unreported):
        from pglc.driver.compile import report

        report(job, unreported.pop(job))


def _marked(job: Job, files: Sequence[Input], request: Request) -> Job:
    if not (suspects := job.machine and list(with_status_reads(files, job.machine))):
        return job
    from pglc.driver.linking.flag_readers import marked
    from pglc.report.remarks import log, requested

    job, remarks = marked(job, suspects)
    log(remarks)
    sys.stderr.write(requested(request.arguments, remarks))
    return job


def _revised(
    job: Job, files: Sequence[Input], request: Request, unreported: dict[Job, Sequence[Remark]], scratch: Path
) -> Job:
    """The link, with new objects for the loops that were waiting for another file."""
    if not any((record := Record.of(each.image)) and record.waits for it in files for each in it.members()):
        return job
    from pglc.driver.linking.plan import revised
    from pglc.driver.units import updated
    from pglc.report.remarks import internal_error, log, requested

    revision = revised(job, files, request, scratch)
    news = dict(revision.remarks)
    for each, remarks in unreported.items():
        unreported[each] = updated(remarks, news.pop(Path(each.value("-o") or "").resolve(), ()))
    failures = [internal_error(job.value("-o") or "", revision.failure)] if revision.failure else []
    log(rest := [*chain(*news.values()), *failures])
    sys.stderr.write(requested(request.arguments, rest))
    return revision.link


def _link(job: Job, sources: list[str]) -> int:
    result = clang.run(job.words, stderr=subprocess.PIPE)
    diagnostics = os.fsdecode(result.stderr)
    if result.returncode and link.lacks_main(diagnostics):
        files = shlex.join(sources) or "FILE..."
        library = shlex.quote(f"lib{Path(sources[0]).stem if sources else 'NAME'}.so")
        raise PglcError(
            "there is no `main`, so this cannot be a program. Make an object or a library instead:\n"
            f"  pglc -c {files}\n  pglc -shared -fPIC {files} -o {library}"
        )
    sys.stderr.write(diagnostics)
    return result.returncode
