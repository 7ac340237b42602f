"""The pipeline's graph phase: joins neighbouring loops and calls in one region.

They then run at once as tasks, or are fused, or keep their arrays on a GPU. The graph of what they exchange
says what is worth joining, and what is legal is proved as for any region. The single loops keep their own
regions, for the calls in which the joined one fails its guard or proves slower.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from pglc.frontend.chains import Chain, Step, chains, is_long_call
from pglc.frontend.loops import Program, SourceLoop
from pglc.ir.printer import show
from pglc.ir.remarks import Obstacle, Refusal, Remark
from pglc.ir.stmt import For
from pglc.pipeline.deadline import loop_deadline

if TYPE_CHECKING:
    from pglc.backends.abi import Compiled
    from pglc.ir.llvm.module import Function, SequenceSite
    from pglc.ir.region import Region
    from pglc.passes.legality.facts import Facts
    from pglc.pipeline.offloading import Normalised

    _Joiner = Callable[[Chain, str, Region, Facts, SequenceSite], Compiled]

MOST_UNITS = 12
MOST_INSTRUCTIONS = 1500
_DEEPEST_FUSED = 2  # a deeper nest is bound by its arithmetic, and gains nothing from its neighbour's data
_MOST_THREADED_SHARE = 0.25  # of a call's work. Its regions would get only one thread inside a task.


def with_neighbours_joined(
    program: Program,
    normal: Sequence[Normalised],
    regions: Sequence[Compiled],
    remarks: Sequence[Remark],
    prefix: str,
    strict: bool,
) -> tuple[list[Compiled], list[Remark]]:
    phase = _Phase(program, normal, regions, remarks, prefix, strict)
    for flow in program.live_flows:
        loops = (each for top in flow.loops for each in top.nested())
        taken = {
            label for each in loops if (flow.function, each.header) in phase.on_cpu for label in each.blocks
        }
        for chain in chains(program, flow):
            if chain.start.block.label not in taken:
                phase.join(chain)
    return phase.regions, phase.remarks


def _key(unit: Step) -> tuple[Function, str] | None:
    return (unit.flow.function, unit.loop.header) if isinstance(unit, SourceLoop) else None


class _Phase:
    def __init__(
        self,
        program: Program,
        normal: Sequence[Normalised],
        regions: Sequence[Compiled],
        remarks: Sequence[Remark],
        prefix: str,
        strict: bool,
    ) -> None:
        self.program, self.prefix, self.strict = program, prefix, strict
        self.regions, self.remarks = list(regions), list(remarks)
        self.joined: list[Chain] = []
        self.normal = {_key(loop): (region, site) for loop, region, _, site in normal}
        self.on_cpu = {(each.site.function, each.site.header) for each in regions if each.schedule.versions}
        self.on_gpu: dict[object, Compiled] = {
            (each.site.function, each.site.header): each for each in regions if each.offload
        }
        self.ordered = {each.location for each in remarks if each.obstacle is Obstacle.DEPENDENCE}

    def join(self, chain: Chain) -> None:
        in_tasks = {unit for part in self._tasks(chain, self._may_be_task) for unit in self._as_tasks(part)}
        for part in _linked(chain, lambda *pair: in_tasks.isdisjoint(pair) and self._may_stay_on_gpu(*pair)):
            singles = [self.on_gpu[_key(each)] for each in part.units]
            self._attempt(part, partial(_resident, singles), "its arrays stay on a GPU from")
        for part in _linked(chain, lambda *pair: in_tasks.isdisjoint(pair) and self._may_fuse(*pair)):
            self._attempt(part, _fused, "fused with its neighbours from")

    def _as_tasks(self, chain: Chain) -> Iterator[Step]:
        """A call may stand in the way of the loops, or a loop of the calls."""
        if self._attempt(chain, _tasks, "one of the tasks from"):
            yield from chain.units
        elif 0 < len(chain.children) < len(chain.units):
            for alike in (chain.children, [each for each in chain.units if each not in chain.children]):
                for part in self._tasks(chain, alike.__contains__):
                    yield from self._as_tasks(part)

    def _tasks(self, chain: Chain, fits: Callable[[Step], bool]) -> Iterator[Chain]:
        for is_fit, group in groupby(chain.units, fits):
            heavy = [each for each in list(group)[:MOST_UNITS] if is_fit and self._is_heavy(chain, each)]
            if len(heavy) > 1:
                yield chain.between(heavy[0], heavy[-1])

    def _may_be_task(self, unit: Step) -> bool:
        if isinstance(unit, SourceLoop):
            return _key(unit) in self.normal
        summary = self.program.effects.summary(unit)
        assert summary
        return self.program.effort.share_of(summary.functions, self.on_cpu) <= _MOST_THREADED_SHARE

    def _is_heavy(self, chain: Chain, unit: Step) -> bool:
        """Whether it is long, and has to run on one thread."""
        if not isinstance(unit, SourceLoop):
            return is_long_call(chain, unit)
        has_regions = any((unit.flow.function, each.header) in self.on_cpu for each in unit.loop.nested())
        return unit.location in self.ordered and not has_regions

    def _share_a_pointer(self, *pair: Step) -> bool:
        if not all(_key(each) in self.normal for each in pair):
            return False
        sites = (self.normal[_key(each)][1] for each in pair)
        first, second = (
            {text for each, text in site.arguments.items() if each.type.kind == "ptr"} for site in sites
        )
        return bool(first & second)

    def _may_stay_on_gpu(self, *pair: Step) -> bool:
        """Unless a loop around them has seen to that."""
        first = pair[0]
        if not all(_key(each) in self.on_gpu for each in pair) or not isinstance(first, SourceLoop):
            return False
        loops = (each for top in first.flow.loops for each in top.nested() if each is not first.loop)
        around = ((first.flow.function, each.header) for each in loops if first.loop.header in each.blocks)
        return self.on_gpu.keys().isdisjoint(around) and self._share_a_pointer(*pair)

    def _may_fuse(self, *pair: Step) -> bool:
        are_shallow = all(isinstance(each, SourceLoop) and each.depth <= _DEEPEST_FUSED for each in pair)
        if not (
            are_shallow and all(_key(each) in self.on_cpu for each in pair) and self._share_a_pointer(*pair)
        ):
            return False
        bodies = (self.normal[_key(each)][0].body for each in pair)
        first, second = (
            [show(v) for each in body if isinstance(each, For) for v in each.values] for body in bodies
        )
        return first == second

    def _attempt(self, chain: Chain, joiner: _Joiner, saying: str) -> bool:
        if any(_overlap(chain, each) for each in self.joined):
            return False
        try:
            compiled = _compiled(chain, f"{self.prefix}.n{len(self.regions)}", joiner)
        except Exception as error:
            if self.strict and not isinstance(error, Refusal):
                raise
            return False
        self.regions.append(compiled)
        self.joined.append(chain)
        places = [chain.location_of(each) for each in chain.units]
        note = f"{saying} line {places[0].line} to line {places[-1].line}"
        taken = {each.location for each in self.remarks if each.devices}
        self.remarks = [
            replace(each, reason=f"{each.reason}; {note}")
            if each.location in places and note not in each.reason
            else each
            for each in self.remarks
            if each.devices or each.location not in places
        ]
        self.remarks += [
            Remark(each, ("cpu",), note, guards=compiled.checks) for each in places if each not in taken
        ]
        return True


def _overlap(later: Chain, earlier: Chain) -> bool:
    """A chain may lie within one that is already joined, but not reach out of it."""
    return not (set(later.units) <= set(earlier.units) or set(later.units).isdisjoint(earlier.units))


def _linked(chain: Chain, are_linked: Callable[[Step, Step], bool]) -> Iterator[Chain]:
    for is_linked, group in groupby(pairwise(chain.units), lambda pair: are_linked(*pair)):
        if is_linked:
            links = list(group)[: MOST_UNITS - 1]
            yield chain.between(links[0][0], links[-1][1])


def _compiled(chain: Chain, symbol: str, joiner: _Joiner) -> Compiled:
    raised, site = chain.raised()
    if site.size > MOST_INSTRUCTIONS:
        raise Refusal(Obstacle.BUDGET, "they are too large to join")

    from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
    from pglc.passes.normalise.phases import normalised, without_outer_loop

    with loop_deadline(), isl_budget(MOST_OPERATIONS) as context:
        region, facts = normalised(raised, chain.machine, context)
        return joiner(chain, symbol, without_outer_loop(region), facts, site)


def _tasks(chain: Chain, symbol: str, region: Region, facts: Facts, site: SequenceSite) -> Compiled:
    from pglc.backends.abi import Compiled
    from pglc.backends.cpu.planning.neighbours import task_plan
    from pglc.backends.cpu.planning.phases import scheduled
    from pglc.passes.normalise.phases import guarded

    schedule = scheduled(region, facts, chain.machine, planner=task_plan)
    return Compiled(symbol, guarded(region, facts), schedule, site)


def _fused(chain: Chain, symbol: str, region: Region, facts: Facts, site: SequenceSite) -> Compiled:
    from pglc.backends.abi import Compiled
    from pglc.backends.cpu.planning.neighbours import fusion_plan
    from pglc.backends.cpu.planning.phases import scheduled
    from pglc.ir.places import OUTSIDE
    from pglc.passes.normalise.phases import guarded
    from pglc.passes.transform.distribution import fused

    if fused(region.body, facts, OUTSIDE) == region.body:  # known sooner than the clusters
        raise Refusal(Obstacle.DEPENDENCE, "no two of the loops can be fused")
    from pglc.passes.graph.lifting import loop_clusters

    clusters = loop_clusters(region, profile=chain.program.profile).labels
    schedule = scheduled(region, facts, chain.machine, planner=partial(fusion_plan, clusters=clusters))
    return Compiled(symbol, guarded(region, facts), schedule, site)


def _resident(
    singles: Sequence[Compiled], chain: Chain, symbol: str, region: Region, facts: Facts, site: SequenceSite
) -> Compiled:
    from pglc.backends.abi import Compiled
    from pglc.backends.gpu.planning.phases import offloaded, without_cpu_versions

    offload = offloaded(region, facts, chain.machine, chain.module, site.function)
    # Loops that see one array in different shapes are harder to analyse together than apart.
    if set(offload.decisions) != {
        note for each in singles if each.offload for note in each.offload.decisions
    }:
        raise Refusal(Obstacle.UNPROFITABLE, "together they would get other kernels")
    cpu_speedup = max(each.schedule.serial_speedup for each in singles)
    # The larger of two sequences with the same ends goes outside.
    around = replace(site, size=site.size + 1)
    schedule = replace(without_cpu_versions(region, chain.machine), serial_speedup=cpu_speedup)
    return Compiled(symbol, region, schedule, around, offload)
