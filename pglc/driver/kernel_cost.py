"""What the loops of one C function cost on a device."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import NamedTuple

from pglc.backends.cgra.picture import draw
from pglc.backends.cgra.planning.choices import MappingChoice, Strategy
from pglc.backends.cgra.planning.loop import CgraLoop, strategy_for
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.backends.cpu.planning.phases import scheduled
from pglc.costmodels.cgra.cycles import PARTS, launch_cost
from pglc.costmodels.cgra.description import read_architecture
from pglc.costmodels.cgra.energy import area_mm2, energy_joules
from pglc.costmodels.cgra.launches import Assumptions, Sized, Trace
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.frontend.kernel_source import Settings, loops_of
from pglc.frontend.loops import SourceLoop
from pglc.ir import cgra
from pglc.ir.build import split_address
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import worded
from pglc.ir.expr import Const, Load, Var
from pglc.ir.llvm.module import Site
from pglc.ir.region import Provenance, Region
from pglc.ir.remarks import Location, Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, walk
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import normalised

_CPU_INSTRUCTIONS_PER_CYCLE = 4


@dataclass(frozen=True)
class KernelCost:
    """`cycles` are the device's own. The rest is the CGRA's, and `ii` and `min_ii` are its hottest loop's.

    `confidence` is the token model's probability that its cycles are within 10% of the truth.
    """

    cycles: Estimate
    seconds: float
    ii: int | None = None
    min_ii: int | None = None
    energy: Estimate | None = None
    area: Estimate | None = None
    confidence: float | None = None


def estimate_kernel(
    file: str | os.PathLike[str],
    function: str,
    values: Mapping[str, int] | None = None,
    *,
    device: str = "cgra",
    model: str = "analytic",
    cgra: str | Path = "vector",
    exact: bool = False,
    flags: Sequence[str] = (),
    picture: Path | None = None,
    mapping: MappingChoice | None = None,
) -> KernelCost:
    """The cost of one call, given the `values` of the integer arguments and globals that it depends on."""
    if Path(file).suffix == ".cl":
        from pglc.driver.opencl.cost import opencl_cost

        return opencl_cost(Path(file), function, values or {}, device, model, flags)
    mapping = mapping or MappingChoice()
    if device == "cgra" and model == "token":
        from pglc.driver.token_cost import Query, TokenModel

        if exact or picture:
            raise PglcError("the token model maps nothing, so it has no exact mapping and no picture")
        return TokenModel().predict(
            Query(file, function, values or {}, cgra=cgra, mapping=mapping, flags=flags)
        )
    if device == "cgra":
        strategy = replace(strategy_for(read_architecture(cgra), exact), choice=mapping)
        mapped = MappedFunction(loops_of(Path(file), function, flags), strategy)
        cost, hottest = mapped.cost_and_hottest(values or {}, model)
        if picture and not hottest:
            raise PglcError(
                "\n".join(["no loop runs on the CGRA, so there is nothing to draw", *cost.cycles.notes])
            )
        if picture and hottest:
            draw(hottest, cost.cycles.breakdown, picture)
        return cost
    if device not in ("cpu", "gpu"):
        raise PglcError(f"there is no device called {device}: use cpu, gpu or cgra")
    if model != "analytic":
        raise PglcError(f"the model {model} is not available for the {device.upper()}: use analytic")
    if device == "gpu":
        from pglc.driver.gpu_cost import gpu_cost

        return gpu_cost(loops_of(Path(file), function, flags), values or {})
    return _cpu_cost(loops_of(Path(file), function, flags), values or {})


@contextmanager
def costing(loop: SourceLoop) -> Iterator[None]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 12_000))
    try:
        yield
    except Refusal as refusal:
        raise PglcError(
            f"{loop.location.file}:{loop.location.line}: cannot cost this loop: {refusal.reason}"
        ) from None


def traced(loop: SourceLoop, region: Region, site: Site, settings: Settings) -> Trace:
    """At the start of the region's body."""
    trace = Trace(loop.machine, settings.parameters(site), region.constants)
    for stmt in region.prologue:
        trace.run((stmt,))
        if isinstance(stmt, Assign) and isinstance(stmt.value, Load) and stmt.target.type.kind == "int":
            base, offset = split_address(stmt.value.address)
            if isinstance(base, Var) and isinstance(offset, Const) and not offset.value:
                trace.known[stmt.target] = settings.named(base.name, stmt.target.type)
    return trace


def check_names(settings: Settings) -> None:
    if unknown := sorted(settings.values.keys() - settings.used):
        names = ", ".join(sorted(settings.used))
        raise PglcError(
            f"{settings.function.name[1:]}() has nothing called {unknown[0]}; it has {names or 'no sizes'}"
        )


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
    """Of one turn of a loop that is no region, without the loops inside it."""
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
        for sized, times in sum((each.launches for each in traces), Counter[Sized]()).items():
            mapping = sized.launch.mapping
            modelled = launch_cost(mapping, sized.values)
            parts = modelled.cycles if model == "analytic" else simulated_cycles(mapping, sized.values)
            cycles = {name: cycles[name] + times * parts[name] for name in PARTS}
            joules = {
                name: joules.get(name, 0) + times * each
                for name, each in energy_joules(mapping, modelled).items()
            }
            heat[sized.launch] = heat.get(sized.launch, 0) + times * sum(parts.values())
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


def _cpu_cost(loops: Sequence[SourceLoop], values: Mapping[str, int]) -> KernelCost:
    """Each loop as it is scheduled for these sizes and the widest vectors, on one thread."""
    settings = Settings(loops[0], values)
    cycles, notes = dict[str, float](), []
    for loop in loops:
        with costing(loop), isl_budget(MOST_OPERATIONS) as context:
            raised, site = loop.raised()
            region, facts = normalised(raised, loop.machine, context)
            trace = traced(loop, region, site, settings)
            likely = {
                n: replace(region.provenance.get(n, Provenance()), likely=v)
                for n, v in trace.integers.items()
            }
            trace.run(region.body)
            try:
                schedule = scheduled(
                    replace(region, provenance={**region.provenance, **likely}), facts, loop.machine
                )
                speedup, note = schedule.serial_speedup, worded(schedule.decisions)
            except Refusal as refusal:
                speedup, note = 1.0, f"left as it was, since {refusal.reason}"
        line = f"line {loop.location.line}"
        cycles[line] = cycles.get(line, 0) + trace.cpu_cycles / speedup
        notes += [f"{line}: {note}", *trace.notes]
    check_names(settings)
    return KernelCost(Estimate.sum_of(cycles, "cycles", notes), sum(cycles.values()) / CPU_HZ)
