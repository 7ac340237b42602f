"""From a C or C++ function, with everything that it calls, to its tree of loops."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pglc.errors import PglcError
from pglc.frontend.hls.counts import ONE, Count, Counts, combined
from pglc.frontend.hls.dependences import Carried, Reference, carried_by, kind_of, slowest_path
from pglc.frontend.instructions import source_name
from pglc.ir import hls
from pglc.ir.llvm.arithmetic import with_attributes
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.editing import exported, rewritten
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import first_line, loop_location, loop_marks, source_position
from pglc.ir.llvm.module import Function, Module
from pglc.ir.remarks import Location, Refusal
from pglc.support.reachability import reachable
from pglc.toolchain.clang import run_tool, source_job, unoptimised_llvm
from pglc.toolchain.llvm_passes import run_passes
from pglc.toolchain.pragmas import PlacedPragma, synthesis_pragmas

_PASSES = (
    "always_inliner sroa sccp instruction_combine simplify_cfg sroa instruction_combine simplify_cfg "
    "aggressive_dce loop_simplify instruction_namer"
)
_UNKNOWN_ELEMENTS = 1024
_WORD_BYTES = 4


class _Start(NamedTuple):
    """Where a function is defined."""

    file: Path
    line: int
    is_used: bool
    is_top: bool


def _first_place(module: Module, function: Function) -> Location | None:
    instructions = (each for block in function.blocks.values() for each in block.instructions)
    found = next(filter(None, (source_position(module, each) for each in instructions)), None)
    return found and Location(found.file, first_line(module, function), 0, found.function)


def _in_design(
    pragmas: Sequence[PlacedPragma], starts: Sequence[_Start]
) -> Iterator[tuple[PlacedPragma, bool]]:
    """Those of the functions that are used, and whether each is the top function's."""
    for each in pragmas:
        before = (it for it in starts if it.file == each.file and it.line <= each.pragma.line)
        if (start := max(before, default=None)) and start.is_used:
            yield each, start.is_top


def _inlined(llvm: str, file: Path, function: str) -> tuple[Module, Flow, list[_Start]]:
    module = Module(run_passes("instruction_namer", llvm))
    named = [each for each in module.functions.values() if source_name(each.name) == function]
    if len(named) != 1:
        names = ", ".join(list(dict.fromkeys(map(source_name, module.functions)))[:40]) or "no functions"
        fault = "has several functions called" if named else "does not define and export"
        raise PglcError(f"{file} {fault} {function}(); it has {names}")
    top, functions = named[0].name, module.functions
    used = set(reachable([top], lambda name: functions.keys() & functions[name].callees))
    if recursive := used & module.in_recursion:
        raise PglcError(
            f"{source_name(min(recursive))}() is part of a recursion, which cannot be synthesised"
        )
    places = ((_first_place(module, each), name) for name, each in functions.items())
    starts = [
        _Start(Path(at.file).resolve(), at.line, name in used, name == top) for at, name in places if at
    ]
    calls = (call for name in used for caller, call in module.calls.get(name, ()) if caller.name in used)
    module = Module(rewritten(module, {it: with_attributes(module, it, "alwaysinline") for it in calls}))
    module = Module(run_passes(_PASSES, exported(module, module.functions[top])))
    return module, Flow(module.functions[top]), starts


def read_loop_tree(file: Path, function: str, values: Mapping[str, int], flags: Sequence[str]) -> hls.Loop:
    """`values` are those of any integer arguments that the counts depend on."""
    job = source_job(file, ["-D__SYNTHESIS__", "-ffp-contract=off", "-fno-math-errno", *flags])
    module, flow, starts = _inlined(unoptimised_llvm(job), file, function)
    if unknown := values.keys() - {source_name(each.value) for each in flow.function.signature.args}:
        raise PglcError(f"{function}() has no argument called {min(unknown)}")
    pragmas = synthesis_pragmas(run_tool(job.quiet().with_value("-o", "-").with_flags("-E").words))
    try:
        return _Builder(module, flow, values, _in_design(pragmas, starts)).body()
    except Refusal as refusal:
        raise PglcError(f"{function}() cannot be costed, since {refusal.reason}") from None


