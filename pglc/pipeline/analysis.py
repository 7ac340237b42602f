"""The phases, in order: one LLVM module in, a host module and its regions out.

Most files have no loop worth a region, so each phase imports its libraries only when it is reached.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pglc.ir.decisions import worded
from pglc.ir.remarks import Location, Obstacle, Refusal, Remark
from pglc.pipeline.deadline import loop_deadline

if TYPE_CHECKING:
    from pglc.backends.abi import Compiled
    from pglc.frontend.loops import SourceLoop
    from pglc.ir.cgra_architecture import Architecture
    from pglc.ir.llvm.module import Module
    from pglc.ir.profile import Profile
    from pglc.pipeline.offloading import Normalised

GPU_TARGETS = ("hetero", "gpu")  # the others build CPU versions only
CGRA_MODELS = ("analytic", "token")
TUNING_METHODS = ("time", "blocks")
_RECURSION_LIMIT = 12_000  # walks recurse along chains of operations, which the size of a loop bounds


@dataclass(frozen=True)
class Options:
    """`strict` makes an internal error fatal, where it would otherwise leave one loop as it was.

    `level` is that of the plain build whose results are to be matched, as in -O3.
    """

    target: str = "hetero"
    strict: bool = False
    level: str = "3"
    cgra: Architecture | None = None
    cgra_exact: bool = False
    cgra_model: str | None = None  # one of CGRA_MODELS, to rank unrolling and tiles as well as lanes
    tune: str | None = None  # one of TUNING_METHODS
    tune_afresh: bool = False
    mapper: bytes | str = "shipped"  # or "none", or the contents of a stored one
    profile: Profile | None = None
    graph: bool = True  # whether neighbouring loops and calls may be joined


def analyse(llvm: str, options: Options) -> Analysis:
    """Decide what to do with each loop of a module, given as text before LLVM's passes have run."""
    from pglc.frontend.canonical import canonical_module
    from pglc.frontend.loops import Program

    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    module = canonical_module(llvm, options.level, options.profile)
    program = Program(module, options.profile)
    prefix = "__pglc." + hashlib.sha256(llvm.encode()).hexdigest()[:16]
    regions: list[Compiled] = []
    remarks: list[Remark] = []
    normal: list[Normalised] = []
    cgra = None
    if options.cgra:
        from pglc.pipeline.cgra import CgraTarget

        cgra = CgraTarget(options)
    pending = list(program.loops())[::-1]
    while pending:
        loop = pending.pop()
        try:
            symbol = f"{prefix}.{len(regions)}"
            for_cpu = partial(_compiled, loop, symbol, normal, options)
            regions.append(cgra.compiled(loop, symbol, for_cpu) if cgra else for_cpu())
            remarks += _remarks(loop, regions[-1])
        except Exception as error:
            if options.strict and not isinstance(error, Refusal):
                raise
            refusal = (
                error
                if isinstance(error, Refusal)
                else Refusal(Obstacle.INTERNAL, f"pglc failed on it ({error!r})")
            )
            remarks.append(refusal.remark(loop.location))
            pending += loop.children[::-1]
    if normal and options.target in GPU_TARGETS:
        from pglc.pipeline.offloading import with_gpu_versions

        shares = options.target == "gpu"  # they take a second set of CPU versions
        regions, remarks = with_gpu_versions(normal, regions, remarks, prefix, shares, options.strict)
    if options.graph and not cgra:
        from pglc.pipeline.neighbours import with_neighbours_joined

        regions, remarks = with_neighbours_joined(program, normal, regions, remarks, prefix, options.strict)
    if any(each.offload for each in regions):
        from pglc.pipeline.first_choice import with_crossovers

        regions, remarks = with_crossovers(regions, remarks, options.mapper, options.strict)
    analysis = Analysis(_one_for_each_loop(remarks), module, tuple(regions))
    return cgra.completed(analysis) if cgra else analysis


def _compiled(loop: SourceLoop, symbol: str, normal: list[Normalised], options: Options) -> Compiled:
    raised, site = loop.raised(may_invoke=True)

    from pglc.backends.abi import Compiled
    from pglc.backends.cpu.planning.phases import scheduled
    from pglc.passes.legality.facts import MOST_OPERATIONS, isl_budget
    from pglc.passes.normalise.phases import guarded, normalised
    from pglc.passes.profiled import check_hot, check_inspection_pays

    if options.profile:
        check_hot(loop.location, options.profile)
    with loop_deadline(not options.tune), isl_budget(MOST_OPERATIONS) as context:
        region, facts = normalised(raised, loop.machine, context)
        if options.profile:
            check_inspection_pays(region, facts, options.profile)
        if not site.thunks:
            normal.append((loop, region, facts, site))
        if options.tune:
            from pglc.tuning.search import tuned

            schedule = tuned(region, facts, loop.machine, options.tune, cached=not options.tune_afresh)
        else:
            schedule = scheduled(region, facts, loop.machine)
        return Compiled(symbol, guarded(region, facts), schedule, site)


def _remarks(loop: SourceLoop, compiled: Compiled) -> Iterator[Remark]:
    yield Remark(loop.location, ("cpu",), worded(compiled.schedule.decisions), guards=compiled.checks)
    inner = loop.children
    while inner:
        child = inner.pop(0)
        inner += child.children
        yield Remark(child.location, ("cpu",), f"part of the nest on line {loop.location.line}")


def _one_for_each_loop(remarks: list[Remark]) -> tuple[Remark, ...]:
    """Inlining copies loops. What is said of a loop is the best that happened to any copy."""
    chosen: dict[Location | int, Remark] = {}
    for at, remark in enumerate(remarks):
        key = remark.location if remark.location.line else at
        if key not in chosen or (remark.devices and not chosen[key].devices):
            chosen[key] = remark
    return tuple(sorted(chosen.values(), key=lambda remark: remark.location))


@dataclass(frozen=True)
class Analysis:
    """The decisions for one module, and the forms that follow from them, each made on demand."""

    remarks: tuple[Remark, ...]
    module: Module
    regions: tuple[Compiled, ...]

    @property
    def has_regions(self) -> bool:
        """When false, the module is best compiled from its source, and nothing below may be called."""
        return bool(self.regions)

    def host_llvm(self) -> str:
        """The unoptimised module with a dispatch before each region's loop, for clang to compile."""
        from pglc.pipeline.dispatch import with_dispatch

        return with_dispatch(self.module, self.regions)

    def region_objects(self) -> list[bytes]:
        """Position-independent objects that define the hidden symbols which the host module needs."""
        from pglc.backends.cpu.codegen import object_files

        return object_files(self.regions, self.module.triple)

    def linked_llvm(self) -> str:
        """The host module and the regions as one module, which needs only the runtime."""
        from pglc.backends.cpu.codegen import linked

        return linked(self.host_llvm(), self.regions, self.module.triple)

    def mlir(self) -> str:
        """The scheduled regions, in upstream dialects."""
        from pglc.backends.cpu.codegen import mlir_text

        return mlir_text(self.regions)
