"""Tells, before any heavy library is loaded, whether a module has anything that a region could speed up.

Most files of systems code have not: their loops follow or rearrange pointers, copy, or call other
files. One promising loop lets the whole module through, since a mere copy matters between two stencils, so a
larger module needs a heavier loop. Even then, the pipeline passes over the loops that are *dismissed*: those
that are short, print or link records.
"""

from collections.abc import Container, Iterable
from functools import cache, cached_property, lru_cache
from math import inf
from typing import NamedTuple

from pglc.frontend.callees import DRAWS, MATH_FUNCTIONS
from pglc.frontend.input_calls import READERS
from pglc.frontend.text_calls import SCANNERS
from pglc.ir.llvm import scans, tally
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.linkage import linkage_of
from pglc.ir.llvm.metadata import loop_location
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.pragmas import has_pragmas, is_hinted
from pglc.ir.remarks import Location
from pglc.passes.program.recurrences import recurrences
from pglc.passes.program.trips import Trips
from pglc.passes.program.waiting import LIBRARY
from pglc.support.reachability import reachable

_FEW_TRIPS = 16
_COUNTED_TRIPS, _UNCOUNTED_TRIPS, _FLOAT_WEIGHT = 10, 2, 100
_SMALL_FILE, _SMALL_PROGRAM, _MOST_BODY = 200, 1500, 100  # instructions
_LEAST_CYCLES = 4000  # of a region's call
_FLOAT_CYCLES, _INTEGER_CYCLES, _LIBRARY_CYCLES = 3, 0.5, 40
_FLOAT_SHARE_UNCOUNTED, _FLOAT_SHARE_WITH_CALLS = 0.02, 0.05  # an interpreter has the odd sum too
_FEW_INTEGERS = 16  # operations, as in the subscripts and tests of a loop that prints
_MANY_FLOATS = 4  # operations, which make even a loop with no counter numerical
_ALLOCATING = frozenset(("@malloc", "@calloc", "@_Znwm", "@_Znam"))
_PRINTING = frozenset(
    "@printf @fprintf @__printf_chk @__fprintf_chk @puts @fputs @putc @fputc @putchar".split()
)
_CONVERSIONS = ("sext", "zext", "trunc", "add", "sub", "mul", "getelementptr", "ptrtoint")


class _Code(NamedTuple):
    """It `calls_out` to what the module lacks and no region knows, and `links` by storing pointers."""

    callees: frozenset[str]
    calls_out: bool
    floats: int
    integers: int
    links: bool
    has_loops: bool
    instructions: int


