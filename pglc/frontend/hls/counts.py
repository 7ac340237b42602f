"""Integers and addresses as linear forms of the loops' iteration numbers, and from those the trip counts."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pglc.frontend.instructions import source_name
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.layout import Layout

Form = Mapping[str, float]
"""Coefficients by symbol. A loop's header is its iteration number, a value is itself, and ONE is 1."""

ONE = ""
_COPIES = ("sext", "zext", "trunc", "freeze", "bitcast")
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


class Count(NamedTuple):
    most: int
    mean: float


def combined(*terms: tuple[float, Form]) -> Form:
    total: dict[str, float] = {}
    for factor, form in terms:
        for symbol, coefficient in form.items():
            total[symbol] = total.get(symbol, 0) + factor * coefficient
    return {symbol: each for symbol, each in total.items() if each}


def constant_of(form: Form) -> float | None:
    return form.get(ONE, 0) if form.keys() <= {ONE} else None


class Counts:
    """`values` are those of integer arguments. A loop whose count is not known is absent from `trips`."""

    def __init__(self, flow: Flow, layout: Layout, values: Mapping[str, int]) -> None:
        self.flow, self.layout = flow, layout
        arguments = (each.value for each in flow.function.signature.args if each.type[0] == "i")
        self._forms: dict[str, Form] = {
            each: {ONE: values[source_name(each)]} for each in arguments if source_name(each) in values
        }
        for each in flow.instructions_of():
            if each.name and (form := self._derived(each)) is not None:
                self._forms[each.name] = form
        self._last: dict[str, Form] = {}  # the last iteration's number, for outer loops first
        self.trips: dict[Loop, Count] = {}
        for loop in flow.all_loops:
            self._count(loop)

    def form(self, operand: Operand) -> Form:
        if (number := integer_of(operand.value)) is not None:
            return {ONE: number} if number else {}
        if address := Instruction.of_constant(operand.value):
            return self._address(address)
        return self._forms.get(operand.value, {operand.value: 1})

    def largest(self, form: Form) -> float | None:
        """Over all iterations of the loops that it mentions."""
        for header, last in reversed(self._last.items()):
            factor = form.get(header, 0)
            form = combined((1, form), (-factor, {header: 1}), (max(factor, 0), last))
        return constant_of(form)

    def _mean(self, form: Form) -> float:
        for header, last in reversed(self._last.items()):
            factor = form.get(header, 0)
            form = combined((1, form), (-factor, {header: 1}), (factor / 2, last))
        return form.get(ONE, 0)

    def _address(self, address: Instruction) -> Form:
        steps = ((size, self.form(index)) for index, size in self.layout.strides(address))
        return combined((1, self.form(address.operands[0])), *steps)

    def _derived(self, each: Instruction) -> Form | None:
        opcode = "add" if "disjoint" in each.flags else each.opcode
        if opcode == "phi":
            return self._induction(each)
        if opcode == "getelementptr":
            return self._address(each)
        if opcode in _COPIES:
            return self.form(each.operands[0])
        if opcode not in ("add", "sub", "mul", "shl", "xor"):
            return None
        left, right = map(self.form, each.operands)
        if opcode in ("add", "sub"):
            return combined((1, left), (1 if opcode == "add" else -1, right))
        if opcode == "mul" and constant_of(left) is not None:
            left, right = right, left
        if (number := constant_of(right)) is None:
            return None
        if opcode == "xor":
            return combined((-1, left), (1, right)) if number == -1 else None
        return combined((number if opcode == "mul" else 2.0 ** min(number, 64), left))

    def _induction(self, phi: Instruction) -> Form | None:
        loop = self.flow.innermost.get(phi.block.label)
        if len(phi.incoming) == 1:
            return self.form(phi.operands[0])
        if not loop or loop.header != phi.block.label or len(phi.incoming) != 2:
            return None
        start, value = (each for _, each in sorted(phi.incoming.items(), key=lambda it: it[0] in loop.blocks))
        step = 0.0
        while value.value != phi.name:
            update = self.flow.function.defined_by(value.value, "add", "getelementptr", *_COPIES)
            if not update:
                return None
            value = update.operands[0]
            added = constant_of(combined((1, self._derived(update) or {}), (-1, self.form(value))))
            if added is None:
                return None
            step += added
        return combined((1, self.form(start)), (step, {loop.header: 1}))

    def _count(self, loop: Loop) -> None:
        """A loop with several exits gets the least of the counts that are known."""
        found = [(most, form) for form in self._limits(loop) if (most := self.largest(form)) is not None]
        if found:
            most, form = min(found, key=lambda each: each[0])
            trips = max(math.ceil(most - 1e-9), 0)
            is_fixed = constant_of(form) is not None
            self.trips[loop] = Count(trips, trips if is_fixed else min(max(self._mean(form), 1), trips))
            self._last[loop.header] = {ONE: trips - 1} if is_fixed else combined((1, form), (-1, {ONE: 1}))

    def _limits(self, loop: Loop) -> Iterator[Form]:
        """For each test that every iteration must pass, the trips that it allows, before rounding up."""
        for label, outside in self.flow.exits(loop):
            block = self.flow.function.blocks[label]
            branch = block.instructions[-1]
            if branch.opcode != "br" or not all(self.flow.dominates(label, each) for each in loop.latches):
                continue
            for test, holds in self._tests(branch.values[0], block.successors[0] != outside):
                if (passes := self._passes(loop, test, holds)) is not None:
                    yield combined((1, passes), (label in loop.latches, {ONE: 1}))

    def _tests(self, condition: str, holds: bool) -> Iterator[tuple[Instruction, bool]]:
        """The comparisons that must all hold, or all fail, for the loop to go on."""
        if test := self.flow.function.defined_by(condition, "icmp"):
            yield test, holds
        elif (both := self.flow.function.defined_by(condition, "select", "and" if holds else "or")) and (
            both.opcode != "select" or both.values[1 + holds] == ("false" if holds else "true")
        ):
            for each in both.values:
                yield from self._tests(each, holds)

    def _passes(self, loop: Loop, test: Instruction, holds: bool) -> Form | None:
        relation = test.predicate[-2:] if holds else _OPPOSITE[test.predicate[-2:]]
        left, right = map(self.form, test.operands)
        is_unsigned = test.predicate[0] == "u" and "samesign" not in test.flags and left.get(ONE, 0) >= 0
        if is_unsigned and (constant_of(right) or 0) < 0:  # LLVM prints constants as signed
            right = {ONE: right[ONE] + 2.0 ** (8 * self.layout.size(test.operands[1].type))}
        gap = combined((1, right), (-1, left))
        step = -gap.get(loop.header, 0)
        if not step or relation == "eq" or (relation != "ne" and (step > 0) != (relation[0] == "l")):
            return None
        reach = math.copysign(relation in ("le", "ge"), step)
        passes = combined((1 / step, gap), (1, {loop.header: 1}), (reach / step, {ONE: 1}))
        return None if relation == "ne" and (constant_of(passes) or 0) < 0 else passes
