"""Finds the loops in which a cheap test on the data lets most iterations do nothing, such as

    for (j = 0; j < n; j++) { d = x[j] - x[i]; if (d * d > reach) continue; f[j] += force(d); }

An iteration is *quiet* if it changes nothing but the counters. The others are the *survivors*.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from pglc.frontend.callees import IGNORED_INTRINSICS, MATH_FUNCTIONS, intrinsic_name, is_known
from pglc.frontend.folding import UNSURE
from pglc.frontend.searches import ELEMENTS, Lookahead, NoSearch
from pglc.ir.expr import DIVISIONS, tags_disjoint
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.excerpt import substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, integer_of, targets
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.llvm.module import Module
from pglc.support.reachability import reachable

_MOST_INSTRUCTIONS, _MOST_QUIET_BLOCKS, _MOST_IN_LANES = 1500, 48, 60
_ROOTS = ("@sqrt", "@sqrtf")
_EFFECTS = frozenset(
    "store alloca invoke atomicrmw cmpxchg fence va_arg callbr indirectbr landingpad".split()
)
_MARKS = ("@llvm.lifetime", "@llvm.assume", "@llvm.experimental.noalias")


class Record(NamedTuple):
    """Streams that read one array of records, each with its offset from the first's."""

    stride: int
    offsets: dict[Instruction, int]

    @property
    def first(self) -> Instruction:
        return next(iter(self.offsets))


