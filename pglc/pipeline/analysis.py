"""The pipeline, from top to bottom: one LLVM module in, and a host module and its regions out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pglc.backends.target import Candidate, Coarse, Redirection, Target
from pglc.frontend.canonical import canonical
from pglc.frontend.loops import Program
from pglc.ir import work
from pglc.ir.decisions import Outcome
from pglc.ir.expr import allow_deep_walks
from pglc.ir.llvm.module import Module
from pglc.ir.terms import in_source_terms
from pglc.passes.program.screen import screen_of
from pglc.pipeline.answers import Store
from pglc.pipeline.coarse import coarsen
from pglc.pipeline.joining import join_neighbours
from pglc.pipeline.observer import CANONICALISE, COARSEN, DIVIDE, JOIN, RAISE, Observer, planning_pass
from pglc.pipeline.obstacles import list_obstacles
from pglc.pipeline.options import Options
from pglc.pipeline.placement import Placement
from pglc.pipeline.recursion import divide
from pglc.pipeline.searches import choose_searches
from pglc.pipeline.small_sizes import Versions, choose_sizes
from pglc.support.reachability import reachable


def pass_names(targets: Sequence[Target[Any]]) -> Iterator[str]:
    """In the order in which `analyse` runs them. All but the first run for each loop."""
    from pglc.passes.normalise.phases import PASSES  # which loads isl

    yield from (CANONICALISE, RAISE, *PASSES, *map(planning_pass, targets), JOIN, COARSEN, DIVIDE)


def analyse(
    llvm: str, options: Options, targets: Callable[[], Sequence[Target[Any]]], store: Store | None = None
) -> "Analysis":
    """Decide what to do with each loop of a module, given as text before LLVM's passes have run.

    Most files have no loop worth a region, so the `targets` are made, and their libraries loaded, on demand.
    """
    allow_deep_walks()
    work.start_counting()
    observer = Observer(options.strict, options.print_after)
    module, arithmetic = canonical(
        llvm, options.optimiser_flags, options.profile, options.imports, options.target == "cgra"
    )
    module.lends_positions = options.explains
    observer.after_text(CANONICALISE, module.text)
    prefix = "__pglc." + hashlib.sha256(llvm.encode()).hexdigest()[:16]
    dismissal = (lambda _: None) if options.wants_every_loop else screen_of(llvm).dismissal
    barred: set[str] = set()
    while True:
        program = Program(module, options.profile, barred)
        placement = Placement(options, targets, observer, prefix, store, dismissal)
        for loop in program.loops():
            placement.place(loop)
        if options.graph:
            join_neighbours(program, placement)
        # A coarse loop would run on the CPU what the array was asked to run.
        coarse = () if options.target == "cgra" else tuple(coarsen(program, placement))
        tasks = () if options.target == "cgra" else tuple(divide(program, placement))
        searches = frozenset(choose_searches(program, placement))
        sizes = {} if options.target == "cgra" else choose_sizes(program, placement)
        found = Analysis((), module, tuple(placement.regions), coarse, searches, tasks, sizes)
        if not (arithmetic and found.changes_code and (disturbed := arithmetic.disturbed(_host(found)))):
            if options.explains:
                list_obstacles(program, placement)
            return replace(found, outcomes=in_source_terms(placement.outcomes.values()))
        barred = _widened(module, barred, disturbed)


def _widened(module: Module, barred: set[str], disturbed: set[str]) -> set[str]:
    """The functions to keep regions from in the next attempt. The third such set is all, and cannot fail."""

    def inlinable(name: str) -> Iterator[str]:
        callees = (
            module.functions[each] for each in module.functions[name].callees & module.functions.keys()
        )
        return (each.name for each in callees if "noinline" not in module.attributes_of(each.signature))

    if not barred:
        return disturbed
    wider = set(reachable(barred & module.functions.keys(), inlinable))
    return set(module.functions) if wider <= barred else barred | wider


def _host(analysis: "Analysis") -> str:
    from pglc.pipeline.emission import Emission  # which loads MLIR

    return Emission(
        analysis.module, analysis.regions, analysis.coarse, analysis.searches, analysis.tasks, analysis.sizes
    ).host_llvm()


@dataclass(frozen=True)
class Analysis:
    """The decisions for one module. Each of its `regions` has at least one plan."""

    outcomes: tuple[Outcome, ...]
    module: Module
    regions: tuple[Candidate, ...]
    coarse: tuple[Coarse, ...] = ()
    searches: frozenset[tuple[str, str]] = frozenset()
    tasks: tuple[Redirection, ...] = ()
    sizes: Versions = field(default_factory=dict)

    @property
    def changes_code(self) -> bool:
        return bool(self.regions or self.coarse or self.searches or self.tasks or self.sizes)

    def plans(self, device: str) -> list[Any]:
        return [plan for each in self.regions for by, plan in each.plans.items() if by.device.name == device]
