"""The code for divide and conquer: a copy of the function that forks, and the version that starts it."""

from collections.abc import Mapping, Sequence

from pglc.backends.cpu.coarse.writer import FAIL, Bytes, CheckingWriter, Group
from pglc.backends.cpu.recursion.clone import (
    DEPTH,
    HAS_FAILED,
    LEAST_SIZE,
    RECORD,
    RECURSION,
    RELAXED,
    TASK,
    Clone,
    runner,
)
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import Writer, array_type, i64, ptr
from pglc.passes.recursion.division import Array, Division

_MOST_DEPTH = 256  # which bounds what the copies add to the stack
_MOST_ELEMENTS = 1 << 40


def size_of(writer: Writer, division: Division, arguments: Sequence[Operand]) -> str:
    """The elements that a call owns in each array, or else the bytes between its two pointers."""
    bounds, given = division.bounds, dict(zip(division.calls.parameters, arguments, strict=True))
    if bounds.count:
        size = _number(writer, given[bounds.count])
    else:
        low, high = (_number(writer, given[each or ""]) for each in (bounds.low, bounds.high))
        size = writer.binary("add", writer.binary("sub", high, low), int(bounds.is_inclusive))
    return writer.select(writer.compare("ult", size, _MOST_ELEMENTS), size, 0)


def _number(writer: Writer, value: Operand) -> str:
    return writer.integer(value.value) if value.type == "ptr" else writer.cast("sext", value, "i64")


def _parts(
    writer: Writer, division: Division, arguments: Sequence[Operand], loaded: Mapping[Array, str]
) -> dict[Array, Bytes]:
    given, size = (
        dict(zip(division.calls.parameters, arguments, strict=True)),
        size_of(writer, division, arguments),
    )
    low, parts = given.get(division.bounds.low or ""), {}
    for each in division.arrays:
        first = writer.integer(loaded.get(each) or given.get(each.base, ptr(each.base)).value)
        if low and low.type == "ptr":
            parts[each] = first, size if each.base == division.bounds.low else "0"
        else:
            offset = writer.binary("mul", _number(writer, low), each.stride) if low else 0
            parts[each] = writer.binary("add", first, offset), writer.binary("mul", size, each.stride)
    return parts


