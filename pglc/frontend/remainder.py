"""Raises a loop as if its calls and early exits were gone, to see what else stands in its way.

The result is not the loop, and is never compiled. What a call or a volatile load gives is an unknown value.
"""

from dataclasses import replace

from pglc.frontend.instructions import Translator, Value
from pglc.frontend.loops import SourceLoop
from pglc.frontend.structure import Structurer
from pglc.frontend.temporaries import unmarked_temporaries
from pglc.ir.build import TRUE, index, op
from pglc.ir.expr import Expr, var
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.layout import value_type
from pglc.ir.region import Region
from pglc.ir.stmt import Assign, Call, Stmt, While
from pglc.ir.types import I64


class _WithOneExit(Structurer):
    def __init__(self, flow: Flow, outermost: Loop, translator: Translator) -> None:
        super().__init__(flow, outermost, translator)
        exits = super().exits(outermost)
        ends = (outermost.header, *outermost.latches)
        tests = [each for each in exits if each[0] in ends and self._last(each[0]).opcode == "br"]
        self.dropped = set(flow.exits(outermost)).difference(tests[:1])

    def _last(self, label: str) -> Instruction:
        return self.flow.function.blocks[label].instructions[-1]

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        return [each for each in super().exits(loop) if each not in self.dropped]

    def _successors(self, label: str) -> list[str]:
        return [each for each in super()._successors(label) if (label, each) not in self.dropped]

    def _block(self, level: Loop, label: str) -> list[Stmt]:
        call = self.translator.translate(last) if (last := self._last(label)).opcode == "invoke" else []
        return [*call, *super()._block(level, label)]

    def _ways_out(self, label: str) -> dict[str, Expr]:
        if self._last(label).opcode == "invoke":
            return {self.flow.successors(label)[0]: TRUE}
        return {to: when for to, when in super()._ways_out(label).items() if (label, to) not in self.dropped}


def remainder(source: SourceLoop, is_counted: bool) -> Region:
    """Unless the loop `is_counted`, it runs for some number of trips in place of its own test."""
    program, flow, loop = source.program, source.flow, source.loop
    trip, trips = var("trip", I64), var("trips", I64)

    def unknown(translator: Translator, instruction: Instruction) -> tuple[list[Stmt], Value]:
        if not instruction.name or instruction.type.startswith("{"):
            return [], ()
        type = value_type(instruction.type)
        results = tuple(var("unnamed", type.scalar) for _ in range(type.lanes))
        operands = instruction.operands if instruction.opcode == "call" else ()
        arguments = (trip, *(it for each in operands if each.type != "ptr" for it in translator.value(each)))
        return [Call(each, "unknown", arguments, sets_errno=False) for each in results], results

    def is_left_out(each: Instruction) -> bool:
        if each.opcode in ("call", "invoke"):
            return program.obstacles.is_blocking(flow.function, each, may_invoke=False)
        return each.opcode == "extractvalue" or not program.effects.is_plain(flow.function, each)

    translator = source.translator()
    translator.temporaries = unmarked_temporaries(flow, loop, program.effects.escapes)
    translator.special = dict.fromkeys(filter(is_left_out, flow.instructions_of(loop)), unknown)
    body: list[Stmt] = [Assign(trip, index(0))]
    for stmt in _WithOneExit(flow, loop, translator).loop(loop):
        if isinstance(stmt, While):
            condition = stmt.condition if is_counted else op("slt", trip, trips)
            stmt = replace(
                stmt, condition=condition, tail=(*stmt.tail, Assign(trip, op("add", trip, index(1))))
            )
        body.append(stmt)
    phis = flow.function.blocks[loop.header].phis
    carried = [each for phi in phis for each in translator.variables(phi.name or "", phi.type)]
    region = program.region(source.location, translator, tuple(body), carried)
    return replace(region, parameters=(*region.parameters, trips))
