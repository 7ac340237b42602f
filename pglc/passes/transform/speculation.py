"""Reads memory that the loop would read later, or not at all, once the guard shows that it exists."""

from collections.abc import Sequence

from pglc.ir.build import Rewriter, op
from pglc.ir.expr import Element, Expr, Load, Var, ordered, var
from pglc.ir.places import Access, Place
from pglc.ir.poly import base_and_offset
from pglc.ir.stmt import Assign, Block, For, Stmt, rewrite
from pglc.ir.types import BOOL, I64
from pglc.passes.legality.facts import Facts, wide
from pglc.passes.legality.spans import hull, spans_of


def is_plain(source: Load) -> bool:
    """Whether a load's address can be computed without touching memory."""
    return source.invariant and isinstance(source.address, Element) and not source.address.traps


def require_readable(sources: Sequence[Load], place: Place, facts: Facts) -> bool:
    """Have the guard check all that some plain loads of one array can reach at a place."""
    base = base_and_offset(sources[0].address)[0]
    reads = [
        (
            base_and_offset(each.address)[1],
            each.type.bytes,
            Access(each.address, each.type.bytes, None, False, place, each),
        )
        for each in sources
    ]
    spans = spans_of(reads, facts)
    if spans is None or not facts.is_constant(base):
        return False
    least, most = hull(spans)
    size = op("smin", op("smax", op("add", op("sub", most, least), wide(1)), wide(0)), wide(1 << 62))
    start = op("ptradd", base, op("trunc", least, type=I64))
    return facts.require(
        op("readable", start, op("trunc", size, type=I64), type=BOOL), "what it reads early exists"
    )


def with_lanes_loaded_once(body: Block, column: Var, place: Place, facts: Facts) -> Block:
    """for (j...) if (j != i) s += x[i] - x[j];   ->   t = x[i]; for (j...) if (j != i) s += t - x[j];

    LLVM cannot hoist a load from under a mask, and across lanes such a load may be a gather.
    """
    result: list[Stmt] = []
    for stmt in body:
        unsure = stmt.loads - _always_loaded(stmt) if stmt.has_loops else frozenset()
        by_array: dict[Expr, list[Load]] = {}
        for each in ordered(unsure):
            if is_plain(each) and column in each.variables and each.variables.isdisjoint(stmt.assigns):
                by_array.setdefault(each.address.args[0], []).append(each)
        names: dict[Expr, Var] = {
            each: var("early", each.type)
            for group in by_array.values()
            if require_readable(group, place, facts)
            for each in group
        }
        result += [
            *(Assign(name, each) for each, name in names.items()),
            *rewrite((stmt,), Rewriter(before=names.get)),
        ]
    return tuple(result)


def _always_loaded(stmt: Stmt) -> frozenset[Load]:
    own = frozenset[Load]().union(*(value.loads for value in stmt.values))
    return own.union(*map(_always_loaded, stmt.body)) if isinstance(stmt, For) else own
