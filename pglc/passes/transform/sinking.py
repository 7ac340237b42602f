"""Makes one store of two that end the arms of a branch, so that SIMD lanes need no mask for it.

if (c) a[i] = x; else a[i] = y;   ->   if (c) t = x; else t = y;  a[i] = t;
"""

from dataclasses import replace

from pglc.ir.expr import var
from pglc.ir.stmt import Assign, Block, If, Stmt, Store, transform


def with_stores_sunk(block: Block) -> Block:
    return transform(block, _sunk)


def _sunk(stmt: Stmt) -> Block:
    if not isinstance(stmt, If):
        return (stmt,)
    pairs: list[tuple[Store, Store]] = []
    for a, b in zip(reversed(stmt.then), reversed(stmt.otherwise), strict=False):
        if not (type(a) is Store and type(b) is Store and a.address is b.address):
            break
        passes_reads = any(not read.invariant for pair in pairs for each in pair for read in each.loads)
        if passes_reads or a.address.loads or a.value.type != b.value.type or a.tag != b.tag:
            break
        pairs.insert(0, (a, b))
    if not pairs:
        return (stmt,)
    names = [var("stored", each.value.type) for each, _ in pairs]
    then, otherwise = (
        (
            *arm[: -len(pairs)],
            *(Assign(name, pair[side].value) for name, pair in zip(names, pairs, strict=True)),
        )
        for side, arm in enumerate(stmt.blocks)
    )
    stores = (
        replace(a, value=name, align=min(a.align, b.align)) for name, (a, b) in zip(names, pairs, strict=True)
    )
    return (If(stmt.condition, then, otherwise), *stores)
