"""The patterns in which a loop's iterations step through memory, beyond one element after another."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from pglc.ir.expr import Const, Element, Expr, Load, Op, Var
from pglc.ir.poly import base_and_offset, byte_offset, poly
from pglc.ir.stmt import Block, For, Store, invokes
from pglc.ir.types import Type

_Access = TypeVar("_Access", bound=Load | Store)

_SHARING_LANES = (2, 4, 8)  # that may read one element, as in `metric[state / 2]`
_LEAST_PERIOD = 16


def type_of(access: Load | Store) -> Type:
    return access.value.type if isinstance(access, Store) else access.type


def record_of(access: _Access, accesses: Iterable[_Access], count: int) -> list[_Access] | None:
    """`count` accesses of one type to neighbouring elements, such as the parts of a complex number."""
    base, offset = base_and_offset(access.address)
    type, at = type_of(access), dict[int | None, _Access]()
    for each in (access, *accesses):
        other, position = base_and_offset(each.address)
        if other is base and type_of(each) == type:
            at.setdefault((position - offset).constant, each)
    before = next(steps for steps in range(len(at)) if -(steps + 1) * type.bytes not in at) % count
    wanted = [(each - before) * type.bytes for each in range(count)]
    return [at[each] for each in wanted] if all(each in at for each in wanted) else None


def may_wait_for_last(record: Sequence[Store], block: Block) -> bool:
    """Whether nothing between the stores of a record can touch a field that is already stored."""
    waiting: list[Store] = []
    for stmt in block[min(map(block.index, record)) : max(map(block.index, record)) + 1]:
        others: list[Load | Store] = [*stmt.loads, *(each for each in stmt.stores if each not in record)]
        if stmt.has_loops or stmt.assigns & record[0].address.variables or invokes([stmt]):
            return False
        if any(_may_overlap(a, b, len(record)) for a in waiting for b in others):
            return False
        waiting += (each for each in record if each is stmt)
    return True


def _may_overlap(field: Store, other: Load | Store, fields: int) -> bool:
    if isinstance(other, Load) and other.invariant:
        return False
    if not (isinstance(field.address, Element) and isinstance(other.address, Element)):
        return True
    if field.address.array is not other.address.array:
        return False
    size, gap = type_of(field).bytes, byte_offset(other.address) - byte_offset(field.address)
    is_other_field = size <= gap.offset % (fields * size) <= fields * size - type_of(other).bytes
    return not is_other_field or (gap - gap.offset).divided(fields * size) is None


def piecewise_slope(node: Expr, index: Var) -> int | None:
    """For `x / d` or `x % d` that is simple within a strip of SIMD lanes, the slope of `x`."""
    match node:
        case Op(opcode="floordiv" | "floormod", args=(dividend, Const() as divisor)):
            slope = (poly(dividend).slope(index) or poly(0)).constant or 0
            if node.opcode == "floordiv":
                return slope if slope == 1 and divisor.value in _SHARING_LANES else None
            return slope if slope > 0 and divisor.value >= slope * _LEAST_PERIOD else None
    return None


def is_butterfly(loop: For) -> bool:
    """Whether a loop pairs elements that lie as far apart as it is long. Then it comes in every length."""
    length = (poly(loop.upper) - loop.lower).expr().variables
    places = dict.fromkeys(base_and_offset(each.address) for each in loop.stores) if length else {}
    return any(a is b and (x - y).expr().variables == length for (a, x), (b, y) in combinations(places, 2))
