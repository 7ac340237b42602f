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


def completed(module: str, fuses: bool) -> str:
    """Once all is inlined: with the device's own ids and barriers, and multiply-adds as the CPU has them."""

    def lowered(it: Instruction) -> str | None:
        own = f"{it.name}.__own"
        if it.callee == "@__pglc_id":
            if (number := int(it.values[0])) in _LAUNCH_IDS:
                return f"{it.name} = add i64 %__id{number}, 0"
            register = f"call i32 @llvm.nvvm.read.ptx.sreg.{_REGISTERS[number]}()"
            return f"{own} = {register}\n{it.name} = zext i32 {own} to i64"
        if it.callee.startswith("@llvm.fmuladd."):
            a, b, c = it.values
            if fuses:
                callee = it.callee.replace("fmuladd", "fma")
                return f"{it.name} = call {it.type} {callee}({it.type} {a}, {it.type} {b}, {it.type} {c})"
            return f"{own} = fmul {it.type} {a}, {b}\n{it.name} = fadd {it.type} {own}, {c}"
        return {
            "@__pglc_barrier": "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
            "@__pglc_shared": f"{it.name} = getelementptr i8, ptr addrspace(3) @__pglc_memory, i64 0",
        }.get(it.callee)

    memory = "@__pglc_memory = external addrspace(3) global [0 x i8], align 128"
    return f"{rewritten(Module(module), lowered)}\n{memory}\n"
