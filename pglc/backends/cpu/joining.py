"""Joins neighbouring loops and calls in one CPU region, to run them at once as tasks or to fuse them.

The graph of what they exchange says what is worth joining, and what is legal is proved as for any region.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from pglc.backends.cpu.planning.neighbours import fusion_plan, task_plan
from pglc.backends.cpu.planning.phases import Scheduler, scheduled
from pglc.backends.target import MOST_UNITS, Candidate, LoopKey, Neighbourhood, Plan, Target, linked
from pglc.frontend.chains import Chain, Step, is_long_call
from pglc.frontend.loops import SourceLoop
from pglc.ir.decisions import Technique
from pglc.ir.places import OUTSIDE
from pglc.ir.printer import show
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import For
from pglc.passes.transform.distribution import fused

_DEEPEST_FUSED = 2  # a deeper nest is bound by its arithmetic, and gains nothing from its neighbour's data
_MOST_THREADED_SHARE = 0.25  # of a call's work. Its regions would get only one thread inside a task.


@dataclass(frozen=True)
class Joiner:
    target: Target[Any]
    near: Neighbourhood
    planned: Callable[[Scheduler, Candidate], Plan]

    def join(self, chain: Chain) -> None:
        for part in self._tasks(chain, partial(self._may_be_task, chain)):
            self.near.concurrent.update(self._as_tasks(part))
        for part in linked(chain, self._may_fuse):
            self.near.attempt(part, self.target, self._fused, Technique.JOINED_BY_FUSION)

    @cached_property
    def _regions(self) -> set[LoopKey]:
        return {key for key, each in self.near.candidates.items() if each.takes_nest}

    def _as_tasks(self, chain: Chain) -> Iterator[Step]:
        """A call may stand in the way of the loops, or a loop of the calls."""
        planner = partial(self.planned, partial(scheduled, planner=task_plan))
        if self.near.attempt(chain, self.target, planner, Technique.JOINED_AS_TASKS):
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

    def _may_be_task(self, chain: Chain, unit: Step) -> bool:
        if isinstance(unit, SourceLoop):
            single = self.near.of(unit)
            return single is not None and (self.target in single.plans or not single.takes_nest)
        summary = chain.program.effects.summary(unit)
        assert summary
        return chain.program.effort.share_of(summary.functions, self._regions) <= _MOST_THREADED_SHARE

    def _is_heavy(self, chain: Chain, unit: Step) -> bool:
        """Whether it is long, and has to run on one thread."""
        if not isinstance(unit, SourceLoop):
            return is_long_call(chain, unit)
        single = self.near.of(unit)
        if not single or single.plans or single.enclosing or self.target not in single.refusals:
            return False
        inside = ((unit.flow.function, each.header) for each in unit.loop.nested())
        return single.refusals[self.target].obstacle is Obstacle.DEPENDENCE and self._regions.isdisjoint(
            inside
        )

    def _may_fuse(self, *pair: Step) -> bool:
        are_shallow = all(isinstance(each, SourceLoop) and each.depth <= _DEEPEST_FUSED for each in pair)
        if not (are_shallow and self.near.may_share(self.target, *pair)):
            return False
        first, second = (
            [show(bound) for loop in each.region.body if isinstance(loop, For) for bound in loop.values]
            for each in filter(None, map(self.near.of, pair))
        )
        return first == second

    def _fused(self, candidate: Candidate) -> Plan:
        region = candidate.region
        if fused(region.body, candidate.facts, OUTSIDE) == region.body:  # known sooner than the clusters
            raise Refusal(Obstacle.DEPENDENCE, "no two of the loops can be fused")
        from pglc.passes.graph.lifting import loop_clusters  # which loads numpy

        clusters = loop_clusters(region, profile=candidate.source.program.profile).labels
        return self.planned(partial(scheduled, planner=partial(fusion_plan, clusters=clusters)), candidate)
