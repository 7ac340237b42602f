"""One source file's compile.

The pipeline has a process of its own, so that even a crash in a native library leaves the plain output. Then
clang compiles the source as it always would, which gives the diagnostics, the exit status and the dependency
files. If there are regions, each end of clang runs again only if it had something to say.
"""

import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pglc.driver.decisions import decide, emitted, for_module
from pglc.driver.request import Request
from pglc.driver.screening import settled_remarks
from pglc.driver.units import as_compiled, record_of
from pglc.errors import PglcError
from pglc.ir.llvm.scans import has_loops
from pglc.ir.remarks import Remark
from pglc.pipeline.deadline import FILE_SECONDS, start_file_deadline
from pglc.report import remarks as reporting
from pglc.support.children import ChildFailure, in_child
from pglc.support.files import replacing
from pglc.toolchain.clang import CODE_ACTIONS, Job, front_end, run, run_heard, run_tool, unoptimised_llvm, zig
from pglc.toolchain.eligibility import exclusion
from pglc.toolchain.records import attached

if TYPE_CHECKING:
    from pglc.driver.region_cache import Products
    from pglc.pipeline.analysis import Analysis

_Wanted = Callable[[Sequence[Remark]], bool]
_PRAGMA_WARNINGS = {"-Wall", "-Wmost", "-Weverything", "-Wunknown-pragmas", "-Werror=unknown-pragmas"}
_HOST, _OUTPUT, _SPLIT_DWARF, _RECORD = "host.o", "output", "output.dwo", "record"
_HANG = f"the pipeline passed its limit of {FILE_SECONDS:g} CPU seconds"
_REMARKS, _SILENT_FRONT, _SILENT_BACK = "remarks.json", "silent-front-end", "silent-back-end"


def compile_source(job: Job, request: Request, scratch: Path) -> tuple[int, Sequence[Remark]]:
    """Run a job that writes code. Returns clang's exit status, and the remarks."""
    if excluded := exclusion(job, request.arguments):
        status = run(job.words).returncode
        return status, [] if status else [excluded]
    stdin = sys.stdin.buffer.read() if job.source == "-" else None
    plain = scratch / "plain"
    job_alone = job.with_value("-o", str(plain))
    try:
        with transforming(job, request, scratch, stdin, is_alone=True) as outcome:
            remarks, transformed = outcome()
    except PglcError:
        if status := _compile_plainly(job_alone, stdin):  # the source is at fault, and not the pipeline
            return status, []
        raise
    if not transformed or job.has_side_outputs or not (scratch / _SILENT_BACK).exists():
        status = _compile_plainly(job_alone, stdin)
    else:
        status = 0 if (scratch / _SILENT_FRONT).exists() else _compile_plainly(_front_end(job_alone), stdin)
    if status:
        return status, []
    output = transformed or plain
    if (scratch / _RECORD).exists():
        output.write_bytes(attached(output.read_bytes(), (scratch / _RECORD).read_bytes()))
    if transformed:
        deliver_transformed(job, transformed)
    else:
        deliver(plain.read_bytes(), job.value("-o") or "-")
    return 0, remarks


def _front_end(job: Job) -> Job:
    words = ("-emit-llvm-only" if each in CODE_ACTIONS else each for each in job.words)
    return Job(tuple(words)).with_flags("-disable-llvm-passes")


def _compile_plainly(job: Job, stdin: bytes | None) -> int:
    """Clang does not know `#pragma pglc`, and can be told to overlook only all unknown pragmas or none."""
    if _PRAGMA_WARNINGS.isdisjoint(job.words):
        return run(job.words, input=stdin).returncode
    done = run(job.words, input=stdin, stderr=subprocess.PIPE)
    if b"unknown-pragmas]" in done.stderr and re.search(rb"(?i)pragma\W*pglc|\| +pglc ", done.stderr):
        return run(job.with_flags("-Wno-unknown-pragmas").words, input=stdin).returncode
    sys.stderr.buffer.write(done.stderr)
    sys.stderr.buffer.flush()
    return done.returncode


@contextmanager
def transforming(
    job: Job, request: Request, scratch: Path, stdin: bytes | None = None, is_alone: bool = False
) -> Iterator[Callable[[], tuple[Sequence[Remark], Path | None]]]:
    """Start the pipeline. Yields a function that waits for its remarks, and any output with regions.

    If it `is_alone`, no other compiler has the job, and it writes the dependency file too.
    """
    request = replace(request, options=replace(request.options, optimiser_flags=job.optimiser_flags))

    def outcome() -> tuple[Sequence[Remark], Path | None]:
        try:
            wait()
        except ChildFailure as failure:
            reason = _HANG if failure.number == signal.SIGPROF else str(failure)
            if request.options.strict:
                raise PglcError(f"internal error while compiling {job.source}:\n{reason}") from None
            if reason == _HANG:  # the one cause that another machine might not meet
                print(f"pglc: warning: {job.source} gets no regions: {reason}", file=sys.stderr)
            return [reporting.internal_error(job.source, reason.partition("\n")[0])], None
        remarks = reporting.load_remarks((scratch / _REMARKS).read_text())
        return remarks, scratch / _OUTPUT if (scratch / _OUTPUT).exists() else None

    with in_child(lambda: _transform(job, request, stdin or b"", scratch, is_alone), scratch) as wait:
        yield outcome


