"""Sorts the accesses of a search whose calls must run on a guess, each over a mirror of what it may change.

Which memory changes is itself a guess. The runtime makes sure that no other access has touched that memory.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pglc.frontend.outline import Use
from pglc.ir.expr import tags_disjoint
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.memory import Access
from pglc.passes.recursion.calls import Calls
from pglc.passes.recursion.search import Search

_MOST_CLASSES = 48  # see runtime/recursion.h
_LARGEST_WHOLE_BYTES, _MOST_LOCAL_BYTES = 4096, 2048


class Class(NamedTuple):
    """Accesses that are likely to lie close together. Those of no fixed `size` have None."""

    is_mirrored: bool
    origins: frozenset[str]
    member: int
    size: int | None


class Whole(NamedTuple):
    """Bytes that are the same for every call. A call counts as reading them all, so they need no window."""

    is_mirrored: bool
    base: str
    offset: int
    size: int


class Board(Search):
    """An access that has no class is sure to miss all that the search writes."""

    def __init__(self, calls: Calls, extents: Mapping[int, int]) -> None:
        super().__init__(calls)
        variables = ((name, calls.module.variables[name].type) for name in calls.known_variables)
        self._arrays = {name: calls.layout.size(type) for name, type in variables if type[0] == "["}
        self._arrays |= {calls.parameters[at]: each for at, each in extents.items()}
        self._check_locals()
        mirrored = [each for each in self.untallied if any(self._may_meet(each, it) for it in self.changes)]
        written = [each for each in calls.outer_accesses if each.writes]
        bases = {root for each in written for root in calls.roots(each.address)}
        watched = [
            each
            for each in self.untallied
            if each not in mirrored and not calls.is_apart_from(each, bases)
            if not all(tags_disjoint(each.tag, it.tag) for it in written)
        ]
        for tells_members in (True, False):
            self.class_of = {
                each: self._whole(each, each in mirrored, tells_members)
                or self._class(each, each in mirrored, tells_members)
                for each in (*mirrored, *watched)
            }
            self.classes = list(dict.fromkeys(self.class_of.values()))
            if len(self.classes) <= _MOST_CLASSES:
                return
        raise Refusal(Obstacle.BUDGET, f"it uses more than {_MOST_CLASSES} arrays")

    def _check_locals(self) -> None:
        calls = self.calls
        variables = [each for each in calls.instructions if each.opcode == "alloca"]
        if any(calls.use(each) is Use.ALLOCATE for each in calls.instructions) or (
            any(each.operands for each in variables)
            or sum(calls.layout.size(each.element_type) for each in variables) > _MOST_LOCAL_BYTES
        ):
            raise Refusal(
                Obstacle.DEPENDENCE, "its calls depend on one another, and need memory of their own"
            )
        for roots in (calls.roots(each.address) for each in calls.accesses):
            if len(roots) > 1 and any(map(calls.is_local, roots)):
                raise Refusal(
                    Obstacle.ALIASING, "one pointer leads now to a call's own memory and now to other"
                )

    def _origins(self, pointer: str, depth: int = 0) -> frozenset[str]:
        """Its roots, where pointers that are loaded from one place count as the same."""

        def spelled(root: str) -> str:
            load = self.calls.function.defined_by(root, "load")
            if not load or depth > 3:
                return root
            return f"{sorted(self._origins(load.address.value, depth + 1))}{self._member(load.address.value)}"

        return frozenset(map(spelled, self.calls.roots(pointer)))

    def _member(self, pointer: str) -> int:
        """The constant offset that is added first, which tells the members of a struct apart."""
        base, offset = self.calls.base_and_offset(pointer)
        if step := self.calls.function.defined_by(base, "getelementptr"):
            return self._member(step.values[0])
        variable = self.calls.module.variables.get(base)
        return 0 if variable and variable.type[0] == "[" else offset

    def _may_meet(self, one: Access, other: Access) -> bool:
        are_related = not self._origins(one.address).isdisjoint(self._origins(other.address))
        return one is other or (are_related and not tags_disjoint(one.tag, other.tag))

    def _class(self, access: Access, is_mirrored: bool, tells_members: bool) -> Class:
        member = self._member(access.address) * tells_members
        return Class(is_mirrored, self._origins(access.address), member, access.size)

    def _whole(self, access: Access, is_mirrored: bool, tells_members: bool) -> Whole | None:
        """A small array whose marks are taken back after each call, or a single value such as a bound."""
        calls, (root, *others) = self.calls, self.calls.roots(access.address)
        if others or not (root[0] == "@" or (root in calls.parameters and calls.keeps(root))):
            return None
        stores = [each for each in self.changes if self._may_meet(each, access)]
        is_member = access.tag and access.tag.member
        if root in self._arrays and (root[0] == "@" or not is_member):
            own = [each for each in self.changes if root in calls.roots(each.address)]
            is_restored = any(map(self._follows_a_call, stores)) and all(
                it.base != root for it in self.tallies
            )
            is_array = len({each.tag for each in own}) == 1 and self._arrays[root] <= _LARGEST_WHOLE_BYTES
            if is_restored and is_array:
                return Whole(True, root, 0, self._arrays[root])
        base, offset = calls.base_and_offset(access.address)
        is_single = is_member or all(calls.base_and_offset(each.address)[0] == root for each in stores)
        is_whole = base == root and is_single and (tells_members or root[0] == "@")
        return Whole(is_mirrored, root, offset, access.size) if is_whole and access.size else None

    def _follows_a_call(self, store: Access) -> bool:
        def precedes(call: Instruction) -> bool:
            if call.block is not store.instruction.block:
                return self.calls.flow.dominates(call.block.label, store.label)
            return call.block.instructions.index(call) < call.block.instructions.index(store.instruction)

        return any(map(precedes, self.calls.calls))

    def is_sure_to_end(self, loop: Loop) -> bool:
        """Whether it counts by ones to a bound that does not change, and that fits 32 bits."""
        calls, (latch, *others) = self.calls, loop.latches
        ends = (
            calls.block(label)[-1]
            for label, _ in calls.flow.exits(loop)
            if calls.flow.dominates(label, latch)
        )
        tests = (calls.function.defined_by(each.values[0], "icmp") for each in ends if each.opcode == "br")
        return not others and any(
            self._counts(loop, *each.operands[::way]) for each in tests if each for way in (1, -1)
        )

    def _counts(self, loop: Loop, counter: Operand, bound: Operand) -> bool:
        function = self.calls.function
        if narrowing := function.defined_by(counter.value, "trunc"):
            counter = narrowing.operands[0]
        source = self.calls.definitions.get(bound.value)
        is_narrow = bound.type == "i32" or integer_of(bound.value) is not None
        is_narrow |= bool(source and source.opcode in ("sext", "zext"))
        steps = (
            step
            for phi in function.blocks[loop.header].phis
            if (step := function.defined_by(phi.incoming[loop.latches[0]].value, "add"))
            if step.values in ([phi.name, "1"], [phi.name, "-1"]) and counter.value in (phi.name, step.name)
        )
        return is_narrow and not (source and source.block.label in loop.blocks) and any(steps)
