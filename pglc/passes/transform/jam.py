"""Unroll-and-jam: several iterations of an outer loop share the loops inside it.

for (i...) for (k...) c[i] += a[i][k] * b[k];
->   for (k...) { c[i] += a[i][k] * b[k]; c[i + 1] += a[i + 1][k] * b[k]; }
"""

from collections.abc import Set
from dataclasses import replace

from pglc.ir.build import substitution
from pglc.ir.dataflow import influenced, renamed
from pglc.ir.expr import Expr, Var, ordered, twin, var
from pglc.ir.stmt import Assign, Block, Stmt, Store, assigned, rewrite


def jammed(body: Block, index: Var, rows: list[Expr], totals: Set[Var]) -> Block:
    """The body for each of `rows` as the index. They must be independent, but for the reductions `totals`."""
    varying = influenced(body, [index, *totals])
    own = ordered(assigned(body) & varying - totals)
    names = [{each: twin(each) for each in own} for _ in rows]
    values = [substitution({index: row}) for row in rows]

    def copies(stmt: Stmt) -> list[Stmt]:
        return [
            each
            for name, value in zip(names, values, strict=True)
            for each in rewrite(renamed((stmt,), name), value)
        ]

    def visit(block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            differs = any(
                not varying.isdisjoint(value.variables) for value in stmt.values
            ) or not varying.isdisjoint(stmt.targets)
            if not differs:
                result.append(stmt.map_blocks(visit))
            elif isinstance(stmt, Store):
                # Computing every value before storing any lets the rows share their loads.
                stores = [each for each in copies(stmt) if isinstance(each, Store)]
                held = [Assign(var("row", each.value.type), each.value) for each in stores]
                result += [
                    *held,
                    *(replace(each, value=value.target) for each, value in zip(stores, held, strict=True)),
                ]
            else:
                result += copies(stmt)
        return tuple(result)

    return visit(body)
