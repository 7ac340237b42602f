"""A file's kernels as LLVM IR for an NVIDIA GPU, with the parameters that runtime/gpu_cuda.c passes."""

from collections.abc import Sequence

from pglc.frontend.opencl.kernels import KernelFunction
from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.writer import Writer, definition, function_header, i32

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


def _multiply_add(name: str, like: Instruction, fuses: bool) -> str:
    type, writer = like.type, Writer("own")
    operands = [Operand(type, each) for each in ("%a", "%b", "%c")]
    if fuses:
        result = writer.call(type, like.callee.replace("fmuladd", "fma"), *operands)
    else:
        result = writer.binary("fadd", writer.binary("fmul", "%a", "%b", type), "%c", type)
    writer.ret(Operand(type, result))
    return definition(function_header(f"internal {type}", name, operands), {"entry": writer.lines})


def completed(text: str, fuses: bool) -> str:
    """Once all is inlined: with the device's own ids and barriers, and multiply-adds as the CPU has them."""
    added = {"@__pglc_memory": "@__pglc_memory = external addrspace(3) global [0 x i8], align 128"}

    writer = Writer("__own")

    def lowered(it: Instruction) -> str:
        lines = writer.aside()
        if it.callee == "@__pglc_id" and (number := int(it.values[0])) in _LAUNCH_IDS:
            writer.binary("add", f"%__id{number}", 0, name=it.name)
        elif it.callee == "@__pglc_id":
            register = writer.call("i32", f"@llvm.nvvm.read.ptx.sreg.{_REGISTERS[number]}")
            writer.cast("zext", i32(register), "i64", it.name)
        elif it.callee == "@__pglc_barrier":
            writer.call("void", "@llvm.nvvm.barrier.cta.sync.aligned.all", i32(0))
        elif it.callee == "@__pglc_shared":
            writer.op("getelementptr i8, ptr addrspace(3) @__pglc_memory, i64 0", it.name)
        elif it.callee.startswith("@llvm.fmuladd."):
            name = it.callee.replace("llvm.fmuladd", "__pglc_mad")
            added[name] = _multiply_add(name, it, fuses)
            return it.text.replace(it.callee, name)
        return "\n".join(lines) or it.text

    module = Module(text)
    lines = {it: lowered(it) for each in module.functions.values() for it in each.instructions}
    return "\n".join([rewritten(module, lines), *added.values(), ""])
