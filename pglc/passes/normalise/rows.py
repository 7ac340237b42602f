"""Takes a subscript from an index array to stay within its row, and has an inspector make sure of that.

y[i * n + column[k]] += x;   ->   y[i * n + max(0, min(column[k], n - 1))] += x;
"""

from dataclasses import dataclass, replace
from functools import reduce
from math import gcd

from pglc.ir.build import Rewriter, both, extend, index, op, split_address
from pglc.ir.expr import Array, Expr, Index, element, is_op, nodes, var
from pglc.ir.poly import Poly, at_most, canonical, less, poly
from pglc.ir.region import Require
from pglc.ir.stmt import Block, Stmt, Touch, While, transform, walk
from pglc.ir.types import PTR
from pglc.passes.legality.facts import Facts, by_cofactor
from pglc.passes.legality.formulas import known_range
from pglc.passes.normalise.inspector import inspector
from pglc.passes.normalise.widening import Widener


@dataclass(frozen=True, eq=False)
class _InRow(Stmt):
    """`value` must be at least zero here, and less than `length` unless it `is_divided` by that."""

    VALUES = ("value",)
    value: Expr
    length: Expr
    is_divided: bool = False


def with_rows_assumed(block: Block, facts: Facts) -> Block:
    """Only for floating-point arrays, since integer histograms need no rows of their own."""
    stores = (each for stmt in block for each in stmt.stores if each.value.type.kind == "float")
    rows = {each.address: row for each in stores if (row := _row(each.address, facts))}

    def clamped(address: Expr) -> Expr | None:
        if address not in rows:
            return None
        (column, length), (base, offset) = rows[address], split_address(address)
        clamp = op("smax", op("smin", column, canonical(length - 1)), index(0))
        return op("ptradd", base, canonical(Rewriter(before={column: clamp}.get)(offset)))

    def visit(stmt: Stmt) -> Block:
        own = [_check(*rows[each]) for each in nodes(*stmt.values) if each in rows]
        stmt = stmt.map_values(Rewriter(before=clamped))
        return (replace(stmt, head=(*stmt.head, *own)),) if isinstance(stmt, While) else (*own, stmt)

    return transform(block, visit) if rows else block


def _row(address: Expr, facts: Facts) -> tuple[Expr, Poly] | None:
    """The part of a subscript that comes from an index array, and the length of the row that it lies in."""
    offset = poly(split_address(address)[1])
    data = [each for each in offset.atoms if not (isinstance(each, Index) or facts.is_constant(each))]
    if len(data) != 1 or not is_op(column := data[0], "sext", "zext") or known_range(column):
        return None
    is_read = column.loads and all(each.invariant and each.type.kind == "int" for each in column.loads)
    unit = offset.terms.get((column,), 0)
    parts = by_cofactor(offset - poly(column) * unit, facts.is_constant)[0]
    if not is_read or unit <= 0 or len(parts) != 1:
        return None
    ((factor, part),) = parts.items()
    length = (factor * reduce(gcd, part.terms.values(), 0)).divided(unit)
    is_row = length and (length.constant is None or length.constant > 4) and column not in part.atoms
    return (column, length) if length and is_row and facts.notation.is_tame(length.expr()) else None


def _check(column: Expr, length: Poly) -> _InRow:
    """A remainder by the row's length only needs a dividend that is not negative."""
    remainder = column.args[0]
    if is_op(remainder, "srem") and Widener(lambda *_: False).widen(remainder.args[1], True) == length:
        return _InRow(extend(remainder.args[0], signed=True), length.expr(), is_divided=True)
    return _InRow(column, length.expr())


def row_checks(block: Block) -> tuple[Block, Block] | None:
    """The part of the guard that confirms the assumptions, and the block without them. None if it cannot."""
    kinds = dict.fromkeys((each.length, each.is_divided) for each in walk(block) if isinstance(each, _InRow))
    if not kinds:
        return (), block
    rows = {each: Array(var("row", PTR), (index(1),)) for each in kinds}

    def touching(stmt: Stmt) -> Block:
        if not isinstance(stmt, _InRow):
            return (stmt,)
        return (Touch(element(rows[stmt.length, stmt.is_divided], [stmt.value]), 1, None),)

    if not (found := inspector(transform(block, touching), list(rows.values()), set())):
        return None
    statements, ends = found
    tests = [at_most(0, least) for least, _ in ends.values()]
    tests += [less(0 if is_divided else ends[row][1], length) for (length, is_divided), row in rows.items()]
    check = Require(both(*tests), "the subscripts from its index arrays stay within their rows")
    return (*statements, check), transform(block, lambda stmt: () if isinstance(stmt, _InRow) else (stmt,))
