"""The CPU as a target: threads, SIMD and tiles, in a version for each instruction set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pglc.backends.abi import Compiled
from pglc.backends.cpu.joining import Joiner
from pglc.backends.cpu.planning.phases import Scheduler, scheduled
from pglc.backends.target import (
    Candidate,
    Chooser,
    Claim,
    Coarse,
    Code,
    Neighbourhood,
    Plan,
    Redirection,
    Target,
)
from pglc.costmodels.cpu.nest import original_seconds
from pglc.costmodels.estimate import Estimate
from pglc.frontend.chains import Chain
from pglc.frontend.loops import SourceLoop
from pglc.frontend.outline import Summary
from pglc.frontend.recursions import Recursion
from pglc.ir.decisions import HOST, Applied
from pglc.ir.region import Region, guard_reasons
from pglc.ir.remarks import Location, Refusal
from pglc.passes.normalise.phases import guarded

if TYPE_CHECKING:
    from pglc.backends.builder import Builder


@dataclass(frozen=True, kw_only=True)
class CpuPlan(Plan):
    claim: Claim = Claim.NEST

    def code(self) -> Mapping[str, Region]:
        region = self.compiled.region
        return {
            each.machine.isa.name.lower(): replace(region, guard=each.whole_guard(region), body=each.body)
            for each in self.compiled.schedule.versions
        }


class Cpu(Target[CpuPlan]):
    device = HOST

    def __init__(self, scheduler: Scheduler = scheduled) -> None:
        self.scheduler = scheduler

    def plan(self, candidate: Candidate) -> CpuPlan:
        return _planned(self.scheduler, candidate)

    def cost(self, plan: CpuPlan) -> Estimate:
        schedule = plan.compiled.schedule
        seconds = original_seconds(plan.compiled.region, schedule.machine) / schedule.serial_speedup
        return Estimate(seconds, "seconds", notes=("one thread",))

    def emit(self, plan: CpuPlan, compiled: Compiled) -> Code:
        return Code(partial(write_versions, compiled), tuple, Chooser())

    def describe(self, plan: CpuPlan) -> Mapping[Location, Applied]:
        region, schedule = plan.compiled.region, plan.compiled.schedule
        guards = guard_reasons(schedule.versions[-1].whole_guard(region))
        return {region.location: Applied(schedule.decisions, guards)}

    def join(self, chain: Chain, neighbourhood: Neighbourhood) -> None:
        Joiner(self, neighbourhood, _planned).join(chain)

    def coarsen(self, loops: Sequence[tuple[SourceLoop, Summary, str]]) -> Iterable[Coarse | Refusal]:
        from pglc.backends.cpu.coarse.plan import coarse_loops  # which most files never need

        return coarse_loops(loops)

    def divide(self, recursion: Recursion, symbol: str) -> Redirection:
        from pglc.backends.cpu.recursion.plan import as_tasks  # likewise

        return as_tasks(recursion, symbol)


def _planned(scheduler: Scheduler, candidate: Candidate) -> CpuPlan:
    region, facts = candidate.region, candidate.facts
    schedule = scheduler(region, facts, candidate.source.machine)
    return CpuPlan(compiled=Compiled(candidate.symbol, guarded(region, facts), schedule, candidate.site))


def write_versions(compiled: Compiled, builder: Builder) -> None:
    from pglc.backends.cpu.functions import VersionWriter  # `pglc explain` need not wait for MLIR

    for version in compiled.schedule.versions:
        VersionWriter(builder, compiled, version).write()
