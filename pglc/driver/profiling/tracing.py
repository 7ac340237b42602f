"""Builds a program with instrumentation, runs it once, and reads what it left."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pglc.driver.profiles import LIMIT_SECONDS, source_file
from pglc.errors import PglcError
from pglc.ir.llvm.module import Module
from pglc.passes.graph import instrument
from pglc.passes.graph.code import Code
from pglc.passes.graph.profiling import Run, digested, first_trace_word
from pglc.pipeline.options import Options
from pglc.toolchain import clang, link
from pglc.toolchain.clang import Job, run_tool, unoptimised_llvm

PROFILE_NODES = 200_000
TRACED_LANGUAGES = ("c", "cpp-output", "ir")
_DROPPED_FLAGS = ("-c", "-S", "-shared", "-emit-llvm", "-r", "-O0")
_SMALLEST_TRACE_WORDS = 1 << 16
# So that LLVM separates the runs of an inner loop that are traced from those that are only counted.
_UNSWITCH = ("-mllvm", "-unswitch-threshold=400")


class NoMain(PglcError):
    pass


def traced_run(
    compiler_arguments: Sequence[str],
    arguments: Sequence[str] = (),
    most_nodes: int = PROFILE_NODES,
    limit_seconds: float = LIMIT_SECONDS,
) -> Run:
    """A run that crashes or passes the limit gives what it had done by then, with a note."""
    with tempfile.TemporaryDirectory(prefix="pglc-", ignore_cleanup_errors=True) as directory:
        scratch = Path(directory)
        program, trace = scratch / "program", scratch / "trace"
        jobs = _jobs(compiler_arguments, program)
        traced = [job for job in jobs if job.action and job.language in TRACED_LANGUAGES]
        texts = [unoptimised_llvm(job) for job in traced]
        code = Code(texts)
        if not code.segments:
            raise NoMain("there is no C function to trace")
        first = first_trace_word(code)
        size_bytes = 8 * (first + max(_SMALLEST_TRACE_WORDS, 2 * most_nodes))
        size_bytes += -size_bytes % mmap.PAGESIZE
        _build(jobs, dict(zip(traced, code.modules, strict=True)), code, _tracer(first, size_bytes, scratch))
        with trace.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, size_bytes)
        stopped = _run([str(program), *arguments], trace, limit_seconds)
        words = np.fromfile(trace, np.uint64)
    if not words[instrument.CLOCK]:
        raise PglcError(f"nothing was traced: {stopped or 'the program ran none of the code in these files'}")
    run = digested(code, words, most_nodes, stopped)
    files = tuple(source_file(job.source, text) for job, text in zip(traced, texts, strict=True))
    return replace(run, profile=replace(run.profile, files=files, arguments=tuple(arguments)))


def _jobs(arguments: Sequence[str], program: Path) -> Sequence[Job]:
    kept = [word for word in arguments if word not in _DROPPED_FLAGS and not word.startswith("-save-temps")]
    plan = clang.plan(["-Qunused-arguments", *kept, "-lm", "-lpthread", "-o", str(program)], program.parent)
    if plan.status:
        raise PglcError(plan.diagnostics.removeprefix("pglc: error: ").rstrip())
    if not any(job.is_link for job in plan.jobs):
        raise NoMain("this command line makes no program")
    if not all(job.is_native for job in plan.jobs if job.action or job.is_link):
        raise PglcError("a program for another machine cannot run here")
    if any(job.action and job.source == "-" for job in plan.jobs):
        raise PglcError("a source on standard input cannot be read twice")
    return plan.jobs


def _tracer(first_word: int, size_bytes: int, scratch: Path) -> Path:
    sizes = [
        f"-DFIRST_TRACE_WORD={first_word}",
        f"-DALL_WORDS={size_bytes // 8}",
        f"-DPAGE_BYTES={mmap.PAGESIZE}",
    ]
    source, output = Path(__file__).with_name("tracer.c"), scratch / "tracer.o"
    run_tool(
        clang.compile_jobs(["-c", "-O2", "-w", "-fPIC", *sizes, str(source), "-o", str(output)])[0].words
    )
    return output


def _build(jobs: Sequence[Job], modules: dict[Job, Module], code: Code, tracer: Path) -> None:
    for job in jobs:
        if job in modules:
            text = instrument.instrumented(code, modules[job])
            run_tool(job.quiet().with_flags(*_UNSWITCH).reading("ir", "-").words, text.encode())
        elif job.is_link:
            try:
                run_tool(link.completed(job, jobs, objects=[str(tracer)]).words)
            except PglcError as error:
                raise NoMain("there is no `main` to run") if link.lacks_main(str(error)) else error from None
        elif job.action and job.language == "cl":
            from pglc.driver.opencl.compile import compile_opencl

            with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
                compile_opencl(job, Options("cpu"), Path(scratch))
        else:
            run_tool((job.quiet() if job.is_compile else job).words)


def _run(command: Sequence[str], trace: Path, limit_seconds: float) -> str | None:
    """How the program ended, if not well. It reads our input unless that is a terminal, and is not heard."""
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL if not sys.stdin or sys.stdin.isatty() else None,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PGLC_TRACE_FILE": str(trace)},
        start_new_session=True,
    )
    try:
        status = process.wait(limit_seconds)
    except subprocess.TimeoutExpired:
        return f"the program was stopped at the limit of {limit_seconds:g} seconds (see --profile-limit)"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its children too
        process.wait()
    if status < 0:
        return f"the program crashed ({signal.strsignal(-status)})"
    return f"the program exited with status {status}" if status else None
