"""Computes once, into tables, what an inner loop would work out anew in every run, such as twiddles.

for (i...) { w = 1; for (j...) { x[i][j] *= w; w *= step; } }
->   w = 1; for (j...) { t[j] = w; w *= step; }   for (i...) for (j...) x[i][j] *= t[j];

What is left is a perfect nest with no recurrence.
"""

from collections.abc import Set
from dataclasses import replace

from pglc.backends.cpu.planning.plan import Context
from pglc.ir.build import Rewriter, index, substitution
from pglc.ir.dataflow import carried, fresh_copy
from pglc.ir.expr import Array, Expr, Load, Var, element, load, ordered, var
from pglc.ir.operations import are_seldom_invoked
from pglc.ir.poly import base_and_offset, canonical, largest, less, poly
from pglc.ir.stmt import Assign, Block, Call, For, Local, Scratch, Stmt, Store, assigned, rewrite, walk, when
from pglc.ir.strides import is_butterfly
from pglc.ir.types import PTR
from pglc.passes.legality.facts import wide
from pglc.passes.transform.simplify import without_dead_code

_MOST_TABLES = 8


def tabulated(loop: For, context: Context) -> tuple[Block, Block] | None:
    """The declarations of the tables, and the statements that fill and use them."""
    inner = [each for each in loop.body if each.has_loops]
    if len(inner) != 1 or not isinstance(nested := inner[0], For) or any(s.has_loops for s in nested.body):
        return None
    if any(each.traps for each in loop.values):
        return None
    if carried(loop):  # the loops of a butterfly may also be the other way round
        tables = _Tables(loop, (), set(), context) if is_butterfly(replace(loop, body=nested.body)) else None
        return (tables.declarations, (tables.filling, tables.rest)) if tables and tables.pay else None
    if loop.body[-1] is not nested or not all(isinstance(each, Assign) for each in loop.body[:-1]):
        return None
    tables = _Tables(nested, loop.body[:-1], {loop.index}, context)
    if not tables.pay or loop.assigns & context.live:
        return None
    # A call that sets errno stands for the one in the last run.
    as_last = substitution({loop.index: canonical(poly(loop.upper) - 1)})
    filling = fresh_copy(rewrite((*tables.starts, tables.filling), as_last))
    rest = without_dead_code((replace(loop, body=(*loop.body[:-1], tables.rest)),), context.live)
    return tables.declarations, when(less(loop.lower, loop.upper), (*filling, *rest))


class _Tables:
    """Splits a loop into the `filling`, which needs neither `outer` nor what is stored, and the `rest`."""

    def __init__(self, loop: For, before: Block, outer: Set[Var], context: Context) -> None:
        self.loop, self.context = loop, context
        self.changing = assigned((*before, loop)) | outer
        free = _free((*before, *loop.body), outer)
        self.starts = tuple(each for each in before if each in free)
        own = [each for each in loop.body if each in free]
        self.declarations: Block = ()
        self.pay = bool(assigned(own) & carried(loop)) or any(isinstance(each, Call) for each in own)
        packs = bool(outer) and is_butterfly(loop)
        if not (self.pay or packs) or not all(map(context.facts.is_constant, loop.values)):
            self.pay = False
            return
        filling, rest, entries = list[Stmt](), list[Stmt](), dict[Expr, Load]()
        for stmt in loop.body:
            if stmt in free:
                filling.append(stmt)
                entries = {it: entry for it, entry in entries.items() if it not in stmt.assigns}
                continue
            strided = {it for value in stmt.values for it in value.loads if packs and self._is_strided(it)}
            self.pay |= bool(strided)
            for value in ordered((stmt.reads & assigned(own) | strided) - entries.keys()):
                entries[value] = self._entry(value)
                filling.append(Store(entries[value].address, value, value.type.bytes))
            rest += rewrite((stmt,), Rewriter(before=entries.get))
        are_real = all(each.value.type.kind == "float" for each in filling if isinstance(each, Store))
        self.pay &= are_real and 0 < len(self.declarations) <= _MOST_TABLES
        (self.filling,) = fresh_copy((replace(loop, body=tuple(filling)),), assigned(filling))
        self.rest = replace(loop, body=tuple(rest))

    def _is_strided(self, read: Load) -> bool:
        slope = base_and_offset(read.address)[1].slope(self.loop.index)
        is_free = read.variables & self.changing == {self.loop.index} and all(
            it.invariant for it in read.loads
        )
        return is_free and (slope is None or slope.constant is None)

    def _entry(self, value: Expr) -> Load:
        loop, size = self.loop, value.type.bytes
        table = Array(var("table", PTR), (index(size),))
        bytes = wide(canonical(poly(largest(poly(loop.upper) - loop.lower, 0)) * size))
        self.declarations += (Scratch(table.base, bytes, shared=self.context.may_thread),)
        return load(value.type, element(table, [canonical(poly(loop.index) - loop.lower)]), size)


def _free(block: Block, outer: Set[Var]) -> set[Stmt]:
    """The statements that only compute, from one another's values and from those that stay the same."""
    free = {
        stmt
        for stmt in block
        if not (stmt.stores or stmt.has_loops or any(isinstance(each, Local) for each in walk([stmt])))
        if all(each.invariant for each in stmt.loads) and are_seldom_invoked([stmt])
    }
    while True:
        bound = assigned(each for each in block if each not in free) | outer
        tied = {each for each in free if bound & (each.assigns | _operands(each))}
        if not tied:
            return free
        free -= tied


def _operands(stmt: Stmt) -> Set[Var]:
    """A call's stamp is no operand."""
    return (
        frozenset[Var]().union(*(each.variables for each in stmt.args))
        if isinstance(stmt, Call)
        else stmt.reads
    )
