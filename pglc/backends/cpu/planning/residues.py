"""Visits only the iterations that a parity test lets through.

for (j = 0; j < n; j++) if ((i + j) % 2 == 0) S(j);   ->   for (j = i % 2; j < n; j += 2) S(j);
"""

from dataclasses import replace

from pglc.ir.build import both, index, op, substitution
from pglc.ir.expr import Const, Op, is_op, twin
from pglc.ir.poly import at_most, canonical, ceildiv, less, poly
from pglc.ir.stmt import Block, For, If, rewrite, when


def on_one_residue(loop: For) -> Block | None:
    match loop.body:
        case [
            If(condition=Op(opcode="eq" | "ne" as predicate, args=(remainder, wanted)), otherwise=()) as test
        ]:
            pass
        case _:
            return None
    if not is_op(remainder, "floormod") or not isinstance(period := remainder.args[1], Const):
        return None
    rest = poly(remainder.args[0]) - loop.index
    fixed = (rest.expr(), wanted, *loop.values)
    if any(each.traps or each.variables & loop.assigns for each in fixed):
        return None
    if predicate == "ne":
        if period.value != 2 or wanted not in (index(0), index(1)):
            return None
        wanted = canonical(-poly(wanted) + 1)
    first = poly(op("floormod", canonical(poly(wanted) - rest - loop.lower), period)) + loop.lower
    trip = twin(loop.index)
    body = rewrite(test.then, substitution({loop.index: canonical(poly(trip) * period.value + first)}))
    trips = ceildiv(poly(loop.upper) - first, period.value).expr()
    strided = replace(loop, index=trip, lower=index(0), upper=trips, body=body, final=True)
    return when(both(at_most(0, wanted), less(wanted, period)), [strided])
