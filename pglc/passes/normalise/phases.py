"""The passes from a raised loop to a guarded region of counted loops over arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import islpy as isl

from pglc.ir.branches import steady_branch
from pglc.ir.build import FALSE, TRUE, Rewriter, both, index, negate, op, split_address, substitution
from pglc.ir.expr import Expr, Load, Var, is_op, ordered, var
from pglc.ir.machine import Machine
from pglc.ir.places import accesses
from pglc.ir.printer import show
from pglc.ir.region import Region, Require
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, For, Invoke, Stmt, While, rewrite, walk
from pglc.ir.types import I64
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.arrays import with_arrays, with_plain_bases
from pglc.passes.normalise.clamps import with_clamped_subscripts
from pglc.passes.normalise.contraction import with_contractions_decided
from pglc.passes.normalise.extrema import with_extrema_in_variables
from pglc.passes.normalise.indexing import UncheckableCount, with_affine_indices
from pglc.passes.normalise.induction import with_counted_loops
from pglc.passes.normalise.invariants import Hoister, is_invariant, with_invariant_loads
from pglc.passes.normalise.overlap import moved_wrongly, with_overlap_guarded
from pglc.passes.normalise.pointers import with_offset_pointers, with_rotations_unrolled
from pglc.passes.normalise.promotion import with_promoted_globals, with_scalar_locals
from pglc.passes.normalise.rows import row_checks, with_rows_assumed
from pglc.passes.normalise.unrolling import with_short_loops_unrolled
from pglc.passes.transform.simplify import coalesced, simplified, with_stores_forwarded

_LARGEST_SIZE = 1 << 40


@dataclass
class _Attempt:
    """What the passes share. They are optimistic: one that finds a guess wrong notes that and starts again.

    No guard may stand behind the count of an `unchecked` loop. Unless `trusting`, pointers may overlap.
    """

    machine: Machine
    context: isl.Context
    guard_overlap: Callable[[Region, Facts], Region]
    unchecked: set[Location | None] = field(default_factory=set)
    trusting: bool = True
    inspects_rows: bool = True
    hoister: Hoister = field(init=False)
    facts: Facts = field(init=False)


class _StartAgain(Exception):
    pass


def normalised(
    raised: Region,
    machine: Machine,
    context: isl.Context,
    observe: Callable[[str, Region], None] = lambda *_: None,
    guard_overlap: Callable[[Region, Facts], Region] = with_overlap_guarded,
) -> tuple[Region, Facts]:
    """The region with its overlap checks. `guarded` adds what is required of the facts, then or later."""
    attempt = _Attempt(machine, context, guard_overlap)
    while True:
        region, results = raised, {}
        try:
            for name, run in PASSES.items():
                region = results[name] = run(region, attempt)
            return region, attempt.facts
        except _StartAgain:
            results.clear()
        finally:
            for each in results.items():
                observe(*each)


def _forward_stores(region: Region, _: _Attempt) -> Region:
    return replace(region, body=with_stores_forwarded(region.body))


def _mark_invariant_loads(region: Region, attempt: _Attempt) -> Region:
    return with_invariant_loads(region, attempt.trusting)


def _count_loops(region: Region, attempt: _Attempt) -> Region:
    """Each step can make way for the others: a hoisted bound makes a loop counted, and so on inwards."""
    results = set(region.results)
    hoister = attempt.hoister = Hoister(region)
    simple: Block = ()
    for _ in range(6):
        before = region.body
        simple = simple if before == simple else simplified(before, results)
        if (counted := with_counted_loops(simple, attempt.unchecked)) != simple:
            simple = simplified(counted, results)
        region = replace(region, body=with_extrema_in_variables(simple))
        region = hoister.hoisted(replace(region, body=with_scalar_locals(with_short_loops_unrolled(region))))
        region = hoister.hoisted(with_promoted_globals(region, hoister))
        if region.body == before:
            break
    if any(isinstance(stmt, While) for stmt in region.body):
        raise Refusal(
            Obstacle.UNCOUNTED,
            "its number of iterations is not known when it starts",
            "compare a counter that moves by a fixed step with a bound that the loop does not change",
        )
    return region if region.side is None else _on_one_side(region)


def _on_one_side(region: Region) -> Region:
    """for (...) if (c) A; else B;   ->   for (...) A;"""
    condition = steady_branch(region.body, region.constants)
    if condition is None:
        raise Refusal(Obstacle.CONTROL_FLOW, "none of its branches is the same throughout")
    decided = Rewriter(before={condition: TRUE if region.side else FALSE}.get)
    body = simplified(rewrite(region.body, decided), set(region.results))
    return replace(region, body=body, applies=condition if region.side else negate(condition))


def _fix_bases(region: Region, attempt: _Attempt) -> Region:
    results = set(region.results)
    body = simplified(with_rotations_unrolled(simplified(region.body, results)), results)
    region = _with_named_bases(with_offset_pointers(attempt.hoister.hoisted(replace(region, body=body))))
    return replace(region, body=with_plain_bases(region.body))


def _widen_indices(region: Region, attempt: _Attempt) -> Region:
    attempt.facts = Facts(attempt.context, region)
    attempt.facts.insist(region.applies, "a test that is the same throughout goes this version's way")
    try:
        region = replace(region, body=with_affine_indices(region.body, attempt.facts))
    except UncheckableCount as doubt:
        attempt.unchecked.add(doubt.loop)
        raise _StartAgain from None
    if (base := moved_wrongly(region)) is None:
        return region
    if not attempt.trusting:
        raise Refusal(Obstacle.ALIASING, f"it reaches `{show(base)}` through two pointers")
    attempt.trusting = False
    raise _StartAgain


def _clamp_subscripts(region: Region, attempt: _Attempt) -> Region:
    return replace(region, body=with_clamped_subscripts(region, attempt.facts))


def _delinearise(region: Region, attempt: _Attempt) -> Region:
    body = with_rows_assumed(region.body, attempt.facts) if attempt.inspects_rows else region.body
    if found := row_checks(with_arrays(body, attempt.facts)):
        return replace(region, guard=found[0], body=found[1])
    attempt.inspects_rows = False
    raise _StartAgain


def _guard_overlap(region: Region, attempt: _Attempt) -> Region:
    apart = attempt.guard_overlap(replace(region, guard=()), attempt.facts)
    return replace(apart, guard=apart.guard + region.guard)


def _simplify(region: Region, _: _Attempt) -> Region:
    results = set(region.results)
    return replace(region, body=simplified(coalesced(simplified(region.body, results), results), results))


def _contract(region: Region, attempt: _Attempt) -> Region:
    guard, body = (
        with_contractions_decided(each, attempt.machine.fuses) for each in (region.guard, region.body)
    )
    return replace(region, guard=guard, body=body)


def _order_errno(region: Region, _: _Attempt) -> Region:
    return replace(region, body=_stamped(region.body, ()))


PASSES: dict[str, Callable[[Region, _Attempt], Region]] = {
    "forward-stores": _forward_stores,
    "mark-invariant-loads": _mark_invariant_loads,
    "count-loops": _count_loops,
    "fix-bases": _fix_bases,
    "widen-indices": _widen_indices,
    "clamp-subscripts": _clamp_subscripts,
    "delinearise": _delinearise,
    "guard-overlap": _guard_overlap,
    "simplify": _simplify,
    "contract": _contract,
    "order-errno": _order_errno,
}


def without_outer_loop(region: Region) -> Region:
    """Neighbouring loops are normalised inside a loop of one trip, which has then done its job."""

    def opened(stmt: Stmt) -> Block:
        return (
            rewrite(stmt.body, substitution({stmt.index: stmt.lower})) if isinstance(stmt, For) else (stmt,)
        )

    body = tuple(each for stmt in region.body for each in opened(stmt))
    return replace(region, body=simplified(body, set(region.results)))


def guarded(region: Region, facts: Facts) -> Region:
    """Put the facts' requirements first in the guard."""
    symbols = (each for each in ordered(facts.notation.symbols.values()) if facts.is_constant(each))
    sizes = [each for each in symbols if not is_op(each, "sext", "zext")]
    modest = both(
        *(op("ult", op("add", each, index(_LARGEST_SIZE)), index(2 * _LARGEST_SIZE)) for each in sizes)
    )
    checks = [Require(modest, "no index arithmetic wraps around")] if sizes else []
    checks += [Require(*each) for each in facts.required.items()]
    return replace(region, guard=(*checks, *region.guard))


