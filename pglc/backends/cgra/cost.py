"""What the loops of one function cost on a CGRA, with the host code between their launches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import NamedTuple

from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.planning.loop import CgraLoop, strategy_for
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.backends.costing import check_names, costing, traced
from pglc.costmodels.cgra.cycles import PARTS, LaunchCost, launch_cost
from pglc.costmodels.cgra.energy import area_mm2, energy_joules
from pglc.costmodels.cgra.launches import GUESSED_ON_CPU, TAKEN_BRANCH, Assumptions, Sized, Trace
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.errors import PglcError
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir import cgra
from pglc.ir.build import FALSE
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import worded
from pglc.ir.expr import allow_deep_walks
from pglc.ir.operations import UNKNOWN_TRIPS
from pglc.ir.region import Require
from pglc.ir.remarks import Location, Refusal
from pglc.ir.stmt import Block, walk
from pglc.passes.normalise.phases import guarded
from pglc.support.reachability import reachable

_CPU_INSTRUCTIONS_PER_CYCLE = 4


class _Part(NamedTuple):
    """A loop that is `analysed` as a region, or else stays as it is. So do the loops `around` it."""

    loop: SourceLoop
    around: tuple[SourceLoop, ...]
    analysed: CgraLoop | None


class Launched(NamedTuple):
    """One kind of launch, so many `times`. Its `cycles` are by PARTS, and the rest is `modelled`."""

    mapping: cgra.Mapping
    cycles: Mapping[str, float]
    modelled: LaunchCost
    times: float


@lru_cache(maxsize=256)
def _analysed(loop: SourceLoop, is_guarded: bool) -> CgraLoop | Refusal:
    allow_deep_walks()
    try:
        return CgraLoop.of(loop, is_guarded)
    except Refusal as refusal:
        return refusal


def _has_launches(body: Block) -> bool:
    return any(isinstance(each, cgra.Launch) for each in walk(body))


def _on_one_path(loop: SourceLoop) -> Iterator[SourceLoop]:
    """Of the loops inside it, those that one iteration can all run."""

    def onwards(label: str) -> set[str]:
        return loop.blocks.intersection(loop.flow.successors(label)) - {loop.loop.header}

    last = loop.loop.header
    for child in sorted(loop.children, key=lambda each: loop.flow.order[each.loop.header]):
        if child.loop.header in set(reachable([last], onwards)):
            last = child.loop.header
            yield child


def _own_cpu_cycles(loop: SourceLoop) -> float:
    """Of one iteration of a loop that is no region, without the loops inside it."""
    inside = sum(len(loop.flow.instructions_of(child.loop)) for child in loop.children)
    return (len(loop.flow.instructions_of(loop.loop)) - inside) / _CPU_INSTRUCTIONS_PER_CYCLE


class MappedFunction:
    """A function that is mapped once, and can then be costed at any sizes.

    `bodies` has the host's code for each of its `parts`.
    """

    def __init__(self, loops: Sequence[SourceLoop], strategy: Strategy | Architecture) -> None:
        strategy = strategy if isinstance(strategy, Strategy) else strategy_for(strategy)
        self.architecture = strategy.architecture
        self.parts: list[_Part] = []
        self.bodies: list[Block] = []
        self.outcomes: list[tuple[Location, cgra.Mapping | Refusal]] = []
        self._launching = cache(lambda analysed: analysed.launching(strategy))
        for loop in loops:
            with costing(loop):
                self._place(loop, ())

    def _maps(self, loop: SourceLoop, is_guarded: bool) -> bool:
        if isinstance(found := _analysed(loop, is_guarded), CgraLoop):
            return _has_launches(self._launching(found)[0])
        return is_guarded and any(self._maps(each, True) for each in loop.children)

    def _place(self, loop: SourceLoop, around: tuple[SourceLoop, ...]) -> None:
        """As pipeline/placement.py does in a build."""
        found = _analysed(loop, True)
        if isinstance(found, Refusal) and not self._maps(loop, True) and self._maps(loop, False):
            found = _analysed(loop, False)
        body, outcomes = (
            self._launching(found) if isinstance(found, CgraLoop) else ((), {loop.location: found})
        )
        self.parts.append(_Part(loop, around, found if isinstance(found, CgraLoop) else None))
        self.bodies.append(body)
        self.outcomes += outcomes.items()
        for child in loop.children if isinstance(found, Refusal) else ():
            self._place(child, (*around, loop))

    @property
    def verdicts(self) -> list[str]:
        return [f"line {at.line}: {_said(each)}" for at, each in self.outcomes]

    @property
    def notes(self) -> list[str]:
        loop = self.parts[0].loop
        with_loops = {each.function.name for each in loop.program.flows if each.loops}
        others = sorted(name[1:] for name in with_loops & loop.flow.function.callees)
        return [*self.verdicts, *(f"the loops of {name}(), which it calls, are left out" for name in others)]

    @property
    def mappings(self) -> list[cgra.Mapping]:
        return [each.mapping for body in self.bodies for each in walk(body) if isinstance(each, cgra.Launch)]

    def on_cpu(self) -> "MappedFunction":
        """The same with no loop on the array."""
        plain = copy(self)
        plain.bodies = [each.analysed.region.body if each.analysed else () for each in self.parts]
        return plain

    def traces(
        self, values: Mapping[str, int], assumptions: Assumptions | None = None, checks_names: bool = True
    ) -> list[Trace]:
        """With `assumptions`, a function whose cost depends on data may be given values of any name."""
        settings = Settings(self.parts[0].loop, values)
        traces = [
            traced(loop, analysed.region, analysed.site, settings)
            if analysed
            else Trace(loop.machine, {}, frozenset())
            for loop, _, analysed in self.parts
        ]
        if not assumptions and all(each.analysed for each in self.parts):
            check_names(settings)
        runs: dict[SourceLoop, float] = {}  # the iterations of each loop that is no region
        for trace, body, part in zip(traces, self.bodies, self.parts, strict=True):
            trace.assumptions = assumptions
            times = _entries(part, runs, trace)
            if part.analysed:
                trace.repeat(_chosen(part.analysed, body, trace), times)
            else:
                runs[part.loop] = times * self._trips(part.loop, settings, trace)
                trace.cpu_cycles += runs[part.loop] * _own_cpu_cycles(part.loop)
        if checks_names and assumptions and not any(each.notes for each in traces):
            check_names(settings)
        return traces

    def _trips(self, loop: SourceLoop, settings: Settings, trace: Trace) -> float:
        if isinstance(plain := _analysed(loop, False), CgraLoop):
            start = traced(loop, plain.region, plain.site, settings)
            start.assumptions = trace.assumptions
            if (trips := start.counted(plain.region.body)) is not None:
                return trips
        inside = (body for body, part in zip(self.bodies, self.parts, strict=True) if loop in part.around)
        if trace.assumptions or any(map(_has_launches, inside)):
            return trace.guessed_trips(loop.location)
        trace.notes[GUESSED_ON_CPU] = None
        return UNKNOWN_TRIPS

    def cost(
        self, values: Mapping[str, int], model: str = "analytic", assumptions: Assumptions | None = None
    ) -> KernelCost:
        return self.cost_and_hottest(values, model, assumptions)[0]

    def cost_and_hottest(
        self, values: Mapping[str, int], model: str, assumptions: Assumptions | None = None
    ) -> tuple[KernelCost, cgra.Mapping | None]:
        if model not in ("analytic", "simulate"):
            raise PglcError(
                f"the model {model} is not available for the CGRA: use analytic, simulate, rtl or token"
            )
        traces, times = self.traces(values, assumptions), dict[Sized, float]()
        for each, count in (pair for trace in traces for pair in trace.launches.items() if pair[1]):
            times[each] = times.get(each, 0) + count
        launches = []
        for each, count in times.items():
            mapping = each.launch.mapping
            modelled = launch_cost(mapping, each.values)
            parts = modelled.cycles if model == "analytic" else simulated_cycles(mapping, each.values)
            launches.append(Launched(mapping, parts, modelled, count))
        notes = (*self.notes, *dict.fromkeys(note for each in traces for note in each.notes))
        return total_cost(self.architecture, launches, sum(each.cpu_cycles for each in traces), notes)


def total_cost(
    array: Architecture, launches: Iterable[Launched], cpu_cycles: float, notes: Iterable[str]
) -> tuple[KernelCost, cgra.Mapping | None]:
    """And the hottest mapping."""
    hertz, cycles, joules = array.clock_mhz * 1e6, dict.fromkeys(PARTS, 0.0), dict[str, float]()
    heat: dict[int, tuple[float, cgra.Mapping]] = {}
    for mapping, parts, modelled, times in launches:
        cycles = {name: cycles[name] + times * parts[name] for name in PARTS}
        for name, part in energy_joules(mapping, modelled).items():
            joules[name] = joules.get(name, 0) + times * part
        heat[id(mapping)] = (heat.get(id(mapping), (0,))[0] + times * sum(parts.values()), mapping)
    if cpu_cycles:
        cycles["host"] = cpu_cycles / CPU_HZ * hertz
    hottest = max(heat.values(), key=lambda each: each[0])[1] if heat else None
    cost = KernelCost(
        Estimate.sum_of(cycles, "cycles", notes),
        sum(cycles.values()) / hertz,
        hottest.ii if hottest else None,
        hottest.bounds.ii if hottest else None,
        Estimate.sum_of(joules, "joules"),
        Estimate.sum_of(area_mm2(array), "mm2"),
    )
    return cost, hottest


def _entries(part: _Part, runs: Mapping[SourceLoop, float], trace: Trace) -> float:
    """How often a loop starts, given the iterations of those around it."""
    if not part.around:
        return 1
    parent = part.around[-1]
    if parent.flow.dominates(part.loop.loop.header, parent.loop.latches[0]):
        return runs[parent]
    if (own := trace.seen(part.loop.location)) and (outer := trace.seen(parent.location)):
        return runs[parent] * min(1, own.entries / max(1, outer.trips))
    trace.notes[TAKEN_BRANCH] = None
    return runs[parent] * (part.loop in _on_one_path(parent))


def _chosen(analysed: CgraLoop, body: Block, trace: Trace) -> Block:
    """The original loop, if the sizes alone make the guard fail. Arrays are taken not to overlap."""
    for check in guarded(analysed.region, analysed.facts).guard:
        if isinstance(check, Require) and trace.now(check.condition) is FALSE:
            line = analysed.region.location.line
            trace.notes[
                f"line {line}: stays on the CPU at these sizes, which fail its check that {check.reason}"
            ] = None
            return analysed.region.body
    return body


def _said(outcome: cgra.Mapping | Refusal) -> str:
    return (
        f"stays on the CPU, since {outcome.reason}"
        if isinstance(outcome, Refusal)
        else worded(outcome.decisions)
    )
