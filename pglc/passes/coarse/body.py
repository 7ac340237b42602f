"""The control flow and the values of one outlined iteration."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache, cached_property
from math import prod

from pglc.frontend.input_calls import reads_a_character
from pglc.frontend.outline import NEXT, Use, use_of
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.stand_ins import DRAW, READ_AHEAD
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.arbitrary import MODULUS, arbitrary, result_of

ASSUMED_TRIPS = 16
_LIBRARY_CALL_COST, _INPUT_COST, _CHARACTER_COST, _RECURSION_COST = 40, 150, 15, 1000
_COSTS = {"fdiv": 5, "sdiv": 6, "udiv": 6, "srem": 6, "urem": 6, "phi": 0, "br": 0.5, "getelementptr": 0.3}


class Values:
    """Of any function in a module of iterations."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function, self.layout = module, function, Layout(module)
        self.flow = Flow(function)
        self.definitions = {each.name: each for each in self.flow.instructions_of() if each.name}

    def use(self, instruction: Instruction) -> Use | None:
        return use_of(self.module, instruction) if instruction.callee not in ("", NEXT) else None

    def is_pure(self, instruction: Instruction) -> bool:
        """Whether it only computes a value from its operands. It may still divide by zero."""
        if instruction.callee:
            return instruction.callee.startswith(("@llvm.", DRAW)) and self.use(instruction) is Use.ARITHMETIC
        return bool(instruction.name) and instruction.opcode not in ("load", "alloca", "phi")

    def roots(self, pointer: str) -> frozenset[str]:
        """The pointers that an address is an offset from."""
        seen, found = {pointer}, set()
        for each in (pending := [pointer]):
            source = self.definitions.get(each) or Instruction.of_constant(each)
            opcode = source.opcode if source else ""
            if not source or opcode not in ("getelementptr", "phi", "select", "freeze"):
                found.add(each)
                continue
            values = source.values[:1] if opcode == "getelementptr" else source.values[opcode == "select" :]
            pending += [value for value in dict.fromkeys(values) if value not in seen]
            seen.update(values)
        return frozenset(found - {"null", "undef", "poison"} or found)

    def base_and_offset(self, pointer: str) -> tuple[str, int]:
        source = self.definitions.get(pointer) or Instruction.of_constant(pointer)
        if not source or source.opcode != "getelementptr" or (offset := self.constant_offset(source)) is None:
            return pointer, 0
        base, before = self.base_and_offset(source.values[0])
        return base, before + offset

    def constant_offset(self, address: Instruction) -> int | None:
        if not all(each.removeprefix("-").isdigit() for each in address.values[1:]):
            return None
        return sum(int(index.value) * stride for index, stride in self.layout.strides(address))