def _with_named_bases(region: Region) -> Region:
    """A pointer that is chosen once for the whole call becomes a constant, unless it is another base."""
    constants = region.constants
    bases = dict.fromkeys(split_address(each.address)[0] for each in accesses(region.body))
    names: dict[Expr, Var] = {
        base: var("chosen", base.type)
        for base in bases
        if not isinstance(base, Var | Load) and is_invariant(base, constants)
        if not (is_op(base, "select") and any(split_address(arm)[0] in bases for arm in base.args[1:]))
    }
    prologue = (*region.prologue, *(Assign(name, base) for base, name in names.items()))
    return replace(region, prologue=prologue, body=rewrite(region.body, Rewriter(before=names.get)))


def _stamped(block: Block, prefix: tuple[Expr, ...], positions: "count[int] | None" = None) -> Block:
    """Give each call that may set errno its place in the original order: positions and indices in turn."""
    numbers = positions or count()
    result: list[Stmt] = []
    for stmt in block:
        if any(isinstance(each, Call | Invoke) and each.sets_errno for each in walk([stmt])):
            here = (*prefix, index(next(numbers)))
            if isinstance(stmt, Call | Invoke):
                stmt = replace(stmt, stamp=here)
            elif isinstance(stmt, For):
                stmt = replace(stmt, body=_stamped(stmt.body, (*here, stmt.index)))
            elif isinstance(stmt, While):
                trip, inner = var("trip", I64), count()
                head, tail = (_stamped(each, (*here, trip), inner) for each in stmt.blocks)
                result.append(Assign(trip, index(0)))
                stmt = replace(stmt, head=(Assign(trip, op("add", trip, index(1))), *head), tail=tail)
            else:
                stmt = stmt.map_blocks(lambda branch: _stamped(branch, prefix, numbers))
        result.append(stmt)
    return tuple(result)