def deliver_transformed(job: Job, output: Path) -> None:
    if split_dwarf := job.value("-split-dwarf-output"):
        deliver(output.with_name(_SPLIT_DWARF).read_bytes(), split_dwarf)
    deliver(output.read_bytes(), job.value("-o") or "-")


def deliver(content: bytes, destination: str) -> None:
    if destination == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        with replacing(Path(destination)) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise PglcError(f"unable to open output file '{destination}': {error.strerror}") from error


def report(job: Job, remarks: Sequence[Remark]) -> None:
    reporting.log(remarks)
    sys.stderr.write(reporting.requested(job.words, remarks))
    record = job.value("-opt-record-file")
    if record and job.value("-opt-record-format") in ("yaml", None):
        with Path(record).open("a", encoding="utf-8") as file:
            file.writelines(map(reporting.optimization_record, remarks))


def _transform(job: Job, request: Request, stdin: bytes, scratch: Path, is_alone: bool) -> None:
    """Leave the remarks in `scratch`, with a record for the link, and the output too if there are regions."""
    if request.options.has_deadlines:
        start_file_deadline()
    llvm, is_silent = front_end(job, stdin) if is_alone else (unoptimised_llvm(job, stdin), False)
    if is_silent:
        (scratch / _SILENT_FRONT).touch()
    remarks = None if request.options.explains else settled_remarks(job.source, llvm, request.options)
    if remarks is None and job.is_for_lto:
        remarks, _ = decide(job.source, llvm, request.options, lambda _: None)
    elif remarks is None:
        remarks, _ = compile_module(job, request, llvm, scratch)
    if record := record_of(job, llvm, request.options, remarks):
        (scratch / _RECORD).write_bytes(record)
    (scratch / _REMARKS).write_text(reporting.dump_remarks(as_compiled(job, remarks)))


def compile_module(
    job: Job, request: Request, llvm: str, scratch: Path, is_wanted: _Wanted = bool
) -> tuple[tuple[Remark, ...], Path | None]:
    """The remarks on a job's module, and its output if it has regions. Unwanted ones need not be built."""
    backend = job.heard().reading("ir", "-").with_value("-split-dwarf-output", str(scratch / _SPLIT_DWARF))

    def compile_llvm(module: str, name: str) -> None:
        if not run_heard(backend.with_value("-o", str(scratch / name)).words, module.encode())[1]:
            (scratch / _SILENT_BACK).touch()

    if job.action == "-emit-obj" and has_loops(llvm):
        products = _products(
            job.source, llvm, request, scratch, lambda host: compile_llvm(host, _HOST), is_wanted
        )
        remarks = products.remarks
        if products.host_llvm:
            _merge(products.objects, scratch)
    else:
        remarks, linked = decide(job.source, llvm, request.options, lambda it: emitted(it).linked_llvm())
        if linked:
            compile_llvm(linked, _OUTPUT)
    return remarks, scratch / _OUTPUT if (scratch / _OUTPUT).exists() else None


def _products(
    name: str,
    llvm: str,
    request: Request,
    scratch: Path,
    compile_host: Callable[[str], None],
    is_wanted: _Wanted,
) -> "Products":
    """Run the pipeline or recall its results."""
    from pglc.driver import region_cache
    from pglc.driver.region_cache import Products

    request = replace(request, options=for_module(request.options, name, llvm))
    is_cached = request.cached and not request.options.tune  # tuning keeps its own records, for each CPU
    entry = region_cache.entry_for(llvm, request.options) if is_cached else None
    if entry and (products := region_cache.load(entry)):
        if products.host_llvm:
            compile_host(products.host_llvm)
        return products

    has_shelf = (request.cached or request.shelf) and request.options.is_self_contained
    shelf = region_cache.Shelf(request.shelf) if has_shelf else None

    def generate(analysis: "Analysis") -> Products:
        from pglc.report.wording import remarks_on

        if not is_wanted(remarks_on(analysis.outcomes)):
            return Products(())
        emission = emitted(analysis)
        host = emission.host_llvm()
        return Products((), host, tuple(emission.region_objects(shelf, partial(compile_host, host))))

    remarks, products = decide(name, llvm, request.options, generate, shelf)
    products = replace(products, remarks=remarks) if products else Products(remarks)
    if entry and remarks:
        region_cache.store(entry, products)
    return products


def _merge(objects: tuple[bytes, ...], scratch: Path) -> None:
    parts = [scratch / _HOST]
    for number, image in enumerate(objects):
        parts.append(scratch / f"region-{number}.o")
        parts[-1].write_bytes(image)
    run_tool([str(zig()), "ld.lld", "-r", "-o", str(scratch / _OUTPUT), *map(str, parts)])
