"""The phases that a build with a CGRA adds to the pipeline. No other build imports this."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial

from pglc.backends.abi import Compiled
from pglc.backends.cgra.configuration import VERSION, Configuration
from pglc.backends.cgra.host import Offloaded, host_version, with_cgra_entries
from pglc.backends.cgra.mapper import mapped
from pglc.backends.cgra.planning.choices import Strategy
from pglc.backends.cgra.planning.graph import Arithmetic
from pglc.backends.cgra.planning.phases import Forms, Offloader
from pglc.costmodels.cgra.host import CPU_HZ, guessed_seconds
from pglc.costmodels.cpu.formula import cycles_formula
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.sizes import guess_for
from pglc.frontend.loops import SourceLoop
from pglc.ir.build import TRUE
from pglc.ir.cgra import Mapping
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.decisions import worded
from pglc.ir.region import Require, Schedule, Version
from pglc.ir.remarks import Location, Obstacle, Refusal, Remark
from pglc.ir.stmt import Block
from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
from pglc.passes.normalise.phases import guarded, normalised
from pglc.passes.transform.simplify import without_dead_code
from pglc.pipeline.analysis import Analysis, Options

Outcomes = dict[Location, Mapping | Refusal]
_NO_FASTER = 0.9  # a speed-up that keeps the runtime on the original loop


class CgraLoop:
    """A loop that is analysed once, and can then be offloaded to any array."""

    def __init__(self, loop: SourceLoop) -> None:
        raised, self.site = loop.raised()
        self.machine = loop.machine
        with isl_budget(MOST_OPERATIONS) as self._context:
            self.region, facts = normalised(raised, loop.machine, self._context)
        self._forms = Forms(self.region, facts, Arithmetic(loop.machine.fuses, _approximates(loop)))

    def launching(self, strategy: Strategy) -> tuple[Block, Outcomes]:
        """The region's body with its nests on the array, of which there may be none."""
        offloader = Offloader(self._forms, strategy)
        with isl_budget(MOST_OPERATIONS, self._context):
            return offloader.body(), offloader.outcomes

    def offloaded(self, strategy: Strategy) -> tuple[Offloaded, Outcomes]:
        body, outcomes = self.launching(strategy)
        with isl_budget(MOST_OPERATIONS, self._context):
            region = guarded(self.region, self._forms.facts)
        model = NestModel(self.machine, guess_for(region))
        speedup = model.plain((), region.body) / CPU_HZ / max(guessed_seconds(body, model), 1e-12)
        return Offloaded(region, body, self.machine, speedup), outcomes


def strategy_for(architecture: Architecture, exact: bool = False, model: str | None = None) -> Strategy:
    """`model` is the one that ranks mapping choices, if they are ranked."""
    strategy = Strategy(architecture, partial(mapped, exact=exact), ranks=model is not None)
    if model == "token":
        from pglc.costmodels.token.ranking import predicted_cycles

        return replace(strategy, predictor=predicted_cycles)
    return strategy


def _approximates(loop: SourceLoop) -> bool:
    """Whether every call in the loop that gives a float carries -fapprox-func's flag."""
    calls = (each.call.prefix for each in loop.flow.instructions_of(loop.loop) if each.opcode == "call")
    return all("afn" in each or "fast" in each for each in calls if "float" in each)


