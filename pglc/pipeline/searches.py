"""Chooses the searches that are to run a vector at a time. They stay in the host, and need no region."""

from collections.abc import Iterator
from contextlib import suppress

from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.searches import Search, search_in
from pglc.ir.decisions import HOST, Applied, Technique, decided
from pglc.ir.remarks import Refusal
from pglc.pipeline.placement import Placement

_APPLIED = Applied((decided(Technique.VECTOR_SEARCH),))
_SMALL_OBJECT_BYTES = 64  # which LLVM may keep in registers, unless its address is hidden


def choose_searches(program: Program, placement: Placement) -> Iterator[tuple[str, str]]:
    """The name of each one's function, and the label of its header."""
    for flow in (each for each in program.live_flows if each.function.name not in program.barred):
        for loop in (SourceLoop(program, flow, each) for each in flow.all_loops if not each.children):
            with suppress(Refusal), placement.contained():
                search = search_in(flow, loop.loop, program.provenance.layout)
                if search and "+sse2" in loop.machine.features and _may_be_long(loop, search):
                    loop.screen()
                    placement.admit(loop, search.has_floats)
                    outcome = placement.outcome_of(loop)
                    if HOST not in outcome.devices:
                        outcome.verdicts = {HOST: _APPLIED} | outcome.verdicts | {HOST: _APPLIED}
                        outcome.obstacle = None
                    yield flow.function.name, loop.loop.header


def _may_be_long(loop: SourceLoop, search: Search) -> bool:
    """A file is compiled again for its searches, which one that runs once would not repay."""
    function, provenance = loop.flow.function, loop.program.provenance
    roots = (root for each in search.streams for root in provenance.roots(function, each.address.value))
    if any(0 < provenance.of_pointer(function, each).object_bytes <= _SMALL_OBJECT_BYTES for each in roots):
        return False
    return not loop.program.effort.runs_once(function, loop.flow.dominator[loop.loop.header])
