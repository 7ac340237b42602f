"""One OpenCL C file's compile: an object with a launch function for each kernel, and their header."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pglc.driver.compile import deliver
from pglc.driver.opencl.device import device_code
from pglc.driver.opencl.graph import with_crossovers
from pglc.driver.targets import builds_gpu_versions
from pglc.errors import PglcError
from pglc.frontend.opencl import launchers
from pglc.frontend.opencl.kernels import ITEM_PREFIX, kernels_of
from pglc.frontend.opencl.launchers import Analysed, DeviceCode
from pglc.frontend.opencl.reading import for_cpu, with_library
from pglc.ir.decisions import worded
from pglc.ir.llvm.conventions import with_conventions
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Location, Remark
from pglc.pipeline.options import Options
from pglc.toolchain import clang
from pglc.toolchain.cache import PACKAGE
from pglc.toolchain.clang import Job, run_tool, unoptimised_llvm
from pglc.toolchain.llvm_passes import parsed


def _launch_functions(job: Job, text: str) -> str:
    """Compiled for the same CPU as the kernels, so that those can be inlined."""
    machine = [
        word
        for flag in ("-target-cpu", "-target-feature")
        for each in job.values(flag)
        for word in (flag, each)
    ]
    base = clang.compile_jobs(
        ["-c", "-fPIC", "-include", str(PACKAGE / "runtime" / "gpu_ndrange.h"), "-x", "c", "-"]
    )[0]
    return unoptimised_llvm(base.with_flags(*machine), text.encode())


def _for_gpu(job: Job, kernels: Sequence[Analysed], options: Options, scratch: Path) -> DeviceCode | None:
    if not builds_gpu_versions(options):
        return None
    try:
        return with_crossovers(device_code(job, kernels, scratch), kernels, options)
    except (PglcError, RuntimeError) as error:
        if options.strict:
            raise
        why = f"its compile for a GPU failed ({error!s:.300})"
        return DeviceCode("", "", "", {}, {each.kernel.name: why for each in kernels})


def _read(job: Job, scratch: Path) -> list[Analysed]:
    job = with_library(job, scratch)
    return for_cpu(job, kernels_of(unoptimised_llvm(job)))[1]


def kernels_in(job: Job) -> list[Analysed]:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        return _read(job, Path(scratch))


def kernel_remarks(job: Job, options: Options) -> list[Remark]:
    """One for each kernel."""
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        kernels = _read(job, Path(scratch))
        code = _for_gpu(job, kernels, options, Path(scratch))
    remarks = []
    for each in kernels:
        name, pieces = each.kernel.name, each.pieces
        notes = [
            "work-groups on threads",
            "work-items offered to LLVM's vectoriser" if pieces.vectorise else "work-items in turn",
            *[f"cut into {pieces.count} pieces"] * (pieces.count > 1),
        ]
        reason, on_gpu = ", ".join(notes), code and code.kernels.get(name)
        if code and not on_gpu:
            reason += f"; not on a GPU, since {code.refusals[name]}"
        if on_gpu and on_gpu.crossovers:
            reason += f"; {worded(on_gpu.crossovers.decisions)}"
        hint = "for CUDA too, pip install 'pglc[cuda]'" if on_gpu and not on_gpu.has_ptx else None
        location = Location(job.source, each.kernel.line, 1, name)
        remarks.append(Remark(location, ("cpu", "gpu") if on_gpu else ("cpu",), reason, hint=hint))
    return remarks


def emitted_kernels(job: Job, form: str) -> str:
    """What --emit=ptx and --emit=opencl write."""
    if form not in ("ptx", "opencl"):
        raise PglcError(f"{job.source}: --emit={form} does not take OpenCL C; use -S or -S -emit-llvm")
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        code = device_code(job, _read(job, Path(scratch)), Path(scratch))
    return code.ptx if form == "ptx" else code.source


def compile_opencl(source: Job, options: Options, scratch: Path) -> int:
    """Returns clang's exit status. The header is named after the source, and goes beside the output."""
    job, output = with_library(source, scratch), source.value("-o") or "-"
    checker = Job(tuple(word for word in job.words if word not in clang.CODE_ACTIONS))
    checker = checker.with_value("-o", str(scratch / "kernels.ll")).with_flags(
        "-emit-llvm", "-disable-llvm-passes"
    )
    if status := clang.run(checker.words).returncode:
        return status
    kernels = kernels_of((scratch / "kernels.ll").read_text(errors="replace"))
    module, analysed = for_cpu(job, kernels)
    text = launchers.launch_functions(analysed, _for_gpu(source, analysed, options, scratch))
    whole, host = parsed(module), Module(module)
    launching = with_conventions(
        _launch_functions(job, text), host, lambda _: next(iter(host.functions.values()))
    )
    whole.link_in(parsed(launching, beside=whole))
    for each in (*whole.functions, *whole.global_variables):
        if each.name.startswith(ITEM_PREFIX):
            each.linkage = "internal"
    for kernel in kernels:
        whole.get_function(kernel.item_name).add_function_attribute("alwaysinline")
    backend = Job(tuple(word for word in job.quiet().words if not word.startswith("-cl-")))
    # A piece ends in a test that all work-items share. Their loop is vectorised only if that test is hoisted.
    backend = backend.with_flags("-mllvm", "-unswitch-threshold=1000")
    run_tool(backend.reading("ir", "-").with_value("-o", str(scratch / "output")).words, str(whole).encode())
    if output not in ("-", os.devnull):
        deliver(launchers.header(kernels).encode(), str(Path(output).with_name(f"{Path(job.source).name}.h")))
    deliver((scratch / "output").read_bytes(), output)
    return 0