class _Builder:
    def __init__(
        self,
        module: Module,
        flow: Flow,
        values: Mapping[str, int],
        pragmas: Iterable[tuple[PlacedPragma, bool]],
    ) -> None:
        self.module, self.flow, self.layout = module, flow, Layout(module)
        self.counts = Counts(flow, self.layout, values)
        memory = (each for each in flow.instructions_of() if each.opcode in ("load", "store"))
        self.references = {each: self._reference(each) for each in memory}
        self.arrays = {base: self._array(base) for base in {each.base for each in self.references.values()}}
        self.pragmas: dict[Loop | None, list[hls.Pragma]] = {}
        for each, is_top in pragmas:
            for loop in self._owners(each):
                is_lost = not (loop or is_top) and each.pragma.name == "hls pipeline"  # with its function
                own = replace(each.pragma, name="hls pipeline, on a callee") if is_lost else each.pragma
                self.pragmas.setdefault(loop, []).append(own)

    def _owners(self, placed: PlacedPragma) -> list[Loop | None]:
        """Merlin's pragmas come before their loop, and Vitis's inside it. Inlining may have copied it."""
        spans = {}
        for loop in self.flow.all_loops:
            marks = loop_marks(self.module, self.flow, loop)
            if marks and Path(marks[0].file).resolve() == placed.file:
                spans[loop] = (marks[0].line, marks[-1].line)
        if placed.pragma.name.startswith("accel"):
            starting = [loop for loop, (first, _) in spans.items() if first == placed.next_loop_line]
            return [each for each in starting if not any(each in other.children for other in starting)]
        around = {loop: span for loop, span in spans.items() if span[0] <= placed.pragma.line <= span[1]}
        return [loop for loop, span in around.items() if span == max(around.values())] or [None]

    def _reference(self, each: Instruction) -> Reference:
        form, definitions = self.counts.form(each.address), self.flow.function.definitions
        pointers = {it.value for it in self.flow.function.signature.args if it.type == "ptr"}
        pointers |= {
            it for it in form if it[:1] == "@" or (it in definitions and definitions[it].type == "ptr")
        }
        base = min(pointers & form.keys(), default=each.address.value)
        return Reference(each, base, combined((1, form), (-1, {base: 1})))

    def _array(self, base: str) -> hls.Array:
        own = [each for each in self.references.values() if each.base == base]
        element = max(self.layout.size(each.instruction.type) for each in own)
        local = self.flow.function.defined_by(base, "alloca")
        if local or base in self.module.variables:
            size = self.layout.size(local.element_type if local else self.module.variables[base].type)
        else:  # C keeps no length for an array that is an argument
            ends = (self.counts.largest(each.offset) for each in own)
            size = round(max(_UNKNOWN_ELEMENTS * element if end is None else end + element for end in ends))
        strides = (round(abs(it)) for each in own for name, it in each.offset.items() if name != ONE)
        opcodes = {each.instruction.opcode for each in own}
        return hls.Array(
            source_name(base),
            max(size, element),
            element,
            math.gcd(*(each for each in strides if each > element)) or max(size, element),
            any(self._has_rows(each.instruction.address.value) for each in own),
            any(each.value == base for each in self.flow.function.signature.args),
            "load" in opcodes,
            "store" in opcodes,
        )

    def _has_rows(self, pointer: str) -> bool:
        step = self.flow.function.defined_by(pointer, "getelementptr")
        return step is not None and bool(
            self.layout.element(step.element_type) or self._has_rows(step.values[0])
        )

    def _access(self, reference: Reference) -> hls.Access:
        strides: dict[str, float | None] = {}
        for symbol, coefficient in reference.offset.items():
            if definition := self.flow.function.definitions.get(symbol):
                around = (each for each in self.flow.all_loops if definition.block.label in each.blocks)
                strides |= {each.header: None for each in around}
            elif symbol in self.flow.order:
                strides.setdefault(symbol, coefficient)
        is_store = reference.instruction.opcode == "store"
        return hls.Access(self.arrays[reference.base], is_store, strides, reference.offset.get(ONE, 0))

    def body(self, loop: Loop | None = None) -> hls.Loop:
        inside = self.flow.instructions_of(loop)
        own = [each for each in inside if self.flow.innermost.get(each.block.label) is loop]
        references = [self.references[each] for each in inside if each in self.references]
        distinct = {
            (it.instruction.opcode, it.base, frozenset(it.offset.items())): it
            for it in map(self.references.get, own)
            if it
        }
        count = self.counts.trips.get(loop) if loop else Count(1, 1)
        pragmas = tuple(self.pragmas.get(loop, ()))
        stated = [it.options.get("max", "") for it in pragmas if it.name == "hls loop_tripcount"]
        if not count and stated and stated[0].isdecimal():
            count = Count(int(stated[0]), (1 + int(stated[0])) / 2)
        trips = count or Count(hls.ASSUMED_TRIPS, hls.ASSUMED_TRIPS)
        carried = carried_by(loop, references, self.counts) if loop else Carried({}, False, False)
        return hls.Loop(
            loop.header if loop else "",
            loop_location(self.module, self.flow, loop).line if loop else 0,
            *trips,
            count is not None,
            dict(Counter(filter(None, map(kind_of, own)))),
            tuple(map(self._access, distinct.values())),
            slowest_path(own),
            carried.recurrence,
            carried.is_carried,
            carried.is_reduction,
            max(0, sum(each.opcode in ("br", "switch") and bool(each.operands) for each in own) - bool(loop)),
            pragmas,
            (*map(self.body, loop.children if loop else self.flow.loops), *_copies(own)),
        )


def _copies(instructions: Sequence[Instruction]) -> Iterator[hls.Loop]:
    """Filling or copying an array takes a loop, a word at a time."""
    for each in instructions:
        if each.callee.startswith(("@llvm.memset", "@llvm.memcpy", "@llvm.memmove")):
            size = integer_of(each.values[2])
            trips = hls.ASSUMED_TRIPS if size is None else -(-size // _WORD_BYTES)
            yield hls.Loop("copy", 0, trips, trips, size is not None, {"store": 1}, path={"store": 1})
