"""Chooses the searches and sieves that are to run a vector at a time. They stay in the host."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.outline import NOT_FOR_SPEED
from pglc.frontend.searches import Lookahead, Search, search_in
from pglc.frontend.sieves import sieve_in
from pglc.ir.decisions import HOST, Applied, Technique, decided
from pglc.ir.llvm.cfg import Flow
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.peeling import trips_to_peel, with_inner_loops_peeled
from pglc.pipeline.placement import Placement

_SMALL_OBJECT_BYTES = 64  # which LLVM may keep in registers, unless its address is hidden


def choose_searches(program: Program, placement: Placement) -> Iterator[tuple[str, str]]:
    """The name of each one's function, and the label of its header."""
    module, layout = program.module, program.provenance.layout
    flows = (each for each in program.live_flows if each.function.name not in program.barred)
    loops = [SourceLoop(program, flow, each) for flow in flows for each in flow.all_loops]
    headers = {(each.flow.function.name, each.loop.header) for each in loops}
    peeled = cache(lambda: with_inner_loops_peeled(module, headers))

    def found_in(loop: SourceLoop) -> Lookahead | None:
        if not trips_to_peel(loop.flow, loop.loop, layout):
            return search_in(loop.flow, loop.loop, layout) or sieve_in(module, loop.flow, loop.loop, layout)
        flow = Flow(peeled().functions[loop.flow.function.name])
        same = (each for each in flow.all_loops if each.header == loop.loop.header)
        return next((sieve_in(peeled(), flow, each, layout) for each in same), None)

    for loop in loops:
        with suppress(Refusal), placement.contained():
            if "+sse2" in loop.machine.features and (search := found_in(loop)) and _may_be_long(loop, search):
                _check(loop, search)
                placement.admit(loop, search.has_floats)
                outcome = placement.outcome_of(loop)
                if HOST not in outcome.devices:
                    how = Technique.VECTOR_SEARCH if isinstance(search, Search) else Technique.SIEVE
                    verdict = {HOST: Applied((decided(how),))}
                    outcome.verdicts, outcome.obstacle = verdict | outcome.verdicts | verdict, None
                yield loop.flow.function.name, loop.loop.header


def _check(loop: SourceLoop, search: Lookahead) -> None:
    """A sieve's survivors run as they were written, so they may do anything."""
    if isinstance(search, Search):
        loop.screen()
    loop.check_allowed()
    if not NOT_FOR_SPEED.isdisjoint(loop.module.attributes_of(loop.flow.function.signature)):
        raise Refusal(Obstacle.DISABLED, "its function is marked not to be optimised for speed")


def _may_be_long(loop: SourceLoop, search: Lookahead) -> bool:
    """A file is compiled again for its searches, which one that runs once would not repay."""
    function, provenance = loop.flow.function, loop.program.provenance
    streams = search.streams if isinstance(search, Search) else ()  # a sieve's loop is known not to be short
    roots = (root for each in streams for root in provenance.roots(function, each.address.value))
    if any(0 < provenance.of_pointer(function, each).object_bytes <= _SMALL_OBJECT_BYTES for each in roots):
        return False
    return not loop.program.effort.runs_once(function, loop.flow.dominator[loop.loop.header])
