"""Expressions: the side-effect-free values of a region.

Equal expressions are one object, so `is` compares them and a value used twice is a shared node. No
expression is ever poison: integers wrap, and only a load or a division can trap. Sets of expressions
iterate in no fixed order; use `ordered` wherever the order can reach the output.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from itertools import count
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from pglc.ir import work
from pglc.ir.remarks import Location
from pglc.ir.types import I64, PTR, Type

_serials = count()


class Promise(Flag):
    """What the source language guarantees or allows about one operation."""

    NONE = 0
    NO_SIGNED_WRAP = auto()
    NO_UNSIGNED_WRAP = auto()
    REASSOCIATE = auto()
    NO_NANS = auto()


@dataclass(frozen=True)
class Tag:
    """The C type that an access goes through, from clang's type-based alias metadata.

    `types` runs from the scalar type up to, but without, `char`. `member` is the enclosing struct and the
    access's offset in it.
    """

    types: tuple[str, ...]
    member: tuple[str, int] | None = None
    name: str = field(default="", compare=False)  # of the member, if it is known
    position: Location | None = field(default=None, compare=False, repr=False)  # of the access, for remarks


# Of a Touch that only shows a pointer to the guard, since a call may reach errno through it.
ERRNO_TAG = Tag(("errno",))


def tags_disjoint(first: Tag | None, second: Tag | None) -> bool:
    """Whether neither access can read what the other writes. One may still overwrite the other's memory."""
    if first is None or second is None or not first.types or not second.types:
        return False
    are_unlike = first.types[0] not in second.types and second.types[0] not in first.types
    return are_unlike or are_other_members(first, second)


def are_other_members(first: Tag | None, second: Tag | None) -> bool:
    """Whether two accesses are to different members of one type of struct, and so share no byte."""
    if first is None or second is None or first.member is None or second.member is None:
        return False
    return first.member[0] == second.member[0] and first.member[1] != second.member[1]


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    type: Type
    args: tuple["Expr", ...]
    serial: int = field(init=False)
    variables: frozenset["Var"] = field(init=False)
    loads: frozenset["Load"] = field(init=False)
    traps: bool = field(init=False)

    def __post_init__(self) -> None:
        variables: frozenset[Var] = frozenset((self,)) if isinstance(self, Var) else frozenset()
        loads: frozenset[Load] = frozenset((self,)) if isinstance(self, Load) else frozenset()
        traps = bool(loads) or (isinstance(self, Op) and self.may_divide_by_zero)
        traps = traps or (isinstance(self, Element) and self.array.row_pointers > 0)
        for arg in self.args + (self.array.strides if isinstance(self, Element) else ()):
            variables = arg.variables if variables <= arg.variables else variables | arg.variables
            loads = arg.loads if loads <= arg.loads else loads | arg.loads
            traps = traps or arg.traps
        self.__dict__.update(serial=next(_serials), variables=variables, loads=loads, traps=traps)


@dataclass(frozen=True, eq=False, repr=False)
class Const(Expr):
    """`value` is signed, except that true is 1. For a float it is the bit pattern."""

    value: int

    @property
    def unsigned(self) -> int:
        return self.value % (1 << self.type.bits)


@dataclass(frozen=True, eq=False, repr=False)
class Var(Expr):
    """A parameter, a loop index or an assignable scalar. `name` is for people, and need not be unique.

    `position` is where the source computes its next value.
    """

    name: str
    position: Location | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Index(Var):
    """The counter of a loop or of tiles: 64 bits wide, and never near the ends of that range."""


DIVISIONS = frozenset({"sdiv", "udiv", "srem", "urem"})


