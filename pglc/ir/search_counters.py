"""Writes the counter of a search in terms of its iteration count, which all SIMD lanes still searching share.

    for (j = 0; a[i + j] == b[j];) j++;   ->   for (j = t = 0; a[i + t] == b[t]; t++) j = t + 1;

The lanes then read neighbouring elements, with no gather.
"""

from dataclasses import replace
from functools import partial

from pglc.ir.build import FALSE, TRUE, Rewriter, conjuncts, index, negate, op, select, substitution
from pglc.ir.expr import Const, Expr, Op, Var, ordered, var
from pglc.ir.stmt import Assign, Block, If, Stmt, While, assigned, walk
from pglc.ir.types import I64


def with_uniform_counters(block: Block) -> tuple[Block, frozenset[Var]]:
    """The block, and its new variables."""
    added: set[Var] = set()

    def visit(body: Block) -> Block:
        result: list[Stmt] = []
        for stmt in (each.map_blocks(visit) if each.has_loops else each for each in body):
            trip = var("trip", I64)
            if isinstance(stmt, While) and (counters := _counters(tuple(result), stmt, trip)):
                added.add(trip)
                result += [Assign(trip, index(0)), _counting(stmt, counters, trip)]
            else:
                result.append(stmt)
        return tuple(result)

    has_searches = any(isinstance(stmt, While) for stmt in walk(block))
    return visit(block) if has_searches else block, frozenset(added)


def _counters(before: Block, loop: While, trip: Var) -> dict[Var, Expr]:
    """The variables in addresses that move by a fixed step, each as it is when an iteration starts."""
    addresses = [each.address for each in loop.loads] + [each.address for each in loop.stores]
    addressed = {name for each in addresses for name in each.variables}
    candidates = [
        name
        for name in ordered(addressed & loop.assigns)
        if name.type.kind == "int" and 8 <= name.type.bits <= 64
    ]
    starts = {name: start for name in candidates if (start := _start(name, before, loop)) is not None}
    if not starts:
        return {}
    after_head = _values_after(loop.head, {})
    tests = conjuncts(_known(loop.condition, after_head))
    decided: dict[Expr, Expr] = {**{negate(each): FALSE for each in tests}, **dict.fromkeys(tests, TRUE)}
    going_on, ends = Rewriter(before=decided.get), _values_after(loop.tail, after_head)
    counters: dict[Var, Expr] = {}
    for name, start in starts.items():
        match going_on(ends[name]):
            case Op(opcode="add", args=(old, Const() as step)) if old is name:
                counters[name] = op("add", start, op("mul", op("trunc", trip, type=name.type), step))
    return counters


def _start(name: Var, before: Block, loop: While) -> Expr | None:
    """The variable's value on entering the loop, if that can be computed again anywhere inside it."""
    for at, stmt in reversed(list(enumerate(before))):
        if name in stmt.assigns:
            if not isinstance(stmt, Assign) or stmt.value.traps or stmt.value.loads:
                return None
            return stmt.value if stmt.value.variables.isdisjoint(assigned((*before[at:], loop))) else None
    return None


def _known(value: Expr, values: dict[Var, Expr]) -> Expr:
    """In terms of the variables when the iteration starts. Memory that may change is unknown."""
    is_fixed = all(each.invariant for each in value.loads)
    return substitution(values)(value) if is_fixed else var("unknown", value.type)


def _values_after(block: Block, before: dict[Var, Expr]) -> dict[Var, Expr]:
    values = dict(before)
    for stmt in block:
        if isinstance(stmt, Assign):
            values[stmt.target] = _known(stmt.value, values)
        elif isinstance(stmt, If):
            condition = _known(stmt.condition, values)
            then, otherwise = (_values_after(branch, values) for branch in stmt.blocks)
            for name in ordered(stmt.assigns):
                values[name] = select(condition, then.get(name, name), otherwise.get(name, name))
        else:
            values |= {name: var("unknown", name.type) for name in ordered(stmt.assigns)}
    return values


def _counting(loop: While, counters: dict[Var, Expr], trip: Var) -> While:
    unset = _without(counters, loop.head)
    return replace(
        loop,
        head=_until_set(loop.head, counters),
        condition=substitution(unset)(loop.condition),
        tail=(*_until_set(loop.tail, unset), Assign(trip, op("add", trip, index(1)))),
    )


def _without(counters: dict[Var, Expr], block: Block) -> dict[Var, Expr]:
    return {name: value for name, value in counters.items() if name not in assigned(block)}


def _until_set(block: Block, counters: dict[Var, Expr]) -> Block:
    result = []
    for stmt in block:
        later = _without(counters, (stmt,))
        now = later if stmt.has_loops else counters
        result.append(stmt.map_values(substitution(now)).map_blocks(partial(_until_set, counters=now)))
        counters = later
    return tuple(result)
