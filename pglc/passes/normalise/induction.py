"""Recognises counted loops, however they were written.

p = a; while (p != end) { *p = 0; p += 2; }   ->   for (t = 0; t < (end - a) / 2; t++) a[2 * t] = 0;
"""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace

from pglc.ir.build import (
    INTEGER_COMPARISONS,
    both,
    conjuncts,
    extend,
    index,
    mirrored,
    op,
    select,
    split_address,
    substitution,
)
from pglc.ir.dataflow import final_values
from pglc.ir.expr import Expr, Op, Promise, Var, is_op, new_index, ordered, var
from pglc.ir.poly import Poly, canonical, ceildiv, largest, poly, smallest
from pglc.ir.remarks import Location
from pglc.ir.stmt import Assign, Assume, Block, For, Stmt, While, assigned, transform
from pglc.ir.types import I64, PTR
from pglc.passes.normalise.widening import Widener, value_range


@dataclass(frozen=True)
class _Counter:
    """A variable that grows by `step` in each iteration. `never_wraps` has the readings, signed (True) or
    unsigned (False), under which C promises that it does not overflow."""

    step: Poly
    never_wraps: frozenset[bool]


@dataclass(frozen=True)
class _Count:
    """The test holds for the indices from `lower` up to `upper`, if the assumptions do."""

    lower: Poly
    upper: Poly
    assumptions: tuple[Assume, ...]
    counter: Var | None
    signed: bool


def with_counted_loops(block: Block, unchecked: Set[Location | None]) -> Block:
    """The guard cannot check assumptions about the loops in `unchecked`, so none are made."""

    def visit(stmt: Stmt) -> Block:
        return (_counted(stmt, stmt.location not in unchecked) if isinstance(stmt, While) else None) or (
            stmt,
        )

    return transform(block, visit)


def _counter(name: Var, final: Expr, is_fixed: Callable[[Expr], bool]) -> _Counter | None:
    if name.type == PTR:
        base, offset = split_address(final)
        return _Counter(poly(offset), frozenset({False})) if base is name and is_fixed(offset) else None
    if name.type.kind != "int" or name.type.bits == 1:
        return None
    exact = Widener(lambda *_: False)
    readings = {signed: exact.widen(final, signed) - extend(name, signed) for signed in (True, False)}
    steps = {signed: step for signed, step in readings.items() if is_fixed(step.expr())}
    if name.type == I64:
        promised = isinstance(final, Op) and Promise.NO_SIGNED_WRAP in final.promise
        return _Counter(steps[True], frozenset({True} if promised else ())) if steps else None
    if steps:
        first = next(iter(steps.values()))
        return _Counter(first, frozenset(signed for signed, step in steps.items() if step == first))
    wrapping = (exact.congruent(final, signed) - extend(name, signed) for signed in (True, False))
    return next((_Counter(step, frozenset()) for step in wrapping if is_fixed(step.expr())), None)


def _counted(loop: While, may_assume: bool) -> Block | None:
    body = loop.head + loop.tail
    finals, at_test = final_values(body), final_values(loop.head)
    changing = finals.keys() | at_test.keys()

    def is_fixed(value: Expr) -> bool:
        return changing.isdisjoint(value.variables) and all(load.invariant for load in value.loads)

    counters = {
        name: counter
        for name in ordered(assigned(body))
        if (counter := _counter(name, finals[name], lambda step: is_fixed(step) and not step.traps))
    }
    tests = conjuncts(substitution(at_test)(loop.condition))
    gate = both(*(test for test in tests if is_fixed(test) and not test.traps))
    tests = [test for test in tests if not is_fixed(test) or test.traps]
    if len(tests) > 1 and any(is_op(test, "ne") for test in tests):
        return None  # the counter may be past that value already, and be stopped by another test
    count = _first_to_end([_count(test, counters, is_fixed, may_assume) for test in tests])
    if count is None or (loop.tail and any(stmt.has_loops for stmt in loop.head)):
        return None
    # LLVM turns `i < n` into `is_set & (i < 400)` if n is a global that is only ever set to 400.
    count = replace(count, upper=poly(select(gate, count.upper.expr(), count.lower.expr())))

    starts = {name: var(name.name, name.type) for name in counters}
    lower, upper = var("lower", I64), var("upper", I64)
    position = new_index(count.counter.name if count.counter else "i")

    def counters_after(iterations: Poly) -> list[Stmt]:
        values = {}
        for name, counter in counters.items():
            never_wraps = frozenset({count.signed}) if name is count.counter else counter.never_wraps
            values[name] = _advanced(starts[name], counter.step * iterations, never_wraps)
        return [Assign(*pair) for pair in values.items()]

    # A do-while runs once more than its test holds. Its counters then pass the bound, and may wrap.
    last = upper if loop.tail else canonical(poly(largest(lower, upper)) + 1)
    before: list[Stmt] = [Assign(start, name) for name, start in starts.items()]
    before += [replace(each, loop=loop.location) for each in count.assumptions]
    before += [Assign(lower, count.lower.expr()), Assign(upper, count.upper.expr())]
    iterations = poly(largest(0, poly(upper) - lower))
    if loop.tail:
        after = [*counters_after(iterations), *loop.head]
    else:
        after = [
            Assign(name, _advanced(starts[name], c.step * (iterations + 1), c.never_wraps))
            for name, c in counters.items()
        ]
    return (
        *before,
        For(position, lower, last, (*counters_after(poly(position) - lower), *body), loop.location),
        *after,
    )


