"""The CGRA as a target: nests are mapped to the array, and what lies around them runs on the host."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pglc.backends.abi import Compiled
from pglc.backends.cgra.configuration import VERSION, Configuration
from pglc.backends.cgra.host import Offloaded, host_code
from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.planning.loop import CgraLoop, Outcomes
from pglc.backends.target import Candidate, Claim, Code, Plan, Target
from pglc.costmodels.cgra.host import guessed_seconds
from pglc.costmodels.cpu.formula import cycles_formula
from pglc.costmodels.cpu.nest import NestModel, original_seconds
from pglc.costmodels.cpu.sizes import guess_for
from pglc.costmodels.estimate import Estimate
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import Applied, Device
from pglc.ir.region import Gate, Region, Schedule, Version, guard_reasons
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.passes.normalise.phases import guarded
from pglc.passes.transform.simplify import without_dead_code

_NO_FASTER = 0.9  # a speed-up that keeps the runtime on the original loop


@dataclass(frozen=True, kw_only=True)
class CgraPlan(Plan):
    offloaded: Offloaded
    outcomes: Outcomes

    def code(self) -> Mapping[str, Region]:
        return {"host": replace(self.offloaded.region, body=self.offloaded.body)}

    def appendix(self) -> str:
        descriptions = (Configuration(each).description() for each in self.offloaded.mappings)
        return "".join(
            f"{key}: {json.dumps(value)}\n" for each in descriptions for key, value in each.items()
        )


class Cgra(Target[CgraPlan]):
    """With `always`, a loop that maps runs on the array whatever it costs, and no other target is asked."""

    device = Device("cgra", "the CGRA")

    def __init__(self, strategy: Strategy, always: bool) -> None:
        self.strategy, self.always = strategy, always
        self.takes_unguarded = always

    def plan(self, candidate: Candidate) -> CgraPlan:
        loop = candidate.source
        assert isinstance(loop, SourceLoop)
        candidate.refuse_calls()
        facts = candidate.facts.forked()  # so that the other devices' guards need not check what it requires
        analysed = CgraLoop(loop, candidate.region, facts, candidate.site, candidate.is_guarded)
        body, outcomes = analysed.launching(self.strategy)
        region = guarded(candidate.region, facts)
        model = NestModel(loop.machine, guess_for(region))
        speedup = original_seconds(region, loop.machine) / max(guessed_seconds(body, model), 1e-12)
        offloaded = Offloaded(region, body, loop.machine, speedup)
        own = outcomes.get(
            loop.location, Refusal(Obstacle.UNPROFITABLE, "it has no loop that is left to map")
        )
        if isinstance(own, Refusal) and not offloaded.mappings:
            inner = {at: each for at, each in outcomes.items() if isinstance(each, Refusal)}
            raise Refusal(own.obstacle, own.reason, own.hint, inner)
        # Where only loops inside it map, those may do well on either device, so the choice is left to them.
        claim = Claim.SOLE if self.always else Claim.BESIDE if isinstance(own, Refusal) else Claim.LOOP
        cycles = cycles_formula(region.body, model.plain((), region.body), model.guess).cycles
        prologue = without_dead_code(region.prologue, cycles.variables)
        plain = (Version(loop.machine, (), region.body),) * self.always
        schedule = Schedule(loop.machine, plain, prologue, cycles, Gate(), _NO_FASTER)
        compiled = Compiled(candidate.symbol, region, schedule, candidate.site)
        return CgraPlan(compiled=compiled, claim=claim, offloaded=offloaded, outcomes=outcomes)

    def cost(self, plan: CgraPlan) -> Estimate:
        version = plan.offloaded
        return Estimate(original_seconds(version.region, version.machine) / version.speedup, "seconds")

    def emit(self, plan: CgraPlan, compiled: Compiled) -> Code:
        return host_code(compiled, plan.offloaded, self.always)

    def describe(self, plan: CgraPlan) -> Mapping[Location, Applied | Refusal]:
        guards = guard_reasons(plan.offloaded.region.guard)
        return {
            at: each if isinstance(each, Refusal) else Applied(each.decisions, guards)
            for at, each in plan.outcomes.items()
        }

    def listing(self, plans: Sequence[CgraPlan], form: str) -> str | None:
        kernels = [Configuration(each).description() for plan in plans for each in plan.offloaded.mappings]
        return json.dumps({"version": VERSION, "kernels": kernels}) + "\n" if form == "cgra" else None
