"""What the loops of one function cost on a CGRA, with the host code between their launches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache
from math import prod
from typing import NamedTuple

from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.planning.loop import CgraLoop, strategy_for
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.backends.costing import check_names, costing, traced
from pglc.costmodels.cgra.cycles import PARTS, launch_cost
from pglc.costmodels.cgra.energy import area_mm2, energy_joules
from pglc.costmodels.cgra.launches import Assumptions, Sized, Trace
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.estimate import Estimate, KernelCost
from pglc.errors import PglcError
from pglc.frontend.kernel_source import Settings
from pglc.frontend.loops import SourceLoop
from pglc.ir import cgra
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import worded
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Block, walk

_CPU_INSTRUCTIONS_PER_CYCLE = 4


class _Part(NamedTuple):
    """A loop within `depth` others whose counts are not known. Such a loop is not `analysed`."""

    loop: SourceLoop
    depth: int
    analysed: CgraLoop | None


@lru_cache(maxsize=64)
def _parts_of(loop: SourceLoop, depth: int = 0) -> tuple[_Part, ...]:
    with costing(loop):
        try:
            return (_Part(loop, depth, CgraLoop.of(loop)),)
        except Refusal as refusal:
            if refusal.obstacle is not Obstacle.UNCOUNTED:
                raise
    inner = (part for child in loop.children for part in _parts_of(child, depth + 1))
    return (_Part(loop, depth, None), *inner)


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
        self.parts = [part for loop in loops for part in _parts_of(loop)]
        self.bodies: list[Block] = []
        self.outcomes: list[tuple[Location, cgra.Mapping | Refusal]] = []
        for loop, _, analysed in self.parts:
            with costing(loop):
                body, outcomes = analysed.launching(strategy) if analysed else ((), {})
            self.bodies.append(body)
            self.outcomes += outcomes.items()

    @property
    def notes(self) -> list[str]:
        return [f"line {at.line}: {_said(each)}" for at, each in self.outcomes]

    @property
    def mappings(self) -> list[cgra.Mapping]:
        return [each.mapping for body in self.bodies for each in walk(body) if isinstance(each, cgra.Launch)]

    def on_cpu(self) -> "MappedFunction":
        """The same with no loop on the array."""
        plain = copy(self)
        plain.bodies = [each.analysed.region.body if each.analysed else () for each in self.parts]
        return plain

    def traces(self, values: Mapping[str, int], assumptions: Assumptions | None = None) -> list[Trace]:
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
        for trace, body, (loop, depth, analysed) in zip(traces, self.bodies, self.parts, strict=True):
            trace.assumptions = assumptions
            times = prod(trace.guessed_trips() for _ in range(depth))
            if not analysed:
                trace.cpu_cycles += times * trace.guessed_trips() * _own_cpu_cycles(loop)
            trace.repeat(body, times)
        if assumptions and not any(each.notes for each in traces):
            check_names(settings)
        return traces

    def cost(
        self, values: Mapping[str, int], model: str = "analytic", assumptions: Assumptions | None = None
    ) -> KernelCost:
        return self.cost_and_hottest(values, model, assumptions)[0]

    def cost_and_hottest(
        self, values: Mapping[str, int], model: str, assumptions: Assumptions | None = None
    ) -> tuple[KernelCost, cgra.Mapping | None]:
        if model not in ("analytic", "simulate"):
            raise PglcError(
                f"the model {model} is not available for the CGRA: use analytic, simulate or token"
            )
        traces, hertz = self.traces(values, assumptions), self.architecture.clock_mhz * 1e6
        cycles, joules = dict.fromkeys(PARTS, 0.0), dict[str, float]()
        heat: dict[cgra.Launch, float] = {}
        for each, times in sum((trace.launches for trace in traces), Counter[Sized]()).items():
            mapping = each.launch.mapping
            modelled = launch_cost(mapping, each.values)
            parts = modelled.cycles if model == "analytic" else simulated_cycles(mapping, each.values)
            cycles = {name: cycles[name] + times * parts[name] for name in PARTS}
            joules = {
                name: joules.get(name, 0) + times * part
                for name, part in energy_joules(mapping, modelled).items()
            }
            heat[each.launch] = heat.get(each.launch, 0) + times * sum(parts.values())
        if on_cpu := sum(each.cpu_cycles for each in traces):
            cycles["host"] = on_cpu / CPU_HZ * hertz
        notes = (*self.notes, *dict.fromkeys(note for each in traces for note in each.notes))
        hottest = max(heat, key=heat.__getitem__).mapping if heat else None
        cost = KernelCost(
            Estimate.sum_of(cycles, "cycles", notes),
            sum(cycles.values()) / hertz,
            hottest.ii if hottest else None,
            hottest.bounds.ii if hottest else None,
            Estimate.sum_of(joules, "joules"),
            Estimate.sum_of(area_mm2(self.architecture), "mm2"),
        )
        return cost, hottest


def _said(outcome: cgra.Mapping | Refusal) -> str:
    return (
        f"stays on the CPU, since {outcome.reason}"
        if isinstance(outcome, Refusal)
        else worded(outcome.decisions)
    )
