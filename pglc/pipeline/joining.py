"""Lets each target join neighbouring loops and calls in one region.

The single loops keep their own regions, for the calls in which the joined one fails its guard or is slower.
"""

from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

from pglc.backends.target import Candidate, Neighbourhood, Plan, Target
from pglc.frontend.chains import Chain, Step, chains, is_long_call
from pglc.frontend.loops import Program, SourceLoop
from pglc.ir.decisions import Applied, Outcome, decided
from pglc.ir.remarks import Obstacle, Refusal
from pglc.pipeline.observer import JOIN
from pglc.pipeline.placement import Placement

MOST_INSTRUCTIONS = 1500


def join_neighbours(program: Program, placement: Placement) -> None:
    near = Neighbourhood(placement.candidates, partial(_attempt, placement, []))
    taken = {
        (each.site.function, label)
        for each in placement.regions
        if each.takes_nest
        for label in each.source.blocks
    }
    for chain in (each for flow in program.live_flows for each in chains(program, flow)):
        if (chain.flow.function, chain.start.block.label) not in taken and _has_two_weighty(chain, near):
            for target in placement.targets:
                target.join(chain, near)
    for region in placement.regions:
        for target, plan in region.plans.items():
            placement.observer.after_plan(JOIN, target, plan)


def _has_two_weighty(chain: Chain, near: Neighbourhood) -> bool:
    def is_weighty(unit: Step) -> bool:
        return bool(near.of(unit)) if isinstance(unit, SourceLoop) else is_long_call(chain, unit)

    return sum(map(is_weighty, chain.units)) > 1


def _attempt(
    placement: Placement,
    joined: list[set[Step]],
    chain: Chain,
    target: Target[Any],
    planner: Callable[[Candidate], Plan],
    kind: Enum,
) -> bool:
    units = set(chain.units)
    if not all(units <= each or each <= units or units.isdisjoint(each) for each in joined):
        return False  # regions may nest, but not overlap otherwise
    loops = (placement.candidates.get((it.flow.function, it.loop.header)) for it in chain.children)
    singles = [each and each.symbol for each in loops]
    try:
        with placement.contained():
            raised, site = chain.raised()
            if site.size > MOST_INSTRUCTIONS:
                raise Refusal(Obstacle.BUDGET, "they are too large to join")
        candidate = placement.asked(chain, raised, site, {target: planner}, more=(kind, singles))
    except Refusal:
        return False
    if not (plan := candidate.plans.get(target)):
        return False
    placement.regions.append(candidate)
    joined.append(units)
    places = [chain.location_of(each) for each in chain.units]
    guards = (
        guard for each in target.describe(plan).values() if isinstance(each, Applied) for guard in each.guards
    )
    how = Applied((decided(kind, places[0].line, places[-1].line),), tuple(guards))
    for unit, place in zip(chain.units, places, strict=True):
        if isinstance(unit, SourceLoop):
            outcome = placement.outcome_of(unit)
        else:
            outcome = placement.outcomes.setdefault(unit, Outcome(place))
        outcome.joins[how] = target.device
    return True