class Screen:
    def __init__(self, llvm: str) -> None:
        self.module = Module(llvm)
        self._whole = cache(self._whole_function)
        self._trips = cache(Trips)
        self._weights: dict[Loop, int] = {}

    @cached_property
    def flows(self) -> dict[str, Flow]:
        return {name: Flow(each) for name, each in self.module.functions.items() if each.blocks}

    @cached_property
    def _is_unreadable(self) -> bool:
        """IR from elsewhere may have blocks without names."""
        return any(it.blocks and scans.has_unnamed_entry(it.text) for it in self.module.functions.values())

    @property
    def passes(self) -> bool:
        return self._is_unreadable or any(
            any(self._is_promising(flow, each) for each in flow.all_loops)
            or (
                self._repays_tasks(flow.function) and (self._has_tasks(flow.function) or self._branches(flow))
            )
            or (self._is_small and any(self._searches(flow, each) for each in flow.all_loops))
            for flow in self.flows.values()
        )

    @property
    def loops(self) -> list[Location]:
        own = (it for it in self.flows.values() if not it.function.is_imported)
        return sorted({loop_location(self.module, flow, each) for flow in own for each in flow.all_loops})

    def dismissal(self, location: Location) -> str | None:
        """Why no loop that starts there can matter. A macro or a template may put several in one place."""
        reasons = [self._dismissal(*each) for each in self._by_location.get(location, ())]
        return reasons[0] if reasons and all(reasons) else None

    @cached_property
    def _by_location(self) -> dict[Location, list[tuple[Flow, Loop]]]:
        found: dict[Location, list[tuple[Flow, Loop]]] = {}
        for flow in () if self._is_unreadable else self.flows.values():
            for loop in flow.all_loops:
                if (location := loop_location(self.module, flow, loop)).line:
                    found.setdefault(location, []).append((flow, loop))
        return found

    def _dismissal(self, flow: Flow, loop: Loop) -> str | None:
        own = self._code(flow, loop.blocks)
        called = [self._whole(each) for each in self._called(own.callees)]
        if own.calls_out or any(each.calls_out or each.floats or each.has_loops for each in called):
            return None
        is_leaf = not called and all(each[1:] in MATH_FUNCTIONS for each in own.callees)
        if is_leaf and self._cycles(flow, loop) < _LEAST_CYCLES:
            return "it does too little work"
        if own.links and loop.children and not own.floats and not is_hinted(self.module, flow, loop):
            return "it builds records that hold pointers, which is seldom much work"
        calls = (self._code(flow, _always(flow, it)).callees for it in loop.nested() if not it.children)
        is_light = own.floats < _MANY_FLOATS and own.integers < _FEW_INTEGERS and own.callees <= _PRINTING
        return "it only prints" if is_light and all(calls) else None

    def _cycles(self, flow: Flow, loop: Loop) -> float:
        """At most, roughly."""
        labels = loop.blocks.difference(*(each.blocks for each in loop.children))
        if (trips := self._trips(flow).most(loop)) is None or "@llvm.mem" in _text(flow, labels):
            return inf
        own = self._code(flow, labels)
        floats = own.floats * _FLOAT_CYCLES + len(own.callees) * _LIBRARY_CYCLES
        inner = sum(self._cycles(flow, each) for each in loop.children)
        return trips * (max(1, floats, own.integers * _INTEGER_CYCLES) + inner)

    def _is_promising(self, flow: Flow, loop: Loop) -> bool:
        is_worth_a_look = is_hinted(self.module, flow, loop) or (
            self._computes(flow, loop) and self._repays(flow, loop)
        )
        return is_worth_a_look and (not self._dismissal(flow, loop) or self._has_small_size(flow, loop))

    def _has_small_size(self, flow: Flow, loop: Loop) -> bool:
        """Whether a short nest computes, and would be unrolled if only its bounds were known."""
        counts = (self._trips(flow).counts.get(each) for each in loop.nested() if each is not loop)
        is_open = any(each and each.limit.startswith(("%", "@")) for each in counts)
        return is_open and self._code(flow, loop.blocks).floats > 0

    def _computes(self, flow: Flow, loop: Loop) -> bool:
        own = self._code(flow, loop.blocks, bool(loop.children))
        parts = [own, *map(self._whole, self._called(own.callees))]
        is_nest, test = any(each.has_loops for each in parts), _counting_test(flow, loop)
        calls_much = own.callees and any(each.floats or each.calls_out for each in parts)
        if test and not (is_nest or calls_much) and _is_short(test):
            return False
        calls_out = any(each.calls_out for each in parts)
        share = _FLOAT_SHARE_WITH_CALLS if calls_out else 0 if test else _FLOAT_SHARE_UNCOUNTED
        size = sum(each.instructions for each in parts)
        least = max(1 if test else _MANY_FLOATS, share * size)
        if sum(each.floats for each in parts) >= least:
            return not self._code(flow, _always(flow, loop)).calls_out
        exits = sum(not _is_fatal(flow.function, target) for _, target in flow.exits(loop))
        is_minor_search = exits > 1 and not (is_nest and self._is_small)
        if not test or is_minor_search or any(each.calls_out or each.links for each in parts):
            return False
        records = () if is_nest else scans.stepped_records(_text(flow, loop.blocks))
        if any(scans.holds_pointers(each, self.module.structs) for each in records):
            return False
        return is_nest or sum(each.integers for each in parts) > 1  # one is its own test

    @cached_property
    def _size(self) -> int:
        """In instructions, without the templates and inline functions that its headers have brought."""
        own = (
            name
            for name, each in self.flows.items()
            if linkage_of(each.function.signature.prefix) != "shared"
        )
        return sum(self._whole(each).instructions for each in own)

    @cached_property
    def _is_small(self) -> bool:
        """Any loop of a kernel's file or a short program may be the one that matters."""
        return self._size < (_SMALL_PROGRAM if "@main" in self.flows else _SMALL_FILE)

    @cached_property
    def _has_pragmas(self) -> bool:
        return has_pragmas(self.module)

    def _repays(self, flow: Flow, loop: Loop) -> bool:
        """Whether it may be parallel, and at a few trips for each level does as much as its file holds.

        It is the whole file that would be analysed, and systems code has short loops everywhere.
        """
        if self._is_small or self._has_pragmas:
            return True
        own = self._code(flow, loop.blocks)
        parts = [own, *map(self._whole, self._called(own.callees))]
        is_nest = bool(loop.children) or any(each.has_loops for each in parts[1:])
        # Only a little of a large nest is innermost, and a search seldom runs much of what it may call.
        most = _MOST_BODY if is_nest or not _is_counted(flow, loop) else inf
        work = min(sum(each.instructions for each in parts), most) * self._weight(flow, loop)
        if any(each.floats for each in parts):
            return work * _FLOAT_WEIGHT >= self._size
        # One generator or cursor may run ahead of the loops inside.
        return work >= self._size and recurrences(flow, loop) <= is_nest

    def _weight(self, flow: Flow, loop: Loop, callers: frozenset[str] = frozenset()) -> int:
        """The trips that are guessed for its deepest nest. Many paths of calls may lead to one loop."""
        if loop in self._weights:
            return self._weights[loop]
        callers |= {flow.function.name}
        names = self.flows.keys() & self._code(flow, _always(flow, loop)).callees - callers
        inner = [(flow, each) for each in loop.children]
        inner += ((self.flows[name], each) for name in names for each in self.flows[name].loops)
        deepest = max((self._weight(*each, callers) for each in inner), default=1)
        self._weights[loop] = deepest * (_COUNTED_TRIPS if _is_counted(flow, loop) else _UNCOUNTED_TRIPS)
        return self._weights[loop]

    def _repays_tasks(self, function: Function) -> bool:
        parts = [self._whole(each) for each in self._called([function.name])]
        floats, size = sum(each.floats for each in parts), sum(each.instructions for each in parts)
        work = min(size, _MOST_BODY) * _COUNTED_TRIPS**2
        return floats >= _FLOAT_SHARE_WITH_CALLS * size or work >= self._size

    def _searches(self, flow: Flow, loop: Loop) -> bool:
        """Whether it only steps through an array until it finds something."""
        text, test = _text(flow, loop.blocks), _counting_test(flow, loop)
        variables = {each.name for each in flow.function.instructions if each.opcode == "alloca"}
        only_reads = (
            variables.issuperset(tally.addresses(text, "store")) and not self._code(flow, loop.blocks).callees
        )
        return (
            bool(test and not _is_short(test))
            and only_reads
            and len(flow.exits(loop)) > 1
            and not self._dismissal(flow, loop)
        )

    def _branches(self, flow: Flow) -> bool:
        """Whether a function calls itself more than once, and computes rather than follows pointers."""
        function = flow.function
        own = [
            label for label, each in function.blocks.items() for name in each.callees if name == function.name
        ]
        if len(own) < 2 and flow.innermost.keys().isdisjoint(own):
            return False
        parts = [self._whole(each) for each in self._called([function.name])]
        allocates = any(each.callees & _ALLOCATING for each in parts)
        return not any(each.calls_out or (each.links and not allocates) for each in parts)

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
        text = _text(flow, labels)
        callees = frozenset(each for each in tally.callees(text) if not each.startswith("@llvm."))
        outside = {each.removeprefix("@") for each in callees - self.flows.keys()}
        return _Code(
            callees,
            not outside <= LIBRARY | DRAWS.keys() | (READERS | SCANNERS if outside & READERS else set()),
            scans.float_operations(text) + _MANY_FLOATS * len(outside & MATH_FUNCTIONS),
            scans.integer_operations(text) + sum(not _is_output(each) for each in outside),
            scans.stores_pointers(text),
            has_loops,
            tally.instructions(text),
        )


