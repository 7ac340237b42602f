"""What can be done to a raised loop without assuming anything, for a device that keeps accesses in order."""

from dataclasses import replace

import islpy as isl

from pglc.ir.machine import Machine
from pglc.ir.region import Region
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assume, While, walk
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.contraction import with_contractions_decided
from pglc.passes.normalise.induction import with_counted_loops
from pglc.passes.transform.simplify import coalesced, simplified


def unguarded(raised: Region, machine: Machine, context: isl.Context) -> tuple[Region, Facts]:
    """Its loops are counted where that needs no check, and its addresses are still pointer arithmetic."""
    if any(isinstance(each, Assume) for each in walk(raised.body)):
        raise Refusal(Obstacle.CONTROL_FLOW, "it has an assertion or a size that a guard would have to check")
    results, body = set(raised.results), raised.body
    locations = {each.location for each in walk(body) if isinstance(each, While)}
    for _ in locations:
        before, body = body, with_counted_loops(simplified(body, results), locations)
        if body == before:
            break
    body = simplified(coalesced(simplified(body, results), results), results)
    region = replace(raised, body=with_contractions_decided(body, machine.fuses))
    return region, Facts(context, region)