class _Forker(Clone):
    def __init__(self, division: Division, name: str, settings: str) -> None:
        super().__init__(division.calls, name, len(division.arrays), settings)
        self.division, self.fork = division, division.fork
        self.loaded = {each: f"%pglc.array{at}" for at, each in enumerate(division.arrays) if each.is_loaded}
        self.leading = [RECURSION, DEPTH, TASK, *map(ptr, self.loaded.values())]
        self.record = self.variable(array_type(len(self.loaded) + len(self.arguments) + 1))
        self.pending = self.variable("i64", 0)  # the task that makes the first call
        self.forked = [self.variable(array_type(2)) for _ in division.arrays]
        self.locals = {
            name: (self.variable("i64", 0), self.variable("i64", 0))
            for call in self.calls.calls
            for each in call.values
            for name in sorted(filter(self.calls.is_local, self.calls.roots(each)))
        }
        self.parts = _parts(self, division, self.arguments, self.loaded)
        self.deeper = self.binary("add", DEPTH.value, 1)
        self.require(self.compare("ult", DEPTH.value, _MOST_DEPTH))

    def write_block(self, instructions: list[Instruction], last: Instruction) -> None:
        fork, calls = self.fork, self.calls
        checks = self.groups_in(instructions, calls.outer_accesses)
        sources = (calls.block(label)[-1] for label in calls.flow.predecessors[last.block.label])
        may_be_pending = any(each in fork.zone for each in sources)
        for each in (*instructions, last):
            if may_be_pending and each not in fork.zone:
                self._join()
            may_be_pending = each is fork.first or (each in fork.zone and each is not fork.second)
            for group in checks.get(each, ()):
                self._check(group)
            if each in calls.calls:
                self._call(each)
            elif each is not last and each not in fork.delayed:
                self.keep(each)
                self._note_extent(each)

    def give_up(self) -> None:
        self._join()

    def _note_extent(self, each: Instruction) -> None:
        if each.name in self.locals:
            for value, variable in zip(self.extent(self.calls, each), self.locals[each.name], strict=True):
                self.store("i64", value, variable)

    def _check(self, group: Group) -> None:
        if array := self.division.array_of(group.base):
            own = self.bytes_of(group)
            is_held = self._holds(self.parts[array], own)
            may_be_empty = group.end == group.first
            self.require(
                self.binary("or", is_held, self.compare("eq", own[1], 0), "i1") if may_be_empty else is_held
            )
        else:
            self.require_unwritten(group)

    def _holds(self, outer: Bytes, inner: Bytes) -> str:
        """In the form that leaves one comparison inside a loop."""
        fits = self.compare("ule", inner[1], outer[1])
        room = self.select(fits, self.binary("add", self.binary("sub", outer[1], inner[1]), 1), 0)
        return self.compare("ult", self.binary("sub", inner[0], outer[0]), room)

    def _call(self, call: Instruction) -> None:
        parts = _parts(self, self.division, call.operands, self.loaded).values()
        own = [(self.load("i64", first), self.load("i64", count)) for first, count in self.locals.values()]
        for each in parts:
            is_owned = self.compare("eq", each[1], 0)
            for outer in (*self.parts.values(), *own):
                is_owned = self.binary("or", is_owned, self._holds(outer, each), "i1")
            self.require(is_owned)
        if call is self.fork.first:
            self._fork(call, list(parts))
            return
        if call is self.fork.second:
            self._join_unless_apart(list(parts))
        self._recurse(call, call.name)
        if call is self.fork.second:
            self._join()
        self._stop_if_failed()
        if call is self.fork.second and self.calls.users.get(first := self.fork.first.name or ""):
            self.load(self.result, self.record, 8 * (len(self.loaded) + len(self.arguments)), first)
            self.lines += (each.text for each in self.fork.delayed)

    def _recurse(self, call: Instruction, name: str | None) -> str:
        leading = RECURSION, i64(self.deeper), *self.leading[2:]
        return self.call(self.result, self.name, *leading, *call.operands, name=name)

    def _stop_if_failed(self) -> None:
        self.require(self.compare("eq", self.load("i64", RECURSION.value, HAS_FAILED, how=RELAXED), 0))

    def _fork(self, call: Instruction, parts: Sequence[Bytes]) -> None:
        words = [*self.leading[3:], *call.operands]
        size = size_of(self, self.division, call.operands)
        with self.unless(self.compare("slt", size, self.load("i64", RECURSION.value, LEAST_SIZE))):
            self.fill(self.record, words)
            for part, variables in zip(parts, self.forked, strict=True):
                self.fill(variables, [i64(each) for each in part])
            task = self.call("i64", "@pglc_fork", RECURSION, ptr(self.record), i64(self.deeper), TASK)
            self.store("i64", task, self.pending)
        direct, after = self.fresh(), self.fresh()
        self.branch(self.compare("eq", self.load("i64", self.pending), 0), direct, after)
        self.start(direct)
        if result := self._recurse(call, None):
            self.store(self.result, result, self.record, 8 * len(words))
        self._stop_if_failed()
        self.enter(after)

    def _join_unless_apart(self, parts: Sequence[Bytes]) -> None:
        with self.unless(self.compare("eq", self.load("i64", self.pending), 0)):
            are_apart = "true"
            for forked in self.forked:
                other = self.load("i64", forked), self.load("i64", forked, 8)
                for each in parts:
                    are_apart = self.binary("and", are_apart, self.are_apart(each, other), "i1")
            with self.unless(are_apart):
                self._join()

    def _join(self) -> None:
        task, is_failing = self.load("i64", self.pending), self.label == FAIL
        with self.unless(self.compare("eq", task, 0)):
            self.call("void", "@pglc_join", RECURSION, i64(task))
            self.store("i64", 0, self.pending)
            if not is_failing:
                self._stop_if_failed()


def dividing(division: Division, symbol: str, settings: str, writer: CheckingWriter) -> tuple[list[str], str]:
    """Returns the functions, and the version's answer. `writer` is in that version."""
    forker = _Forker(division, f"@{symbol}.checked", settings)
    types = [*("ptr" for _ in forker.loaded), *(each.type for each in forker.arguments)]
    run = runner(f"@{symbol}.run", forker.name, [RECURSION, DEPTH, TASK], [forker.result, *types], settings)
    arguments = [
        Operand(it.type, writer.load(it.type, RECORD.value, 8 * at)) for at, it in enumerate(forker.arguments)
    ]
    loaded = {each: writer.load("ptr", each.base) for each in forker.loaded}
    for at, part in enumerate(_parts(writer, division, arguments, loaded).values()):
        for word, value in enumerate(part, 2 * at):
            writer.store("i64", value, RECURSION.value, 8 * word)
    record = writer.variable(array_type(len(types) + 1))
    for at, each in enumerate((*map(ptr, loaded.values()), *arguments)):
        writer.store(*each, record, 8 * at)
    size = i64(size_of(writer, division, arguments))
    ran = writer.call(
        "i32", "@pglc_divide", ptr("%pglc.call"), RECURSION, ptr(f"@{symbol}.run"), ptr(record), size
    )
    writer.store("i64", writer.load("i64", record, 8 * len(types)), RECORD.value, 8 * len(arguments))
    return [forker.function(), run], ran
