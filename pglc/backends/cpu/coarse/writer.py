"""Writes one function of a coarse loop around instructions of its iteration."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pglc.backends.cpu.coarse import abi
from pglc.ir.llvm.editing import with_predecessors
from pglc.ir.llvm.excerpt import substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.writer import Manner, Value, Writer, definition, i64, ptr
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.evolution import Count
from pglc.passes.coarse.memory import Access
from pglc.passes.coarse.slicing import DIVISIONS

FAIL, CHUNK = "pglc.fail", "%pglc.chunk"
LIKELY, UNLIKELY = (2000, 1), (1, 2000)
_NEAR_BYTES = 64

Header = Callable[[str, str, Sequence[Operand]], str]  # from a function's type, short name and parameters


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

    def poll(self) -> None:
        flag = self.load("i64", CHUNK, abi.IS_CANCELLED, how=Manner(align=8, order="monotonic"))
        self.require(self.compare("eq", flag, 0))

    def check_window(self, low: str, room: str, is_range: bool, first: str, bytes: str) -> None:
        """That the chunk may read some bytes. `low` and `room` point to the last window found for them."""
        offset, width = self.binary("sub", first, self.load("i64", low)), self.load("i64", room)
        is_inside = self.compare("ult", offset, width)
        if is_range:
            fits = self.compare("ule", bytes, self.binary("sub", width, offset))
            is_inside = self.binary("and", is_inside, fits, "i1")
        with self.unless(is_inside):
            pair = "{ i64, i64 }"
            span = Operand(pair, self.call(pair, "@pglc_find_window", ptr(CHUNK), i64(first), i64(bytes)))
            start, end = self.member(span, 0), self.member(span, 1)
            self.require(self.compare("ne", end, 0))
            width = self.binary("sub", end, start)
            self.store("i64", start, low)
            self.store("i64", width if is_range else self.binary("sub", width, int(bytes) - 1), room)

    def variable(self, type: str, initial: Value | None = None) -> str:
        here, self.lines = self.lines, self.variables
        name = self.alloca(type)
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

    def copy_phi(self, instruction: Instruction, text: str | None = None) -> None:
        labels = {each: f"{each}.end" for each in instruction.incoming}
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


def grouped(body: Values, accesses: Iterable[Access], key: Callable[[Access], object]) -> Sequence[Group]:
    """Those with equal keys may share a group."""
    groups: list[Group] = []
    open_groups: dict[object, Group] = {}
    for (base, offset), each in sorted(
        ((body.base_and_offset(each.address), each) for each in accesses), key=lambda it: it[0]
    ):
        group = open_groups.get((base, key(each)))
        if each.size is None:
            groups.append(Group([each], base, offset, offset, each.bytes))
        elif group and offset <= group.end + (0 if each.writes else _NEAR_BYTES):
            group.accesses.append(each)
            group.end = max(group.end, offset + each.size)
        else:
            groups.append(Group([each], base, offset, offset + each.size))
            open_groups[base, key(each)] = groups[-1]
    return groups
