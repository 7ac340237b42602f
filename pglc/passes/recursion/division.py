"""Recognises divide and conquer, and guesses from its arguments which part of each array a call owns.

Nothing rests on the guess. Each call checks that it writes only its own parts, and that those of its calls
lie within them.
"""

from dataclasses import dataclass
from itertools import permutations

from pglc.frontend.outline import Use
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.ranges import indexed
from pglc.passes.recursion.calls import Calls

MOST_ARRAYS = 4


@dataclass(frozen=True)
class Bounds:
    """Parameters that give a call's elements: from `low` or 0, up to `high` or for a `count`.

    Where `low` and `high` are pointers, they stand for the array itself.
    """

    low: str | None
    high: str | None = None
    count: str | None = None
    is_inclusive: bool = False


@dataclass(frozen=True)
class Array:
    """`base` is a parameter or a global. If it `is_loaded`, that global holds a pointer to the array."""

    base: str
    is_loaded: bool
    stride: int


@dataclass(frozen=True)
class Fork:
    """The `first` call may go on while the code of its `zone` runs, and the `second` call with it.

    `delayed` come between the two in one block, need the first's result, and so move behind the second.
    """

    first: Instruction
    second: Instruction
    zone: frozenset[Instruction]
    delayed: tuple[Instruction, ...] = ()