class Body(Values):
    """Only the blocks that can reach the next iteration belong to it. An edge to any other is a stop.

    The first parameters are its `state`, whose values for the next iteration are `nexts`. The others are
    fixed. `whole` stands for the coarse loop itself among the loops.
    """

    def __init__(self, module: Module, function: Function) -> None:
        super().__init__(module, function)
        flow = self.flow
        markers = [each for each in flow.instructions_of() if each.callee == NEXT]
        if len(markers) != 1:
            raise Refusal(
                Obstacle.CALL,
                "every iteration makes a library call or a volatile access that must stay in order",
            )
        (self.marker,) = markers
        self.nexts = self.marker.values
        self.state, self.fixed = (
            list(function.signature.args[part])
            for part in (slice(len(self.nexts)), slice(len(self.nexts), None))
        )
        self.end = self.marker.block.label
        self.labels = sorted(flow.leading_to([self.end]), key=flow.order.__getitem__)
        self.whole = Loop(self.labels[0], [self.end], set(self.labels))
        self.instructions = [each for label in self.labels for each in self.block(label)]
        self.definitions = {each.name: each for each in self.instructions if each.name}
        edges = ((a, b) for a in self.labels for b in self.successors(a))
        if any(flow.order[b] <= flow.order[a] and not flow.dominates(b, a) for a, b in edges):
            raise Refusal(Obstacle.CONTROL_FLOW, "it jumps into the middle of a loop")

    @cached_property
    def callees(self) -> list[Values]:
        """The recursive functions that it leads to."""
        found: dict[str, Values] = {}
        for each in (pending := list(self.instructions)):
            if self.use(each) is Use.RECURSIVE and each.callee not in found:
                found[each.callee] = Values(self.module, self.module.functions[each.callee])
                pending += found[each.callee].flow.instructions_of()
        return list(found.values())

    def block(self, label: str) -> list[Instruction]:
        return self.function.blocks[label].instructions

    def successors(self, label: str) -> list[str]:
        return [each for each in self.flow.successors(label) if each in self.whole.blocks]

    def stops_at(self, label: str) -> bool:
        """Whether it has an edge to a stop, other than one that no valid program takes."""
        outside = (each for each in self.flow.successors(label) if each not in self.whole.blocks)
        return any(self.block(each)[0].opcode != "unreachable" for each in outside)

    @cached_property
    def users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {}
        for each in self.instructions:
            for name in dict.fromkeys(each.values) if self.use(each) is not Use.HINT else ():
                users.setdefault(name, []).append(each)
        return users

    def reached_from(self, names: Iterable[str], passes: Callable[[Instruction], bool] = bool) -> set[str]:
        """The names, and those of all that is computed from them by instructions that it `passes`."""
        found = set(pending := list(names))
        for name in pending:
            for user in self.users.get(name, ()):
                if user.name and user.name not in found and passes(user):
                    found.add(user.name)
                    pending.append(user.name)
        return found

    @cached_property
    def _nests(self) -> dict[str, list[Loop]]:
        loops = [self.whole, *self.flow.all_loops]
        return {label: [each for each in loops if label in each.blocks] for label in self.labels}

    def loops_around(self, label: str) -> list[Loop]:
        """From `whole` inwards."""
        return self._nests[label]

    def preheader(self, loop: Loop) -> str:
        return self.flow.dominator[loop.header]

    @cached_property
    def postdominator(self) -> dict[str, str]:
        bits = {label: 1 << at for at, label in enumerate(self.labels)}
        after = dict.fromkeys(self.labels, (1 << len(bits)) - 1) | {self.end: bits[self.end]}
        changed = True
        while changed:
            changed = False
            for label in (each for each in reversed(self.labels) if each != self.end):
                common = after[label]
                for each in self.successors(label):
                    common &= after[each] | bits[label]
                changed |= common != after[label]
                after[label] = common
        by_set = {own: label for label, own in after.items()}
        return {label: by_set[own & ~bits[label]] for label, own in after.items() if label != self.end}

    @cached_property
    def controllers(self) -> dict[str, list[str]]:
        """For each block, the blocks whose branches decide directly whether it runs."""
        found: dict[str, list[str]] = {label: [] for label in self.labels}
        for label in self.labels:
            for target in successors if len(successors := self.successors(label)) > 1 else ():
                while target != self.postdominator[label]:
                    found[target].append(label)
                    target = self.postdominator[target]
        return found

    def conditions_of(self, label: str) -> Iterator[str]:
        """Its controllers, less those that only decide whether a loop around it goes on."""
        return (each for each in self.controllers[label] if self.flow.order[each] < self.flow.order[label])

    def evaluator(self, state: Mapping[str, int], unsteady: Container[str] = ()) -> Callable[[str], int]:
        """Gives each value in the first trip of its loops, for made-up parameters."""

        def worked_out(value: str) -> int:
            (base, offset), source = self.base_and_offset(value), self.definitions.get(value)
            if base != value:
                return value_of(base) + offset
            if not source:
                return state.get(value, arbitrary(value)) if (number := integer_of(value)) is None else number
            loop = self.loops_around(source.block.label)[-1]
            if source.opcode == "phi" and source.block.label == loop.header:
                return value_of(source.incoming[self.preheader(loop)].value)
            if source.opcode == "phi" or value in unsteady:
                return arbitrary(value, *state.values())
            if source.opcode == "getelementptr":
                terms = (value_of(at.value) * stride for at, stride in self.layout.strides(source))
                return value_of(source.values[0]) + sum(terms)
            return result_of(source, [value_of(each) for each in source.values])

        value_of = cache(lambda value: worked_out(value) % MODULUS)
        return value_of

    @cached_property
    def trips(self) -> dict[Loop, int]:
        """A guess for each loop, which is lower where a test shows the end to be near from the start."""
        found, value_of = {self.whole: 1}, self.evaluator({})
        for loop in (each for each in self.flow.all_loops if each.header in self.whole.blocks):
            branches = (
                self.block(label)[-1] for label, _ in self.flow.exits(loop) if not self.stops_at(label)
            )
            tests = (self.function.defined_by(each.values[0], "icmp") for each in branches if each.values)
            gaps = (abs(value_of(each.values[0]) - value_of(each.values[1])) for each in tests if each)
            found[loop] = min(ASSUMED_TRIPS, 1 + min(filter(None, gaps), default=ASSUMED_TRIPS))
        return found

    @cached_property
    def frequencies(self) -> dict[str, float]:
        """A guess at how often each block runs in one iteration."""
        chances: dict[str, float] = {}
        for label in self.labels:
            chance = max((chances[each] * 0.7 for each in self.conditions_of(label)), default=0.0)
            is_inner = len(self.loops_around(label)) > 1
            chances[label] = chance or (chances[self.flow.dominator[label]] if is_inner else 1)
        return {
            label: chance * prod(self.trips[each] for each in self.loops_around(label))
            for label, chance in chances.items()
        }

    def cost(self, instructions: Iterable[Instruction]) -> float:
        """A guess at the cycles that they take in one iteration."""
        return sum(self.frequencies[each.block.label] * self.own_cost(each) for each in instructions)

    def own_cost(self, instruction: Instruction) -> float:
        if self.use(instruction) is Use.RECURSIVE:
            return _RECURSION_COST
        if instruction.callee == READ_AHEAD:
            return _CHARACTER_COST if reads_a_character(instruction) else _INPUT_COST
        if instruction.callee and not instruction.callee.startswith(("@llvm.", DRAW)):
            return _LIBRARY_CALL_COST * (instruction is not self.marker)
        return 0 if self.use(instruction) is Use.HINT else _COSTS.get(instruction.opcode, 1)

    def operand(self, name: str) -> Operand:
        """A value that has a user, with its type."""
        return next(each for each in self.users[name][0].operands if each.value == name)