@dataclass(frozen=True, eq=False, repr=False)
class Op(Expr):
    """`opcode` is LLVM's name for the instruction, intrinsic or comparison predicate.

    A floating-point predicate has an `f` in front. Besides those there are `ptradd` (in bytes), `ptrdiff`,
    `floordiv` and `floormod`; the runtime's `readable`, `disjoint`, `threads`, `worker` and `workspace`;
    `errno`, which is the address of that; `freeze`, which hides a value from the analysis;
    and on vectors `broadcast`, `iota`, `any`, `bits`, `extract`, `elements`, `reduce.*` and `shuffle`.
    """

    opcode: str
    promise: Promise

    @property
    def may_divide_by_zero(self) -> bool:
        if self.opcode not in DIVISIONS:
            return False
        divisor = self.args[1]
        if is_op(divisor, "smax") and isinstance(least := divisor.args[1], Const):
            return least.value <= 0
        return not isinstance(divisor, Const) or divisor.value in (0, -1)


@dataclass(frozen=True, eq=False, repr=False)
class Load(Expr):
    """Memory as it is when the statement that holds this runs.

    A vector comes from consecutive elements, or from a vector of addresses. Lanes outside `mask` are zero,
    and their memory is not touched. An `invariant` load reads memory that the region never writes.
    """

    align: int
    tag: Tag | None
    invariant: bool

    @property
    def address(self) -> Expr:
        return self.args[0]

    @property
    def mask(self) -> Expr | None:
        return self.args[1] if len(self.args) > 1 else None


@dataclass(frozen=True, eq=False)
class Array:
    """Memory that, while the guard holds, shares no written byte with any other array.

    Different subscripts name different elements. `strides` are in bytes, outermost first; the last is a
    constant, and one access may span several such units. With `row_pointers`, the first subscript picks a
    pointer from a table that starts `table_offset` bytes from `base`, and the others count from that pointer.
    With two of them, as in a `double ***`, that pointer leads to another table, for the second subscript.
    """

    base: Var
    strides: tuple[Expr, ...]
    row_pointers: int = 0
    table_offset: int = 0

    @property
    def unit_bytes(self) -> int:
        return cast(Const, self.strides[-1]).value


@dataclass(frozen=True, eq=False, repr=False)
class Element(Expr):
    """The address of an element. `args` are the array's base and then the 64-bit subscripts."""

    array: Array

    @property
    def subscripts(self) -> tuple[Expr, ...]:
        return self.args[1:]


_Node = TypeVar("_Node", bound=Expr)
_interned: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


def intern(kind: type[_Node], *fields: Any) -> _Node:
    work.step()
    key = (kind, *fields)
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = kind(*fields)
    return cast(_Node, node)


def allow_deep_walks() -> None:
    """Walks recurse along chains of operations, which only the size of a loop bounds."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 12_000))


def var(name: str, type: Type, position: Location | None = None) -> Var:
    """A new variable, unlike any other."""
    return Var(type, (), name, position)


def new_index(name: str) -> Index:
    return Index(I64, (), name)


def twin(original: Var) -> Var:
    """A new variable of the same kind."""
    return type(original)(original.type, (), original.name, original.position)


def const(value: int, type: Type) -> Const:
    half = 1 << (type.bits - 1)
    return intern(Const, type, (), value & 1 if type.bits == 1 else (value + half) % (2 * half) - half)


def load(
    type: Type,
    address: Expr,
    align: int,
    tag: Tag | None = None,
    invariant: bool = False,
    mask: Expr | None = None,
) -> Load:
    return intern(Load, type, (address,) if mask is None else (address, mask), align, tag, invariant)


def element(array: Array, subscripts: Iterable[Expr], base: Expr | None = None) -> Element:
    return intern(Element, PTR, (base or array.base, *subscripts), array)


def is_op(expr: Expr, *opcodes: str) -> bool:
    return isinstance(expr, Op) and expr.opcode in opcodes


def ordered(exprs: Iterable[_Node]) -> list[_Node]:
    """In the order of creation, which is the same in every run."""
    return sorted(exprs, key=lambda expr: expr.serial)


def nodes(*roots: Expr) -> Iterator[Expr]:
    """Each distinct node under the roots, once, users before their operands' first visit."""
    seen: set[Expr] = set()
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending.extend(reversed(node.args))
