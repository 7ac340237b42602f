"""Finds the part of an iteration that the inspector runs: what addresses and producers are computed from.

A loop in which all of that is affine is *summarised*: only its first and last trips are run, since the ends
of every range lie there. Any other is *iterated*. The inspector has its own copy of any small array that an
iteration fills with indices, such as a list of neighbours.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from math import prod

from pglc.frontend.outline import Use
from pglc.ir.expr import DIVISIONS
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.passes.coarse.body import ASSUMED_TRIPS
from pglc.passes.coarse.evolution import LINEAR
from pglc.passes.coarse.memory import Access, Kind, Memory

_LARGEST_COPIED_BYTES = 1024
_NOTE_CYCLES = 4


class Unsliceable(Exception):
    """The inspector cannot compute a value without doing the iteration's work."""


@dataclass
class Slice:
    """`noted` has the block at whose end each access is noted. That is above its own where a condition is
    not worth testing, and what its address needs is then `speculated` there.
    """

    instructions: set[Instruction] = field(default_factory=set)
    branches: set[str] = field(default_factory=set)
    state: set[str] = field(default_factory=set)
    loops: set[Loop] = field(default_factory=set)
    iterated: set[Loop] = field(default_factory=set)
    noted: dict[Access, str] = field(default_factory=dict)
    speculated: set[Instruction] = field(default_factory=set)
    blocks: set[str] = field(default_factory=set)

    def add(self, other: "Slice") -> None:
        for name, own in vars(self).items():
            own.update(getattr(other, name))


