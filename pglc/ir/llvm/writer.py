"""Spells what pglc adds to a module: constants, declarations, and instructions one after another.

A *symbol* is a global name without its `@`, and a label has no `%`.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from pglc.ir.build import real
from pglc.ir.llvm.instruction import Operand

Blocks = dict[str, list[str]]
Value = str | int


def i32(value: Value) -> Operand:
    return Operand("i32", str(value))


def i64(value: Value) -> Operand:
    return Operand("i64", str(value))


def ptr(value: str) -> Operand:
    return Operand("ptr", value)


def address_of(symbol: str | None, word: int | None = None) -> Operand:
    """Of a symbol, or of one of its 64-bit words. None gives a null pointer."""
    address = ptr(f"@{symbol}" if symbol else "null")
    return address if word is None else ptr(f"getelementptr (i64, {address}, i64 {word})")


def double(value: float) -> Operand:
    return Operand("double", f"0x{real(value).unsigned:016X}")


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def struct(*members: Operand) -> Operand:
    return Operand(f"{{ {_listed(each.type for each in members)} }}", f"{{ {_listed(members)} }}")


def array_type(length: int, type: str = "i64") -> str:
    return f"[{length} x {type}]"


def array(elements: Sequence[Operand]) -> Operand:
    return Operand(array_type(len(elements), elements[0].type), f"[{_listed(elements)}]")


def global_variable(symbol: str, flags: str, initial: Operand) -> str:
    """`flags` run from the linkage to `global` or `constant`."""
    return f"@{symbol} = {flags} {initial}"


def external_variable(symbol: str, type: str) -> str:
    return f"@{symbol} = external global {type}"


def declaration(prefix: str, symbol: str, *types: str, attributes: str = "") -> str:
    """`prefix` has any visibility, and then the type of the result."""
    return f"declare {prefix} @{symbol}({_listed(types)}) {attributes}".rstrip()


def function_header(prefix: str, name: str, parameters: Iterable[Operand | str], suffix: str = "") -> str:
    """The parts are as in a CallSite."""
    return f"define {prefix} {name}({_listed(parameters)}) {suffix}".rstrip() + " {"


def definition(header: str, blocks: Mapping[str, Iterable[str]]) -> str:
    lines = [line for label, body in blocks.items() for line in (f"{label}:", *body)]
    return "\n".join([header, *lines, "}\n"])


def jump(label: str) -> str:
    return f"  br label %{label}"


class Manner(NamedTuple):
    """How a load or a store is made. One that has an `order` is atomic."""

    align: int | None = None
    order: str | None = None
    is_volatile: bool = False
    alias_scope: int | None = None

    def spelled(self, opcode: str, operands: str) -> str:
        words = [opcode, self.order and "atomic", self.is_volatile and "volatile", operands, self.order]
        scope = "" if self.alias_scope is None else f", !alias.scope !{self.alias_scope}"
        return " ".join(word for word in words if word) + f", align {self.align}" * bool(self.align) + scope


PLAIN, UNALIGNED, VOLATILE = Manner(), Manner(align=1), Manner(is_volatile=True)
ALIGNED, SHARED = Manner(align=8), Manner(align=8, order="unordered")


class Writer:
    """Adds instructions to the end of its `lines`.

    A method returns the name of its result, which is `name` if that is given, and else starts with `prefix`.
    Integers are 64 bits wide unless a `type` says otherwise.
    """

    def __init__(self, prefix: str, blocks: Blocks | None = None) -> None:
        self.prefix, self.blocks = prefix, {} if blocks is None else blocks
        self.label, self.lines = "", list[str]()
        self._numbers = count()

    def fresh(self) -> str:
        return f"{self.prefix}.{next(self._numbers)}"

    def start(self, label: str) -> None:
        """Goes on at the end of a block, which is new unless it is among the `blocks`."""
        self.label, self.lines = label, self.blocks.setdefault(label, [])

    def aside(self) -> list[str]:
        """Goes on in a list of lines, which the caller will put in their place."""
        self.lines = []
        return self.lines

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def op(self, text: str, name: str | None = None) -> str:
        name = name or f"%{self.fresh()}"
        self.do(f"{name} = {text}")
        return name

    def go(self, label: str) -> None:
        self.lines.append(jump(label))

    def enter(self, label: str) -> None:
        self.go(label)
        self.start(label)

    def branch(self, condition: str, yes: str, no: str, odds: tuple[int, int] | None = None) -> None:
        weights = f', !prof !{{!"branch_weights", {_listed(map(i32, odds))}}}' if odds else ""
        self.do(f"br i1 {condition}, label %{yes}, label %{no}{weights}")

    def switch(self, value: Operand, default: str, cases: Iterable[tuple[int, str]]) -> None:
        listed = " ".join(f"{value.type} {number}, label %{label}" for number, label in cases)
        self.do(f"switch {value}, label %{default} [ {listed} ]")

    def ret(self, value: Operand | None = None) -> None:
        self.do(f"ret {value or 'void'}")

    def unreachable(self) -> None:
        self.do("unreachable")

    def phi(self, type: str, *incoming: tuple[Value, str], name: str | None = None) -> str:
        """Each value comes with the label of its predecessor."""
        return self.op(f"phi {type} {_listed(f'[ {value}, %{label} ]' for value, label in incoming)}", name)

    def binary(self, opcode: str, a: Value, b: Value, type: str = "i64", name: str | None = None) -> str:
        return self.op(f"{opcode} {type} {a}, {b}", name)

    def compare(self, predicate: str, a: Value, b: Value, type: str = "i64", name: str | None = None) -> str:
        return self.binary(f"icmp {predicate}", a, b, type, name)

    def select(self, condition: str, a: Value, b: Value, type: str = "i64", name: str | None = None) -> str:
        return self.op(f"select i1 {condition}, {type} {a}, {type} {b}", name)

    def extreme(self, predicate: str, a: str, b: str, type: str = "i64", name: str | None = None) -> str:
        """`a` if it compares so with `b`, and else `b`."""
        return self.select(self.compare(predicate, a, b, type), a, b, type, name)

    def freeze(self, value: Operand, name: str | None = None) -> str:
        return self.op(f"freeze {value}", name)

    def cast(self, opcode: str, value: Operand, type: str, name: str | None = None) -> str:
        is_needless = value.type == type and not name
        return value.value if is_needless else self.op(f"{opcode} {value} to {type}", name)

    def member(self, value: Operand, at: int) -> str:
        return self.op(f"extractvalue {value}, {at}")

    def call(
        self, type: str, callee: str, *arguments: Operand | str, name: str | None = None, suffix: str = ""
    ) -> str:
        """`type` is the result's, or the function's if it is variadic. With no result, the name is empty."""
        text = f"call {type} {callee}({_listed(arguments)}) {suffix}".rstrip()
        if "void" not in type.split():
            return self.op(text, name)
        self.do(text)
        return ""

    def signal_fence(self) -> None:
        self.do('fence syncscope("singlethread") seq_cst')

    def alloca(self, type: str, align: int | None = None, name: str | None = None) -> str:
        return self.op(f"alloca {type}" + f", align {align}" * bool(align), name)

    def at(self, pointer: str, offset: Value, type: str = "i8", name: str | None = None) -> str:
        """An address so many elements further on, of which nothing is promised."""
        is_needless = not offset and not name
        return (
            pointer if is_needless else self.op(f"getelementptr {type}, {ptr(pointer)}, {i64(offset)}", name)
        )

    def element(self, type: str, pointer: str, *indices: Operand, name: str | None = None) -> str:
        """An address within the same object."""
        return self.op(f"getelementptr inbounds {type}, {_listed([ptr(pointer), *indices])}", name)

    def integer(self, pointer: str, offset: Value = 0) -> str:
        address = self.cast("ptrtoint", ptr(pointer), "i64")
        return self.binary("add", address, offset) if offset else address

    def load(
        self, type: str, pointer: str, offset: int = 0, name: str | None = None, how: Manner = PLAIN
    ) -> str:
        return self.op(how.spelled("load", f"{type}, {ptr(self.at(pointer, offset))}"), name)

    def store(self, type: str, value: Value, pointer: str, offset: int = 0, how: Manner = PLAIN) -> None:
        self.do(how.spelled("store", f"{type} {value}, {ptr(self.at(pointer, offset))}"))
