"""Gives a fixed base to pointers that change as a region runs."""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd

from pglc.ir.build import index, op, select, split_address, substitution
from pglc.ir.dataflow import carried, final_values, fresh_copy
from pglc.ir.expr import Const, Expr, Var, is_op, new_index, ordered, var
from pglc.ir.poly import canonical, ceildiv, floordiv, largest, less, poly
from pglc.ir.region import Region
from pglc.ir.stmt import Assign, Block, For, Stmt, rewrite, transform, walk, when
from pglc.ir.types import I64, PTR

_LONGEST_ROTATION = 3


def with_rotations_unrolled(block: Block) -> Block:
    """for (t...) { step(a, b); swap(a, b); }   ->   for (t... by 2) { step(a, b); if (...) step(b, a); }"""
    return transform(block, lambda stmt: (_unrolled(stmt) if isinstance(stmt, For) else None) or (stmt,))


def _unrolled(loop: For) -> Block | None:
    finals = final_values(loop.body)
    rotating = [
        name
        for name in ordered(carried(loop))
        if name.type == PTR and finals[name] is not name and finals[name] in carried(loop)
    ]
    if not 1 < len(rotating) <= _LONGEST_ROTATION or any(
        each.traps or each.variables & loop.assigns for each in loop.values
    ):
        return None
    starts: dict[Var, Expr] = {name: var(name.name, PTR) for name in rotating}
    rotations = [starts]
    for _ in rotating:
        rotations.append({name: substitution(rotations[-1])(finals[name]) for name in rotating})
    if rotations.pop() != starts:
        return None
    lap, period, trips = new_index(loop.index.name), len(rotations), poly(loop.upper) - loop.lower
    body: list[Stmt] = []
    for at, rotation in enumerate(rotations):
        position = canonical(poly(lap) * period + at + loop.lower)
        step = rewrite(
            fresh_copy(loop.body, carried(loop) | _plain_variables(loop)),
            substitution({loop.index: position}),
        )
        steps = (*(Assign(*pair) for pair in rotation.items()), *step)
        body += when(less(position, loop.upper), steps) if at else steps
    left = op("floormod", largest(trips, 0), index(period))
    ends = dict(starts)
    for at, rotation in enumerate(rotations[1:], 1):
        ends = {name: select(op("eq", left, index(at)), rotation[name], ends[name]) for name in rotating}
    laps = replace(loop, index=lap, lower=index(0), upper=ceildiv(trips, period).expr(), body=tuple(body))
    saving = (Assign(start, name) for name, start in starts.items() if isinstance(start, Var))
    return (*saving, laps, *(Assign(*pair) for pair in ends.items()))


def _plain_variables(loop: For) -> set[Var]:
    """Any of these may be read after the loop, so all copies of the body must set the same ones."""
    return {stmt.target for stmt in walk(loop.body) if isinstance(stmt, Assign)}


def with_offset_pointers(region: Region) -> Region:
    """p = a; ... if (c) p = a + i; ... *p   ->   o = 0; ... if (c) o = i; ... a[o]"""
    sources: dict[Var, list[Expr]] = {}
    for stmt in walk(region.body):
        if isinstance(stmt, Assign) and stmt.target.type == PTR:
            sources.setdefault(stmt.target, []).append(stmt.value)

    def roots(pointer: Expr, seen: set[Expr]) -> set[Expr]:
        base = split_address(pointer)[0]
        if base in seen or isinstance(base, Const):
            return set()
        seen.add(base)
        options = (
            base.args[1:] if is_op(base, "select") else sources.get(base) if isinstance(base, Var) else None
        )
        return {root for each in options for root in roots(each, seen)} if options else {base}

    found = {name: roots(name, set()) for name in sources}
    bases = {
        name: base
        for name, own in found.items()
        if len(own) == 1 and (base := next(iter(own))) in region.constants
    }
    offsets = {name: var(name.name, I64) for name in bases}

    def steps(pointer: Expr, base: Expr) -> Iterator[int]:
        start, offset = split_address(pointer)
        yield from poly(offset).terms.values()
        if is_op(start, "select"):
            yield from (step for each in start.args[1:] for step in steps(each, base))
        elif start is not base and start not in bases:
            yield 1

    # Counting in the largest unit shows later passes how the accesses are aligned.
    units: dict[Expr, int] = {}
    for name, base in bases.items():
        units[base] = gcd(units.get(base, 0), *(step for each in sources[name] for step in steps(each, base)))
    values = substitution(
        {
            name: op("ptradd", base, canonical(poly(offsets[name]) * units[base]))
            for name, base in bases.items()
        }
    )

    def distance(pointer: Expr, base: Expr) -> Expr:
        start, offset = split_address(pointer)
        if is_op(start, "select"):
            whole = select(start.args[0], *(distance(each, base) for each in start.args[1:]))
        else:
            whole = (
                offsets[start] if isinstance(start, Var) and start in bases else op("ptrdiff", start, base)
            )
        return canonical(floordiv(offset, units[base] or 1) + whole)

    def retarget(stmt: Stmt) -> Block:
        if isinstance(stmt, Assign) and stmt.target in bases:
            return (Assign(offsets[stmt.target], distance(stmt.value, bases[stmt.target])),)
        return (stmt,)

    results = (Assign(name, values(name)) for name in region.results if name in bases)
    return (
        replace(region, body=(*rewrite(transform(region.body, retarget), values), *results))
        if bases
        else region
    )
