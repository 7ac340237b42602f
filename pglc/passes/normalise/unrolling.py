"""Unrolls short inner loops, so that the loops around them see straight-line code."""

from collections.abc import Set
from functools import partial

from pglc.ir.build import Rewriter, split_address, substitution
from pglc.ir.dataflow import fresh_copy
from pglc.ir.expr import Const, Expr, Load, Var, nodes
from pglc.ir.poly import canonical, poly
from pglc.ir.region import Region
from pglc.ir.stmt import Block, For, Local, Stmt, Store, Touch, assigned, rewrite, transform, walk

_MOST_TRIPS = 7
_MOST_TRIPS_OVER_A_LOCAL = 9  # which may then become variables
_MOST_TRIPS_OVER_A_TABLE = 27  # whose entries then become constants
_MOST_NODES, _MOST_NODES_OVER_A_LOCAL = 700, 2000
_MOST_FILLS = 48  # stores to local arrays; more are better left to SIMD lanes


def with_short_loops_unrolled(region: Region) -> Block:
    """The region's own loop is left alone. Entries of constant tables become constants."""
    tables: dict[Expr, tuple[Const, ...]] = {
        name: each.table for name, each in region.provenance.items() if each.table
    }

    def entry(node: Expr) -> Expr:
        base, offset = split_address(node.address) if isinstance(node, Load) else (node, node)
        if base in tables and isinstance(offset, Const) and tables[base][0].type == node.type:
            at, rest = divmod(offset.value, node.type.bytes)
            return tables[base][at] if not rest and 0 <= at < len(tables[base]) else node
        return node

    arrays = {stmt.target for stmt in walk(region.body) if isinstance(stmt, Local)}
    arrays |= {name for name, each in region.provenance.items() if each.is_private}
    unrolled = partial(_unrolled, arrays, tables.keys())
    block = tuple(stmt.map_blocks(lambda body: transform(body, unrolled)) for stmt in region.body)
    return rewrite(block, Rewriter(after=entry)) if tables else block


def _unrolled(arrays: Set[Var], tables: Set[Expr], loop: Stmt) -> Block:
    if not isinstance(loop, For) or any(stmt.has_loops for stmt in loop.body):
        return (loop,)
    trips = (poly(loop.upper) - loop.lower).constant
    most = _MOST_TRIPS if arrays.isdisjoint(loop.reads) else _MOST_TRIPS_OVER_A_LOCAL
    if _takes_offsets_from(tables, loop):
        most = _MOST_TRIPS_OVER_A_TABLE
    if trips is None or trips > most or not loop.assigns.isdisjoint(loop.lower.variables):
        return (loop,)
    values = [value for stmt in walk(loop.body) if not isinstance(stmt, Touch) for value in stmt.values]
    size = sum(1 for node in nodes(*values) if node.args)
    stores = (each for each in walk(loop.body) if isinstance(each, Store))
    fills = trips * sum(not arrays.isdisjoint(each.address.variables) for each in stores)
    most = _MOST_NODES_OVER_A_LOCAL if 0 < fills <= _MOST_FILLS else _MOST_NODES
    if trips * size > most or not all(load.invariant for load in loop.lower.loads):
        return (loop,)
    shared = assigned(loop.body) - {stmt.target for stmt in walk(loop.body) if isinstance(stmt, Local)}
    copies = (
        rewrite(fresh_copy(loop.body, shared), substitution({loop.index: canonical(poly(loop.lower) + trip)}))
        for trip in range(trips)
    )
    return tuple(stmt for copy in copies for stmt in copy)


def _takes_offsets_from(tables: Set[Expr], loop: For) -> bool:
    """As in `grid[y + dy[k]][x + dx[k]]`."""
    addresses = [each.address for each in loop.loads] + [each.address for each in loop.stores]
    entries = (split_address(entry.address) for each in addresses for entry in each.loads)
    return any(base in tables and offset.variables == {loop.index} for base, offset in entries)
