"""Completes each loop's list of obstacles. It runs only if they are to be shown, and decides nothing."""

from collections.abc import Iterable, Iterator

from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.remainder import remainder
from pglc.ir import work
from pglc.ir.decisions import Applied, Outcome
from pglc.ir.remarks import Obstacle, Refusal
from pglc.pipeline.placement import Placement

_LOOP_STEPS, _FILE_STEPS = 20_000, 100_000
# These stop the analysis before it has looked for dependences.
_EARLY = (Obstacle.CALL, Obstacle.UNCOUNTED, Obstacle.ALIASING, Obstacle.OPERATION)


def list_obstacles(program: Program, placement: Placement) -> None:
    """Inner loops come first, since they are cheaper, and more often hot."""
    loops = sorted(_all(program.loops()), key=lambda each: each.depth)
    with work.apart(), work.limited(_FILE_STEPS):
        for loop in loops:
            if outcome := placement.outcomes.get((loop.flow.function, loop.loop.header)):
                _complete(outcome, loop)


def _all(loops: Iterable[SourceLoop]) -> Iterator[SourceLoop]:
    for each in loops:
        yield from (each, *_all(each.children))


def _complete(outcome: Outcome, loop: SourceLoop) -> None:
    if outcome.devices and not outcome.is_coarse:
        return
    first = outcome.without_coarse if outcome.is_coarse else outcome.obstacle
    outcome.ties = _ties(loop) if first and first.obstacle in _EARLY else []
    if outcome.is_coarse:
        outcome.fallbacks = list(_fallbacks(outcome))


def _ties(loop: SourceLoop) -> list[Refusal]:
    from pglc.passes.normalise.diagnosis import ties_in  # which loads isl

    for is_counted in (True, False) if loop.is_within_limits() else ():
        try:
            with work.limited(_LOOP_STEPS):
                return ties_in(remainder(loop, is_counted), loop.machine)
        except Exception as error:  # a remark must never cost a build its regions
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
