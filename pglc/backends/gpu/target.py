"""GPUs as a target: each kernel as PTX and as OpenCL C, with host code that the runtime may choose."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pglc.backends.abi import Compiled
from pglc.backends.cpu.planning.phases import only_moves_data, scheduled, unscheduled
from pglc.backends.gpu.planning.phases import allows_approximation, offloaded
from pglc.backends.gpu.planning.sharing import is_worth_sharing, with_shares
from pglc.backends.target import Candidate, Claim, Code, Neighbourhood, Plan, Target, linked
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess, completed, guess_for
from pglc.costmodels.estimate import Estimate
from pglc.costmodels.gpu.devices import PRESETS
from pglc.costmodels.gpu.kernel import evaluated, rates_of
from pglc.costmodels.mapper.regions import region_at_scales
from pglc.costmodels.mapper.tables import Tables
from pglc.frontend.chains import Chain, Step
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import Applied, Device, Technique, decided
from pglc.ir.gpu import GROUP, RESULTS, THREAD, Offload
from pglc.ir.llvm.module import Function, SequenceSite
from pglc.ir.region import Region, Version, guard_reasons
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import While, walk
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.phases import guarded

DEVICE = PRESETS["a100"]  # for the costs that are shown, since the user's is not known while compiling
_SCALES = (1, 32, 1024)  # of the likely sizes
_FAILURES = (Obstacle.INTERNAL, Obstacle.BUDGET)


@dataclass(frozen=True, kw_only=True)
class GpuPlan(Plan):
    """`parts` are the CPU's side of a loop that the two devices divide."""

    offload: Offload
    parts: tuple[Compiled, ...] = ()
    claim: Claim = Claim.LOOP

    def code(self) -> Mapping[str, Region]:
        region = self.offload.region
        host = replace(
            region, parameters=(*region.parameters, RESULTS), guard=self.offload.guard, body=self.offload.body
        )
        kernels = (
            Region(host.location, (GROUP, THREAD, *each.pointers, *each.words), (), each.body)
            for each in self.offload.kernels
        )
        return {"host": host} | {f"kernel {at}": each for at, each in enumerate(kernels)}


class Gpu(Target[GpuPlan]):
    """With `always`, a loop gets a version even if that could not win at any size.

    With `shares`, a loop may be divided with the CPU, which takes a second set of CPU versions.
    """

    device = Device("gpu", "a GPU")

    def __init__(self, tables: Tables, always: bool, shares: bool) -> None:
        self.tables, self.always, self.shares = tables, always, shares
        self._too_slow: dict[str, GpuPlan] = {}  # by symbol. Beside a neighbour, each may still be of use.

    def plan(self, candidate: Candidate) -> GpuPlan | None:
        """A loop that the CPU leaves as it is, such as a time loop, may still go to the GPU whole."""
        if candidate.region.is_set_up and not self.always:
            return None
        if candidate.takes_nest and candidate.main:
            plan = _planned(candidate, candidate.main.compiled)
            if self.shares and is_worth_sharing(candidate.region, plan.offload, plan.compiled.schedule):
                plan = next(candidate.facts.affordable(partial(_shared, plan, candidate)), plan)
            return plan
        has_failed = any(each.obstacle in _FAILURES for each in candidate.refusals.values())
        if has_failed or self in candidate.enclosing or only_moves_data(candidate.region.body):
            return None
        try:
            return _planned(candidate, _alone(candidate))
        except Refusal:
            return None

    def reads_besides(self, function: Function) -> object:
        return allows_approximation(function)

    def adopted(self, plan: GpuPlan, candidate: Candidate) -> GpuPlan | None:
        """With the mapper's table of the sizes at which to try the GPU first."""
        if not (self.always or _could_win(plan)):
            self._too_slow[plan.compiled.symbol] = plan
            if not candidate.takes_nest:
                return None
            reason = "with its copies it is modelled to be slower than the CPU at every size"
            raise Refusal(Obstacle.UNPROFITABLE, reason, "compile with --target=gpu to have it all the same")
        table = self.tables.of(partial(region_at_scales, plan.offload, plan.compiled.schedule))
        return replace(plan, offload=replace(plan.offload, crossovers=table))

    def cost(self, plan: GpuPlan) -> Estimate:
        seconds = evaluated(plan.offload.seconds, guess_for(plan.compiled.region), rates_of(DEVICE))
        return Estimate(seconds, "seconds", notes=("an A100 with its copies",))

    def emit(self, plan: GpuPlan, compiled: Compiled) -> Code:
        from pglc.backends.gpu.host import host_code  # `pglc explain` need not wait for MLIR

        return host_code(compiled, plan.offload, plan.parts)

    def describe(self, plan: GpuPlan) -> Mapping[Location, Applied]:
        offload = plan.offload
        decisions = (*offload.decisions, *[decided(Technique.CPU_SHARE)] * bool(plan.parts))
        choice = offload.crossovers.decisions if offload.crossovers else ()
        return {offload.region.location: Applied(decisions, guard_reasons(offload.guard), choice)}

    def listing(self, plans: Sequence[GpuPlan], form: str) -> str | None:
        from pglc.backends.gpu.host import emitted

        kernels = [kernel for each in plans for kernel in each.offload.kernels]
        return emitted(kernels, form) if form in ("ptx", "opencl") else None

    def join(self, chain: Chain, neighbourhood: Neighbourhood) -> None:
        """Loops that share an array keep it on the device, unless a loop around them has seen to that."""

        def may_stay(*pair: Step) -> bool:
            first = neighbourhood.of(pair[0])
            return bool(first and self not in first.enclosing and near.may_share(self, *pair))

        lent = {
            key: replace(each, plans={**each.plans, self: self._too_slow[each.symbol]})
            for key, each in neighbourhood.candidates.items()
            if each.symbol in self._too_slow and each.site.function is chain.flow.function
        }
        near = replace(neighbourhood, candidates={**neighbourhood.candidates, **lent})
        for part in linked(chain, may_stay):
            singles = [each for each in map(near.of, part.units) if each]
            if any(each.symbol not in self._too_slow for each in singles):
                near.attempt(part, self, partial(self._resident, singles), Technique.JOINED_ON_A_GPU)

    def _resident(self, singles: Sequence[Candidate], candidate: Candidate) -> GpuPlan:
        whole, site = _alone(candidate), candidate.site
        plan = _planned(candidate, whole)
        plans = [own for each in singles if isinstance(own := each.plans[self], GpuPlan)]
        # Loops that see one array in different shapes are harder to analyse together than apart.
        if set(plan.offload.decisions) != {each for own in plans for each in own.offload.decisions}:
            raise Refusal(Obstacle.UNPROFITABLE, "together they would get other kernels")
        speedup = max(each.compiled.schedule.serial_speedup for each in plans)
        assert isinstance(site, SequenceSite)
        around = replace(
            site, size=site.size + 1
        )  # the larger of two sequences with the same ends is outside
        whole = replace(whole, schedule=replace(whole.schedule, serial_speedup=speedup), site=around)
        return replace(plan, compiled=whole)


