"""Expressions: the side-effect-free values of a region.

Equal expressions are one object, so `is` compares them and a value used twice is a shared node. No
expression is ever poison: integers wrap, and only a load or a division can trap. Sets of expressions
iterate in no fixed order; use `ordered` wherever the order can reach the output.
"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from enum import Flag, auto
from itertools import count
from operator import attrgetter
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary
from zlib import crc32

from pglc.ir import work
from pglc.ir.remarks import Location
from pglc.ir.types import I64, PTR, Type

_numbers = count()
_SERIAL = attrgetter("serial")
_NONE: frozenset[Any] = frozenset()


class Promise(Flag):
    """What the source language guarantees or allows about one operation."""

    NONE = 0
    NO_SIGNED_WRAP = auto()
    NO_UNSIGNED_WRAP = auto()
    REASSOCIATE = auto()
    NO_NANS = auto()

    __hash__ = object.__hash__  # an enumeration's own is written in Python


@dataclass(frozen=True)
class Tag:
    """The C type that an access goes through, from clang's type-based alias metadata.

    `types` runs from the scalar type up to, but without, `char`. `member` is the enclosing struct and the
    access's offset in it. A pointer that is loaded lies in one of the `objects`, as in a Provenance.
    """

    types: tuple[str, ...]
    member: tuple[str, int] | None = None
    objects: frozenset[tuple[str, ...]] | None = None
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
    """`number` is unique, and `serial` gives the order of creation within a region.

    An expression with none of a region's variables may have been made for any region, so its `serial` is
    negative and follows from its contents. Any other lives as long as its operands do, among their `users`.
    So what is made of a region depends neither on the regions before it nor on the garbage collector.
    """

    type: Type
    args: tuple["Expr", ...]
    number: int = field(init=False)
    serial: int = field(init=False)
    users: dict[tuple[Any, ...], "Expr"] | None = field(init=False)
    variables: frozenset["Var"] = field(init=False)
    loads: frozenset["Load"] = field(init=False)
    traps: bool = field(init=False)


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

    def __post_init__(self) -> None:
        number, own = next(_numbers), frozenset((self,))
        vars(self).update(number=number, serial=number, users={}, variables=own, loads=_NONE, traps=False)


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
    and on vectors `broadcast`, `iota`, `any`, `bits`, `extract`, `elements`, `join`, `reduce.*`
    and `shuffle`.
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
_Variable = TypeVar("_Variable", bound=Var)
_common: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()
_recent: deque[Expr] = deque(maxlen=20_000)  # or most constants would be made again and again
_FIRST, _LEVEL = -1 << 62, 1 << 36
OWN_FIELDS = {
    kind: tuple(each.name for each in fields(kind) if each.init) for kind in (Const, Op, Load, Element)
}
STANDING: dict[str, Var] = {}


def intern(kind: type[_Node], *values: Any) -> _Node:
    """`values` are the kind's OWN_FIELDS."""
    work.step()
    table: Any = _common
    for arg in values[1]:
        if arg.users is not None:
            table = arg.users
            break
    node: _Node | None = table.get(values)
    if node is None:
        node = table[values] = _made(kind, values, table is _common)
    return node


def _made(kind: Any, values: tuple[Any, ...], is_common: bool) -> Any:
    """A tenth of a compile would go to a frozen dataclass's constructor."""
    node = object.__new__(kind)
    own, args = vars(node), values[1]
    own.update(zip(OWN_FIELDS[kind], values, strict=True))
    variables, loads, traps = _NONE, _NONE, False
    if kind is Load:
        loads, traps = frozenset((node,)), True
    elif kind is Element:
        args, traps = args + node.array.strides, node.array.row_pointers > 0
    elif kind is Op and values[2] in DIVISIONS:
        traps = node.may_divide_by_zero
    for arg in args:
        variables = arg.variables if variables <= arg.variables else variables | arg.variables
        if arg.traps:
            loads, traps = arg.loads if loads <= arg.loads else loads | arg.loads, True
    own["number"] = own["serial"] = next(_numbers)
    own["variables"], own["loads"], own["traps"] = variables, loads, traps
    own["users"] = None if is_common else {}
    if is_common:
        detail = crc32(values[2].encode()) if kind is Op else values[2] if kind is Const else 0
        below = [each.serial for each in args]
        own["serial"] = _common_serial(max(below, default=_FIRST), hash((detail, values[0].bits, *below)))
        _recent.append(node)
    return node


def _common_serial(after: int, digest: int) -> int:
    return (after | _LEVEL - 1) + 1 + digest % _LEVEL


def standing(variable: _Variable) -> _Variable:
    """For a variable that all regions share, and that its name identifies."""
    assert variable.name not in STANDING
    STANDING[variable.name] = variable
    vars(variable).update(serial=_common_serial(_FIRST, crc32(variable.name.encode())), users=None)
    return variable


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
    """Operands before their users, and the same in every run."""
    return sorted(exprs, key=_SERIAL)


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
