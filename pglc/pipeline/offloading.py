"""The pipeline's GPU phase: adds GPU versions to the loops that the CPU phases have been through."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pglc.backends.abi import Compiled
from pglc.backends.cpu.planning.phases import only_moves_data, scheduled
from pglc.backends.gpu.planning.phases import offloaded, without_cpu_versions
from pglc.backends.gpu.planning.sharing import is_worth_sharing, with_shares
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import Technique, decided, worded
from pglc.ir.llvm.module import Site
from pglc.ir.region import Region, Require, Version
from pglc.ir.remarks import Location, Obstacle, Refusal, Remark
from pglc.passes.legality.facts import Facts
from pglc.passes.normalise.phases import guarded
from pglc.pipeline.deadline import loop_deadline

Normalised = tuple[SourceLoop, Region, Facts, Site]


def with_gpu_versions(
    loops: Sequence[Normalised],
    regions: Sequence[Compiled],
    remarks: Sequence[Remark],
    prefix: str,
    shares: bool,
    strict: bool,
) -> tuple[list[Compiled], list[Remark]]:
    """`loops` has each before those inside it.

    A loop that the CPU leaves as it is, such as a time loop, may still go to the GPU whole. The regions
    inside it then serve the calls that do not, on either device. With `shares`, a loop may be divided.
    """
    result = {(each.site.function.name, each.site.header): each for each in regions}
    said = list(remarks)
    inside: set[tuple[str, str]] = set()
    failed = {each.location for each in remarks if each.obstacle in (Obstacle.INTERNAL, Obstacle.BUDGET)}
    for number, (loop, region, facts, site) in enumerate(loops):
        own = result.get(key := (site.function.name, site.header))
        if own and own.site is not site:  # another device has raised the loop afresh
            continue
        if not own and (key in inside or loop.location in failed or only_moves_data(region.body)):
            continue
        try:
            schedule = own.schedule if own else without_cpu_versions(region, loop.machine)
            with loop_deadline():
                offload = offloaded(region, facts, loop.machine, loop.module, site.function)
            compiled = replace(
                own or Compiled(f"{prefix}.g{number}", region, schedule, site), offload=offload
            )
            if own and shares and is_worth_sharing(region, offload, schedule):
                compiled = next(facts.affordable(partial(_shared, compiled, loop, facts)), compiled)
        except Exception as error:
            if strict and not isinstance(error, Refusal):
                raise
            if own and key not in inside:
                said = [
                    _without_gpu(each, error) if each.location == loop.location else each for each in said
                ]
            continue
        result[key] = compiled
        inside.update((site.function.name, label) for label in loop.loop.blocks)
        guards = tuple(dict.fromkeys(each.reason for each in offload.guard if isinstance(each, Require)))
        notes = (*offload.decisions, *[decided(Technique.CPU_SHARE)] * bool(compiled.parts))
        said = [_with_gpu(each, loop, worded(notes), guards) for each in said]
    return list(result.values()), said


def _shared(whole: Compiled, loop: SourceLoop, facts: Facts) -> Iterator[Compiled]:
    """The region with versions that take any part of its loop, if it can have them.

    Once a part is done, the original loop is of no use. So the CPU has a plain version too, with no guard.
    """
    assert whole.offload
    if not (region := with_shares(replace(whole.offload.region, guard=()), facts)):
        return
    own_facts = Facts(facts.context, region)
    try:
        schedule = scheduled(region, own_facts, loop.machine)
        # The runtime never takes the original loop in place of a region that reassociates.
        fast = replace(guarded(region, own_facts), reassociates=True)
        checked = replace(region, guard=whole.region.guard)
        offload = offloaded(checked, own_facts, loop.machine, loop.module, whole.site.function)
    except Refusal:
        return
    plain = replace(schedule, versions=(Version(loop.machine, (), region.body),))
    parts = (
        Compiled(f"{whole.symbol}.part", fast, schedule, whole.site),
        Compiled(f"{whole.symbol}.plain.part", region, plain, whole.site),
    )
    yield replace(whole, offload=offload, parts=parts)


def _inner_locations(loop: SourceLoop) -> Iterator[Location]:
    for child in loop.children:
        yield child.location
        yield from _inner_locations(child)


def _with_gpu(remark: Remark, loop: SourceLoop, notes: str, guards: tuple[str, ...]) -> Remark:
    devices = tuple(dict.fromkeys((*remark.devices, "gpu")))
    if "on a GPU:" in remark.reason or not remark.location.line:
        return remark
    if remark.location == loop.location:
        before = remark.reason.partition("; not on a GPU")[0]
        reason = f"{before}; on a GPU: {notes}"
        if not remark.devices:
            reason = f"on a GPU: {notes}; not on the CPU's threads, since {before}"
        guards = tuple(dict.fromkeys((*remark.guards, *guards)))
        return Remark(remark.location, devices, reason, hint=remark.hint, guards=guards)
    if remark.location not in _inner_locations(loop):
        return remark
    if remark.devices:
        return replace(remark, devices=devices)
    return Remark(remark.location, devices, f"part of the nest on line {loop.location.line}")


def _without_gpu(remark: Remark, error: Exception) -> Remark:
    if not remark.devices or " a GPU" in remark.reason:
        return remark
    why, hint = (
        (error.reason, error.hint) if isinstance(error, Refusal) else (f"pglc failed ({error!r})", None)
    )
    return replace(
        remark, reason=f"{remark.reason}; not on a GPU, since {why}" + (f" ({hint})" if hint else "")
    )
