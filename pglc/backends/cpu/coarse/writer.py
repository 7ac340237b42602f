"""Writes one function of a coarse loop, as LLVM text, around instructions of its iteration."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from pglc.backends.cpu.coarse import abi
from pglc.ir.llvm.editing import with_predecessors
from pglc.ir.llvm.excerpt import substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.evolution import Count
from pglc.passes.coarse.memory import Access
from pglc.passes.coarse.slicing import DIVISIONS

FAIL, CHUNK = "pglc.fail", "%pglc.chunk"
LIKELY, UNLIKELY = (f'!prof !{{!"branch_weights", i32 {a}, i32 {b}}}' for a, b in ((2000, 1), (1, 2000)))
_NEAR_BYTES = 64


class Writer:
    """Each block of the iteration keeps its label, and its branch is in a block of its own, `LABEL.end`."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.blocks: dict[str, list[str]] = {}
        self._numbers = count()
        self.start("pglc.start")

    def fresh(self) -> str:
        return f"pglc.{next(self._numbers)}"

    def start(self, label: str) -> None:
        self.label, self.lines = label, self.blocks.setdefault(label, [])

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def op(self, text: str, name: str | None = None) -> str:
        name = name or f"%{self.fresh()}"
        self.do(f"{name} = {text}")
        return name

    def go(self, label: str) -> None:
        self.do(f"br label %{label}")

    def enter(self, label: str) -> None:
        self.go(label)
        self.start(label)

    def branch(self, condition: str, yes: str, no: str, weights: str = "") -> None:
        self.do(f"br i1 {condition}, label %{yes}, label %{no}{weights and ', '}{weights}")

    def require(self, condition: str) -> None:
        self.branch(condition, following := self.fresh(), FAIL, LIKELY)
        self.start(following)

    def require_call(self, call: str, type: str = "i32") -> str:
        result = self.op(f"call {type} {call}")
        self.require(self.op(f"icmp ne {type} {result}, {'null' if type == 'ptr' else 0}"))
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
        self.require(self.op(f"icmp ule i64 {offset}, {size}"))
        self.require(self.op(f"icmp ule i64 {bytes}, {self.op(f'sub i64 {size}, {offset}')}"))

    def poll(self) -> None:
        flag = self.op(f"load atomic i64, ptr {self.at(CHUNK, abi.IS_CANCELLED)} monotonic, align 8")
        self.require(self.op(f"icmp eq i64 {flag}, 0"))

    def check_window(self, low: str, room: str, is_range: bool, first: str, bytes: str) -> None:
        """That the chunk may read some bytes. `low` and `room` point to the last window found for them."""
        offset, width = self.op(f"sub i64 {first}, {self.load('i64', low)}"), self.load("i64", room)
        is_inside = self.op(f"icmp ult i64 {offset}, {width}")
        if is_range:
            fits = self.op(f"icmp ule i64 {bytes}, {self.op(f'sub i64 {width}, {offset}')}")
            is_inside = self.op(f"and i1 {is_inside}, {fits}")
        with self.unless(is_inside):
            span = self.op(f"call {{ i64, i64 }} @pglc_find_window(ptr {CHUNK}, i64 {first}, i64 {bytes})")
            start, end = (self.op(f"extractvalue {{ i64, i64 }} {span}, {at}") for at in (0, 1))
            self.require(self.op(f"icmp ne i64 {end}, 0"))
            width = self.op(f"sub i64 {end}, {start}")
            self.store("i64", start, low)
            self.store("i64", width if is_range else self.op(f"sub i64 {width}, {int(bytes) - 1}"), room)

    def variable(self, type: str, initial: str | None = None) -> str:
        name = f"%{self.fresh()}"
        self.variables += [
            f"  {name} = alloca {type}",
            *[f"  store {type} {initial}, ptr {name}"] * bool(initial),
        ]
        return name

    def at(self, pointer: str, offset: int | str) -> str:
        return self.op(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset else pointer

    def load(self, type: str, pointer: str, offset: int = 0, name: str | None = None) -> str:
        return self.op(f"load {type}, ptr {self.at(pointer, offset)}", name)

    def store(self, type: str, value: str, pointer: str, offset: int = 0) -> None:
        self.do(f"store {type} {value}, ptr {self.at(pointer, offset)}")

    def integer(self, pointer: str, offset: int | str = 0) -> str:
        address = self.op(f"ptrtoint ptr {pointer} to i64")
        return self.op(f"add i64 {address}, {offset}") if offset else address

    def copy(self, instruction: Instruction, names: Mapping[str, str], name: str | None = None) -> str:
        """Computes it where it may not have been reached, so that nothing about it can be assumed."""
        if instruction.opcode in DIVISIONS:
            divisor, type = names.get(instruction.values[1], instruction.values[1]), instruction.type
            traps = ("0", "-1") if instruction.opcode[0] == "s" else ("0",)
            for each in traps if type[0] == "i" else ():
                self.require(self.op(f"icmp ne {type} {divisor}, {each}"))
        text = substituted(unpromising(instruction), names)
        return self.op(f"add{text[2:]}" if "disjoint" in instruction.flags else text, name)

    def trips(self, count: Count, counter: str, bound: str) -> str:
        """How many more times in a row a loop's test holds, as an i64."""
        type, predicate = count.counter.type, count.predicate
        holds = self.op(f"icmp {predicate} {type} {counter}, {bound}")
        if type == "ptr":
            type, counter, bound = "i64", self.integer(counter), self.integer(bound)
        distance = self.op(f"sub {type} {', '.join((bound, counter)[:: 1 if count.step > 0 else -1])}")
        if predicate[-1] == "t":
            distance = self.op(f"sub {type} {distance}, 1")
        whole = self.widened(
            Operand(type, self.op(f"udiv {type} {distance}, {abs(count.step)}")), "zext", "i64"
        )
        whole = whole if predicate == "ne" else self.op(f"add i64 {whole}, 1")
        return self.op(f"select i1 {holds}, i64 {whole}, i64 0")

    def widened(self, value: Operand, how: str, type: str) -> str:
        return value.value if value.type == type else self.op(f"{how} {value.type} {value.value} to {type}")

    def phi(self, instruction: Instruction, text: str | None = None) -> None:
        labels = {each: f"{each}.end" for each in instruction.incoming}
        self.lines += with_predecessors([text or instruction.text], labels)

    def text(self, header: str, failure: str) -> str:
        blocks = {
            **self.blocks,
            "pglc.start": self.variables + self.blocks["pglc.start"],
            FAIL: [f"  {failure}"],
        }
        return "\n".join(
            [f"{header} {{", *(line for label, own in blocks.items() for line in (f"{label}:", *own)), "}"]
        )


class BodyWriter(Writer):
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
