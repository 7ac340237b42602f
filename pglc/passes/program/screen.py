"""Tells, before any heavy library is loaded, whether a module has anything that a region could speed up.

Most files of systems code have not: their loops follow or rearrange pointers, search, copy, or call other
files. One promising loop lets the whole module through, since a mere copy matters between two stencils.
"""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from pglc.frontend.callees import DRAWS, MATH_FUNCTIONS
from pglc.ir.llvm import scans, tally
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.metadata import loop_location
from pglc.ir.llvm.module import Function, Module
from pglc.ir.remarks import Location
from pglc.passes.program.waiting import LIBRARY
from pglc.support.reachability import reachable

_FEW_TRIPS = 16
_MANY_FLOATS = 4  # operations, which make even a loop with no counter numerical
_CONVERSIONS = ("sext", "zext", "trunc", "add", "sub", "mul", "getelementptr", "ptrtoint")


class _Code(NamedTuple):
    """It `calls_out` to what the module lacks and no region knows, and `links` by storing pointers."""

    callees: frozenset[str]
    calls_out: bool
    floats: int
    integers: int
    links: bool
    has_loops: bool


class Screen:
    def __init__(self, llvm: str) -> None:
        self.module = Module(llvm)
        self._whole = cache(self._whole_function)

    @cached_property
    def flows(self) -> dict[str, Flow]:
        return {name: Flow(each) for name, each in self.module.functions.items() if each.blocks}

    @property
    def passes(self) -> bool:
        """IR from elsewhere may have blocks without names, and then passes unread."""
        if any(each.blocks and scans.has_unnamed_entry(each.text) for each in self.module.functions.values()):
            return True
        return any(
            any(self._is_promising(flow, each) for each in flow.all_loops) or self._has_tasks(flow.function)
            for flow in self.flows.values()
        )

    @property
    def loops(self) -> list[Location]:
        own = (it for it in self.flows.values() if it.function.signature.prefix[0] != "available_externally")
        return sorted({loop_location(self.module, flow, each) for flow in own for each in flow.all_loops})

    def _is_promising(self, flow: Flow, loop: Loop) -> bool:
        own = self._code(flow, loop.blocks, bool(loop.children))
        parts = [own, *map(self._whole, self._called(own.callees))]
        is_nest, test = any(each.has_loops for each in parts), _counting_test(flow, loop)
        if test and not (is_nest or own.callees) and _is_short(test):
            return False
        if sum(each.floats for each in parts) >= (1 if test else _MANY_FLOATS):
            always = (each for each in loop.blocks if all(flow.dominates(each, it) for it in loop.latches))
            return not self._code(flow, always).calls_out
        exits = sum(not _is_fatal(flow.function, target) for _, target in flow.exits(loop))
        if not test or exits > 1 or any(each.calls_out or each.links for each in parts):
            return False
        return is_nest or sum(each.integers for each in parts) > 1  # one is its own test

    def _has_tasks(self, function: Function) -> bool:
        """Whether a block has two calls that may be long and may run at once."""

        def may_be_task(name: str) -> bool:
            parts = [self._whole(each) for each in self._called([name])]
            recurses = any(not each.callees.isdisjoint((name, "@qsort")) for each in parts)
            is_long = recurses or any(each.has_loops and each.floats for each in parts)
            return name == "@qsort" or (is_long and not any(each.calls_out for each in parts))

        blocks = (tally.callees("\n".join(each.lines)) for each in function.blocks.values())
        return any(len(names) > 1 and sum(map(may_be_task, names)) > 1 for names in blocks)

    def _called(self, names: Iterable[str]) -> Iterable[str]:
        return reachable(self.flows.keys() & names, lambda it: self.flows.keys() & self._whole(it).callees)

    def _whole_function(self, name: str) -> _Code:
        flow = self.flows[name]
        return self._code(flow, flow.order, bool(flow.loops))

    def _code(self, flow: Flow, labels: Iterable[str], has_loops: bool = False) -> _Code:
        blocks = (flow.function.blocks[each] for each in labels if not _is_fatal(flow.function, each))
        text = "".join(f"\n{line}" for block in blocks for line in block.lines)
        callees = frozenset(each for each in tally.callees(text) if not each.startswith("@llvm."))
        outside = {each.removeprefix("@") for each in callees - self.flows.keys()}
        return _Code(
            callees,
            not outside <= LIBRARY | DRAWS.keys(),
            scans.float_operations(text) + _MANY_FLOATS * len(outside & MATH_FUNCTIONS),
            scans.integer_operations(text) + sum(not _is_output(each) for each in outside),
            scans.stores_pointers(text),
            has_loops,
        )


def _counting_test(flow: Flow, loop: Loop) -> Instruction | None:
    """The comparison of a stepped variable by which a loop ends. An iterator's is a call."""
    own = flow.instructions_of(loop)
    definitions = {each.name: each for each in own if each.name}

    def defined(values: Iterable[str]) -> Iterable[Instruction]:
        return (definitions[each] for each in values if each in definitions)

    def sources(values: Iterable[str]) -> Iterable[Instruction]:
        def operands(each: Instruction) -> Iterable[Instruction]:
            return defined(each.values if each.opcode in _CONVERSIONS else ())

        return reachable(defined(values), operands)

    def read_for(values: Iterable[str]) -> set[str]:
        return {each.address.value for each in sources(values) if each.opcode == "load"}

    def is_step(store: Instruction) -> bool:
        return store.address.value in read_for(store.values[:1])

    stepped = {each.address.value for each in own if each.opcode == "store" and is_step(each)}
    first = min((flow.order[source] for source, _ in flow.exits(loop)), default=-1)
    for test in (each for each in own if flow.order[each.block.label] <= first):
        if test.opcode == "icmp" and not stepped.isdisjoint(read_for(test.values)):
            return test
        if (test.opcode == "phi" and test.type != "i1") or (test.callee and test.type == "i1"):
            return test
    return None


def _is_short(test: Instruction) -> bool:
    is_limit = test.predicate in ("slt", "sle", "ult", "ule") and test.values[1].isdigit()
    return is_limit and int(test.values[1]) <= _FEW_TRIPS


def _is_output(name: str) -> bool:
    return any(each in name for each in ("print", "put", "write", "flush"))


def _is_fatal(function: Function, label: str) -> bool:
    return scans.ends_program(function.blocks[label].lines[-1])
