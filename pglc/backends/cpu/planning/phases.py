"""From a normalised region to its CPU code for one machine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pglc.backends.abi import EXTENT_FIELDS
from pglc.backends.cpu.planning.plan import Context, Plan, Planner, Tuner, in_series
from pglc.backends.cpu.planning.planner import LoopPlanner, plan_block
from pglc.backends.cpu.planning.workspace import with_workspace
from pglc.costmodels.cpu.formula import Formula, cycles_formula
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import Guess, guess_for
from pglc.costmodels.ranker.model import Ranker
from pglc.ir.build import CASTS, FALSE, both, either, index, negate, op, real, select
from pglc.ir.dataflow import inputs, live_after_each
from pglc.ir.decisions import Technique, decided, uses
from pglc.ir.expr import Element, Op, Var, is_op, nodes
from pglc.ir.machine import Isa, Machine
from pglc.ir.places import OUTSIDE, accesses, placed
from pglc.ir.poly import Poly, largest, poly
from pglc.ir.region import MINIMUM_CYCLES, Gate, Provenance, Region, Require, Schedule, Version
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, Call, For, If, Invoke, Store, assigned, walk
from pglc.passes.legality.blame import notes_on, restrict_hint
from pglc.passes.legality.facts import Facts
from pglc.passes.legality.parity import with_even_sides
from pglc.passes.removable import shortcuts
from pglc.passes.transform.simplify import without_dead_code

_WORTH_A_REGION = 0.85
_LEAST_STEP_CYCLES = 1000
_WORTH_A_SEQUENTIAL_REGION, _LEAST_SIMD_CYCLES, _LEAST_LANES = 0.7, 60, 8
# A region that reorders sums is never timed against its original. Unless it wins on one thread, it takes only
# the calls that have work for several.
_WORTH_PINNING, _LEAST_PINNED_CYCLES = 1.5, 1 << 16
_WORTH_A_VERSION = 0.9  # for AVX-512, of the cycles with AVX2
_MOST_INSPECTION = 0.5  # of the original loop's cycles
_ROW_CYCLES, _PAGE_CYCLES = 8, 100  # to check that a row overlaps no other, and that a page exists
_INNER_SPEEDUP = 2.0  # assumed of the CPU regions inside a loop that has none itself
_TILINGS = (
    Technique.WAVEFRONT,
    Technique.SKEWED_TILES,
    Technique.ANTI_DIAGONALS,
    Technique.PIVOT_BLOCKS,
    Technique.PIVOT_SPLIT,
)

Scheduler = Callable[[Region, Facts, Machine], Schedule]


def scheduled(
    region: Region,
    facts: Facts,
    machine: Machine,
    tuner: Tuner | None = None,
    planner: Planner | None = None,
    ranker: Ranker | None = None,
) -> Schedule:
    """Versions for the machines that the program may meet. The widest decides if there is a region.

    A region that is not one loop comes with its own `planner`.
    """
    plain_model = NestModel(machine, guess_for(region))
    plain = plain_model.plain((), region.body)
    formula = cycles_formula(region.body, plain, plain_model.guess)
    cycles = formula.cycles
    if formula.reaches(MINIMUM_CYCLES) is FALSE:
        raise Refusal(Obstacle.UNPROFITABLE, "it does too little work")
    if (
        not planner
        and only_moves_data(region.body)
        and not all(region.provenance.get(each, Provenance()).likely for each in cycles.variables)
    ):
        raise Refusal(
            Obstacle.UNPROFITABLE, "it only copies or fills memory, and nothing shows that to be much"
        )
    # Set-up waits for fresh pages, which threads help with and wider registers do not.
    machines = (machine,) if region.is_set_up and not tuner else machine.versions()
    widest = machines[-1]
    place = OUTSIDE if planner else with_even_sides(region.body, facts)
    contexts = {
        each: Context(
            facts, NestModel(each, plain_model.guess), frozenset(region.results), place, ranker=ranker
        )
        for each in machines
    }
    if tuner:
        contexts[tuner.machine] = replace(contexts[tuner.machine], tuner=tuner)
    best = (planner or _whole_loop)(region.body, contexts[widest])
    inspection = _inspection(region, contexts[widest])
    if inspection.serial_cycles > plain * _MOST_INSPECTION:
        reason = "checking that its arrays do not overlap would take about as long as the loop"
        used = {it.address.array: it for it in accesses(region.body) if isinstance(it.address, Element)}
        hint = restrict_hint(region, list(used))
        raise Refusal(Obstacle.ALIASING, reason, hint, notes=notes_on(used.values()))
    if best.cycles + inspection.cycles > plain * _WORTH_A_REGION:
        raise Refusal(Obstacle.UNPROFITABLE, "no schedule is modelled to be faster than the loop as it is")
    versions: list[Version] = []
    narrower = best
    for each in machines:
        context = replace(contexts[each], is_deciding=False)
        if each != widest and not context.tuner:
            context = _guided(context, best)
        if each == machine != widest:
            # A CPU too old for the wider versions gets threads, and what LLVM makes of the loops.
            context = replace(context, may_vectorise=False, may_tile=False, may_skew=False)
        gains_little = narrower.decisions and best.cycles > narrower.cycles * _WORTH_A_VERSION
        if each.isa is Isa.AVX512 and gains_little and not context.tuner:
            best = narrower
            break
        body = narrower = best if each == widest else (planner or plan_block)(region.body, context)
        checks = inspection if each == widest else _inspection(region, context)
        version = partial(_version, context, region, checks.build())
        versions.append(version(body.build()))
        if context.tuner:
            context.tuner.settled(body, version)
    _require_an_effect(region, facts)
    _limit_checks(region, Context(facts, plain_model, frozenset()))
    decisions = (*best.decisions, *([decided(Technique.INSPECTOR)] if inspection.cycles else []))
    speedup, least = plain / (best.serial_cycles + inspection.serial_cycles), MINIMUM_CYCLES
    if region.reassociates and speedup < _WORTH_PINNING:
        least = _LEAST_PINNED_CYCLES
        cycles = select(formula.reaches(least), cycles, real(0.0))
    gate = _gate(region, formula, plain, plain_model.guess, least)
    if loop := best.repeated:  # many steps make a call large, but each step must repay the schedule by itself
        guess, changing = plain_model.guess, assigned(region.body)
        step = cycles_formula(
            loop.body, plain / guess.trips(loop), guess, lambda it: changing.isdisjoint(it.variables)
        )
        cycles = select(step.reaches(_LEAST_STEP_CYCLES), cycles, real(0.0))
    if region.side is not None:  # or else a call on the other side would count as a failed guard
        decisions, cycles = (
            (decided(Technique.VERSIONS), *decisions),
            select(region.applies, cycles, real(0.0)),
        )
    return Schedule(
        machine,
        tuple(versions),
        without_dead_code(region.prologue, cycles.variables),
        cycles,
        gate,
        speedup,
        decisions,
    )


def _guided(context: Context, widest: Plan) -> Context:
    """The costly searches are made once. A narrower machine repeats only those that found something."""
    is_tiled = any(uses(widest.decisions, each) for each in _TILINGS)
    return replace(
        context,
        may_tile=is_tiled,
        may_skew=is_tiled,
        may_decouple=uses(widest.decisions, Technique.DECOUPLING),
        may_distribute=uses(widest.decisions, Technique.DISTRIBUTION),
    )


def unscheduled(region: Region, machine: Machine) -> Schedule:
    """The cost formulas of a loop that only another device takes whole."""
    model = NestModel(machine, guess_for(region))
    plain = model.plain((), region.body)
    formula = cycles_formula(region.body, plain, model.guess)
    if formula.reaches(MINIMUM_CYCLES) is FALSE:
        raise Refusal(Obstacle.UNPROFITABLE, "it does too little work")
    gate = replace(_gate(region, formula, plain, model.guess, MINIMUM_CYCLES), cycles=None)
    prologue = without_dead_code(region.prologue, formula.cycles.variables)
    return Schedule(machine, (), prologue, formula.cycles, gate, _INNER_SPEEDUP)


def _version(context: Context, region: Region, guard: Block, body: Block) -> Version:
    guard, body = with_workspace(guard, without_dead_code(body, context.live))
    return Version(context.model.machine, guard, body, replaces=region.guard)


def _require_an_effect(region: Region, facts: Facts) -> None:
    """If all that the loop does hangs on flags that are off, clang's code skips it whole."""
    writes = (place for stmt, place in placed(region.body) if isinstance(stmt, Store | Call | Invoke))
    cases = [both(*filter(facts.is_constant, place.conditions)) for place in writes]
    if cases and not region.results:
        facts.insist(either(*cases), "it has something to do")
    for each in shortcuts(region):
        facts.insist(negate(each), "it uses what its inner loops compute")


