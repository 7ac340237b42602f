"""Finds all that ties a loop's iterations together, where the passes would stop at the first obstacle."""

from pglc.ir.expr import Array
from pglc.ir.machine import Machine
from pglc.ir.places import Place
from pglc.ir.region import Region
from pglc.ir.remarks import Refusal
from pglc.ir.stmt import Call, For, walk
from pglc.ir.types import PTR
from pglc.passes.legality.blame import dependence_refusal
from pglc.passes.legality.dependences import Dependences, array_of
from pglc.passes.legality.facts import MOST_OPERATIONS, Facts, isl_budget
from pglc.passes.legality.privatisation import histogram_opcode, scratch_condition
from pglc.passes.legality.reductions import scalars_of
from pglc.passes.normalise.overlap import with_overlap_guarded
from pglc.passes.normalise.phases import normalised


def ties_in(raised: Region, machine: Machine) -> list[Refusal]:
    """The dependences that there are if no arrays overlap, and then why some may."""
    found: list[Refusal] = []

    def with_overlap_noted(region: Region, facts: Facts) -> Region:
        try:
            return with_overlap_guarded(region, facts)
        except Refusal as refusal:
            # What a call returns may point anywhere, but then the call is the obstacle.
            if not any(isinstance(each, Call) and each.target.type == PTR for each in walk(region.body)):
                found.append(refusal)
            return region

    with isl_budget(MOST_OPERATIONS) as context:
        region, facts = normalised(raised, machine, context, guard_overlap=with_overlap_noted)
        loops = (each for each in walk(region.body) if isinstance(each, For))
        if not (loop := next((each for each in loops if each.location == region.location), None)):
            return found
        dependences = Dependences(facts, loop, Place())
        crossings = [each for each in dependences.crossings(dependences.accesses) if loop.index in each[2]]
        arrays = {array_of(a) for a, _, _ in crossings}
        shared = {each for each in arrays if not _has_private_copies(dependences, each)}
        crossings = [each for each in crossings if array_of(each[0]) in shared]
        refusal = dependence_refusal(loop, crossings, scalars_of(loop, frozenset()))
    return [*filter(None, [refusal]), *found]


def _has_private_copies(dependences: Dependences, array: Array) -> bool:
    return bool(histogram_opcode(dependences, array)) or scratch_condition(dependences, array) is not None
