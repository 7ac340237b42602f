"""Completes each loop's list of obstacles. It runs only if they are to be shown, and decides nothing."""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress

from pglc.frontend.canonical import opened
from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.remainder import remainder
from pglc.ir import work
from pglc.ir.decisions import Applied, Outcome
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.pipeline.placement import Placement

_LOOP_STEPS, _FILE_STEPS = 20_000, 100_000
# These stop the analysis before it has looked for dependences.
_EARLY = (Obstacle.CALL, Obstacle.UNCOUNTED, Obstacle.ALIASING, Obstacle.OPERATION)


def list_obstacles(program: Program, placement: Placement) -> None:
    outcomes = placement.outcomes.values()
    if stopped := [each for each in outcomes if _was_stopped_early(each)]:
        ties = _ties_by_loop(program.module, {each.location for each in stopped if each.location.line})
        for each in stopped:
            each.ties = ties.get(each.location, [])
    for each in (it for it in outcomes if it.is_coarse):
        each.fallbacks = list(_fallbacks(each))


def _was_stopped_early(outcome: Outcome) -> bool:
    first = outcome.without_coarse if outcome.is_coarse else None if outcome.devices else outcome.obstacle
    return first is not None and first.obstacle in _EARLY


def _ties_by_loop(module: Module, wanted: Set[Location]) -> dict[Location, list[Refusal]]:
    """Inner loops come first, since they are cheaper, and more often hot."""
    found: dict[Location, list[Refusal]] = {}
    # A remark must never cost a build its regions.
    with work.apart(), work.limited(_FILE_STEPS), suppress(Exception):
        for loop in sorted(_all(Program(opened(module)).loops()), key=lambda each: each.depth):
            if loop.location in wanted and loop.location not in found:
                found[loop.location] = _ties(loop)
    return found


def _all(loops: Iterable[SourceLoop]) -> Iterator[SourceLoop]:
    for each in loops:
        yield from (each, *_all(each.children))


def _ties(loop: SourceLoop) -> list[Refusal]:
    from pglc.passes.normalise.diagnosis import ties_in  # which loads isl

    for is_counted in (True, False) if loop.is_within_limits() else ():
        try:
            with work.limited(_LOOP_STEPS):
                return ties_in(remainder(loop, is_counted), loop.machine)
        except Exception as error:
            if not (isinstance(error, Refusal) and error.obstacle is Obstacle.UNCOUNTED):
                break
    return []


def _fallbacks(outcome: Outcome) -> Iterator[Refusal]:
    """What to say of a loop if the checks of its coarse version always fail."""
    first = outcome.without_coarse
    own = next((each for each in outcome.verdicts.values() if isinstance(each, Applied)), None)
    dependence = next(
        (it for it in (first, *outcome.ties) if it and it.obstacle is Obstacle.DEPENDENCE), None
    )
    conflicts = dependence.notes if dependence else ()
    if own:
        places = {each.location for each in conflicts}
        notes = (*conflicts, *(each for each in own.suspects if each.location not in places))
        yield Refusal(Obstacle.DEPENDENCE, "in this run its iterations used what others wrote", notes=notes)
        stops = first.notes if first and first.obstacle in (Obstacle.CALL, Obstacle.UNCOUNTED) else ()
        reason = "in this run its iterations often left it, or did what only one thread can do"
        yield Refusal(Obstacle.CALL, reason, notes=stops)
    elif first:
        yield Refusal(first.obstacle, first.reason, first.hint, notes=(*first.notes, *conflicts))