def _first_to_end(counts: list[_Count | None]) -> _Count | None:
    """`i < n && j > 0` holds for as long as both do."""
    known = [each for each in counts if each]
    if not known or len(known) < len(counts):
        return None
    first = known[0]
    upper = smallest(*(each.upper - each.lower + first.lower for each in known))
    return replace(first, upper=poly(upper), assumptions=tuple(a for each in known for a in each.assumptions))


def _advanced(start: Var, distance: Poly, never_wraps: frozenset[bool]) -> Expr:
    if start.type == PTR:
        return op("ptradd", start, distance.expr())
    signed = never_wraps != {False}
    promise = (
        Promise.NONE if not never_wraps else Promise.NO_SIGNED_WRAP if signed else Promise.NO_UNSIGNED_WRAP
    )
    return op("trunc", canonical(distance + extend(start, signed)), type=start.type, promise=promise)


def _moving(value: Expr, counters: dict[Var, _Counter], is_fixed: Callable[[Expr], bool]) -> Var | None:
    """The counter that `value` is, but for a fixed offset."""
    if isinstance(value, Var):
        return value if value in counters else None
    if is_op(value, "add", "ptradd") and is_fixed(value.args[1]):
        return _moving(value.args[0], counters, is_fixed)
    if is_op(value, "add") and is_fixed(value.args[0]):
        return _moving(value.args[1], counters, is_fixed)
    return None


def _moved_across(moving: Expr, bound: Expr, is_fixed: Callable[[Expr], bool]) -> tuple[Expr, Expr] | None:
    """`x - i > b` is `i < x - b`. In 64 bits that is exact, if the subtraction on the left never wraps."""
    if not isinstance(moving, Op) or moving.opcode != "sub" or moving.type.bits >= 64:
        return None
    if Promise.NO_SIGNED_WRAP not in moving.promise or not is_fixed(moving.args[0]):
        return None
    minuend, counter, limit = (extend(each, signed=True) for each in (*moving.args, bound))
    return counter, canonical(poly(minuend) - limit)


def _count(
    test: Expr, counters: dict[Var, _Counter], is_fixed: Callable[[Expr], bool], may_assume: bool
) -> _Count | None:
    if not isinstance(test, Op) or test.opcode not in INTEGER_COMPARISONS or test.opcode == "eq":
        return None
    predicate, (moving, bound) = test.opcode, test.args
    if is_fixed(moving):
        predicate, moving, bound = mirrored(predicate), bound, moving
    if predicate[0] == "s" and (turned := _moved_across(moving, bound, is_fixed)):
        predicate, (moving, bound) = mirrored(predicate), turned
    narrow = moving.args[0] if is_op(moving, "sext", "zext") else moving
    name = _moving(narrow, counters, is_fixed)
    if name is None or not is_fixed(bound):
        return None
    counter = counters[name]
    compares_signed = predicate[0] == "s" or (predicate == "ne" and counter.never_wraps != {False})
    signed = compares_signed if narrow is moving else is_op(moving, "sext")
    assumptions: list[Assume] = []
    if name.type == PTR:
        first, limit = poly(0), poly(op("ptrdiff", bound, moving))
    else:
        if narrow is not moving and predicate == "ne":
            compares_signed = signed
        first, limit = poly(extend(narrow, signed)), poly(extend(bound, compares_signed))
        if not compares_signed and (signed or moving.type == I64):
            if predicate == "ult" and counter.step == poly(1) and narrow is moving and not may_assume:
                trips = select(test, canonical(limit - first), index(0))
                return _Count(poly(0), poly(trips), (), name, signed)
            assumptions += [Assume(each.expr(), 0, 1 << 62) for each in (first, limit)]

    step = counter.step.constant
    rises = predicate[1:] in ("lt", "le") or (predicate == "ne" and step is not None and step > 0)
    direction = 1 if rises else -1
    distance = (limit - first) * direction + (predicate[1:] in ("le", "ge"))
    if step is None:
        if predicate == "ne":
            return None
        stride = counter.step * direction
        assumptions.append(Assume(stride.expr(), 1, 1 << 40))
        trips = op("sdiv", canonical(distance + stride - 1), largest(stride, 1))
        lower, upper, overshoot = poly(0), poly(trips), stride - 1
    elif step * direction <= 0:
        return None
    elif abs(step) == 1:
        lower, upper, overshoot = first * direction, first * direction + distance, poly(0)
    else:
        lower, upper = poly(0), ceildiv(distance, abs(step))
        overshoot = poly(0 if predicate == "ne" else abs(step) - 1)

    is_promised = name.type == PTR or (narrow is name and signed in counter.never_wraps)
    if predicate == "ne" and not is_promised:
        assumptions.append(Assume(distance.expr(), 0, 1 << 62))
        if step not in (1, -1):
            assumptions.append(Assume(canonical(upper * abs(step or 0) - distance), 0, 0))
    overshoot += predicate[1:] in ("le", "ge")
    if signed and not compares_signed and not rises:
        assumptions.append(Assume(canonical(limit - overshoot), 0, 1 << 62))
    if not is_promised and (overshoot or narrow is not moving):
        least, most = value_range(narrow.type.bits, signed)
        if narrow.type == I64:
            least, most = max(least, -(1 << 62)), 1 << 62
        assumptions.append(Assume(canonical(limit + overshoot * direction), least, most))
    if assumptions and not may_assume:
        return None
    return _Count(
        lower, upper, tuple(assumptions), name if narrow is name or name.type == PTR else None, signed
    )
