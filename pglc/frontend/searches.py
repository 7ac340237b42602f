"""Finds the loops that only step through memory until a test on it fails, such as

    while (n < most && p[n] == q[n]) n++;

Such a loop changes nothing but its counters, so any iterations that are known to go on may be skipped.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pglc.frontend.callees import IGNORED_INTRINSICS, intrinsic_name
from pglc.ir.build import NEGATED, mirrored
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of, targets
from pglc.ir.llvm.layout import Layout
from pglc.support.reachability import reachable

ELEMENTS = frozenset("i8 i16 i32 i64 ptr float double".split())
_SHIFTS = ("shl", "lshr", "ashr")
_LANEWISE = frozenset(
    """add sub mul and or xor shl lshr ashr icmp select sext zext trunc freeze phi
    fadd fsub fmul fneg fcmp fpext fptrunc sitofp""".split()
)
_LANEWISE_INTRINSICS = ("abs", "fabs", "smin", "smax", "umin", "umax")
_HARMLESS_FLAGS = frozenset("nsw nuw nneg exact disjoint samesign tail".split())
_MOST_INSTRUCTIONS = 48
_FEW_TRIPS = 16  # which clang unrolls whole


class Limit(NamedTuple):
    """An iteration goes on only if `counter predicate bound`. With no bound, the counter must not wrap."""

    counter: Operand
    step: int
    predicate: str
    bound: str | None = None


class NoSearch(Exception):
    pass


class Lookahead:
    """What decides whether the next iterations go on, in terms of the values of one that has just done so.

    Values are `fixed`, or move by a step, or follow from the `streams`, which are the loads that move.
    `settled` are the conditions that need no lanes, since they are fixed or among the `limits`.
    """

    widest_spread = 4  # elements from one iteration to the next

    def __init__(self, flow: Flow, loop: Loop, layout: Layout) -> None:
        self.flow, self.loop, self.layout = flow, loop, layout
        ways_in = [
            it
            for it in flow.predecessors[loop.header]
            for to in targets(flow.function.blocks[it].lines)
            if to == loop.header
        ]
        if len(ways_in) != 2 or len(loop.latches) != 1:
            raise NoSearch
        self.preheader, self.latch = ways_in
        self.body = flow.instructions_of(loop)
        self.definitions = {each.name: each for each in self.body if each.name}
        self.counters: dict[Instruction, int] = {}
        self.forget()

    def forget(self) -> None:
        self.step, self.is_fixed = cache(self._step), cache(self._is_fixed)
        self.limits: list[Limit] = []
        self.settled: dict[str, bool] = {}

    def follow_tests(self, labels: Iterable[str]) -> None:
        tested = [each for label in labels for each in self._tested(label)]
        self.in_lanes = [self.definitions[each] for each in reachable(self._moving(tested), self._operands)]
        loads = (each for each in self.body if each.opcode == "load" and each in self.in_lanes)
        self.streams = {each: self._stride(each) for each in loads}
        self.has_floats = any(each.opcode == "fcmp" for each in self.in_lanes)

    def ways_into(self, label: str) -> list[str]:
        """Of an iteration that may be skipped."""
        return self.flow.predecessors[label]

    def is_always_run(self, label: str) -> bool:
        return self.flow.dominates(label, self.latch)

    def _is_fixed(self, value: str) -> bool:
        source = self.definitions.get(value)
        return source is None or (
            source.opcode != "phi"
            and self.is_always_run(source.block.label)
            and all(map(self.is_fixed, source.values))
        )

    def _increments(self, phi: Instruction) -> Iterator[Instruction]:
        value = phi.incoming[self.latch].value
        while value != phi.name:
            source = self.definitions.get(value)
            if not source or source.opcode not in ("add", "getelementptr"):
                raise NoSearch
            yield source
            value = source.values[0]

    def _own_step(self, phi: Instruction) -> int:
        terms = [term for each in self._increments(phi) for term in self._terms(each)[1:]]
        if phi.type not in ELEMENTS or any(integer_of(value) is None for value, _ in terms):
            raise NoSearch
        return sum(int(value) * factor for value, factor in terms)

    def _terms(self, source: Instruction) -> list[tuple[str, int]]:
        """A sum's operands, each with its factor."""
        values = source.values
        if source.opcode == "getelementptr":
            indices = list(self.layout.strides(source))
            if all(at.type == "i64" or self.is_fixed(at.value) for at, _ in indices):
                return [(values[0], 1), *((at.value, size) for at, size in indices)]
        elif source.opcode in ("add", "sub"):
            return [(values[0], 1), (values[1], 1 if source.opcode == "add" else -1)]
        elif source.opcode in ("mul", "shl") and (factor := integer_of(values[1])) is not None:
            return [(values[0], factor if source.opcode == "mul" else 1 << factor % 64)]
        elif source.opcode == "xor" and values[1] == "-1":
            return [(values[0], -1)]
        elif source.opcode in ("sext", "zext", "trunc", "ptrtoint"):
            return [(values[0], 1)]
        raise NoSearch

    def _step(self, value: str) -> int:
        if self.is_fixed(value):
            return 0
        source = self.definitions[value]
        if source in self.counters:
            return self.counters[source]
        step = sum(self.step(each) * factor for each, factor in self._terms(source))
        if not _is_small(step, source.type):
            raise NoSearch
        if source.opcode in ("sext", "zext") and step:
            is_signed = source.opcode == "sext" or "nneg" in source.flags
            if not (is_signed and self._never_overflows(source.values[0])):
                self.limits.append(Limit(source.operands[0], step, "s" if source.opcode == "sext" else "u"))
        return step

    def _never_overflows(self, value: str) -> bool:
        if self.is_fixed(value):
            return True
        source = self.definitions[value]
        if source in self.counters:
            return all("nsw" in each.flags for each in self._increments(source))
        return "nsw" in source.flags and all(map(self._never_overflows, source.values))

    def _reads(self, value: str) -> bool:
        """Whether a value follows from memory or from a branch, and not only from the counters."""
        source = self.definitions.get(value)
        if source is None or self.is_fixed(value) or source in self.counters:
            return False
        return source.opcode in ("load", "phi") or any(map(self._reads, source.values))

    def _tested(self, label: str) -> list[str]:
        end = self.flow.function.blocks[label].instructions[-1]
        stays = [each in self.loop.blocks for each in targets([end.text])]
        if end.opcode == "br" and not all(stays) and self.is_always_run(label):
            self._settle(end.values[0], stays[0])
        return end.values[:1]

    def _settle(self, condition: str, holds: bool) -> None:
        """It came out so in the iteration that has gone on."""
        source = self.definitions.get(condition)
        if source is None or self.is_fixed(condition):
            return
        first, *others = source.values
        if source.opcode == ("and" if holds else "or") or (
            source.opcode == "select" and others[holds] == str(not holds).lower()
        ):
            for each in source.values:
                self._settle(each, holds)
        elif source.opcode == "icmp" and not self._reads(condition):
            predicate, (counter, bound) = (
                source.predicate if holds else NEGATED[source.predicate],
                source.operands,
            )
            if self.is_fixed(first):
                predicate, counter, bound = mirrored(predicate), bound, counter
            if predicate == "eq" or not self.is_fixed(bound.value) or not self.step(counter.value):
                raise NoSearch
            self.limits.append(Limit(counter, self.step(counter.value), predicate, bound.value))
            self.settled[condition] = holds

    def _moving(self, values: list[str]) -> list[str]:
        return [each for each in values if not self.is_fixed(each) and each not in self.settled]

    def _operands(self, value: str) -> list[str]:
        source = self.definitions[value]
        if source.opcode == "load":
            return []
        if (
            not self._is_lanewise(source)
            or not source.flags <= _HARMLESS_FLAGS
            or not all(each.type in ELEMENTS or each.type == "i1" for each in source.operands)
            or source.type not in (*ELEMENTS, "i1")
            or (source.opcode in _SHIFTS and integer_of(source.values[1]) is None)
        ):
            raise NoSearch
        return self._moving(source.values)

    def _is_lanewise(self, source: Instruction) -> bool:
        return source not in self.counters and (
            source.opcode in _LANEWISE or intrinsic_name(source.callee) in _LANEWISE_INTRINSICS
        )

    def _stride(self, load: Instruction) -> int:
        if load.type not in ELEMENTS or load.address.type != "ptr":
            raise NoSearch
        stride, size = self.step(load.address.value), self.layout.size(load.type)
        if stride % size or not 0 < abs(stride) <= self.widest_spread * size:
            raise NoSearch
        return stride

    def is_short(self) -> bool:
        ends = [each.bound for each in self.limits if each.bound and each.step > 0]
        ends += [value for phi, step in self.counters.items() if step < 0 for value in phi.values]
        return any(0 < (integer_of(each) or 0) <= _FEW_TRIPS for each in ends)


