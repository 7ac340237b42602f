"""What every region has, on any device: its `pglc_region`, its cost, and its test for enough work."""

from pglc.backends import abi
from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.cpu.functions import EXPORTED, INTERNAL, function_body, load_parameters, target_attributes
from pglc.backends.cpu.statements import FunctionWriter
from pglc.ir.build import TRUE, both, op
from pglc.ir.expr import var
from pglc.ir.llvm.syntax import string_constant
from pglc.ir.llvm.writer import declaration, global_variable
from pglc.ir.types import BOOL, F64, I64, PTR


def descriptor(compiled: Compiled) -> str:
    symbols = {
        each.machine.isa: compiled.version_symbol(each.machine.isa) for each in compiled.schedule.versions
    }
    name, location, cycles = f"{compiled.symbol}.name", compiled.region.location, compiled.cycles_symbol
    speedup = compiled.schedule.serial_speedup
    fields = abi.region_fields(compiled.flags, name, location.line, cycles, speedup, symbols)
    return "\n".join([
        string_constant(name, location.function),
        global_variable(compiled.symbol, "internal global", fields),
        declaration("hidden double", cycles, "ptr"),
        *(declaration("hidden i32", symbol, "ptr", "ptr") for symbol in symbols.values()),
    ])  # fmt: skip


def write_gate(builder: Builder, compiled: Compiled) -> None:
    """Whether a call looks large enough to be worth asking the runtime. It is inlined into the host.

    Its last parameter is the region's `settled_cycles`.
    """
    gate, settled = compiled.schedule.gate, var("settled", I64)
    parameters = (*compiled.region.parameters, settled)
    is_open = op("uge", gate.cycles, settled) if gate.cycles else TRUE
    with function_body(
        builder, compiled.gate_symbol, BOOL, [each.type for each in parameters], **INTERNAL
    ) as entry:
        writer = FunctionWriter(builder, entry)
        for parameter, value in zip(parameters, entry.arguments, strict=True):
            writer.bind(parameter, value)
        writer.block(gate.prologue)
        builder.operation("llvm.return", [writer.value(both(gate.is_large, is_open))])


def write_cycles(builder: Builder, compiled: Compiled) -> None:
    target = target_attributes(compiled.schedule.machine)
    with function_body(builder, compiled.cycles_symbol, F64, [PTR], **EXPORTED, **target) as entry:
        writer = FunctionWriter(builder, entry)
        load_parameters(writer, compiled, entry.arguments[0])
        writer.block(compiled.schedule.cycles_prologue)
        builder.operation("llvm.return", [writer.value(compiled.schedule.cycles)])
