"""Guesses the small sizes that a nest is run with again and again, such as the three of a vector's length."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pglc.frontend.callees import MATH_FUNCTIONS, intrinsic_name, is_known
from pglc.frontend.loops import SourceLoop
from pglc.frontend.provenance import ProvenanceAnalysis
from pglc.ir.expr import tags_disjoint
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.metadata import access_tag, loop_location, may_be_int
from pglc.ir.llvm.module import Function, Module

SMALL = range(2, 17)
_WIDENINGS = ("sext", "zext")
_COUNTS = ("i8", "i16", "i32", "i64")
_WRITING = ("store", "call", "invoke", "callbr", "atomicrmw", "cmpxchg", "va_arg", "fence")


class Size(NamedTuple):
    """An integer from before a nest, or a load in the nest that may also be made before it."""

    value: Operand
    load: Instruction | None


class Limit(NamedTuple):
    """A loop goes on while its `counter` is below its `bound` plus `excess`.

    Its `test` compares the counter with `end`, which is the bound plus `offset`.
    """

    counter: Instruction
    bound: Operand
    test: Instruction
    end: Operand
    offset: int

    @property
    def excess(self) -> int:
        return self.offset + (self.test.predicate[2] == "e")


def limit_of(function: Function, loop: Loop) -> Limit | None:
    branch = function.blocks[loop.header].instructions[-1]
    test = function.defined_by(branch.values[0], "icmp") if branch.opcode == "br" and branch.values else None
    if not test or test.predicate[1:] not in ("lt", "le", "gt", "ge"):
        return None
    low, high = test.operands[:: 1 if test.predicate[1] == "l" else -1]
    counter = function.defined_by(_unwidened(function, low).value, "phi")
    bound, offset = _unwidened(function, high), 0
    if (step := function.defined_by(bound.value, "add")) and (more := integer_of(step.values[1])):
        bound, offset = _unwidened(function, step.operands[0]), more
    if (
        not counter
        or counter.block.label != loop.header
        or bound.value[0] != "%"
        or bound.type not in _COUNTS
    ):
        return None
    return Limit(counter, bound, test, high, offset)


def _unwidened(function: Function, value: Operand) -> Operand:
    step = function.defined_by(value.value, *_WIDENINGS)
    return step.operands[0] if step else value


def size_before(flow: Flow, nest: Loop, bound: Operand) -> Size | None:
    source = flow.function.definitions.get(bound.value)
    if not source or source.block.label not in nest.blocks:
        return Size(bound, None)
    if source.opcode != "load" or source.flags:
        return None
    address = source.address.value
    home = flow.function.definitions.get(address)
    if home and home.block.label in nest.blocks:
        base = flow.function.definitions.get(home.values[0]) if home.opcode == "getelementptr" else home
        if (base and base.block.label in nest.blocks) or any(each[0] == "%" for each in home.values[1:]):
            return None
    is_sure = "%" not in address or (source.block.label == nest.header and not source.block.callees)
    return Size(bound, source) if is_sure else None


def key_of(flow: Flow, nest: Loop, bound: Operand) -> object:
    """As a size has it, wherever in the nest it may be loaded."""
    load = flow.function.defined_by(bound.value, "load")
    is_inside = load and load.block.label in nest.blocks and not load.flags
    return (load.address.value, bound.type) if load and is_inside else bound


def _is_kept(module: Module, inside: Sequence[Instruction], load: Instruction) -> bool:
    """Whether nothing among some instructions can change what a load of theirs reads, as LLVM would judge."""
    address = load.address.value
    tags = [access_tag(module, it) for it in inside if it.opcode == "load" and it.address.value == address]

    def keeps(each: Instruction) -> bool:
        if each.opcode == "store":
            return not each.flags and all(tags_disjoint(it, access_tag(module, each)) for it in tags)
        if each.opcode != "call" or not is_known(module, each):
            return False
        if each.callee[1:] in MATH_FUNCTIONS:  # which may set errno
            return address[0] == "@" or all(it and not may_be_int(module, it) for it in tags)
        return intrinsic_name(each.callee) is not None and not each.callee.startswith("@llvm.mem")

    return all(keeps(each) for each in inside if each.opcode in _WRITING)


def likely_sizes(nest: SourceLoop) -> dict[str, int]:
    """The likely value of the bound of each of some loops, by their headers. All have the commonest one.

    None of these bounds changes while the nest runs.
    """
    flow, sizes, guesses = nest.flow, dict[str, object](), dict[object, int]()
    for loop in nest.loop.nested():
        limit = limit_of(flow.function, loop)
        size = limit and size_before(flow, nest.loop, limit.bound)
        if not (limit and size) or (size.load and _may_be_absent(nest.module, size.load)):
            continue
        if (phi := flow.function.defined_by(limit.bound.value, "phi")) and _is_header(flow, phi.block.label):
            continue  # as in the rows of a triangle
        if not size.load or _is_kept(nest.module, flow.instructions_of(nest.loop), size.load):
            sizes[loop.header] = key = key_of(flow, nest.loop, limit.bound)
            if (guess := next(filter(None, _guesses(nest, loop, limit)), 0)) in SMALL:
                guesses.setdefault(key, guess)
    inner = (sizes.get(each.header) for each in nest.loop.nested() if not each.children)
    common = Counter(guesses[each] for each in inner if each in guesses).most_common(1)
    return {
        header: value for header, key in sizes.items() for value, _ in common if guesses.get(key) == value
    }


def _is_header(flow: Flow, label: str) -> bool:
    return any(each.header == label for each in flow.all_loops)


def _may_be_absent(module: Module, load: Instruction) -> bool:
    return any(
        module.variables[each].flags[0] == "extern_weak" for each in load.names & module.variables.keys()
    )


def _guesses(nest: SourceLoop, loop: Loop, limit: Limit) -> Iterator[int | None]:
    """The best first: what a profile saw, what the module sets it to, and what just fills an array."""
    program, function = nest.program, nest.flow.function
    provenance = program.provenance
    start = integer_of(limit.counter.incoming[nest.flow.dominator[loop.header]].value)
    seen = program.profile and program.profile.loop(loop_location(nest.module, nest.flow, loop))
    if seen and seen.entries and start is not None:
        yield int(seen.mean_trips) + start - limit.excess if seen.mean_trips % 1 == 0 else -1
    yield provenance.of_integer(function, limit.bound.value).likely
    load = function.defined_by(limit.bound.value, "load")
    if load and (tag := access_tag(nest.module, load)) and tag.member:
        yield provenance.likely_members.get(tag.member)
    for each in (each for each in nest.flow.instructions_of(loop) if each.opcode == "getelementptr"):
        if _unwidened(function, each.operands[-1]).value == limit.counter.name:
            yield (length := _length(provenance, function, each)) and length - limit.excess


def _length(provenance: ProvenanceAnalysis, function: Function, element: Instruction) -> int:
    """Of the row or the variable that the last subscript of an address runs over, or 0."""
    strides = [size for _, size in provenance.layout.strides(element)]
    if row := function.defined_by(element.values[0], "getelementptr"):
        strides[:0] = [size for _, size in provenance.layout.strides(row)][-1:] * (row.element_type[0] == "[")
    else:
        strides.insert(0, provenance.of_pointer(function, element.values[0]).readable_bytes)
    return strides[-2] // max(strides[-1], 1) if len(strides) > 1 else 0
