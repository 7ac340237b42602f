"""A file's kernels as LLVM IR for an NVIDIA GPU, with the parameters that runtime/gpu_cuda.c passes."""

from collections.abc import Sequence

from pglc.frontend.opencl.kernels import KernelFunction
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.module import Module

_REGISTERS = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
_LAUNCH_IDS = range(len(_REGISTERS), len(_REGISTERS) + 4)  # the offsets, and the number of dimensions


def entries(kernels: Sequence[KernelFunction]) -> str:
    """In OpenCL C. A `local` pointer arrives as an offset into the group's memory."""
    lines = ["local char *__pglc_shared(void);"]
    for kernel in kernels:
        parameters, values = [], []
        for at, each in enumerate(kernel.arguments):
            type = (
                f"{each.space} void *" if each.is_buffer else "ulong" if each.space == "local" else each.type
            )
            parameters.append(f"{type} __a{at}")
            values.append(
                f"(local void *)(__pglc_shared() + __a{at})" if each.space == "local" else f"__a{at}"
            )
        parameters += (f"ulong __id{at}" for at in _LAUNCH_IDS)
        size = ", ".join(map(str, kernel.required_size))
        lines += [f"__attribute__((reqd_work_group_size({size})))"] * bool(size)
        call = f"{kernel.name}({', '.join(values)})"
        lines.append(f"kernel void {kernel.item_name}({', '.join(parameters)}) {{ {call}; }}")
    return "\n".join(lines)


def in_global_memory(module: str) -> str:
    """CUDA's constant memory cannot hold a buffer."""
    return module.replace("addrspace(4)", "addrspace(1)")


def completed(text: str, fuses: bool) -> str:
    """Once all is inlined: with the device's own ids and barriers, and multiply-adds as the CPU has them."""
    added = {"@__pglc_memory": "@__pglc_memory = external addrspace(3) global [0 x i8], align 128"}

    def lowered(it: Instruction) -> str:
        if it.callee == "@__pglc_id":
            if (number := int(it.values[0])) in _LAUNCH_IDS:
                return f"{it.name} = add i64 %__id{number}, 0"
            register = f"call i32 @llvm.nvvm.read.ptx.sreg.{_REGISTERS[number]}()"
            return f"{it.name}.id = {register}\n{it.name} = zext i32 {it.name}.id to i64"
        if it.callee.startswith("@llvm.fmuladd."):
            type, name = it.type, it.callee.replace("llvm.fmuladd", "__pglc_mad")
            operands = f"({type} %a, {type} %b, {type} %c)"
            fused = f"%d = call {type} {it.callee.replace('fmuladd', 'fma')}{operands}"
            value = fused if fuses else f"%p = fmul {type} %a, %b\n%d = fadd {type} %p, %c"
            added[name] = f"define internal {type} {name}{operands} {{\n{value}\nret {type} %d\n}}"
            return it.text.replace(it.callee, name)
        return {
            "@__pglc_barrier": "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
            "@__pglc_shared": f"{it.name} = getelementptr i8, ptr addrspace(3) @__pglc_memory, i64 0",
        }.get(it.callee, it.text)

    module = Module(text)
    lines = {it: lowered(it) for each in module.functions.values() for it in each.instructions}
    return "\n".join([rewritten(module, lines), *added.values(), ""])