class CgraTarget:
    """Follows the pipeline from loop to loop, and then adds the CGRA's versions to its result."""

    def __init__(self, options: Options) -> None:
        assert options.cgra
        self.strategy = strategy_for(options.cgra, options.cgra_exact, options.cgra_model)
        self.always = options.target == "cgra"
        self.versions: dict[str, Offloaded] = {}
        self.remarks: dict[Location, Remark] = {}
        self.refusals: dict[Location, Refusal] = {}

    def compiled(self, loop: SourceLoop, symbol: str, for_cpu: Callable[[], Compiled]) -> Compiled:
        if reader := next(
            (name for name in loop.module.declarations if re.match("@fe(test|get|hold)(except|env)", name)),
            None,
        ):
            reason = f"this file calls {reader[1:]}(), and idle lanes may raise floating-point flags"
            self.refusals[loop.location] = Refusal(Obstacle.DISABLED, reason)
            return for_cpu()
        analysed = CgraLoop(loop)
        (version, outcomes), site = analysed.offloaded(self.strategy), analysed.site
        self.refusals |= {at: each for at, each in outcomes.items() if isinstance(each, Refusal)}
        if not version.mappings:
            return for_cpu()
        compiled = Compiled(symbol, version.region, _unscheduled(version), site)
        try:
            compiled = compiled if self.always else for_cpu()
        except Refusal:
            # The loops inside may do well on either device, so the choice is left to each of them.
            if not isinstance(outcomes.get(loop.location), Mapping):
                raise
        assert list(compiled.site.arguments.values()) == list(site.arguments.values()), "the frames differ"
        self.versions[symbol] = version
        guards = tuple(
            dict.fromkeys(each.reason for each in version.region.guard if isinstance(each, Require))
        )
        self.remarks |= {each.location: each for each in _remarks(loop, outcomes, guards)}
        return compiled

    def completed(self, analysis: Analysis) -> Analysis:
        own = {each.name: getattr(analysis, each.name) for each in fields(analysis)}
        own["remarks"] = tuple(map(self._amended, analysis.remarks))
        pairs = tuple(
            (each, self.versions[each.symbol]) for each in analysis.regions if each.symbol in self.versions
        )
        # A loop has one dispatch, so one that no CPU version serves cannot go to a GPU as well.
        taken = {(each.site.function, each.site.header): each for each, _ in pairs}
        own["regions"] = tuple(
            r for r in analysis.regions if taken.get((r.site.function, r.site.header), r) is r
        )
        return CgraAnalysis(**own, offloads=pairs, always=self.always)

    def _amended(self, remark: Remark) -> Remark:
        if own := self.remarks.get(remark.location):
            if self.always:
                return own
            has_cpu_version = remark.reason and remark.reason != own.reason
            reason = f"{own.reason}; on the CPU, {remark.reason}" if has_cpu_version else own.reason
            return replace(own, devices=(*own.devices, *remark.devices), reason=reason)
        if refusal := self.refusals.get(remark.location):
            reason = f"not on the CGRA, since {refusal.reason}"
            return replace(
                remark, reason=f"{reason}; on the CPU, {remark.reason}" if remark.reason else reason
            )
        return remark


def _remarks(
    loop: SourceLoop, outcomes: Outcomes, guards: tuple[str, ...], nest: Location | None = None
) -> Iterator[Remark]:
    outcome = outcomes.get(loop.location)
    if nest:
        yield Remark(loop.location, ("cgra",), f"part of the nest on line {nest.line}")
    elif isinstance(outcome, Mapping):
        yield Remark(loop.location, ("cgra",), worded(outcome.decisions), guards=guards)
        nest = loop.location
    for child in loop.children:
        yield from _remarks(child, outcomes, guards, nest)


def _unscheduled(version: Offloaded) -> Schedule:
    """For a loop that the CPU runs as it is, if the array does not."""
    region, model = version.region, NestModel(version.machine, guess_for(version.region))
    cycles = cycles_formula(region.body, model.plain((), region.body), model.guess).cycles
    prologue = without_dead_code(region.prologue, cycles.variables)
    return Schedule((Version(version.machine, (), region.body),), prologue, cycles, TRUE, _NO_FASTER, ())


@dataclass(frozen=True, kw_only=True)
class CgraAnalysis(Analysis):
    offloads: tuple[tuple[Compiled, Offloaded], ...]
    always: bool

    def _host_versions(self) -> list[Compiled]:
        return [host_version(*each) for each in self.offloads]

    def host_llvm(self) -> str:
        host = super().host_llvm()
        return with_cgra_entries(host, self.offloads, self.always) if self.offloads else host

    def region_objects(self) -> list[bytes]:
        from pglc.backends.cpu.codegen import object_files

        own = object_files(self._host_versions(), self.module.triple) if self.offloads else []
        return [*super().region_objects(), *own]

    def linked_llvm(self) -> str:
        from pglc.backends.cpu.codegen import linked

        return linked(super().linked_llvm(), self._host_versions(), self.module.triple)


def configurations(analysis: Analysis | None) -> str:
    """What --emit=cgra writes."""
    versions = [version for _, version in analysis.offloads] if isinstance(analysis, CgraAnalysis) else []
    kernels = [Configuration(mapping).description() for version in versions for mapping in version.mappings]
    return json.dumps({"version": VERSION, "kernels": kernels}) + "\n"