def _could_win(plan: GpuPlan) -> bool:
    """Against two cores, as all sizes grow. Nothing bounds the work of a `while` loop."""
    region, schedule = plan.offload.region, plan.compiled.schedule
    likely, rates = guess_for(region).likely, rates_of(DEVICE)
    for scale in _SCALES:
        sizes = {name: min(size * scale, 1 << name.type.bits - 2) for name, size in likely.items()}
        guess = Guess(None, completed(region, sizes))
        one_core = evaluated(schedule.cycles, guess, rates) / max(schedule.serial_speedup, 1) / CPU_HZ
        if evaluated(plan.offload.seconds, guess, rates) < one_core / 2:
            return True
    return any(isinstance(each, While) for each in walk(region.body))


def _alone(candidate: Candidate) -> Compiled:
    schedule = unscheduled(candidate.region, candidate.source.machine)
    return Compiled(candidate.symbol, candidate.region, schedule, candidate.site)


def _planned(candidate: Candidate, compiled: Compiled) -> GpuPlan:
    candidate.refuse_calls()
    return GpuPlan(compiled=compiled, offload=_offloaded(candidate.region, candidate.facts, candidate.source))


def _offloaded(region: Region, facts: Facts, source: SourceLoop | Chain) -> Offload:
    return offloaded(region, facts, source.machine, source.flow.function)


def _shared(plan: GpuPlan, candidate: Candidate) -> Iterator[GpuPlan]:
    """The region with versions that take any part of its loop, if it can have them.

    Once a part is done, the original loop is of no use. So the CPU has a plain version too, with no guard.
    """
    whole, machine = plan.compiled, candidate.source.machine
    if not (region := with_shares(replace(plan.offload.region, guard=()), candidate.facts)):
        return
    facts = Facts(candidate.facts.context, region)
    try:
        schedule = scheduled(region, facts, machine)
        # The runtime never takes the original loop in place of a region that reassociates.
        fast = replace(guarded(region, facts), reassociates=True)
        offload = _offloaded(replace(region, guard=whole.region.guard), facts, candidate.source)
    except Refusal:
        return
    plain = replace(schedule, versions=(Version(machine, (), region.body),))
    parts = (
        Compiled(f"{whole.symbol}.part", fast, schedule, whole.site),
        Compiled(f"{whole.symbol}.plain.part", region, plain, whole.site),
    )
    yield replace(plan, offload=offload, parts=parts)