class Division:
    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        fork = next(filter(None, (self._fork(*pair) for pair in permutations(calls.calls, 2))), None)
        if not fork:
            raise Refusal(Obstacle.DEPENDENCE, "no two of its calls follow one another directly")
        self.fork, self.bounds = fork, self._bounds(fork)
        self.arrays = [Array(*each, self._stride(each)) for each in self._written()]
        if len(self.arrays) > MOST_ARRAYS:
            raise Refusal(Obstacle.BUDGET, f"it writes more than {MOST_ARRAYS} arrays")
        if not self.bounds.low and any(each.base[0] == "@" or calls.keeps(each.base) for each in self.arrays):
            raise Refusal(Obstacle.DEPENDENCE, "all its calls write the same memory")

    def array_of(self, pointer: str) -> Array | None:
        """The one that an address is in. A pointer that may be in an array, or else not, is refused."""
        keys = set(map(self._key, self.calls.roots(pointer)))
        found = [each for each in self.arrays if (each.base, each.is_loaded) in keys]
        if found and len(keys) > 1:
            raise Refusal(Obstacle.ALIASING, "one pointer leads now to one array and now to another")
        return next(iter(found), None)

    def _key(self, root: str) -> tuple[str, bool]:
        load = self.calls.function.defined_by(root, "load")
        if load and load.address.value[0] == "@":
            return load.address.value, True
        return self.bounds.low if root == self.bounds.high and self.bounds.low else root, False

    def _written(self) -> list[tuple[str, bool]]:
        """Those that it writes, and then the parameters that it passes on in their place."""
        calls = self.calls
        roots = (
            root for each in calls.outer_accesses if each.writes for root in sorted(calls.roots(each.address))
        )
        keys = list(dict.fromkeys(map(self._key, roots)))
        for base, _ in keys:
            if base[0] != "@" and base not in calls.parameters:
                raise Refusal(Obstacle.ALIASING, "it writes through a pointer that it loads")
            for call in calls.calls if base in calls.parameters else ():
                passed = sorted(calls.roots(call.values[calls.parameters.index(base)]))
                keys += {self._key(each) for each in passed if not calls.is_local(each)}.difference(keys)
        self._check_lent_variables({base for base, _ in keys})
        return keys

    def _check_lent_variables(self, bases: set[str]) -> None:
        """A variable may be lent to a call only as one of its arrays, which nothing else then leads to.

        Other reads are checked only against what the outermost call owns.
        """
        calls = self.calls

        def may_be_lent(root: str) -> bool:
            return calls.is_local(root) or (root in calls.parameters and self._key(root)[0] in bases)

        passed = [
            (self._key(parameter)[0] in bases, root)
            for call in calls.calls
            for parameter, value in zip(calls.parameters, call.values, strict=True)
            for root in calls.roots(value)
        ]
        if any(calls.is_local(root) for _, root in passed) and (
            any(may_be_lent(root) and not is_array for is_array, root in passed)
            or calls.is_hidden_away(may_be_lent)
            or calls.function.signature.prefix[-1] == "ptr"
        ):
            raise Refusal(Obstacle.ALIASING, "it hands its own variables to its calls")

    def _stride(self, key: tuple[str, bool]) -> int:
        calls = self.calls
        steps = (indexed(calls, name) for name in calls.definitions)
        strides = [each.stride for each in steps if each and key in map(self._key, calls.roots(each.array))]
        sizes = [
            each.size or 1 for each in calls.accesses if key in map(self._key, calls.roots(each.address))
        ]
        return max(strides or sizes or [1])

    def _bounds(self, fork: Fork) -> Bounds:
        calls, pair = self.calls, (fork.first, fork.second)
        types = {each.value: each.type for each in calls.function.signature.args}
        kept = {name: [calls.keeps(name, [each]) for each in pair] for name in calls.parameters}
        numbers = [name for name, type in types.items() if type in ("i32", "i64")]
        halves = [
            name for name in types if sum(kept[name]) == 1 and (name in numbers or types[name] == "ptr")
        ]
        for low, high in permutations(halves, 2):
            if kept[low] != kept[high] and (low in numbers) == (high in numbers):
                lows, highs = (
                    [each.values[calls.parameters.index(it)] for each in pair] for it in (low, high)
                )
                return Bounds(low, high, is_inclusive=low in numbers and set(lows).isdisjoint(highs))
        counts = [name for name in numbers if not any(kept[name]) and self._shrinks(name, fork.first)]
        if not counts:
            raise Refusal(Obstacle.DEPENDENCE, "its arguments do not show how it divides its work")
        return Bounds(next((each for each in halves if each in numbers), None), count=counts[0])

    def _shrinks(self, parameter: str, call: Instruction) -> bool:
        """Unlike a depth or a stride."""
        source = self.calls.definitions.get(call.values[self.calls.parameters.index(parameter)])
        is_step = source and source.values[:1] == [parameter] and integer_of(source.values[-1]) is not None
        return bool(source) and not (
            source and is_step and source.opcode in ("add", "mul", "shl", "xor", "and")
        )

    def _fork(self, first: Instruction, second: Instruction) -> Fork | None:
        calls, own = self.calls, first.block.instructions
        if calls.users.get(first.name or ""):
            between = (
                own[own.index(first) + 1 : own.index(second)] if second in own[own.index(first) :] else None
            )
            return None if between is None else self._fork_with_result(first, second, between)
        zone: set[Instruction] = set()
        for block in (pending := [own[own.index(first) + 1 :]]):
            for each in block:
                if each in zone or not (each is second or self._is_idle(each)):
                    break
                zone.add(each)
                if each is second:
                    break
            else:
                following = calls.flow.successors(block[-1].block.label)
                pending += (calls.block(label) for label in following if label in calls.labels)
        return Fork(first, second, frozenset(zone)) if second in zone else None

    def _is_idle(self, each: Instruction) -> bool:
        """Whether it cannot tell if an earlier call has run."""
        is_hint = self.calls.use(each) is Use.HINT and "lifetime" not in each.callee
        return self.calls.is_pure(each) or each.opcode in ("phi", "br") or is_hint

    def _fork_with_result(
        self, first: Instruction, second: Instruction, between: list[Instruction]
    ) -> Fork | None:
        """As in `node->left = build(...); node->right = build(...);`."""
        calls, later, delayed = self.calls, {first.name}, []
        passed = {root for call in calls.calls for each in call.values for root in calls.roots(each)}
        for each in between:
            roots = calls.roots(each.address.value) if each.opcode == "store" and each.values else frozenset()
            is_private = roots and all(map(calls.is_local, roots)) and passed.isdisjoint(roots)
            if not is_private and not self._is_idle(each):
                return None
            if is_private or not later.isdisjoint(each.values):
                later.add(each.name)
                delayed.append(each)
        zone = frozenset((*between, second))
        return Fork(first, second, zone, tuple(delayed)) if later.isdisjoint(second.values) else None
