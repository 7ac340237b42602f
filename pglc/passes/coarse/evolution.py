"""How the values of an iteration change from one trip of a loop to the next."""

from dataclasses import dataclass
from functools import cache

from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of, targets
from pglc.passes.coarse.body import Body

INVARIANT, LINEAR, IRREGULAR = 0, 1, 2

_OPPOSITES = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_LOW_HALF = str(2**32 - 1)


@dataclass(frozen=True)
class Count:
    """A loop goes on while `counter predicate bound`, and each trip adds `step` to the counter."""

    test: Instruction
    counter: Operand
    predicate: str
    bound: str
    step: int


def is_sum(instruction: Instruction) -> bool:
    return instruction.opcode in ("add", "sub", "getelementptr") or "disjoint" in instruction.flags


def may_wrap(instruction: Instruction) -> bool:
    """Whether it is linear only so long as its operand has not wrapped around."""
    if instruction.opcode == "and":
        return instruction.values[1] == _LOW_HALF and instruction.type == "i64"
    return instruction.opcode in ("sext", "zext") or (
        instruction.opcode == "ashr" and "exact" in instruction.flags
    )


class Evolution:
    """A load from an invariant address counts as invariant, unless it is among the `unsteady` ones."""

    def __init__(self, body: Body, unsteady: frozenset[str]) -> None:
        self.body, self.unsteady = body, unsteady
        self._nexts = {each.value: value for each, value in zip(body.state, body.nexts, strict=True)}
        self.varying, self.degree, self.count = cache(self._varying), cache(self._degree), cache(self._count)
        self.is_induction = cache(self._is_induction)

    def carried(self, loop: Loop) -> dict[str, str]:
        """The values that a loop passes from trip to trip, each with its value for the next."""
        if loop is self.body.whole:
            return self._nexts
        phis = self.body.function.blocks[loop.header].phis
        return {each.name or "": each.incoming[loop.latches[0]].value for each in phis}

    def _varying(self, loop: Loop) -> set[str]:
        unsteady = (each for each in self.unsteady if self.body.definitions[each].block.label in loop.blocks)
        changing = (name for name, following in self.carried(loop).items() if name != following)
        return self.body.reached_from([*changing, *unsteady], lambda each: each.block.label in loop.blocks)

    def _increments(self, name: str, loop: Loop) -> list[Instruction] | None:
        """The sums that lead from a carried value to its next, if they add nothing that varies."""
        value, sums = self.carried(loop)[name], []
        while value != name:
            source = self.body.definitions.get(value)
            varying = [each for each in source.values if each in self.varying(loop)] if source else []
            if not source or not is_sum(source) or len(varying) != 1:
                return None
            if source.opcode in ("sub", "getelementptr") and varying[0] != source.values[0]:
                return None
            sums.append(source)
            value = varying[0]
        return sums

    def _is_induction(self, name: str, loop: Loop) -> bool:
        return self._increments(name, loop) is not None

    def _degree(self, value: str, loop: Loop) -> int:
        """In the trip number of one loop, while those of the loops inside it stay the same."""
        if value not in self.varying(loop):
            return INVARIANT
        if value in self.carried(loop):
            return LINEAR if self.is_induction(value, loop) else IRREGULAR
        source = self.body.definitions[value]
        own = self.body.loops_around(source.block.label)[-1]
        if source.opcode == "phi" and source.block.label == own.header:
            sums = self._increments(value, own)
            if sums is None:
                return IRREGULAR
            steps = (each for sum in sums for each in sum.values if each not in self.varying(own))
            start = source.incoming[self.body.preheader(own)].value
            return max(LINEAR, *(self.degree(each, loop) for each in (start, *steps)))
        if source.opcode in ("phi", "select"):
            is_steady = source.opcode == "phi" or source.values[0] not in self.varying(loop)
            if not is_steady or source.type not in ("i64", "ptr"):
                return IRREGULAR
        elif source.opcode in ("mul", "shl", "ashr"):
            first, second = (self.degree(each, loop) for each in source.values)
            is_linear = source.opcode == "mul" or (
                not second and (source.opcode == "shl" or may_wrap(source))
            )
            return min(first + second, IRREGULAR) if is_linear else IRREGULAR
        elif source.opcode == "getelementptr":
            if any(each.type != "i64" and each.value in self.varying(loop) for each in source.operands[1:]):
                return IRREGULAR
        elif not (is_sum(source) or may_wrap(source) or source.opcode in ("trunc", "ptrtoint", "freeze")):
            return IRREGULAR
        return max(self.degree(each, loop) for each in source.values)

    def step(self, value: str, loop: Loop) -> int | None:
        """What each trip adds to a value, if that is a constant."""
        if value not in self.varying(loop):
            return 0
        if value in self.carried(loop):
            steps = [self._added(each, loop) for each in self._increments(value, loop) or ()]
            return sum(filter(None, steps)) if steps and None not in steps else None
        source = self.body.definitions[value]
        if source.opcode in ("sext", "zext", "trunc", "ptrtoint", "freeze"):
            return self.step(source.values[0], loop)
        terms: list[tuple[str, int]]
        if source.opcode == "getelementptr":
            terms = [
                (source.values[0], 1),
                *((at.value, size) for at, size in self.body.layout.strides(source)),
            ]
        elif is_sum(source):
            terms = [(source.values[0], 1), (source.values[1], -1 if source.opcode == "sub" else 1)]
        elif source.opcode in ("mul", "shl") and (factor := integer_of(source.values[1])) is not None:
            terms = [(source.values[0], factor if source.opcode == "mul" else 1 << factor % 64)]
        else:
            return None
        steps = [self.step(each, loop) for each, _ in terms]
        return (
            None
            if None in steps
            else sum((step or 0) * size for step, (_, size) in zip(steps, terms, strict=True))
        )

    def _added(self, increment: Instruction, loop: Loop) -> int | None:
        if increment.opcode == "getelementptr":
            return self.body.constant_offset(increment)
        amount = integer_of(next(each for each in increment.values if each not in self.varying(loop)))
        return -amount if amount and increment.opcode == "sub" else amount

    def _count(self, loop: Loop) -> Count | None:
        """Of an inner loop whose only exit comes last."""
        body, latch = self.body, loop.latches[0]
        exits = [label for label in loop.blocks if not loop.blocks.issuperset(body.successors(label))]
        is_last = (
            len(loop.latches) == 1 and len(body.block(latch)) == 1 and body.flow.predecessors[latch] == exits
        )
        return self.count_at(exits[0], loop) if is_last else None

    def count_at(self, label: str, loop: Loop) -> Count | None:
        branch = self.body.block(label)[-1]
        test = (
            self.body.definitions.get(branch.values[0]) if branch.opcode == "br" and branch.values else None
        )
        if not test or test.opcode != "icmp":
            return None
        stays = targets([branch.text])[0] in loop.blocks
        predicate = test.predicate if stays else _OPPOSITES[test.predicate]
        counter, bound = test.operands
        if bound.value in self.varying(loop):
            counter, bound, predicate = bound, counter, predicate.translate(str.maketrans("lg", "gl"))
        step = self.step(counter.value, loop)
        if not step or bound.value in self.varying(loop) or self.degree(counter.value, loop) != LINEAR:
            return None
        is_bounded = predicate == "ne" or predicate[1] == ("l" if step > 0 else "g")
        return Count(test, counter, predicate, bound.value, step) if is_bounded else None
