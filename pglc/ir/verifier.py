"""Checks that a region is well formed, so that a pass which breaks it is caught before the next one runs."""

from weakref import WeakSet

from pglc.ir.build import CASTS, COMPARISONS
from pglc.ir.expr import DIVISIONS, Const, Element, Expr, Load, Op, Var, ordered
from pglc.ir.printer import show
from pglc.ir.region import Region, Require
from pglc.ir.stmt import Assign, Block, For, If, Stmt, Store, While, assigned, walk
from pglc.ir.types import BOOL, I64, PTR, Type

_ALIKE = DIVISIONS.union("add sub mul and or xor smin smax umin umax fadd fsub fmul fdiv fma".split())
_verified: WeakSet[Expr | Stmt] = WeakSet()  # both are immutable, and most outlive a pass


class InvalidRegion(Exception):
    """A fault in pglc, never in the user's program."""


def verify(region: Region) -> None:
    blocks = (*region.prologue, *region.guard, *region.body)
    for stmt in blocks:
        _check_types(stmt)
    defined = _check_definitions(blocks, frozenset(region.parameters))
    _expect(defined.issuperset(region.results), "a result is never set")
    _expect(region.constants.isdisjoint(assigned(region.body)), "a constant of the call is assigned")
    _expect(not any(isinstance(each, Require) for each in walk(region.body)), "the body gives the call up")
    _expect(not any(stmt.stores for stmt in region.prologue), "the prologue writes memory")


def _expect(condition: bool, fault: str, where: Expr | None = None) -> None:
    if not condition:
        raise InvalidRegion(f"{fault}: {show(where)}" if where else fault)


def _check_definitions(block: Block, defined: frozenset[Var]) -> frozenset[Var]:
    """Every variable that is read is set on some path before, and an index is read only within its loop."""
    for stmt in block:
        if not (stmt.reads <= defined):
            inside = defined | stmt.assigns if isinstance(stmt, For | While) else defined.union(stmt.targets)
            for value in stmt.values:
                for each in ordered(value.variables - (inside if isinstance(stmt, While) else defined)):
                    _expect(_is_only_kept(each, stmt), "a variable is read but never set before", each)
            for inner in stmt.blocks:
                _check_definitions(inner, inside)
        defined |= stmt.assigns - {stmt.index} if isinstance(stmt, For) else stmt.assigns
    return defined


def _is_only_kept(variable: Var, stmt: Stmt) -> bool:
    """Idle lanes, and parts of a loop that set no last value, leave a variable as it was, even if unset."""
    value = stmt.value if isinstance(stmt, Assign) else None
    is_kept = isinstance(value, Op) and value.opcode == "select" and value.args[2] is variable
    return variable in stmt.targets and (variable.type.lanes > 1 or is_kept)


def _check_types(stmt: Stmt) -> None:
    if stmt in _verified:
        return
    for value in stmt.values:
        _check_expression(value)
    match stmt:
        case Assign():
            _expect(stmt.target.type == stmt.value.type, "a value has not its variable's type", stmt.value)
        case Store():
            _check_access(stmt.address, stmt.value.type, stmt.mask)
        case If() | While() | Require():
            _expect(stmt.condition.type == BOOL, "a condition is not one bit", stmt.condition)
        case For():
            _expect(
                {each.type for each in (stmt.index, *stmt.values)} == {I64}, "a loop's bounds are not i64"
            )
            _expect(stmt.step > 0, "a loop's step is not positive")
            _expect(stmt.index not in assigned(stmt.body), "a loop's body assigns its index", stmt.index)
    for child in stmt.children:
        _check_types(child)
    _verified.add(stmt)


def _check_access(address: Expr, type: Type, mask: Expr | None) -> None:
    _expect(address.type in (PTR, PTR.vector(type.lanes)), "an address is not a pointer", address)
    _expect(mask is None or mask.type == BOOL.vector(type.lanes), "a mask has not one bit a lane", mask)


def _check_expression(node: Expr) -> None:
    if isinstance(node, Const | Var) or node in _verified:
        return
    for arg in node.args:
        _check_expression(arg)
    types = [each.type for each in node.args]
    if isinstance(node, Load):
        _check_access(node.address, node.type, node.mask)
    elif isinstance(node, Element):
        _expect(types == [PTR, *[I64] * len(node.array.strides)], "subscripts do not fit their array", node)
    elif isinstance(node, Op):
        _expect(_is_well_typed(node, types), f"the operands of {node.opcode} have the wrong types", node)
    _verified.add(node)


def _is_well_typed(node: Op, types: list[Type]) -> bool:
    if node.opcode in _ALIKE:
        return set(types) == {node.type} and (node.type.kind == "float") == (node.opcode[0] == "f")
    if node.opcode in COMPARISONS:
        return types[0] == types[1] and node.type == BOOL.vector(types[0].lanes)
    if node.opcode == "select":
        return types[0].scalar == BOOL and types[1:] == [node.type] * 2
    if node.opcode == "ptradd":
        return [each.scalar for each in (node.type, *types)] == [PTR, PTR, I64]
    return node.opcode not in CASTS or len(types) == 1
