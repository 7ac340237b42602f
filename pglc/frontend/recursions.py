"""Finds the functions that call themselves more than once, and takes each out with its helpers inlined."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pglc.frontend.loops import Program
from pglc.frontend.outline import MARKERS, SLOT_TYPES, Outliner, Summary, Use, called_by
from pglc.ir.llvm import stand_ins
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.excerpt import excerpt, kept_whole, type_of
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module
from pglc.support.reachability import reachable
from pglc.toolchain.llvm_passes import Stage, at_stage, run_passes

_MOST_INSTRUCTIONS, _MOST_ARGUMENTS = 2000, 16
_ALLOWED = frozenset((Use.ARITHMETIC, Use.HINT, Use.STACK, Use.COPY, Use.ALLOCATE, Use.FREE))
_IN_MEMORY = ("byval", "sret", "inalloca", "nest")


@dataclass(frozen=True)
class Recursion:
    """`entries` are the calls from outside it, each with its caller.

    `extents` has the most bytes that they pass in each parameter which is the start of a whole object.
    """

    module: Module
    function: Function
    summary: Summary
    entries: tuple[tuple[Function, Instruction], ...]
    extents: Mapping[int, int]

    def flattened(self) -> Module:
        helpers = [each for each in self.summary.inlined if each is not self.function]
        wanted = called_by(self.module, [self.function, *helpers])
        texts = [MARKERS, kept_whole(self.module, self.function), *stand_ins.definitions(wanted)]
        text = run_passes("lower_invoke simplify_cfg", excerpt(self.module, texts, helpers))
        return Module(run_passes("instruction_namer", at_stage(Stage.BEFORE_VECTORISING, text, ())))


def recursions(program: Program) -> Iterator[Recursion]:
    module, outliner = program.module, Outliner(program.module)
    live = {each.function for each in program.live_flows}
    for flow in (each for each in program.live_flows if _branches(each)):
        function = flow.function
        within = set(
            reachable([function.name], lambda it: module.functions.keys() & module.functions[it].callees)
        )
        entries = tuple(
            (caller, call)
            for caller, call in module.calls[function.name]
            if caller in live and caller.name not in within and caller.name not in program.barred
            if "musttail" not in call.flags and type_of(call.call) == type_of(function.signature)
            if machine_of(module, caller) == machine_of(module, function)
        )
        summary = outliner.of_callee(function, function) if entries and _fits_a_record(function) else None
        if summary and _is_simple(summary):
            sizes = {
                at: [_object_bytes(program, caller, call.values[at]) for caller, call in entries]
                for at, each in enumerate(function.signature.args)
                if each.type == "ptr"
            }
            extents = {at: max(each) for at, each in sizes.items() if all(each)}
            yield Recursion(module, function, summary, entries, extents)


def _object_bytes(program: Program, function: Function, pointer: str) -> int:
    while (step := function.defined_by(pointer, "getelementptr")) and set(step.values[1:]) == {"0"}:
        pointer = step.values[0]
    return program.provenance.of_pointer(function, pointer).object_bytes


def _branches(flow: Flow) -> bool:
    function = flow.function
    if function.name not in function.callees:
        return False
    calls = [each for each in flow.instructions_of() if each.callee == function.name]
    return len(calls) > 1 or any(each.block.label in flow.innermost for each in calls)


def _fits_a_record(function: Function) -> bool:
    signature, (result, *arguments) = function.signature, type_of(function.signature)
    is_in_memory = any(signature.attribute(at, name) for at in range(len(arguments)) for name in _IN_MEMORY)
    fits = SLOT_TYPES.issuperset(arguments) and result in (*SLOT_TYPES, "void")
    return fits and not is_in_memory and len(arguments) <= _MOST_ARGUMENTS


def _is_simple(summary: Summary) -> bool:
    is_stopped = summary.obstacle or summary.certain_stop or summary.pointed_to
    return not is_stopped and summary.uses <= _ALLOWED and summary.size <= _MOST_INSTRUCTIONS
