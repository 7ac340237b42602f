"""Writes one function of a coarse loop around instructions of its iteration."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pglc.backends.cpu.coarse import abi
from pglc.ir.expr import DIVISIONS
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.editing import with_predecessors
from pglc.ir.llvm.excerpt import substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import Manner, Value, Writer, definition, i64, ptr
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.evolution import Count
from pglc.passes.coarse.memory import Access
from pglc.passes.coarse.ranges import step_in_loop

FAIL, CHUNK = "pglc.fail", "%pglc.chunk"
LIKELY, UNLIKELY = (2000, 1), (1, 2000)
_NEAR_BYTES = 64
SPAN = "{ i64, i64 }"  # a pglc_span

Bytes = tuple[str, str]  # the first address as an integer, and a count
Span = Callable[[str, str], None]  # takes the first address as an integer, and the bytes
Header = Callable[[str, str, Sequence[Operand]], str]  # from a function's type, short name and parameters


def end_of(label: str) -> str:
    """The label may be in quotes, as those from a lambda are."""
    return f'{label[:-1]}.end"' if label[-1] == '"' else f"{label}.end"


class CheckingWriter(Writer):
    """Each block of the iteration keeps its label, and its branch is in a block of its own, `LABEL.end`."""

    def __init__(self) -> None:
        super().__init__("pglc")
        self.variables: list[str] = []
        self.start("pglc.start")

    def require(self, condition: str) -> None:
        self.branch(condition, following := self.fresh(), FAIL, LIKELY)
        self.start(following)

    def require_call(self, callee: str, *arguments: Operand, type: str = "i32") -> str:
        result = self.call(type, callee, *arguments)
        self.require(self.compare("ne", result, "null" if type == "ptr" else 0, type))
        return result

    @contextmanager
    def unless(self, condition: str) -> Iterator[None]:
        """For what is seldom needed."""
        rare, following = self.fresh(), self.fresh()
        self.branch(condition, following, rare, LIKELY)
        self.start(rare)
        yield
        self.enter(following)

    def require_within(self, offset: str, bytes: str, size: str) -> None:
        self.require(self.compare("ule", offset, size))
        self.require(self.compare("ule", bytes, self.binary("sub", size, offset)))

    def are_apart(self, one: Bytes, other: Bytes) -> str:
        gaps = (
            self.compare("uge", self.binary("sub", a[0], b[0]), b[1]) for a, b in ((one, other), (other, one))
        )
        return self.binary("and", next(gaps), next(gaps), "i1")

    def poll(self) -> None:
        flag = self.load("i64", CHUNK, abi.IS_CANCELLED, how=Manner(align=8, order="monotonic"))
        self.require(self.compare("eq", flag, 0))

    def check_window(
        self,
        low: str,
        room: str,
        is_range: bool,
        first: str,
        bytes: str,
        find: Callable[[str, str], Operand] | None = None,
    ) -> None:
        """That the chunk may read some bytes. `low` and `room` point to the last window found for them."""
        offset, width = self.binary("sub", first, self.load("i64", low)), self.load("i64", room)
        is_inside = self.compare("ult", offset, width)
        if is_range:
            fits = self.compare("ule", bytes, self.binary("sub", width, offset))
            is_inside = self.binary("and", is_inside, fits, "i1")
        with self.unless(is_inside):
            span = (find or self._find_window)(first, bytes)
            start, end = self.member(span, 0), self.member(span, 1)
            self.require(self.compare("ne", end, 0))
            width = self.binary("sub", end, start)
            self.store("i64", start, low)
            self.store("i64", width if is_range else self.binary("sub", width, int(bytes) - 1), room)

    def _find_window(self, first: str, bytes: str) -> Operand:
        return Operand(SPAN, self.call(SPAN, "@pglc_find_window", ptr(CHUNK), i64(first), i64(bytes)))

    def variable(
        self, type: str, initial: Value | None = None, align: int | None = None, name: str | None = None
    ) -> str:
        here, self.lines = self.lines, self.variables
        name = self.alloca(type, align, name)
        if initial is not None:
            self.store(type, initial, name)
        self.lines = here
        return name

    def copy(self, instruction: Instruction, names: Mapping[str, str], name: str | None = None) -> str:
        """Computes it where it may not have been reached, so that nothing about it can be assumed."""
        if instruction.opcode in DIVISIONS:
            divisor, type = names.get(instruction.values[1], instruction.values[1]), instruction.type
            traps = ("0", "-1") if instruction.opcode[0] == "s" else ("0",)
            for each in traps if type[0] == "i" else ():
                self.require(self.compare("ne", divisor, each, type))
        text = substituted(unpromising(instruction), names)
        return self.op(f"add{text[2:]}" if "disjoint" in instruction.flags else text, name)

    def trips(self, count: Count, counter: str, bound: str) -> str:
        """How many more times in a row a loop's test holds, as an i64."""
        type, predicate = count.counter.type, count.predicate
        holds = self.compare(predicate, counter, bound, type)
        if type == "ptr":
            type, counter, bound = "i64", self.integer(counter), self.integer(bound)
        high, low = (bound, counter) if count.step > 0 else (counter, bound)
        distance = self.binary("sub", high, low, type)
        if predicate[-1] == "t":
            distance = self.binary("sub", distance, 1, type)
        whole = self.cast("zext", Operand(type, self.binary("udiv", distance, abs(count.step), type)), "i64")
        return self.select(holds, whole if predicate == "ne" else self.binary("add", whole, 1), 0)

    def extent(self, values: Values, source: Instruction) -> tuple[str, str]:
        """The start and the size of a variable or an allocation."""
        size = str(values.layout.size(source.element_type)) if source.opcode == "alloca" else "1"
        for each in source.operands:
            size = self.binary("mul", size, self.cast("zext", each, "i64"))
        return self.integer(source.name or ""), size

    def copy_phi(self, instruction: Instruction, text: str | None = None) -> None:
        labels = {each: end_of(each) for each in instruction.incoming}
        self.lines += with_predecessors([text or instruction.text], labels)

    def text(self, header: str) -> str:
        """The whole function, once its block FAIL is written."""
        self.blocks["pglc.start"][:0] = self.variables
        return definition(header, self.blocks).rstrip()


