"""A loop that is analysed once, and can then be offloaded to any array."""

from dataclasses import replace
from functools import cache, partial

from pglc.backends.cgra.mapper import mapped
from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.planning.graph import Arithmetic
from pglc.backends.cgra.planning.phases import Forms, Offloader
from pglc.frontend.loops import SourceLoop
from pglc.ir.cgra import Mapping
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.llvm.module import Site
from pglc.ir.region import Region
from pglc.ir.remarks import Location, Refusal
from pglc.ir.stmt import Block
from pglc.passes.legality.facts import MOST_OPERATIONS, Facts, isl_budget
from pglc.passes.normalise.phases import normalised
from pglc.passes.normalise.unguarded import unguarded
from pglc.passes.removable import check_not_removed

Outcomes = dict[Location, Mapping | Refusal]


class CgraLoop:
    """Unless it `is_guarded`, the region is as `unguarded` leaves it."""

    def __init__(self, loop: SourceLoop, region: Region, facts: Facts, site: Site, is_guarded: bool) -> None:
        self.region, self.facts, self.site = region, facts, site
        arithmetic = partial(Arithmetic, loop.machine.fuses, _approximates(loop))
        self._forms = cache(
            lambda bits: Forms(region, facts if is_guarded else None, loop.machine, arithmetic(bits))
        )

    @classmethod
    def of(cls, loop: SourceLoop, is_guarded: bool) -> "CgraLoop":
        raised, site = loop.raised()
        with isl_budget(MOST_OPERATIONS) as context:
            region, facts = (normalised if is_guarded else unguarded)(raised, loop.machine, context)
            check_not_removed(region, loop.module, loop.flow.function)
            return cls(loop, region, facts, site, is_guarded)

    def launching(self, strategy: Strategy) -> tuple[Block, Outcomes]:
        """The region's body with its nests on the array, of which there may be none."""
        offloader = Offloader(self._forms(strategy.architecture.bits), strategy)
        with self.facts.budget():
            return offloader.body(), offloader.outcomes


def strategy_for(architecture: Architecture, exact: bool = False, model: str | None = None) -> Strategy:
    """`model` is the one that ranks mapping choices, if they are ranked."""
    strategy = Strategy(architecture, partial(mapped, exact=exact), ranks=model is not None)
    if model == "token":
        from pglc.costmodels.token.ranking import predicted_cycles  # which loads onnxruntime

        return replace(strategy, predictor=predicted_cycles)
    return strategy


def _approximates(loop: SourceLoop) -> bool:
    """Whether every call in the loop that gives a float carries -fapprox-func's flag."""
    calls = (each for each in loop.flow.instructions_of(loop.loop) if each.callee and each.type == "float")
    return all("afn" in each.flags for each in calls)