def _limit_checks(region: Region, context: Context) -> None:
    """The runtime goes through every row and page between the first and the last that the loop may use."""
    conditions = (
        *context.facts.required,
        *(each.condition for each in region.guard if isinstance(each, Require)),
    )
    cycles = Poly()
    for check in nodes(*conditions):
        if is_op(check, "readable") and context.facts.is_constant(check.args[1]):
            cycles += poly(op("lshr", check.args[1], index(12))) * _PAGE_CYCLES
        for at in range(0, len(check.args), EXTENT_FIELDS) if is_op(check, "disjoint") else ():
            _, count, *_, inner_count = check.args[at : at + EXTENT_FIELDS]
            cycles += poly(largest(count, 0)) * largest(inner_count, 1) * _ROW_CYCLES
    if cycles:
        context.limit_overhead(region.body, cycles.expr())


def only_moves_data(body: Block) -> bool:
    """Such loops are everywhere in systems code, and nearly always short."""
    inside = [each for stmt in body if isinstance(stmt, For) for each in stmt.body]
    values = (each.value for each in inside if isinstance(each, Store))
    return all(isinstance(each, Store | Assign) for each in inside) and not any(
        isinstance(each, Op) and each.opcode not in CASTS
        for each in (*values, *(s.value for s in inside if isinstance(s, Assign)))
    )


