"""The host's part of a GPU version: its functions and its descriptor. They mirror runtime/gpu_abi.h."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial

from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.cpu.functions import EXPORTED, function_body, load_parameters, target_attributes
from pglc.backends.cpu.statements import FunctionWriter
from pglc.backends.cpu.target import write_versions
from pglc.backends.descriptor import descriptor, write_cycles
from pglc.backends.gpu import opencl, ptx
from pglc.backends.target import Chooser, Code
from pglc.errors import PglcError
from pglc.ir.build import index, op
from pglc.ir.expr import Expr, Var, var
from pglc.ir.gpu import RESULTS, Kernel, Launch, Offload
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.syntax import string_constant
from pglc.ir.llvm.writer import address_of, array, declaration, double, global_variable, i32, i64, struct
from pglc.ir.stmt import Block, Call, Local, Stmt, Store, transform
from pglc.ir.types import F64, I32, PTR

_ABI_VERSION = 1
_CALL_SLOTS = 40
_NEEDS_FP64, _APPROXIMATES, _HAS_CROSSOVERS = 1, 2, 16
_SESSION = var("session", PTR)


def host_code(compiled: Compiled, offload: Offload, parts: Sequence[Compiled]) -> Code:
    """The GPU's chooser weighs it against any CPU versions, and asks the CPU's own chooser if it loses."""
    return Code(
        partial(_write_functions, compiled, offload, parts),
        partial(_definitions, compiled, offload, parts),
        Chooser("pglc_gpu_enter", "pglc_gpu_leave", (f"{compiled.symbol}.gpu",), _CALL_SLOTS),
    )


def _with_record(function: str, target: Var, words: Sequence[Expr]) -> Block:
    """Calls the runtime with the session and a record of 8-byte slots."""
    record = var("record", PTR)
    stores = (Store(op("ptradd", record, index(8 * at)), word, 8) for at, word in enumerate(words))
    return (
        Local(record, 8 * len(words)),
        *stores,
        Call(target, function, (_SESSION, record), sets_errno=False),
    )


def _host_body(offload: Offload) -> Block:
    kernels = offload.kernels

    def lowered(stmt: Stmt) -> Block:
        if isinstance(stmt, Call):  # the runtime gives the call up if it finds errno set
            return (replace(stmt, sets_errno=False, stamp=()),)
        if not isinstance(stmt, Launch):
            return (stmt,)
        buffers = [index(each.number) for each in stmt.kernel.buffers]
        head = index(kernels.index(stmt.kernel)), stmt.threads, stmt.result_bytes
        counts = index(len(buffers)), index(len(stmt.arguments))
        return _with_record("pglc_gpu_launch", RESULTS, [*head, *counts, *buffers, *stmt.arguments])

    windows = [getattr(each, field.name) for each in offload.windows for field in fields(each)]
    return *_with_record("pglc_gpu_begin", var("begun", I32), windows), *transform(offload.body, lowered)


def _write_functions(
    compiled: Compiled, offload: Offload, parts: Sequence[Compiled], builder: Builder
) -> None:
    for part in parts:
        write_cycles(builder, part)
        write_versions(part, builder)
    region = offload.region
    compiled = replace(compiled, region=region)
    attributes = EXPORTED | target_attributes(offload.machine)

    with function_body(builder, f"{compiled.symbol}.gpu.run", I32, [PTR, PTR], **attributes) as entry:
        frame, session = entry.arguments
        writer = FunctionWriter(builder, entry)
        load_parameters(writer, compiled, frame)
        writer.bind(_SESSION, session)
        status = writer.record([builder.integer(0)])

        def run() -> None:
            writer.block(_host_body(offload))
            for at, result in enumerate(region.results, len(region.parameters)):
                builder.store(writer.value(result), builder.slot(frame, at), 8)
            builder.store(builder.integer(1, I32), status, 8)

        writer.guarded((*region.prologue, *offload.guard), run)
        builder.operation("llvm.return", [builder.load(I32, status, 8)])

    with function_body(builder, f"{compiled.symbol}.gpu.seconds", F64, [PTR, PTR], **attributes) as entry:
        frame, rates = entry.arguments
        writer = FunctionWriter(builder, entry)
        load_parameters(writer, compiled, frame)
        for at, rate in enumerate(offload.rates):
            writer.bind(rate, builder.load(F64, builder.slot(rates, at), 8))
        writer.block(region.prologue)
        builder.operation("llvm.return", [writer.value(offload.seconds)])


def _ptx_if_any(kernels: Sequence[Kernel]) -> str | None:
    """A failure of LLVM's NVPTX target must not cost the file its other versions."""
    try:
        return ptx.source(kernels)
    except PglcError:
        return None


def _definitions(compiled: Compiled, offload: Offload, parts: Sequence[Compiled]) -> Iterator[str]:
    """For the host module: the region's `pglc_offload`."""
    yield global_variable("pglc_has_gpu_versions", "weak_odr hidden constant", Operand("i8", "1"))
    yield from map(descriptor, parts)
    own, kernels, null = f"{compiled.symbol}.gpu", offload.kernels, address_of(None)
    opencl_text, has_doubles = opencl.source(kernels)
    texts = {f"{own}.ptx": _ptx_if_any(kernels), f"{own}.opencl": opencl_text}
    yield from (string_constant(name, text) for name, text in texts.items() if text is not None)
    flags, table = _NEEDS_FP64 * has_doubles | _APPROXIMATES * ptx.calls_math(kernels), None
    if offload.crossovers:
        flags, table = flags | _HAS_CROSSOVERS, f"{own}.crossovers"
        yield global_variable(table, "private constant", array([*map(double, offload.crossovers.numbers)]))
    members = struct(
        *map(i32, (_ABI_VERSION, flags, len(kernels), len(offload.windows))),
        address_of(f"{own}.run"),
        address_of(f"{own}.seconds"),
        *(null if text is None else address_of(name) for name, text in texts.items()),
        null,
        *([address_of(each.symbol) for each in parts] or [null, null]),
        i64(len(compiled.region.parameters)),
        null,
        null,
        address_of(table),
    )
    yield global_variable(own, "internal global", members)
    yield declaration("hidden i32", f"{own}.run", "ptr", "ptr")
    yield declaration("hidden double", f"{own}.seconds", "ptr", "ptr")


def emitted(kernels: Sequence[Kernel], form: str) -> str:
    """All kernels as one module of PTX or OpenCL C. They are numbered through."""
    if form == "opencl":
        return opencl.source(kernels)[0]
    if (text := ptx.source(kernels)) is None:
        raise PglcError("PTX for math functions needs NVIDIA's libdevice: pip install 'pglc[cuda]'")
    return text
