"""A C compiler's command line, from start to finish. Each kind of job imports only what it needs."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pglc.driver.request import Request
from pglc.errors import PglcError
from pglc.toolchain import clang, link
from pglc.toolchain.clang import Job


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
            status = _link(job, [other.source for other in jobs if other.action])
        elif job.action and job.language == "cl":
            from pglc.driver.opencl.compile import compile_opencl

            (scratch / str(number)).mkdir()
            status = compile_opencl(job, request.options, scratch / str(number))
        elif job.action and request.enabled:
            from pglc.driver.compile import compile_source

            (scratch / str(number)).mkdir()
            status = compile_source(job, request, scratch / str(number))
        else:
            status = clang.run(job.words).returncode
        if status < 0 and status != -signal.SIGPIPE:
            print(f"pglc: error: {job.words[1]} was stopped: {signal.strsignal(-status)}", file=sys.stderr)
        if status:
            failed.add(job.value("-o"))
    return 1 if failed else 0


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