def _gate(region: Region, exact: Formula, cycles: float, guess: Guess, least: int) -> Gate:
    """From the parameters, and from what the prologue can load without asking the runtime."""
    unknown: set[Var] = set()
    for stmt in region.prologue:
        parts = list(walk((stmt,)))
        values = nodes(*(value for each in parts for value in each.values))
        is_plain = all(isinstance(each, Assign | If) for each in parts)
        if not is_plain or any(is_op(each, "readable") or each in unknown for each in values):
            unknown |= stmt.assigns
    known = region.constants - unknown
    formula = cycles_formula(region.body, cycles, guess, lambda bound: bound.variables <= known)
    prologue = without_dead_code(region.prologue, formula.iterations.variables)
    return Gate(formula.reaches(least), prologue, formula.whole_cycles if formula == exact else None)


def _inspection(region: Region, context: Context) -> Plan:
    if not any(stmt.has_loops for stmt in region.guard):
        return Plan(0, 0, lambda: region.guard)
    return plan_block(
        region.guard, replace(context, live=frozenset(), may_tile=False, may_skew=False, ranker=None)
    )


def _has_small_steps(loop: For, context: Context) -> bool:
    """Whether the loops inside are known to be too short for regions of their own, but not for SIMD."""
    inner, guess = [each for each in loop.body if isinstance(each, For)], context.model.guess
    sizes = (it for stmt in walk(inner) if stmt.has_loops for each in stmt.values for it in each.variables)
    if not guess.hinted.issuperset(sizes) or all(guess.trips(each) < _LEAST_LANES for each in inner):
        return False
    return _LEAST_SIMD_CYCLES < max(context.model.plain((), (each,)) for each in inner) < MINIMUM_CYCLES


def _whole_loop(body: Block, context: Context) -> Plan:
    """A loop that is best left as it is stays in the host, and the loops inside it become regions instead."""
    at = max(
        (at for at, stmt in enumerate(body) if isinstance(stmt, For)),
        default=None,
        key=lambda at: len(list(walk(body[at : at + 1]))),
    )
    if at is None or not isinstance(loop := body[at], For):
        raise Refusal(Obstacle.UNPROFITABLE, "it does nothing that needs a loop")
    lives = live_after_each(body, context.live)
    planner = LoopPlanner(loop, replace(context, live=lives[at]))
    plan = planner.best_change()
    repeated = None
    if plan is None and _has_small_steps(loop, context):
        plan = planner.kept()
        if plan.cycles > context.model.plain((), (loop,)) * _WORTH_A_SEQUENTIAL_REGION:
            raise planner.refusal()
    elif plan is None or not planner.is_parallel:
        kept = planner.kept() if plan or planner.has_siblings else None
        if kept and uses(kept.decisions, Technique.FUSION) and (plan is None or kept.cycles < plan.cycles):
            plan, repeated = kept, None if planner.is_parallel else loop
        elif plan is None or (kept and kept.cycles * 0.95 < plan.cycles):
            raise planner.refusal()
    before = plan_block(body[:at], replace(context, live=inputs(body[at:]) | context.live))
    return replace(in_series([before, plan, plan_block(body[at + 1 :], context)]), repeated=repeated)