class Sieve(Lookahead):
    """`edges` are the ways that a quiet iteration can take. One that passes `anchor` reads all that any does.

    Fixed values include the variables and the memory that only survivors change.
    """

    widest_spread = 8

    def __init__(self, module: Module, flow: Flow, loop: Loop, layout: Layout) -> None:
        super().__init__(flow, loop, layout)
        self.module, self.spelled = module, cache(self._spelled)
        if len(self.body) > _MOST_INSTRUCTIONS or len(loop.blocks) < 3:
            raise NoSearch
        phis = flow.function.blocks[loop.header].phis
        for each in phis:
            with suppress(NoSearch):
                self.counters[each] = self._own_step(each)
        self.held = [each for each in phis if each not in self.counters]
        self.acting = [each for each in self.body if self.acts(each) or self.is_root(each)]
        inner = {label for each in loop.children for label in each.blocks}
        quiet = [
            it for it in flow.blocks_of(loop) if it not in inner and not any(map(self.acts, self._block(it)))
        ]
        changing = {
            edge for each in self.held for edge in self._changes(each, each.incoming[self.latch].value)
        }
        self._keep(quiet, changing)
        if len(self.quiet) > _MOST_QUIET_BLOCKS:
            raise NoSearch
        while refused := next((it for it in self.quiet if not self._can_follow(it)), None):
            self._keep([each for each in self.quiet if each != refused], changing)
        self._follow(self.quiet)
        is_long = any(each.bound for each in self.limits) and not self.is_short()
        if not is_long or len(self.in_lanes) > _MOST_IN_LANES or not self._sifts() or self._suits_clang():
            raise NoSearch

    def _block(self, label: str) -> list[Instruction]:
        return self.flow.function.blocks[label].instructions

    def acts(self, each: Instruction) -> bool:
        """A root sets errno only for a negative number, whose lane then survives."""
        if each.opcode != "call":
            return each.opcode in _EFFECTS or not each.flags.isdisjoint(("volatile", "atomic"))
        is_exact = is_known(self.module, each) and not self._may_write(each)
        return not (each.callee.startswith(_MARKS) or is_exact or self.is_root(each))

    def is_root(self, each: Instruction) -> bool:
        return each.callee in _ROOTS and is_known(self.module, each)

    def _may_write(self, call: Instruction) -> bool:
        sites = [self.module.declared(call.callee)] if call.callee in self.module.declarations else []
        attributes = self.module.attributes_of(call.call, *sites)
        return "memory(none)" not in attributes and intrinsic_name(call.callee) not in IGNORED_INTRINSICS

    def _changes(self, held: Instruction, value: str) -> Iterator[tuple[str, str]]:
        """The edges on which a variable gets a new value."""

        def merge(value: str) -> Instruction | None:
            source = self.definitions.get(value)
            is_merge = source and source.opcode == "phi" and source.block.label != self.loop.header
            return source if is_merge else None

        def merges(phi: Instruction) -> Iterator[Instruction]:
            return filter(None, map(merge, phi.values))

        if value != held.name and not merge(value):
            raise NoSearch
        for phi in reachable(filter(None, [merge(value)]), merges):
            ways = phi.incoming.items()
            yield from (
                (way, phi.block.label) for way, it in ways if it.value != held.name and not merge(it.value)
            )

    def _keep(self, labels: list[str], changing: set[tuple[str, str]]) -> None:
        """Those of the blocks that lie on a quiet way round."""
        flow, header = self.flow, self.loop.header
        edges = {
            (a, b)
            for a in labels
            for b in flow.successors(a)
            if b in labels and flow.order[a] < flow.order[b]
        }
        edges -= changing
        after = set(reachable([header], lambda it: (b for a, b in edges if a == it)))
        before = set(reachable([self.latch], lambda it: (a for a, b in edges if b == it)))
        self.quiet = [each for each in labels if each in after and each in before]
        self.edges = {(a, b) for a, b in edges if a in self.quiet and b in self.quiet}
        if header not in self.quiet:
            raise NoSearch

    def ways_into(self, label: str) -> list[str]:
        return [each for each in self.flow.predecessors[label] if (each, label) in self.edges]

    def _can_follow(self, last: str) -> bool:
        with suppress(NoSearch):
            self._follow(self.quiet[: self.quiet.index(last) + 1])
            return True
        return False

    def _follow(self, labels: list[str]) -> None:
        self.forget()
        self.roots = [each for label in labels for each in self._block(label) if self.is_root(each)]
        self.follow_tests(labels)
        tested = (each for label in labels for each in self._tested(label))
        limits = (it for each in self.limits for it in (each.counter.value, each.bound) if it)
        names = reachable([*tested, *limits, *self.settled], self._sources)
        self.needed = [self.definitions[each] for each in names if each in self.definitions]
        risky = [each.block.label for each in self.needed if each.opcode in ("load", *DIVISIONS)]
        self.anchor = max(risky, key=self.flow.order.__getitem__, default=self.loop.header)
        is_forward = all(each > 0 for each in self.streams.values())
        is_read = all(self.flow.dominates(each, self.anchor) for each in risky)
        if not (
            is_forward
            and is_read
            and self._is_often_reached(self.anchor)
            and all(map(self._can_be_repeated, self.needed))
        ):
            raise NoSearch

    def _is_often_reached(self, last: str) -> bool:
        """A window waits for an iteration that gets there, so one test on the data may stand in its way."""
        flow, tests = self.flow, []
        for label in (each for each in self.quiet if each != last and flow.dominates(each, last)):
            end = self._block(label)[-1]
            ways = [each for each in flow.successors(label) if (label, each) in self.edges]
            if len(ways) > 1 and not self.is_always_run(last) and self._follows_data(end.values[:1]):
                test = self.flow.function.defined_by(end.values[0], "icmp")
                if_true = flow.dominates(targets([end.text])[0], last)
                tests.append(
                    end.opcode == "br" and not (test and test.predicate == ("eq" if if_true else "ne"))
                )
        return tests in ([], [True])

    def _follows_data(self, values: Iterable[str]) -> bool:
        return any(self.definitions.get(each) in self.streams for each in reachable(values, self._sources))

    def _can_be_repeated(self, each: Instruction) -> bool:
        label = each.block.label
        if each.opcode == "phi" and label != self.loop.header:
            ways = self.ways_into(label)
            if any(it in self.quiet and it not in ways for it in each.incoming):
                return False
        is_exact = not (each.name or "").startswith(UNSURE) and not each.has_fast_math
        table = (
            self.module.variables.get(self._variable(each.address.value) or "")
            if each in self.streams
            else None
        )
        is_exact &= not (
            table and table.is_constant and self.has_floats
        )  # which clang may fold in an unrolled loop
        return is_exact and each.type in (*ELEMENTS, "i1")

    def _tested(self, label: str) -> list[str]:
        return [
            *super()._tested(label),
            *(each.values[0] for each in self.roots if each.block.label == label),
        ]

    def _sources(self, value: str) -> list[str]:
        if not (source := self.definitions.get(value)) or source in self.counters or source in self.held:
            return []
        if source.opcode == "phi":
            return [source.incoming[each].value for each in self.ways_into(source.block.label)]
        return source.values

    def _is_fixed(self, value: str) -> bool:
        source = self.definitions.get(value)
        if source is None or source in self.held:
            return True
        if source.opcode == "phi":
            sources = set(self._sources(value))
            return len(sources) == 1 and self.is_fixed(*sources)
        return not self.is_root(source) and all(map(self.is_fixed, source.values))

    def _is_lanewise(self, source: Instruction) -> bool:
        if source in self.counters:
            return source.type != "ptr"
        is_float = source.opcode == "fdiv" or intrinsic_name(source.callee) in ("fmuladd", "fma", "sqrt")
        return is_float or self.is_root(source) or super()._is_lanewise(source)

    def _operands(self, value: str) -> list[str]:
        source = self.definitions[value]
        if source.opcode == "phi" and self._is_lanewise(source) and source.type[0] != "<":
            return self._moving(self._sources(value))
        return super()._operands(value)

    def _sifts(self) -> bool:
        """Whether the data decides between a quiet way and another that stays in the loop."""

        def leads_aside(label: str) -> bool:
            others = (each for each in self.flow.successors(label) if (label, each) not in self.edges)
            return any(each in self.loop.blocks and each != self.loop.header for each in others)

        ends = (self._block(each)[-1] for each in self.quiet if leads_aside(each))
        return self._follows_data(value for each in ends for value in each.values[:1])

    def _suits_clang(self) -> bool:
        """Whether its vectoriser may take the whole loop, with masks."""

        def is_stream(address: str) -> bool:
            with suppress(NoSearch):
                return self.step(address) != 0
            return False

        limits = list(self.limits)
        are_streams = all(each.opcode == "store" and is_stream(each.address.value) for each in self.acting)
        self.limits = limits
        is_simple = not self.loop.children and len(self.flow.exits(self.loop)) == 1
        return is_simple and are_streams and all(each.type[0] == "i" for each in self.held)

    def _spelled(self, value: str) -> str:
        """Alike for values that a quiet iteration computes alike."""
        source = self.definitions.get(value)
        if not source or source.opcode == "phi":
            return value
        return f"({substituted(unpromising(source), {each: self.spelled(each) for each in source.values})})"

    def place(self, address: str) -> tuple[frozenset[tuple[str, int]], int]:
        """The terms of an address with their factors, and its constant part."""
        factors: dict[str, int] = {}
        for value, factor in (pending := [(address, 1)]):
            source = self.definitions.get(value)
            if source and source.opcode == "getelementptr":
                indices = ((at.value, size * factor) for at, size in self.layout.strides(source))
                pending += [(source.values[0], factor), *indices]
            else:
                name = "1" if (number := integer_of(value)) is not None else self.spelled(value)
                factors[name] = factors.get(name, 0) + factor * (1 if number is None else number)
        constant = factors.pop("1", 0)
        return frozenset(factors.items()), constant

    @cached_property
    def records(self) -> list[Record]:
        found: list[Record] = []
        for load in sorted(self.streams, key=lambda each: self.place(each.address.value)[1]):
            (terms, offset), stride = self.place(load.address.value), self.streams[load]
            for each in found:
                own_terms, first = self.place(each.first.address.value)
                distance, size = offset - first, self.layout.size(load.type)
                if (
                    (own_terms, each.first.type) == (terms, load.type)
                    and distance < stride
                    and not distance % size
                ):
                    each.offsets[load] = distance
                    break
            else:
                found.append(Record(stride, {load: 0}))
        return found

    def may_change(self, writer: Instruction, loads: Iterable[Instruction]) -> bool:
        """Whether an instruction that acts may change what some loads read."""
        if writer.opcode == "store" and writer.flags.isdisjoint(("volatile", "atomic")):
            return any(self._may_meet(writer, each) for each in loads)
        return any(each.type in ("i8", "i16", "i32") or not self.sets_only_errno(writer) for each in loads)

    def sets_only_errno(self, each: Instruction) -> bool:
        """Which is no element of an array, and so in no stream."""
        return each.callee[1:] in MATH_FUNCTIONS and is_known(self.module, each)

    def _may_meet(self, store: Instruction, load: Instruction) -> bool:
        one, other = (self._variable(each.address.value) for each in (store, load))
        are_apart = one and other and one != other
        return not are_apart and not tags_disjoint(
            access_tag(self.module, store), access_tag(self.module, load)
        )

    def _variable(self, address: str) -> str | None:
        function = self.flow.function
        while step := function.defined_by(address, "getelementptr") or Instruction.of_constant(address):
            address = step.values[0]
        variable = self.module.variables.get(address)
        return (
            address if function.defined_by(address, "alloca") or (variable and variable.is_defined) else None
        )


def sieve_in(module: Module, flow: Flow, loop: Loop, layout: Layout) -> Sieve | None:
    try:
        return Sieve(module, flow, loop, layout)
    except NoSearch:
        return None