@lru_cache(1)
def screen_of(llvm: str) -> Screen:
    return Screen(llvm)


def _text(flow: Flow, labels: Iterable[str]) -> str:
    blocks = (flow.function.blocks[each] for each in labels if not _is_fatal(flow.function, each))
    return "".join(f"\n{line}" for block in blocks for line in block.lines)


def _always(flow: Flow, loop: Loop) -> list[str]:
    """The blocks that every iteration runs."""
    return [each for each in loop.blocks if all(flow.dominates(each, it) for it in loop.latches)]


def _counting_test(flow: Flow, loop: Loop, steps: Container[str] = ()) -> Instruction | None:
    """The comparison of a stepped variable by which a loop ends. An iterator's is a call.

    `steps` are the blocks that may step it, if not all may.
    """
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
        return store.block.label in (steps or loop.blocks) and store.address.value in read_for(
            store.values[:1]
        )

    stepped = {each.address.value for each in own if each.opcode == "store" and is_step(each)}
    first = min((flow.order[source] for source, _ in flow.exits(loop)), default=-1)
    for test in (each for each in own if flow.order[each.block.label] <= first):
        if test.opcode == "icmp" and not stepped.isdisjoint(read_for(test.values)):
            return test
        if (test.opcode == "phi" and test.type != "i1") or (test.callee and test.type == "i1"):
            return test
    return None


def _is_counted(flow: Flow, loop: Loop) -> bool:
    """Whether nothing but its counter ends it."""
    test = _counting_test(flow, loop, _always(flow, loop))
    exits = [source for source, target in flow.exits(loop) if not _is_fatal(flow.function, target)]
    return bool(test and exits == [test.block.label])


def _is_short(test: Instruction) -> bool:
    is_limit = test.predicate in ("slt", "sle", "ult", "ule") and test.values[1].isdigit()
    return is_limit and int(test.values[1]) <= _FEW_TRIPS


def _is_output(name: str) -> bool:
    return any(each in name for each in ("print", "put", "write", "flush"))


def _is_fatal(function: Function, label: str) -> bool:
    return scans.ends_program(function.blocks[label].lines[-1])
