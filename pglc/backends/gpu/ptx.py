"""Kernels as PTX, by way of MLIR and LLVM's NVPTX target."""

from collections.abc import Sequence

from pglc.backends import values
from pglc.backends.builder import Builder
from pglc.backends.cpu.statements import FunctionWriter
from pglc.backends.gpu import nvptx
from pglc.ir.gpu import GROUP, GROUP_THREADS, THREAD, Barrier, Exit, Kernel, Shared, Unrolled
from pglc.ir.stmt import Atomic, Block, Call, For, walk
from pglc.ir.types import I32, I64, PTR
from pglc.toolchain.mlir import ir, to_llvm


class _KernelWriter(FunctionWriter):
    def block(self, block: Block) -> None:
        builder = self.builder
        for stmt in block:
            if isinstance(stmt, Barrier):
                builder.intrinsic("nvvm.barrier.cta.sync.aligned.all", None, builder.integer(0, I32))
                self._forget(set(), memory=True)
            elif isinstance(stmt, Exit):
                builder.intrinsic("nvvm.exit", None)
            elif isinstance(stmt, Shared):
                self._shared(stmt)
            elif isinstance(stmt, Atomic):
                values.atomic(builder, stmt, *map(self.value, stmt.values), syncscope='"device"')
            elif isinstance(stmt, For) and (stmt.final or isinstance(stmt, Unrolled)):
                super().block((stmt,))
                hint = f"#llvm.loop_annotation<unroll = <{'disable' if stmt.final else 'full'} = true>>"
                builder.point.block.operations[-1].attributes["loop_annotation"] = builder.attribute(hint)
            elif isinstance(stmt, Call):
                arguments = [(each.type, self.value(each)) for each in stmt.args]
                self.assign(stmt.target, builder.call(f"__nv_{stmt.function}", stmt.target.type, arguments))
            else:
                super().block((stmt,))

    def _shared(self, stmt: Shared) -> None:
        builder = self.builder
        name = f"shared{len(builder.module.body.operations)}"
        with builder.inside(builder.module.body):
            builder.operation(
                "llvm.mlir.global",
                (),
                None,
                1,
                sym_name=f'"{name}"',
                global_type=f"!llvm.array<{stmt.bytes} x i8>",
                linkage="#llvm.linkage<internal>",
                addr_space="3 : i32",
                alignment="16 : i64",
            )
        address = ir.Operation.create(
            "llvm.mlir.addressof",
            [ir.Type.parse("!llvm.ptr<3>", builder.context)],
            attributes={"global_name": builder.attribute(f"@{name}")},
            loc=builder.location,
            ip=builder.point,
        ).result
        self.assign(stmt.target, builder.value("llvm.addrspacecast", PTR, address))


def _write(builder: Builder, kernel: Kernel, name: str) -> None:
    parameters = (*kernel.pointers, *kernel.words)
    types = [each.type for each in parameters]
    notes = [
        "{llvm.noalias, llvm.align = 16 : i64}" if each in kernel.pointers[1:] else "{}"
        for each in parameters
    ]
    function = builder.function(
        name,
        None,
        types,
        CConv="#llvm.cconv<ptx_kernelcc>",
        arg_attrs=f"[{', '.join(notes)}]",
        # Asking for two groups on each multiprocessor makes ptxas spill a product's prefetched values.
        passthrough=f'[["nvvm.maxntid", "{GROUP_THREADS}"]]',
        convergent="unit",
        no_unwind="unit",
    )
    entry = builder.block(function, 0, types)
    with builder.inside(entry):
        writer = _KernelWriter(builder, entry)
        for each, value in zip(parameters, entry.arguments, strict=True):
            writer.bind(each, value)
        for each, register in ((GROUP, "ctaid"), (THREAD, "tid")):
            writer.bind(
                each,
                builder.value("arith.extui", I64, builder.intrinsic(f"nvvm.read.ptx.sreg.{register}.x", I32)),
            )
        writer.block(kernel.body)
        builder.operation("llvm.return")


def kernel_llvm(kernels: Sequence[Kernel]) -> str:
    """Unoptimised, and with no target yet."""
    builder = Builder()
    for at, kernel in enumerate(kernels):
        _write(builder, kernel, f"k{at}")
    builder.module.operation.verify()
    return to_llvm(builder.module)


def calls_math(kernels: Sequence[Kernel]) -> bool:
    return any(isinstance(stmt, Call) for kernel in kernels for stmt in walk(kernel.body))


def source(kernels: Sequence[Kernel]) -> str | None:
    """A module whose entries are `k0`, `k1` and so on. None if it needs libdevice, and that is missing."""
    return None if calls_math(kernels) and not nvptx.libdevice() else nvptx.assembly(kernel_llvm(kernels))
