"""Bounds the trips of short loops, in a function as clang's front end gave it. The bounds only steer.

double v[12]; for (i = 0; i < n; i++) v[i] = 0;   ->   at most 12 trips, here and wherever `n` is the limit
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from pglc.ir.llvm import scans, tally
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.passes.program.recurrences import member_at

_SHORT = range(2, 65)  # an array of one element may stand for any number at the end of a struct
_ARROW = "->"


class _Count(NamedTuple):
    """`limit` is a number, or the variable that the `counter` stays below. `start` is as that, if known."""

    counter: str
    start: str
    limit: str
    longest: int | None


def _stores(instructions: Iterable[Instruction], variable: str) -> list[Instruction]:
    return [each for each in instructions if each.opcode == "store" and each.address.value == variable]


class Trips:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.function = flow, flow.function
        self.counts = {loop: count for loop in flow.all_loops if (count := self._count(loop))}

    def most(self, loop: Loop) -> float | None:
        """On average over the loops around it, so a triangle's rows count half."""
        if not (count := self.counts.get(loop)):
            return None
        around = {it.counter for each, it in self.counts.items() if loop.header in each.blocks}
        bounds: list[float | None] = [
            count.longest,
            integer_of(count.limit) if count.start.isdigit() else None,
        ]
        if count.start.isdigit() or count.start in around:
            bounds += (
                it.longest
                for each, it in self.counts.items()
                if it.longest and self._shows(each, count.limit)
            )
        bounds += (self.most(it) for it, outer in self.counts.items() if self._limits(it, outer, loop))
        known = [each for each in bounds if each is not None and each < _SHORT.stop]
        return min(known) / (1 + (count.start in around or count.limit in around)) if known else None

    def _limits(self, outer: Loop, count: _Count, loop: Loop) -> bool:
        """Whether a loop goes up to the counter of one around it, both from near zero."""
        own = self.counts[loop]
        is_around = outer is not loop and loop.header in outer.blocks
        return is_around and own.limit == count.counter and own.start.isdigit() and count.start in ("0", "1")

    def _shows(self, loop: Loop, limit: str) -> bool:
        """Whether every call runs a loop from near zero right up to a limit that never changes."""
        flow, count = self.flow, self.counts[loop]
        if count.limit != limit or count.start not in ("0", "1") or len(flow.exits(loop)) > 1:
            return False
        if around := next((each for each in self.counts if loop in each.children), None):
            return all(flow.dominates(loop.header, it) for it in around.latches) and self._shows(
                around, limit
            )
        ends = (each for each in flow.order if tally.returns(self.function.blocks[each].lines[-1]))
        return self._is_fixed(limit) and all(flow.dominates(loop.header, each) for each in ends)

    def _is_fixed(self, variable: str) -> bool:
        """Whether the function sets a local variable once, and a global one or a member never."""
        holder, _, member = variable.partition(_ARROW)
        if member and not self._is_fixed(holder):
            return False
        is_local = bool(self.function.defined_by(variable, "alloca"))
        return (is_local or bool(member) or variable[:1] == "@") and self._stored[variable] == is_local

    @cached_property
    def _stored(self) -> Counter[str]:
        stores = (each for each in self.function.instructions if each.opcode == "store")
        return Counter(self._named(each.address.value) for each in stores)

    def _named(self, address: str) -> str:
        """A member's name is the same wherever its address is worked out."""
        return _ARROW.join(member_at(self.function, address) or [address])

    def _count(self, loop: Loop) -> _Count | None:
        flow, function = self.flow, self.function
        branch = function.blocks[loop.header].instructions[-1]
        test = function.defined_by(branch.values[0], "icmp") if branch.values else None
        if not test or loop.blocks.issuperset(flow.successors(loop.header)):
            return None
        counter, limit = map(self._variable, test.values)
        stores = _stores(flow.instructions_of(loop), counter)
        always = {each for each in loop.blocks if all(flow.dominates(each, it) for it in loop.latches)}
        step = function.defined_by(stores[0].values[0], "add", "sub") if len(stores) == 1 else None
        if not (step and integer_of(step.values[1]) and self._variable(step.values[0]) == counter):
            return None
        if step.block.label not in always:
            return None
        rises = test.predicate in ("slt", "sle", "ult", "ule")
        starts = _stores(function.blocks[flow.dominator[loop.header]].instructions, counter)
        lengths = (self._length(it, counter) for each in always for it in function.blocks[each].instructions)
        return _Count(
            counter,
            self._variable(starts[-1].values[0]) if starts else "",
            limit if rises and (limit[:1] != "%" or self._is_plain(test.values[1])) else "",
            min((each for each in lengths if each and each in _SHORT), default=None),
        )

    def _length(self, address: Instruction, counter: str) -> int | None:
        """Of an array whose subscript is the counter."""
        if address.opcode != "getelementptr" or self._variable(address.values[-1]) != counter:
            return None
        if len(address.values) != 2:
            return scans.array_length(address.element_type) if len(address.values) == 3 else None
        # A length that is a `const` variable makes an array of variable length.
        array = self.function.defined_by(address.values[0], "alloca", "getelementptr")
        if array and array.opcode == "getelementptr" and len(array.values) == 2:
            array = self.function.defined_by(array.values[1], "mul")
        is_known = array and array.opcode != "getelementptr" and array.values
        return integer_of(array.values[-1]) if array and is_known else None

    def _variable(self, value: str) -> str:
        """The one that a value is read from, give or take a constant. A constant is itself."""
        while it := self.function.defined_by(value, "sext", "zext", "add", "sub"):
            if len(it.values) > 1 and integer_of(it.values[1]) is None:
                return ""
            value = it.values[0]
        read = self.function.defined_by(value, "load")
        return self._named(read.address.value) if read else "" if value[0] == "%" else value

    def _is_plain(self, value: str) -> bool:
        widened = self.function.defined_by(value, "sext", "zext")
        return bool(self.function.defined_by(widened.values[0] if widened else value, "load"))