class Slicer:
    """Each method gives what `slice` lacks for one more need, so that the caller can weigh it first.

    `sizes` are those of the program's variables. The `leaping` generators can skip iterations.
    """

    def __init__(self, memory: Memory, sizes: Mapping[str, int], leaping: Container[str]) -> None:
        self.leaping = leaping
        self.sizes, self.copied_bytes = sizes, cache(self._copied_bytes)
        self.memory, self.body, self.evolution = memory, memory.body, memory.evolution
        self.slice = Slice()
        self.loads = {each.instruction: each for each in memory.accesses if each.instruction.opcode == "load"}
        self._written = {each.address for each in memory.accesses if each.writes}
        self.arrays = {each.instruction: root for each in memory.accesses if (root := self._own_array(each))}

    def _own_array(self, access: Access) -> str | None:
        """The one variable or scratch array that a load or a store is in."""
        kind, roots = self.memory.kinds[access], self.body.roots(access.address)
        if access.instruction.callee or kind is Kind.SHARED or len(roots) > 1:
            return None
        return min(roots) if kind is Kind.PRIVATE or min(roots) in self.body.definitions else None

    def _copied_bytes(self, root: str) -> int:
        """The size of an array that the inspector can keep a copy of, or else 0."""
        body, source = self.body, self.body.definitions.get(root)
        is_variable = source and source.opcode == "alloca" and not source.operands
        size = body.layout.size(source.element_type) if source and is_variable else self.sizes.get(root, 0)
        accesses = (each for each in self.memory.accesses if root in body.roots(each.address))
        if size > _LARGEST_COPIED_BYTES or any(each.instruction not in self.arrays for each in accesses):
            return 0
        pointers = body.reached_from([root], lambda each: each.opcode == "getelementptr")
        escapes = (
            user.opcode not in ("getelementptr", "load", "store")
            or (user.opcode == "store" and user.values[0] in pointers)
            for each in pointers
            for user in body.users.get(each, ())
        )
        return 0 if any(escapes) else size

    def for_values(self, values: Iterable[str], label: str | None = None) -> Slice:
        more = Slice()
        self._need(more, list(values), [label] if label else [])
        return more

    def for_access(self, access: Access) -> Slice:
        more, label = Slice(), self._note_point(access)
        more.noted[access] = label
        values = [access.address, access.bytes]
        for each in self._below(label, values) or ():
            more.speculated.add(each)
            values += each.values
            self._check_ends(more, label, self.loads.get(each))
        self._check_ends(more, label, access)
        speculated = {each.name for each in more.speculated}
        self._need(more, [each for each in values if each not in speculated], [label])
        return more

    def _note_point(self, access: Access) -> str:
        body, label = self.body, access.label
        loop, best = body.loops_around(label)[-1], label
        while label != loop.header:
            is_tested = any(self._is_unwanted(each, loop) for each in body.conditions_of(label))
            label = body.flow.dominator[label]
            if body.loops_around(label)[-1] is loop:
                if self._below(label, [access.address, access.bytes]) is None:
                    break
                best = label if is_tested else best
        return best

    def _is_unwanted(self, label: str, loop: Loop) -> bool:
        return not self.evolution.varying(loop).isdisjoint(self.body.block(label)[-1].values)

    def _below(self, label: str, values: Iterable[str]) -> list[Instruction] | None:
        """What the values need that is not computed by the end of a block. None if that is impossible."""
        body, found = self.body, []
        for value in (pending := list(values)):
            source = body.definitions.get(value)
            if not source or source in found or body.flow.dominates(source.block.label, label):
                continue
            is_safe = (body.is_pure(source) and source.opcode not in DIVISIONS) or self._can_load(source)
            if not is_safe or body.loops_around(source.block.label) != body.loops_around(label):
                return None
            found.append(source)
            pending += source.values
        return found

    def _can_load(self, load: Instruction) -> bool:
        access = self.loads.get(load)
        if not access or load.name in self.evolution.unsteady or access.address in self._written:
            return False
        return self.memory.kinds[access] is not Kind.PRIVATE

    def _check_ends(self, more: Slice, label: str, access: Access | None) -> None:
        for loop in self.body.loops_around(label) if access else ():
            assert access
            if self.evolution.degree(access.address, loop) > LINEAR or access.bytes in self.evolution.varying(
                loop
            ):
                self._iterate(more, loop)

    def _iterate(self, more: Slice, loop: Loop) -> None:
        around = self.body.loops_around(loop.header) if loop is not self.body.whole else [loop]
        more.iterated.update(set(around) - self.slice.iterated)

    def _need(self, more: Slice, values: list[str], labels: list[str]) -> None:
        body, evolution, known = self.body, self.evolution, self.slice
        while values or labels:
            if labels:
                values += self._need_block(more, labels.pop(), labels)
                continue
            value = values.pop()
            if (
                value in evolution.carried(body.whole)
                and value not in known.state
                and value not in more.state
            ):
                more.state.add(value)
                values.append(evolution.carried(body.whole)[value])
                if not evolution.is_induction(value, body.whole) and value not in self.leaping:
                    self._iterate(more, body.whole)
            source = body.definitions.get(value)
            if not source or source in known.instructions or source in more.instructions:
                continue
            label = source.block.label
            if source.opcode == "phi":
                labels += source.incoming
                loop = body.loops_around(label)[-1]
                if label == loop.header and not evolution.is_induction(value, loop):
                    self._iterate(more, loop)
            elif self._can_load(source):
                self._check_ends(more, label, self.loads[source])
            elif source in self.arrays and self.copied_bytes(self.arrays[source]):
                self._need_stores(more, self.arrays[source], values, labels)
            elif source.opcode == "alloca" and self.copied_bytes(value):
                pass
            elif not body.is_pure(source) and body.use(source) is not Use.ARITHMETIC:
                raise Unsliceable
            more.instructions.add(source)
            values += source.values
            labels.append(label)

    def _need_stores(self, more: Slice, root: str, values: list[str], labels: list[str]) -> None:
        for each, array in self.arrays.items():
            is_new = each not in more.instructions and each not in self.slice.instructions
            if array == root and each.opcode == "store" and is_new:
                more.instructions.add(each)
                values += each.values
                labels.append(each.block.label)
                self._iterate(more, self.body.loops_around(each.block.label)[-1])

    def _need_block(self, more: Slice, label: str, labels: list[str]) -> list[str]:
        """Keeps the branches that decide whether a block runs, and returns their conditions."""
        body, evolution, known = self.body, self.evolution, self.slice
        if label in known.blocks or label in more.blocks:
            return []
        more.blocks.add(label)
        for loop in body.loops_around(label)[1:]:
            if loop not in known.loops and loop not in more.loops:
                more.loops.add(loop)
                if not evolution.count(loop):
                    self._iterate(more, loop)
        conditions = []
        for controller in body.controllers[label]:
            more.branches.add(controller)
            labels.append(controller)
            conditions.append(condition := body.block(controller)[-1].values[0])
            for loop in body.loops_around(controller):
                count = evolution.count(loop) if loop is not body.whole else None
                if condition in evolution.varying(loop) and not (
                    count and body.flow.predecessors[loop.latches[0]] == [controller]
                ):
                    self._iterate(more, loop)
        return conditions

    def cost(self, part: Slice) -> float:
        """A guess at the cycles that some of the slice takes for one iteration."""
        body, iterated = self.body, self.slice.iterated | part.iterated

        def runs(label: str) -> float:
            summarised = (each for each in body.loops_around(label) if each not in iterated)
            skipped = (
                ASSUMED_TRIPS if each is body.whole else max(body.trips[each], 2) for each in summarised
            )
            return body.frequencies[label] / prod(each / 2 for each in skipped)

        computed = sum(
            runs(each.block.label) * body.own_cost(each) for each in part.instructions | part.speculated
        )
        return computed + _NOTE_CYCLES * sum(map(runs, part.noted.values()))