class Search(Lookahead):
    def __init__(self, flow: Flow, loop: Loop, layout: Layout) -> None:
        if loop.children:
            raise NoSearch
        super().__init__(flow, loop, layout)
        if len(self.body) > _MOST_INSTRUCTIONS or not all(map(_has_no_effect, self.body)):
            raise NoSearch
        self.counters = {each: self._own_step(each) for each in flow.function.blocks[loop.header].phis}
        self.follow_tests(flow.blocks_of(loop))
        are_read = self.streams and all(self.is_always_run(each.block.label) for each in self.streams)
        if not are_read or not any(map(self._leaves_on_data, loop.blocks)):
            raise NoSearch

    def _leaves_on_data(self, label: str) -> bool:
        block = self.flow.function.blocks[label]
        is_exit = not self.loop.blocks.issuperset(block.successors)
        return is_exit and (
            not self.is_always_run(label) or any(map(self._reads, block.instructions[-1].values))
        )


def _is_small(step: int, type: str) -> bool:
    """So that no arithmetic on it wraps, even in eight bits."""
    return type in ELEMENTS and abs(step) < (64 if type == "i8" else 1 << 14)


def _has_no_effect(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        name = intrinsic_name(instruction.callee)
        return name in _LANEWISE_INTRINSICS or (name in IGNORED_INTRINSICS and name != "stackrestore")
    is_plain = instruction.opcode in (*_LANEWISE, "load", "getelementptr", "ptrtoint", "br", "switch")
    return is_plain and instruction.flags.isdisjoint(("volatile", "atomic"))


def search_in(flow: Flow, loop: Loop, layout: Layout, may_be_short: bool = False) -> Search | None:
    try:
        found = Search(flow, loop, layout)
    except NoSearch:
        return None
    return found if may_be_short or not found.is_short() else None
