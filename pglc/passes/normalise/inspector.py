"""Finds at run time which part of an array a loop reaches, where that depends on its data.

for (k...) y[i] += a[k] * x[col[k]];   ->   for (k...) { least = min(least, col[k]); most = max(...); }
"""

from collections.abc import Set
from dataclasses import replace

from pglc.ir.build import index, op, substitution
from pglc.ir.dataflow import fresh_copy
from pglc.ir.expr import Array, Element, Expr, Op, Var, is_op, nodes, var
from pglc.ir.places import mutable_accesses
from pglc.ir.poly import at_most, byte_offset, canonical, less, poly
from pglc.ir.region import Require
from pglc.ir.stmt import (
    Assign,
    Block,
    Call,
    For,
    Invoke,
    Local,
    Stmt,
    Store,
    Touch,
    While,
    assigned,
    loaded,
    transform,
    used,
    walk,
    when,
)
from pglc.ir.types import I64
from pglc.passes.transform.simplify import without_dead_code

_FAR = 1 << 50
_MOST_SPREAD, _FREE_TRIPS = 16, 4096  # of one pass over an index array, against the parts that the loop reads


def inspector(
    body: Block, arrays: list[Array], doubtful: Set[Array]
) -> tuple[Block, dict[Array, tuple[Var, Var]]] | None:
    """Statements without effects that leave each array's first and last byte offset in two variables.

    None if the addresses depend on anything that the loop writes, or on `doubtful` arrays, which it might.
    """
    ends = {array: (var("least", I64), var("most", I64)) for array in arrays}

    def sliced(stmt: Stmt) -> Block:
        own = (stmt.map_blocks(lambda _: ()),)
        notes: list[Stmt] = []
        for access in mutable_accesses(own):
            if isinstance(access.address, Element) and access.address.array in ends:
                (least, most), offset = ends[access.address.array], byte_offset(access.address)
                notes.append(Assign(least, op("smin", least, offset.expr())))
                notes.append(Assign(most, op("smax", most, canonical(offset + (access.bytes - 1)))))
        if isinstance(stmt, While):
            return (replace(stmt, head=(*stmt.head, *notes)),)
        if isinstance(stmt, Store | Touch):
            return tuple(notes)
        return (*notes, replace(stmt, sets_errno=False) if isinstance(stmt, Call | Invoke) else stmt)

    results = {each for pair in ends.values() for each in pair}
    statements = without_dead_code(transform(body, sliced), results)
    statements = transform(statements, lambda stmt: _at_ends(stmt, results))
    statements = _with_rows_joined(statements, results)
    is_safe = all(
        each.invariant and isinstance(each.address, Element) and each.address.array not in doubtful
        for each in loaded(statements)
    )
    if not is_safe or any(isinstance(stmt, Call | Invoke | Local) for stmt in walk(statements)):
        return None
    starts = [
        Assign(name, index(far))
        for pair in ends.values()
        for name, far in zip(pair, (_FAR, -_FAR), strict=True)
    ]
    return (*starts, *fresh_copy(statements, results)), ends


def _with_rows_joined(block: Block, results: set[Var]) -> Block:
    """Short passes over parts of an index array, as in CSR, become one pass from the first to the last."""
    before: list[Stmt] = []
    after: list[Stmt] = []

    def visit(loop: Stmt) -> Block:
        if (
            not isinstance(loop, For)
            or not loop.lower.loads
            or not all(each.assigns <= results for each in loop.body)
        ):
            return (loop,)
        is_linear = all(
            isinstance(each.address, Element)
            and not each.address.loads
            and not each.address.array.row_pointers
            and byte_offset(each.address).slope(loop.index) is not None
            for each in loaded(loop.body)
        )
        is_simple = all(
            isinstance(each, Assign)
            and not any(isinstance(n, Op) and n.may_divide_by_zero for n in nodes(each.value))
            for each in loop.body
        )
        if not is_linear or not is_simple or not used(loop.body) & assigned(block) <= {loop.index, *results}:
            return (loop,)
        first, end, trips = var("first", I64), var("end", I64), var("trips", I64)
        before.extend((Assign(first, index(_FAR)), Assign(end, index(-_FAR)), Assign(trips, index(0))))
        is_dense = at_most(poly(end) - first, poly(trips) * _MOST_SPREAD + _FREE_TRIPS)
        after.append(Require(is_dense, "the parts of its index arrays lie close together"))
        after.append(replace(loop, lower=first, upper=end))
        reach = (
            Assign(first, op("smin", first, loop.lower)),
            Assign(end, op("smax", end, loop.upper)),
            Assign(trips, op("add", trips, op("sub", loop.upper, loop.lower))),
        )
        return when(less(loop.lower, loop.upper), reach)

    middle = transform(block, visit)
    return (*before, *middle, *after)


def _at_ends(loop: Stmt, results: set[Var]) -> Block:
    """An offset that is affine in a loop's index has its extremes in the first and last iterations."""
    if not isinstance(loop, For):
        return (loop,)

    def is_affine(stmt: Stmt) -> bool:
        if not (isinstance(stmt, Assign) and stmt.target in results and is_op(stmt.value, "smin", "smax")):
            return False
        offset = stmt.value.args[1]
        return poly(offset).slope(loop.index) is not None and offset.variables & loop.assigns <= {loop.index}

    moved = [stmt for stmt in loop.body if is_affine(stmt)]
    rest = tuple(stmt for stmt in loop.body if stmt not in moved)
    ends: list[Expr] = [loop.lower, canonical(poly(loop.upper) - 1)]
    at_ends = [stmt.map_values(substitution({loop.index: end})) for stmt in moved for end in ends]
    return (*when(less(loop.lower, loop.upper), at_ends), *([replace(loop, body=rest)] if rest else []))
