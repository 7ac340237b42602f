"""Runs clang on OpenCL C, with pglc's types and built-ins in place of its own."""

import re
from collections.abc import Sequence
from pathlib import Path

from pglc.errors import PglcError
from pglc.frontend.opencl import builtins, launchers
from pglc.frontend.opencl.kernels import ITEM_PREFIX, KernelFunction
from pglc.frontend.opencl.launchers import Analysed
from pglc.frontend.opencl.workgroups import cut_at_barriers
from pglc.frontend.opencl.workload import Workload
from pglc.ir.llvm.editing import with_variables_thread_local, without_attributes
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.total import with_total_arithmetic
from pglc.toolchain import llvm_passes
from pglc.toolchain.clang import CODE_ACTIONS, Job, run_tool, unoptimised_llvm
from pglc.toolchain.llvm_passes import run_passes

_BASE = str(Path(__file__).with_name("base.h"))
_OWN_LIBRARY = ("-finclude-default-header", "-fdeclare-opencl-builtins")
_EXTENSIONS = """fp64 byte_addressable_store global_int32_base_atomics global_int32_extended_atomics
local_int32_base_atomics local_int32_extended_atomics int64_base_atomics int64_extended_atomics"""
_OFFERED = ",".join(["-cl-ext=-all", *(f"+cl_khr_{each}" for each in _EXTENSIONS.split())])
_SIMPLIFY = "sroa instruction_combine simplify_cfg loop_rotate"
_UNROLL = "loop_unroll sroa instruction_combine simplify_cfg lower_switch instruction_namer"
# OpenCL's drivers are older compilers, which only warn of these.
_TOLERATED = ("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion")
LANGUAGE = ("-include", _BASE, _OFFERED, *_TOLERATED)


def _with_own(job: Job, *flags: str) -> Job:
    words = [word for word in job.words if word not in _OWN_LIBRARY]
    return Job((*words[:2], *flags, *words[2:]))


def preprocessed(job: Job, scratch: Path) -> str:
    """The user's own text, which any OpenCL compiler takes."""
    if (
        job.source == "-"
        or not job.is_native
        or job.joined("-cl-std=") not in (None, "CL1.0", "CL1.1", "CL1.2")
    ):
        raise PglcError(
            f"{job.source}: OpenCL C must be a file of version 1.2 at most, compiled for this machine"
        )
    (scratch / "constants.h").write_text(builtins.constants())
    reader = _with_own(job, "-imacros", _BASE, "-imacros", str(scratch / "constants.h"), _OFFERED).quiet()
    words = (word for word in reader.with_value("-o", "-").words if word not in CODE_ACTIONS)
    return run_tool(Job(tuple(words)).with_flags("-E", "-P").words).decode(errors="replace")


def with_library(job: Job, scratch: Path) -> Job:
    library = scratch / "builtins.h"
    source = preprocessed(job, scratch)
    if found := re.search(r"\b(image[123]d\w*_t|sampler_t)\b", source):
        raise PglcError(f"{job.source} uses {found[0]}, and images are not supported")
    if re.search(r'\bprintf\s*\(\s*"[^"\n]*%[-+ #\d.]*v\d', source):
        raise PglcError(f"{job.source}: printf's vector formats are not supported")
    text = builtins.constants() + builtins.library_for(source)
    library.write_text(f"#pragma clang system_header\n{text}")
    return _with_own(job, *LANGUAGE, "-include", str(library), "-cl-kernel-arg-info", "-Wno-psabi")


def inlined(module: str, passes: str) -> str:
    """Only the functions that pglc has wrapped around the kernels are left."""
    parsed = llvm_passes.parsed(without_attributes(module, "noinline", "optnone"))
    for function in parsed.functions:
        if not function.is_declaration and not function.name.startswith(ITEM_PREFIX):
            function.linkage = "internal"
            function.add_function_attribute("alwaysinline")
    for each in parsed.global_variables:
        if not each.is_declaration and not each.name.startswith((ITEM_PREFIX, "llvm.")):
            each.linkage = "internal"
    module = run_passes(f"always_inliner global_dead_code_eliminate {passes} instruction_namer", str(parsed))
    if left := [name for name, each in Module(module).functions.items() if each.is_internal]:
        raise PglcError(f"{left[0][1:]}() is recursive, which OpenCL C does not allow")
    return module


def for_cpu(job: Job, kernels: Sequence[KernelFunction]) -> tuple[str, list[Analysed]]:
    """The work-item functions, cut at their barriers. `job` has the library."""
    if not kernels:
        raise PglcError(f"{job.source} has no __kernel function")
    reader = Job(tuple(word for word in job.words if not word.startswith("-debug-info-kind="))).with_flags(
        "-O3", "-include", str(Path(job.source).absolute())
    )
    module = unoptimised_llvm(reader.reading("cl", "-"), launchers.item_functions(kernels).encode())
    # Each thread has its own __local variables.
    module = without_attributes(with_variables_thread_local(module), "convergent")
    # The cost model reads trip counts and addresses, which the tests of a divisor would hide.
    whole, total = Module(inlined(module, _SIMPLIFY)), with_total_arithmetic(module, builtins.is_saturating)
    module, analysed = run_passes(_UNROLL, whole.text if total == module else inlined(total, _SIMPLIFY)), []
    for kernel in kernels:
        module, pieces = cut_at_barriers(module, kernel.item_name)
        analysed.append(Analysed(kernel, pieces, Workload(whole, kernel)))
    return module, analysed