class BodyWriter(CheckingWriter):
    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body = body

    def load_fixed(self, values: str) -> None:
        """Gives the iteration's parameters, other than its state, their own names."""
        for at, each in enumerate(self.body.fixed, len(self.body.state)):
            self.load(each.type, values, 8 * at, each.value)

    def recomputed(self, value: str, names: dict[str, str]) -> str:
        """Computes a value here, from the parameters and from those in `names`."""
        if value not in names and (source := self.body.definitions.get(value)):
            for each in source.values:
                self.recomputed(each, names)
            names[value] = self.copy(source, names)
        return names.get(value, value)

    def terminator(self, label: str) -> str:
        """A block's branch, with its stops sent to FAIL."""
        body = self.body
        stops = {
            f"%{each}": f"%{FAIL}" for each in body.flow.successors(label) if each not in body.whole.blocks
        }
        return substituted(body.block(label)[-1].text, stops)


@dataclass
class Group:
    """Accesses at nearby offsets from one `base`. They span from `first` to `end`, plus any `bytes`."""

    accesses: list[Access]
    base: str
    first: int
    end: int
    bytes: str = "0"

    @property
    def earliest(self) -> Access:
        return min(
            self.accesses, key=lambda each: each.instruction.block.instructions.index(each.instruction)
        )


def grouped(
    body: Values, accesses: Iterable[Access], key: Callable[[Access], object], gap: int = _NEAR_BYTES
) -> Sequence[Group]:
    """Those with equal keys may share a group. Reads in one may be up to `gap` bytes apart."""
    groups: list[Group] = []
    open_groups: dict[object, Group] = {}
    for (base, offset), each in sorted(
        ((body.base_and_offset(each.address), each) for each in accesses), key=lambda it: it[0]
    ):
        group = open_groups.get((base, key(each)))
        if each.size is None:
            groups.append(Group([each], base, offset, offset, each.bytes))
        elif group and offset <= group.end + (0 if each.writes else gap):
            group.accesses.append(each)
            group.end = max(group.end, offset + each.size)
        else:
            groups.append(Group([each], base, offset, offset + each.size))
            open_groups[base, key(each)] = groups[-1]
    return groups


class ChunkWriter(BodyWriter):
    """`before` has the checks to write ahead of an instruction, or at the end of a block."""

    def __init__(self, checks: Checks) -> None:
        super().__init__(checks.body)
        self.checks, self.memory = checks, checks.memory
        self.before: dict[Instruction | str, list[Callable[[], None]]] = {}

    def span(self, group: Group, names: dict[str, str], trips: str, step: int, span: Span) -> None:
        """Of the group now and in so many more trips. `names` has the values that it starts from."""
        reach = self.binary("mul", trips, abs(step))
        start = self.integer(self.recomputed(group.base, names), group.first)
        size = self.binary("add", reach, group.end - group.first)
        span(start if step >= 0 else self.binary("sub", start, reach), size)

    def ahead_of(self, loop: Loop) -> tuple[dict[str, str], str]:
        """In its preheader: the values that a counted loop starts from, and its trips after the first."""
        body = self.body
        count = self.memory.evolution.count(loop)
        assert count
        names = {name: name for name, each in body.definitions.items() if each.block.label not in loop.blocks}
        names |= {
            each.name or "": each.incoming[body.preheader(loop)].value
            for each in body.function.blocks[loop.header].phis
        }
        trips = self.trips(
            count, *(self.recomputed(each, names) for each in (count.counter.value, count.bound))
        )
        return names, trips

    def step(self, group: Group) -> int | None:
        return step_in_loop(self.memory, group.accesses[0]) if group.bytes == "0" else None

    def check(self, group: Group, span: Span, is_exact: bool = False) -> None:
        """Once before the loop around the group, where its range is known there, or else each time."""
        body, first = self.body, group.earliest
        loop, step = body.loops_around(first.label)[-1], self.step(group)
        size = group.end - group.first

        def each_time() -> None:
            span(self.integer(group.base, group.first), group.bytes if group.bytes != "0" else str(size))

        def at_once() -> None:
            assert step is not None
            names, trips = self.ahead_of(loop)
            self.span(group, names, trips, step, span)

        if step is None or (is_exact and not body.flow.dominates(first.label, loop.latches[0])):
            self.before.setdefault(first.instruction, []).insert(0, each_time)
        else:
            self.before.setdefault(body.preheader(loop), []).append(at_once)
