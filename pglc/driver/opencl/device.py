"""The GPU's side of an OpenCL C file: PTX for CUDA, and the source itself for OpenCL's drivers."""

import re
from collections.abc import Sequence
from pathlib import Path

from pglc.backends.gpu import nvptx
from pglc.frontend.opencl import builtins, device, reading
from pglc.frontend.opencl.kernels import ITEM_PREFIX
from pglc.frontend.opencl.launchers import Analysed, DeviceCode, DeviceKernel
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.layout import number_types
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.total import with_total_arithmetic
from pglc.ir.types import F64
from pglc.toolchain.clang import Job, run_tool

_MOST_ARGUMENTS, _MOST_BUFFERS = 128, 64  # as in the runtime
_SINGLE_CONSTANTS = "-cl-single-precision-constant"
_RELAXED = frozenset("reassoc nsz arcp contract afn".split())
_GROUP_IDS = re.compile(r"\b(get_(local_\w+|group_id|num_groups)|barrier|async_work_group\w+)\b")


def device_code(job: Job, kernels: Sequence[Analysed], scratch: Path) -> DeviceCode:
    """`job` is the compile as the user gave it."""
    source = reading.preprocessed(job, scratch)
    refusals = {each.kernel.name: why for each in kernels if (why := _refusal(each))}
    kernels = [each for each in kernels if each.kernel.name not in refusals]
    options = [each for each in (_SINGLE_CONSTANTS,) if each in job.words]
    if not kernels:
        return DeviceCode("", "", "", {}, refusals)
    first = kernels[0].workload
    contracts = job.joined("-ffp-contract=") != "off"
    fuses = machine_of(first.layout.module, first.function).fuses
    module = _device_module(source, kernels, [*options, *["-ffp-contract=off"] * (not contracts)])
    functions = Module(module).functions
    ready, dropped = {}, {}
    for each in kernels:
        function = functions[f"@{each.kernel.item_name}"]
        calls_math = any(name.startswith("@__nv_") for name in function.callees)
        if calls_math and not nvptx.libdevice():
            dropped[function] = ""
        computed = (it for it in each.workload.function.instructions if it.opcode not in ("phi", "select"))
        flags = {
            "PGLC_NEEDS_FP64": any(type.scalar == F64 for type in number_types(function.text)),
            "PGLC_APPROXIMATES": calls_math or any(it.flags & _RELAXED for it in computed),
            "PGLC_APPROXIMATES_ON_OPENCL": any(map(_rounds, function.instructions)),
        }
        ready[each.kernel.name] = DeviceKernel(
            tuple(name for name, holds in flags.items() if holds),
            _written(function),
            uses_groups=bool(_GROUP_IDS.search(source)),
            has_ptx=function not in dropped,
        )
    module = Module(module).edited(dropped) if dropped else module
    ptx = nvptx.assembly(device.completed(module, fuses).replace(f"@{ITEM_PREFIX}", "@"))
    pragma = f"#pragma OPENCL FP_CONTRACT {'ON' if fuses and contracts else 'OFF'}\n"
    return DeviceCode(ptx, pragma + source, " ".join(options), ready, refusals)


def _refusal(analysed: Analysed) -> str | None:
    arguments, workload = analysed.kernel.arguments, analysed.workload
    if len(arguments) > _MOST_ARGUMENTS or sum(each.is_buffer for each in arguments) > _MOST_BUFFERS:
        return f"it has over {_MOST_ARGUMENTS} arguments, or over {_MOST_BUFFERS} buffers"
    for each in workload.function.instructions:
        if each.callee and not builtins.is_on_device(each.callee):
            return f"it calls {each.call.callee.removeprefix('@')}()"
    return None


def _device_module(source: str, kernels: Sequence[Analysed], flags: Sequence[str]) -> str:
    text = "\n".join(
        [builtins.library_for(source, on_gpu=True), source, device.entries([e.kernel for e in kernels])]
    )
    command = [
        *nvptx.compiler(),
        *reading.LANGUAGE,
        *flags,
        "-cl-fp32-correctly-rounded-divide-sqrt",
        *("-emit-llvm", "-disable-llvm-passes", "-x", "cl", "-"),
    ]
    module = device.in_global_memory(run_tool(command, text.encode()).decode(errors="replace"))
    return reading.inlined(
        with_total_arithmetic(module, builtins.is_saturating), "sroa post_order_function_attributes"
    )


def _written(function: Function) -> frozenset[int]:
    said = function.signature.attribute
    numbers = range(len(function.signature.args))
    return frozenset(at for at in numbers if not (said(at, "readonly") or said(at, "readnone")))


def _rounds(it: Instruction) -> bool:
    is_math = it.callee and it.name and any(type.kind == "float" for type in number_types(it.text))
    return bool(is_math) or it.opcode in ("fadd", "fsub", "fmul", "fdiv")
